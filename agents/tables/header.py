"""Where a table begins: its header, under any titles and over any units."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from .columns import MISSING
from .grid import as_written
from .spellings import CURRENCY, UNIT, matches, read_dates, read_numbers

SAMPLE_ROWS = 120  # The header is looked for among this many rows, and so at least half of them are data.
NAME_CHARACTERS = 500  # Room for a survey's question. Names are stored with the thread and shown to models.
EMPTY, WORD, NUMBER, DATE = range(4)


@dataclass(frozen=True)
class Header:
    names: list[str]  # Empty for a column without one.
    first: int  # The index of the header's first row; what lies above is titles.
    body: int  # The index of the first row below the header.
    units: list[str] = field(default_factory=list)
    doubtful: bool = False  # There seems to be none, or what lies above it might be data.


def find_header(cells: pa.Table, filled: NDArray[Any]) -> Header:
    """`filled` holds the indexes of the rows that are not empty."""
    top = _Top(cells, filled[:SAMPLE_ROWS])
    start = top.first_full_row()
    row = top.after_details(start)
    if top.is_data(row):
        return Header([""] * cells.num_columns, top.places[row], top.places[row], doubtful=True)
    names, first, last, units = top.texts[row], row, row, []
    if top.continues(row):
        names, last = _join(names, top.texts[row + 1]), row + 1
    elif row and top.places[row - 1] + 1 == top.places[row] and _groups(top.texts[row - 1], names):
        names, first = _join(top.texts[row - 1], names), row - 1
    if top.is_units(last + 1):
        units, last = top.texts[last + 1], last + 1
    doubtful = row != start or bool(((top.kinds[:first, top.typed] > WORD).sum(axis=1) > 1).any())
    return Header(names, top.places[first], top.places[last] + 1, units, doubtful and not top.are_details(first))


def given_header(cells: pa.Table, row: int) -> Header:
    """`row` counts from 1, as a spreadsheet does; 0 means that there is no header."""
    names = [as_written(column[row - 1].as_py()) if row else "" for column in cells.columns]
    return Header(names, max(row - 1, 0), row)


def column_names(names: list[str]) -> list[str]:
    """Each on one line, none empty and no two alike."""
    taken: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for place, written in enumerate(names, 1):
        name = stem = " ".join(written.split())[:NAME_CHARACTERS] or f"column {place}"
        while name in taken:
            repeats[stem] += 1
            name = f"{stem} ({repeats[stem] + 1})"
        taken[name] = None
    return list(taken)


class _Top:
    """The first rows that are not empty, with the kind of each cell."""

    def __init__(self, cells: pa.Table, places: NDArray[Any]) -> None:
        flat = pa.concat_arrays([column.combine_chunks() for column in cells.take(places).columns]).fill_null("")
        kinds = [matches(flat, MISSING), read_numbers(flat).readable, read_dates(flat).readable]
        self.kinds = np.select(kinds, [EMPTY, NUMBER, DATE], WORD).reshape(-1, len(places)).T
        written = [as_written(text) for text in flat.to_pylist()]
        self.texts = [written[row :: len(places)] for row in range(len(places))]
        self.places: list[int] = places.tolist()
        self.filled = np.array([[bool(text) for text in row] for row in self.texts])
        widths = self.filled.sum(axis=1)
        # The table is the rows of the usual width, which neither titles nor footnotes have.
        body = np.flatnonzero(2 * widths > np.percentile(widths, 75, method="higher"))
        body = body[len(body) // 3 or len(body) > 1 :]
        self.used = self.filled[body].mean(axis=0) >= 0.5
        numbers, dates, words = ((self.kinds[body] == kind).sum(axis=0) for kind in (NUMBER, DATE, WORD))
        self.typed = (numbers + dates >= words) & (numbers + dates > 0)
        self.usual = np.where(dates > numbers, DATE, NUMBER)

    def first_full_row(self) -> int:
        if self.used.sum() == 1 and self.filled.sum(axis=1).max() == 1:
            return self._only_columns_name()
        for row, filled in enumerate(self.filled):
            # The corner is often empty, above the labels of the rows.
            corner = self.used.sum() == 2 and filled[self.used][1]
            if corner or 2 * filled[self.used].sum() > self.used.sum():
                return row
        return 0

    def _only_columns_name(self) -> int:
        """A title is as wide as a one-column table, so only its wording or an empty line can set it apart."""
        values = np.flatnonzero((self.kinds > WORD).any(axis=1))
        end = int(values[0]) if self.typed.any() else min(len(self.places) - 1, SAMPLE_ROWS // 4)
        row = 0
        while row + 1 < end and re.match(r"#.*:" if not self.typed.any() else r".*:", "".join(self.texts[row])):
            row += 1
        gaps = [row for row in range(1, end) if self._follows_gap(row)]
        if self.typed.any():
            return max([row, *gaps])
        return max(row, int(gaps == [1]))

    def _follows_gap(self, row: int) -> bool:
        return self.places[row] > self.places[row - 1] + 1

    def after_details(self, start: int) -> int:
        """Skip lines like "Exported by, finance", which can be as wide as the table."""
        for row in range(start + 1, min(len(self.places) - 1, SAMPLE_ROWS // 4) if self.used.sum() > 1 else 0):
            if not (self.filled[row, self.used].all() and self._is_words(row)) or self.texts[row] == self.texts[start]:
                continue
            narrower = self.filled[start:row].sum(axis=1).max() < self.filled[row].sum()
            tabular = row > start + 1 and self._is_words(start) and all(map(self.is_data, range(start + 1, row)))
            apart = self._follows_gap(row) and (narrower or (self.typed.any() and not tabular))
            if apart or (self.filled[start].sum() > 1 and self.are_details(row) and not self.is_detail(row)):
                return row
        return start

    def is_detail(self, row: int) -> bool:
        first, *others = filter(None, self.texts[row])
        return not others or first.endswith(":") or bool(re.match("#.*:", first))

    def are_details(self, end: int) -> bool:
        return all(map(self.is_detail, range(end)))

    def _is_words(self, row: int) -> bool:
        kinds = self.kinds[row]
        return not (kinds > WORD).any() and (not self.typed.any() or bool((kinds[self.typed] == WORD).any()))

    def is_data(self, row: int) -> bool:
        """Whether the row is like those below it. Years, or 1, 2, 3, over other numbers are names."""
        places = np.flatnonzero(self.typed & (self.kinds[row] != EMPTY))
        if not len(places) or (self.kinds[row, places] != self.usual[places]).any():
            return False
        texts = [self.texts[row][place] for place in places]
        if not all(re.fullmatch("[0-9]{1,4}", text) for text in texts):
            return True
        below = [other[place] for other in self.texts[row + 1 :] for place in places]
        years = all(map(_is_year, texts)) and not all(map(_is_year, below))
        counting = len(texts) > 2 and all(int(b) - int(a) == 1 for a, b in pairwise(texts))
        return not (years or (counting and not self.typed[self.used].all()))

    def continues(self, row: int) -> bool:
        """Whether this row names groups of columns, and the next the columns themselves."""
        if row + 2 >= len(self.places) or not self.typed.any() or self.is_data(row + 1):
            return False
        upper, lower = self.texts[row : row + 2]
        spans = any(
            name and above in ("", left) for (left, above), name in zip(pairwise(upper), lower[1:], strict=True)
        )
        return spans and bool(self.filled[row + 1, self.typed].all()) and not self._has_values(row + 1)

    def _has_values(self, row: int) -> bool:
        return any(
            kind > WORD and not _is_year(text) for kind, text in zip(self.kinds[row], self.texts[row], strict=True)
        )

    def is_units(self, row: int) -> bool:
        """Whether the row holds units, or dashes as a rule under the names."""
        if row + 1 >= len(self.places):
            return False
        if not "".join(self.texts[row]).strip("-="):
            return True
        units = [self.texts[row][place] for place in np.flatnonzero(self.typed & (self.kinds[row] == WORD))]
        known = [bool(UNIT.fullmatch(u) or CURRENCY.fullmatch(u) or re.fullmatch(r"[(\[].*[)\]]", u)) for u in units]
        unlabelled = not self.filled[row, ~self.typed].any() and not self.filled[row].all()
        return self._is_words(row) and 2 * sum(known) > len(known) - unlabelled >= 0


def _is_year(text: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", text))


def _groups(upper: list[str], lower: list[str]) -> bool:
    """Whether the sparse row above the names is needed to tell them apart."""
    named = [name for name in lower if name]
    return len(set(named)) < len(named) and sum(map(bool, upper)) > 1


def _join(upper: list[str], lower: list[str]) -> list[str]:
    """The lower names, with their groups' names in front if they repeat."""
    named = [name for name in lower if name]
    if len(set(named)) == len(named):
        return [name or above for above, name in zip(upper, lower, strict=True)]
    groups: Iterator[str] = accumulate(upper, lambda last, name: name or last)
    pairs = zip(groups, upper, lower, strict=True)
    return [f"{group} {name}".strip() if name and name != group else above for group, above, name in pairs]
