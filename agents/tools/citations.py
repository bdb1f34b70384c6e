"""Short marks with which a researcher cites pages. Writing out an address is slow, and models miscopy them."""

import re
from collections.abc import Iterable

from agents.text import letters

MARK_LETTERS = 5  # Of sixteen, so that two of fifty pages share a mark about one time in a thousand.
MARK = rf"\[\^[a-p]{{{MARK_LETTERS}}}\]"
CITATION = re.compile(rf" ?(?P<mark>{MARK})(?:\(https?://[^\s()]*\))?")
# In code it is a regular expression's character class. Between a label's brackets and a `)` it stands for an address.
CODE_OR_CITATION = re.compile(rf"```[\s\S]*?```|`[^`\n]+`|(?<=\]\()(?P<target>{MARK})(?=\))|{CITATION.pattern}")


def mark_of(url: str) -> str:
    """It depends on the address alone, so it is the same in parallel calls and after a restart."""
    return f"[^{letters(url, MARK_LETTERS)}]"


def site_of(url: str) -> str:
    """The label of the link that a mark becomes."""
    return re.sub(r"^www\.|[^\w.-]", "", url.partition("//")[2].partition("/")[0])


def without_marks(draft: str) -> str:
    """For text that is shown while it is written. What is left only ever grows."""
    return CITATION.sub(lambda found: " " * found[0].startswith(" "), draft)


def with_links(text: str, urls: Iterable[str]) -> str:
    """Each mark becomes a link to its page. One that fits no page, or several, is left out."""
    pages: dict[str, set[str]] = {}
    for url in urls:
        pages.setdefault(mark_of(url), set()).add(url)

    def link(found: re.Match[str]) -> str:
        if not (mark := found["mark"] or found["target"]):
            return found[0]
        if len(fitting := list(pages.get(mark, ()))) != 1:
            return ""
        target = fitting[0].replace("|", "%7C")  # A bar would end a table's cell.
        if found["target"]:
            return target
        opens = not found.start() or text[found.start() - 1] in "\n("
        return f"{'' if opens else ' '}[{site_of(target)}]({target})"

    return CODE_OR_CITATION.sub(link, text)
