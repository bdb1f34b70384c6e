"""Passing data by reference: each table in a step's findings becomes a CSV file, so that no model retypes it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from agents.conversation import Origin
from agents.figures import find_figures
from agents.figures.prose import MARK
from agents.files import NewFile
from agents.state import Result
from agents.text import letters
from agents.tools.citations import site_of
from agents.turn import Host

MAX_TABLES = 10  # Of one result.
STEM_CHARS = 40
MARKDOWN = MarkdownIt().enable("table")
setattr(MARKDOWN, "normalizeLink", lambda address: address)  # noqa: B010 (As it was retrieved, or it is unknown.)


async def save_tables(host: Host, result: Result) -> None:
    """Store the result's tables with the thread, and note in the result what they are and where they come from."""
    for rows in list(tables(result["text"]))[:MAX_TABLES]:
        marked = [f.text for row in rows for cell in row if MARK in cell for f in find_figures(cell) if f.marked]
        content = io.StringIO()
        csv.writer(content).writerows([cell.replace(MARK, "") for cell in row] for row in rows)
        # The digest keeps parallel steps' tables with equal headers apart.
        stem = "-".join(re.findall(r"[^\W_]+", " ".join(rows[0]).lower()))[:STEM_CHARS].strip("-") or "table"
        file = NewFile(f"{stem}-{letters(content.getvalue(), 4)}.csv", content.getvalue().encode(errors="replace"))
        (name,) = (await host.keep_files([file])).values()
        result["previews"][name] = f"The {result['agent']}'s table, with the columns {rows[0]}."
        result["origins"][name] = Origin(sources=result["sources"], caveats=result["caveats"], unverified=marked)


def tables(markdown: str) -> Iterator[list[list[str]]]:
    """Each table that has data, as rows of its cells' plain text, the header first. Links' addresses come last."""
    rows: list[list[Token]] | None = None
    for token in MARKDOWN.parse(markdown) if "|" in markdown else ():
        if token.type == "table_open":
            rows = []
        elif rows is not None and token.type == "tr_open":
            rows.append([])
        elif rows is not None and token.type == "inline":
            rows[-1].append(token)
        elif rows is not None and token.type == "table_close":
            yield from [_plain(rows)] if len(rows) > 1 else []
            rows = None


def _plain(rows: list[list[Token]]) -> list[list[str]]:
    columns = [[_text(cell) for cell in cells] for cells in zip(*rows, strict=True)]
    for name, *cells in zip(*rows, strict=True):
        links = [[str(part.attrs["href"]) for part in c.children or () if part.type == "link_open"] for c in cells]
        columns += [[f"{_text(name)} URL", *map(" ".join, links)]] if any(links) else []
    return [list(row) for row in zip(*columns, strict=True)]


def _text(cell: Token) -> str:
    """Without the name of a site that is cited beside other text, which would spoil a number."""
    parts = cell.children or []
    cited = [
        label
        for link, label in pairwise(parts)
        if link.type == "link_open" and label.content == site_of(str(link.attrs["href"]))
    ]
    own = "".join(part.content for part in parts if not any(part is label for label in cited)).strip()
    return own or "".join(part.content for part in parts).strip()
