"""Short marks with which a researcher cites pages. Writing out an address is slow, and models miscopy them."""

import re
from collections.abc import Iterable

from agents.text import letters

MARK_LETTERS = 5  # Of sixteen, so that two of fifty pages share a mark about one time in a thousand.
CITATION = re.compile(rf" ?\[\^([a-p]{{{MARK_LETTERS}}})\](?:\([^\s()]*\))?")


def mark_of(url: str) -> str:
    """It depends on the address alone, so it is the same in parallel calls and after a restart."""
    return f"[^{letters(url, MARK_LETTERS)}]"


def without_marks(draft: str) -> str:
    """For text that is shown while it is written. What is left only ever grows."""
    return CITATION.sub(lambda found: " " * found[0].startswith(" "), draft)


def with_links(text: str, urls: Iterable[str]) -> str:
    """Each mark becomes a link to its page. One that fits no page, or several, is left out."""
    pages: dict[str, set[str]] = {}
    for url in urls:
        pages.setdefault(mark_of(url), set()).add(url)

    def link(found: re.Match[str]) -> str:
        if len(fitting := list(pages.get(f"[^{found[1]}]", ()))) != 1:
            return ""
        site = re.sub(r"^www\.|[^\w.-]", "", fitting[0].split("/")[2])
        opens = not found.start() or text[found.start() - 1] in "\n("
        return f"{'' if opens else ' '}[{site}]({fitting[0]})"

    return CITATION.sub(link, text) if pages else text
