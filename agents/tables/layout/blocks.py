"""The separate tables of one sheet: blocks that blank rows or columns set apart, each with a header of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..grid import Grid, as_written, filled, whole
from ..wording import short
from .header import DATE, EMPTY, TOP_ROWS, WORD, Top

MAX_GAPS = 400  # Each takes a millisecond or two to judge. With more, blank lines only space out one table.
LONGEST_NAME = 60  # In a block without figures, longer cells in the first row are notes rather than names.
SAME_ROWS = 0.95  # Long blocks that share so many of their rows are one table.
SURE_NAMES = 3  # So many different words where figures belong are names. Fewer may be "TBD" and "pending".


@dataclass(frozen=True)
class Block:
    """Indexes from 0. The bottom and the right are the first that lie outside."""

    top: int
    start: int  # The header is looked for from here. What lies above describes the table.
    bottom: int
    left: int
    right: int
    title: str = ""
    joins: Sequence[int] = ()  # Rows after a gap that were taken as data, but could head another table.

    def columns(self, grid: Grid) -> pa.Table:
        return grid.cells.select(range(self.left, self.right))


@dataclass(frozen=True)
class _Head:
    start: int  # With its title.
    top: Top
    title: str

    @property
    def first_row(self) -> tuple[str, ...]:
        return tuple(self.top.texts[0])


def filled_cells(cells: pa.Table) -> NDArray[np.bool_]:
    """By column, then by row."""
    return np.array([filled(whole(column)) for column in cells.columns], bool)


def find_blocks(grid: Grid) -> list[Block]:
    entire = Block(0, 0, grid.cells.num_rows, 0, grid.cells.num_columns)
    if grid.form != "rows":
        return [entire]
    sheet = _Sheet(grid)
    return [block for side in sheet.beside(entire) for block in sheet.stacked(side)]


class _Sheet:
    def __init__(self, grid: Grid) -> None:
        self._grid, self._filled = grid, filled_cells(grid.cells)

    def _widths(self, block: Block) -> NDArray[Any]:
        return np.asarray(self._filled[block.left : block.right, block.start : block.bottom].sum(axis=0, dtype="i2"))

    def beside(self, block: Block) -> Iterator[Block]:
        """A blank column parts two tables if each has labels of its own. Otherwise it only spaces out one."""
        used = block.left + np.flatnonzero(self._filled[block.left : block.right, block.start : block.bottom].any(1))
        edges = used[1:][np.diff(used) > 1].tolist()[:MAX_GAPS]
        for edge, end in pairwise([*edges, block.right]):
            parts = replace(block, right=edge), replace(block, left=edge, right=end)
            rows = [part.start + np.flatnonzero(self._widths(part) > 1) for part in parts]
            if min(map(len, rows)) < 2:
                continue
            left, right = (Top(part.columns(self._grid), places) for part, places in zip(parts, rows, strict=True))
            worded = WORD in right.kinds[right.body, right.first]  # Marks for "no value" are no labels.
            labelled = right.usual[right.first] == DATE if right.typed[right.first] else worded
            shared = len(np.intersect1d(rows[0], rows[1], assume_unique=True))
            labelled &= shared < max(TOP_ROWS / 2, SAME_ROWS * max(map(len, rows)))
            labelled |= right.texts[0][right.first] == left.texts[0][left.first] != ""
            complete = (left.typed.any() and right.typed.any()) or rows[0][-1] != rows[1][-1]
            if labelled and complete and right.used.sum() > 1 and right.header.rows:
                yield parts[0]
                block = replace(block, left=edge, title="")
        yield block

    def stacked(self, block: Block) -> list[Block]:
        """A head that only repeats the last one, or that could be more of its rows, begins no table."""
        heads = _heads(block.columns(self._grid), self._widths(block))
        kept, joins = heads[:1], []
        for head in heads[1:]:
            last = kept[-1]
            again = head.top.header.names == last.top.header.names and head.title in ("", last.title)
            if again or (not head.title and _describes(last.top, head.top)):
                continue
            if not head.title and _continues(last.top, head.top):
                joins.append(head.start)
            else:
                kept.append(head)
        if not kept:
            return list(self.beside(block))
        edges, tables = [*(head.start for head in kept[1:]), block.bottom], []
        for head, (top, end) in zip(kept, pairwise([0, *edges]), strict=True):
            inside = [row for row in joins if head.start < row < end]
            tables.append((head.first_row, Block(top, head.start, end, block.left, block.right, head.title, inside)))
        return list(self._parted(tables))

    def _parted(self, tables: list[tuple[tuple[str, ...], Block]]) -> Iterator[Block]:
        """Sections with one first row have the same columns, and the longest shows best whether those are one table."""
        longest = dict(sorted(tables, key=lambda pair: pair[1].bottom - pair[1].start))
        parts = {row: list(self.beside(table)) for row, table in longest.items()}
        for row, table in tables:
            if table is longest[row]:
                yield from parts[row]
            elif len(parts[row]) == 1:
                yield table
            else:
                yield from self.beside(table)


def _heads(cells: pa.Table, widths: NDArray[Any]) -> list[_Head]:
    """Where a table may begin: at each run of rows that has a header, or begins like one that has."""
    places = np.flatnonzero(widths)
    gaps = np.flatnonzero(np.diff(places) > 1) + 1
    if not 0 < len(gaps) < MAX_GAPS or widths.max() < 2:
        return []
    runs, end = np.split(places, gaps), len(widths)
    sure, others = dict[int, _Head](), dict[int, _Head]()
    for number, run in reversed(list(enumerate(runs))):
        narrow = max(1, widths[run].max() // 5)  # No wider than this, a row is a title or a note.
        if run[0] >= end or not len(wide := run[widths[run] > narrow]):
            continue
        below, above = places[slice(*np.searchsorted(places, [wide[0], end]))][: 2 * TOP_ROWS], run[run < wide[0]]
        below = below[: np.flatnonzero(widths[below] > 1)[-1] + 1]
        top = Top(cells, below[below <= run[-1]] if len(wide) > 3 else below)
        headed = _has_header(top, len(wide)) or _follows_comment(cells, above, top)
        if not len(above) and number and widths[runs[number - 1]].max() <= narrow:
            run = above = runs[number - 1]  # A title with a blank line below it.
        head = _Head(int(run[0]), top, _title(cells, above))
        (sure if headed else others)[head.start] = head
        end = head.start if headed else end
    headers = {head.first_row for head in sure.values() if head.top.typed.any()}
    heads = [head for start, head in sorted((others | sure).items()) if start in sure or head.first_row in headers]
    if heads:  # Lines above the first header are its particulars, unless they are many, or as wide as its own rows.
        lead, top = places[places < heads[0].start], heads[0].top
        as_wide = widths[lead] >= max(2 + top.typed.any(), top.used.sum())
        if np.count_nonzero(widths[lead] > 1) > TOP_ROWS or as_wide.any():
            heads.insert(0, _Head(int(lead[0]), Top(cells, lead), ""))
    return heads


def _continues(last: Top, top: Top) -> bool:
    """Whether a block has the columns of the table above, and its first row could be one of that table's."""
    same_width = (top.used == last.used).all() or (top.filled.any(axis=0) == last.filled.any(axis=0)).all()
    names = top.header.names
    shared = any(name and name == other for name, other in zip(names, last.header.names, strict=True))
    words = {name for name, typed in zip(names, top.typed, strict=True) if typed and name}
    return bool(same_width and top.has_kinds_of(last) and not shared and len(words) < SURE_NAMES)


