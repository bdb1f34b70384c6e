"""What a reply shows of the findings that its code worked from."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt

from agents.figures import Evidence, Figure, Index, find_figures

MAX_CHARS = 600  # For all of them together: about a phone's screen. More would bury the answer.
CITATION_WORDS = 3  # Beside its links, as in "Source: …". A longer paragraph may say something of its own.
BLOCKS = MarkdownIt().enable("table").disable("inline")
LINK = re.compile(r"\[[^\[\]]*\]\(https?://\S*\)|<?https?://\S+")


def excerpts(findings: Sequence[str], reply: str) -> list[str]:
    """For each finding, what the reply lacks. If that is long, only the tables; if they are long too, nothing."""
    said = find_figures(LINK.sub("", reply)) if findings else []
    lacking = [[block for block in _lacking(text, said) if not says(reply, block[1])] for text in findings]
    tables = [[block for block in blocks if block[0] == "table_open"] for blocks in lacking]
    for choice in (lacking, tables):
        texts = ["\n\n".join(text for _, text in blocks) for blocks in choice]
        if sum(len(re.sub(r"([ -])\1+", r"\1", LINK.sub("link", text))) for text in texts) <= MAX_CHARS:
            return texts
    return [""] * len(findings)


def says(text: str, part: str) -> bool:
    return words(part) in words(text)


def words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def _lacking(finding: str, said: Sequence[Figure]) -> Iterator[tuple[str, str]]:
    """The kind and text of its blocks, less the caveats and citations, which the reply gets anyway."""
    lines = re.split(r"\r\n?|\n", finding)
    tokens = (token for token in BLOCKS.parse(finding) if token.level == 0)
    blocks = [(token.type, "\n".join(lines[slice(*token.map)]).strip("\n")) for token in tokens if token.map]
    held = [kind == "table_open" and _holds(said, text) for kind, text in blocks]
    for place, (kind, text) in enumerate(blocks):
        introduces = kind == "heading_open" or text.rstrip("* ").endswith((":", "："))
        cites = LINK.search(text) and len(re.findall(r"\w+", rest := LINK.sub("", text))) <= CITATION_WORDS
        if held[place] or kind == "blockquote_open" or (cites and not find_figures(rest)):
            continue
        if not (introduces and any(held[place + 1 : place + 2])):
            yield kind, text


def _holds(said: Sequence[Figure], table: str) -> bool:
    """Whether each of the table's figures is said, rounded or not."""
    cells = {Evidence("answer", "", figure.text) for figure in find_figures(LINK.sub("", table))}
    index = Index(cells)
    return bool(cells) and cells == {match.evidence for figure in said if (match := index.find(figure))}
