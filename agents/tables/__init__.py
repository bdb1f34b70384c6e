"""Reads people's files. It parses untrusted bytes, so it is imported only inside the sandbox.

`formats` picks a reader by content. A table then goes from a `grid` of text through `header`, `totals` and `columns`,
which `tables` puts together; `parsed` caches the result, `report` describes it, and `loader` hands it to code.
"""

from collections.abc import Sequence
from pathlib import Path

from ..errors import FileError
from ..files import Report
from .formats import read
from .loader import table_loader
from .markdown import as_markdown, keep_digits
from .parsed import Cache, pack, sheets_of, unpack
from .report import report

__all__ = ["as_markdown", "inspect", "keep_digits", "preload", "read_text", "table_loader"]


def preload() -> None:
    """Read a small table once, so that no fork pays for what the libraries load on first use.

    Importing this package imports every module that a fork needs.
    Only the libraries for rarer formats are left for later.
    """
    content = read("día,n\n1/2/2026,$1.5\nTotal,$1.5\n".encode("cp1252"), "sample.csv", ["utf_8", "cp1252"])
    sheets = sheets_of(content)
    report(content, sheets)
    pack(sheets, None)
    sheets[0].table().data.to_pandas(use_threads=False)


def inspect(path: Path, name: str, encodings: Sequence[str]) -> tuple[Report, bytes]:
    """What the file holds, and its cache: for an image, a PNG or JPEG fit for a model. Raises `FileError`."""
    content = read(path.read_bytes(), name, encodings)
    sheets = sheets_of(content)
    return report(content, sheets), content.image or pack(sheets, content.text)


def read_text(path: Path, name: str, parsed: Path | None, encodings: Sequence[str]) -> str:
    """A document's whole text, or a table's sheets as CSV. Raises `FileError`."""
    if not (cache := unpack(parsed)):
        content = read(path.read_bytes(), name, encodings)
        if content.image:
            raise FileError("The file is an image, and has no text to read.")
        cache = Cache(sheets_of(content), content.text)
    if cache.text is not None:
        return cache.text
    return "\n".join(f"[Sheet {sheet.name}]\n" * bool(sheet.name) + sheet.grid().as_csv() for sheet in cache.sheets)