def _describes(last: Top, top: Top) -> bool:
    """Whether a block of words is the first part of a time series' header, whose next row tells few columns apart."""
    repeats, dated = 2 * len(set(top.texts[0])) <= top.widths[0], top.typed[top.first] and top.usual[top.first] == DATE
    return bool(repeats and dated and not last.typed.any() and last.filled[0, top.filled[0]].all())


def _has_header(top: Top, rows_in_run: int) -> bool:
    header = top.header
    data = [row for row, place in enumerate(top.places) if place >= header.body]
    if not (header.rows and data) or top.values(top.places.index(header.rows[0])) or top.are_details(len(top.places)):
        return False
    if not top.typed.any():
        keys = top.used.sum() == 2 and any(map(str.isdigit, "".join(map("".join, top.texts))))
        brief = all(0 < len(name) <= LONGEST_NAME for name, used in zip(header.names, top.used, strict=True) if used)
        return rows_in_run > 2 and brief and not keys and bool((top.kinds[0, top.used] == WORD).all())
    named = top.typed & top.kinds[np.isin(top.places, header.rows)].any(axis=0)  # "n/a" is no name.
    names = [header.names[place] for place in np.flatnonzero(named)]
    below = {top.texts[row][place] for row in data for place in np.flatnonzero(top.kinds[row] <= WORD)}
    if top.used.sum() == 2 and not top.typed[top.used].all():  # Or else pairs like "Account, 123", of mixed kinds.
        kinds = top.kinds[data][:, top.typed & top.used]
        if len(data) < 2 or (len(data) < 10 and len(set(kinds[kinds > EMPTY])) > 1 and top.widths[data].min() > 1):
            return False
    return 2 * len(set(names) - below) > int(top.typed.sum())


def _follows_comment(cells: pa.Table, above: NDArray[Any], top: Top) -> bool:
    """Whether comments and then names begin a table, as exports of several have them, however short it is."""
    comments = sum(as_written(text).startswith("#") for text in cells[0].take(above[-2:]).to_pylist())
    if len(top.places) == 1:
        return comments > 1 and bool((top.kinds[0, top.used] == WORD).all())
    return bool(comments and top.typed.any() and top.header.rows and top.kinds[0, top.typed].all())


def _title(cells: pa.Table, places: NDArray[Any]) -> str:
    """The first of the lines above a header, though one like "Start date: 1 May" only for want of another."""
    lines = [" ".join(map(as_written, row.values())).strip("#-=* ") for row in cells.take(places[-10:]).to_pylist()]
    return short(min(filter(None, lines), key=lambda line: ":" in line, default=""), 80)
