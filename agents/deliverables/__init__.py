"""What code makes for people: tables in an answer, workbooks, slides and documents.

`content` reads what the helpers are given, and `workbook`, `slides` and `document` lay it out. `columns` decides how
numbers are shown in all of them. This runs only inside the sandbox, or in an exported notebook, which carries the
package unchanged. So its imports are relative.
"""

from .formulas import keep_text_as_text, with_values
from .helpers import Helpers
from .markdown import as_markdown, is_styled, use_readable_markdown

__all__ = ["Helpers", "as_markdown", "is_styled", "keep_text_as_text", "use_readable_markdown", "with_values"]
