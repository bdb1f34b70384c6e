"""Tables for small screens: aligned where chat cannot draw them, and attached as CSV when they are large."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest

from markdown_it import MarkdownIt
from wcwidth import ljust, rjust, width, wrap

from agents import spreadsheets
from bot.markdown.blocks import Prose, Table, blocks, cells, may_have_table, replaced
from bot.markdown.inline import edit, scan
from bot.markdown.urls import is_remote
from bot.markdown.writing import fence, link, table_row

# Longer lines wrap in a phone's code block, which scrambles columns. A wider table is listed row by row.
MAX_ALIGNED_WIDTH = 48
MAX_NAME_LINES = 3
# Longer column names are not repeated for each row, and longer cells keep their markup: both would cost too much.
_MAX_NAME = 100
_MAX_STYLED_CELL = 2000

_MARKUP = re.compile(r"[*_`~\\\[<&]")
_LINE_BREAK = re.compile(r"(?<!\\)<br\s?/?>", re.I)


def align_tables(text: str) -> str:
    """Tables as aligned code blocks. Code cannot be clicked, so a table's links follow it."""
    if not may_have_table(text):
        return text
    return "".join(_aligned(block) if isinstance(block, Table) else block.source for block in blocks(text))


def shorten_tables(text: str) -> tuple[str, list[bytes]]:
    """The text with a preview in place of each large table, and those tables as CSV files, in order."""
    if not may_have_table(text):
        return text, []
    pieces, files = [], []
    for block in blocks(text):
        piece = block.source
        if isinstance(block, Table):
            header, rule, *rows = map(cells, block.lines)
            if preview := spreadsheets.Preview.of(len(rows), len(header)):
                piece = replaced(block, _preview(preview, header, rule, rows))
                files.append(_csv([header, *rows]))
        pieces.append(piece)
    return "".join(pieces), files


def _preview(preview: spreadsheets.Preview, header: list[str], rule: list[str], rows: list[list[str]]) -> str:
    lines = "\n".join(table_row(row[: preview.columns]) for row in (header, rule, *rows[: preview.rows]))
    escapes = any(spreadsheets.looks_like_formula(_plain(cell)[0]) for row in (header, *rows) for cell in row)
    return f"{lines}\n\n{preview.note}" + f" {spreadsheets.ESCAPED}" * escapes


def _csv(rows: Sequence[Sequence[str]]) -> bytes:
    out = io.StringIO()
    csv.writer(out).writerows([_spreadsheet_cell(cell) for cell in row] for row in rows)
    return out.getvalue().encode("utf-8-sig", errors="replace")  # Without a BOM, Excel assumes a legacy encoding.


def _spreadsheet_cell(cell: str) -> str:
    text, targets = _plain(cell)
    text += "".join(f" ({url})" for _, url in targets if url not in text)
    return spreadsheets.cell(text)


def _aligned(block: Table) -> str:
    header, rule, *rows = map(cells, block.lines)
    read = [[_plain(cell) for cell in row] for row in (header, *rows)]
    grid = [[text for text, _ in row] for row in read]
    targets = dict.fromkeys(link(*target) for row in read for _, found in row for target in found)
    code = fence("\n".join(_columns(grid, rule) or _records(grid)))
    return replaced(block, f"{code}\n{' · '.join(targets)}\n" if targets else code)


def _columns(grid: list[list[str]], rule: list[str]) -> list[str] | None:
    """The table's lines, or None if they would be too wide."""
    if 2 * (max(map(len, grid)) - 1) > MAX_ALIGNED_WIDTH:
        return None
    columns = list(zip_longest(*grid, fillvalue=""))
    widths = [max(map(width, column)) for column in columns]
    room = MAX_ALIGNED_WIDTH - 2 * (len(widths) - 1)
    if sum(widths) > room:  # A name is often wider than its figures, and may take several lines.
        widths = [max(map(width, [*name.split(), *values, ""])) for name, *values in columns]
    names = [_wrapped(name, size) for (name, *_), size in zip(columns, widths, strict=True)]
    depth = max(map(len, names))
    if sum(widths) > room or depth > MAX_NAME_LINES:
        return None
    padded = []
    marked_right = {index for index, dashes in enumerate(rule) if dashes[0] + dashes[-1] == "-:"}
    for index, ((_, *values), name, size) in enumerate(zip(columns, names, widths, strict=True)):
        right = index in marked_right or all(
            spreadsheets.NUMBER.fullmatch(value) for value in values if value.strip("-–—")
        )
        padded.append(
            [
                (rjust if right else ljust)(cell, size)
                for cell in (*[""] * (depth - len(name)), *name, "-" * size, *values)
            ]
        )
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _wrapped(name: str, size: int) -> list[str]:
    return [name] if width(name) <= size else wrap(name, size)


def _records(grid: list[list[str]]) -> Iterator[str]:
    header, *rows = grid
    size = max(map(width, header))
    if not rows or size > _MAX_NAME:
        yield from (" | ".join(row) for row in grid)
        return
    for number, row in enumerate(rows):
        if number:
            yield ""
        for index, value in enumerate(row):
            yield f"{ljust(header[index] if index < len(header) else '', size)}  {value}".rstrip()


def _plain(cell: str) -> tuple[str, list[tuple[str, str]]]:
    """A cell's text without markup, and the label and address of each link in it."""
    cell = cell.replace(r"\|", "|")
    if len(cell) > _MAX_STYLED_CELL or not (_MARKUP.search(cell) or "://" in cell):
        return cell, []
    changes, targets = [], []
    for found in scan(cell, [Prose(cell)]).links:
        label = cell[slice(*found.label)]
        if label:
            changes += [(found.start, found.label[0], ""), (found.label[1], found.end, "")]
        else:
            changes.append((found.start, found.end, re.sub(r"[*_~&\\]", r"\\\g<0>", found.url)))
        if is_remote(found.url):
            targets.append((_unstyled(label), found.url))
    return _unstyled(edit(cell, changes)), targets


def _unstyled(text: str) -> str:
    (inline,) = _style_parser().parseInline(_LINE_BREAK.sub(" ", text))
    tokens = inline.children or []
    pieces = []
    for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
        # 2*3*4 is formally emphasis, but must not become 234.
        between_digits = before and after and before.content[-1:].isdigit() and after.content[:1].isdigit()
        pieces.append(token.content or (token.markup if between_digits else ""))
    return "".join(pieces).strip()


@cache
def _style_parser() -> MarkdownIt:
    return MarkdownIt("zero").enable(["emphasis", "strikethrough", "backticks", "escape", "entity"])
