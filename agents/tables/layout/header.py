"""Where a table begins: its header, under any titles and over any units."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..grid import as_written
from ..values.columns import MARKS, MISSING
from ..values.dates import date_spelling
from ..values.numbers import CURRENCY, UNIT, number_spelling
from ..values.shapes import Shapes

SAMPLE_ROWS = 120  # The kinds of the columns are taken from this many rows,
TOP_ROWS = 40  # and the data is taken to begin within this many.
HEADER_ROWS = 8  # Groups of groups, each wrapped over two lines, need no more.
NAME_CHARACTERS = 500  # Room for a survey's question. Names are stored with the thread and shown to models.
EMPTY, WORD, NUMBER, DATE = range(4)
_RECENT_YEAR = re.compile(r"20[0-4]\d")  # More often the name of a column than an amount that opens one.
_PERIOD = re.compile(r"(1[89]|20)\d\d([-/ ]|[- ]?[A-Z])\d\d?")  # As a row's label: 2026-03, 2026 Q1 or 2025/26.


@dataclass(frozen=True)
class Header:
    names: list[str]  # Empty for a column without one.
    rows: list[int]  # The indexes of the rows that hold them.
    body: int  # The index of the first row of data. Rows between are units or descriptions.
    units: list[str] = field(default_factory=list)
    doubtful: bool = False


class Top:
    """The first rows of a table that are not empty, with the kind of each cell."""

    def __init__(self, cells: pa.Table, places: NDArray[Any]) -> None:
        places = places[:SAMPLE_ROWS]
        flat = pa.concat_arrays([column.combine_chunks() for column in cells.take(places).columns])
        shapes = Shapes(flat)
        kinds = [NUMBER if number_spelling(s) else DATE if date_spelling(s) else WORD for s in shapes.distinct]
        self.kinds = np.where(shapes.where(MISSING), EMPTY, np.take(kinds, shapes.codes)).reshape(-1, len(places)).T
        written = [as_written(text) for text in flat.to_pylist()]
        self.texts = [written[row :: len(places)] for row in range(len(places))]
        if len(periods := [row for row, texts in enumerate(self.texts) if _PERIOD.fullmatch(texts[0])]) > 1:
            self.kinds[periods, 0] = DATE
        self.places: list[int] = places.tolist()
        self.filled = np.asarray(flat.is_valid()).reshape(-1, len(places)).T
        self.widths = self.filled.sum(axis=1)
        # The table is the rows of the usual width, which neither titles nor footnotes have.
        full = np.flatnonzero(2 * self.widths > np.sort(self.widths)[math.ceil(0.75 * (len(places) - 1))])
        self.body = body = full[len(full) // 3 or len(full) > 1 :]
        shares = self.filled[body].mean(axis=0)
        self.used = shares >= min(0.5, shares.max())
        numbers, dates, words = ((self.kinds[body] == kind).sum(axis=0) for kind in (NUMBER, DATE, WORD))
        self.typed = (numbers + dates >= words) & (numbers + dates > 0)
        for place in np.flatnonzero(~self.typed & (self.kinds == NUMBER).any(axis=0)).tolist():
            seen = Counter(kind for kind, _ in {(self.kinds[row, place], self.texts[row][place]) for row in full[1:]})
            self.typed[place] = seen[NUMBER] > MARKS * max(seen[WORD], 1)  # One mark for "no figure" may be common.
        # With a row or two of data, the rows that describe the columns may outnumber it.
        if (self.kinds[body[-1]] > WORD).sum() > 2 and not self.typed.any():
            self.typed = self.kinds[body[-1]] > WORD
        self.usual = np.where(dates > numbers, DATE, NUMBER)
        self.first = int(np.argmax(self.filled[body].any(axis=0)))  # The column that labels the rows.
        self._figures = self.typed & (np.arange(len(self.typed)) > self.first)

    @cached_property
    def header(self) -> Header:
        first = last = self._first_full_row()
        if self.is_data(first):
            return Header([""] * len(self.used), [], self.places[first], doubtful=True)
        while self._continues(first, last):
            last += 1
        while first and (self.widths[first - 1] > 1 or not self._follows_gap(first)) and self._groups(first - 1, last):
            first -= 1
        units = self.texts[last + 1] if self._is_units(last + 1) else []
        below = last + bool(units)
        end = self._last_description(below)
        stray = (self.kinds[:first] > WORD).sum(axis=1) > 1
        doubtful = last - first > 1 or end > below or bool(stray.any() and not self.are_details(first))
        doubtful |= 3 * self.values(last) > self.typed.sum()
        names = joined(self.texts[first : last + 1])
        if last == first:
            doubtful |= self._years_could_be_amounts(first)
        else:
            worded = self.filled[last, ~self.typed].any()  # As a record is.
            doubtful |= worded and not self._has_spans(first, last - 1, self.filled[last])
            doubtful |= self.places[last] - self.places[first] > last - first
            doubtful |= len(set(filter(None, names))) < sum(map(bool, names))
        return Header(names, self.places[first : last + 1], self.places[end] + 1, units, bool(doubtful))

    def _first_full_row(self) -> int:
        """Past titles, and past lines like "Exported by, finance" if a wider row of names follows them."""
        if self.widths.max() == 1 and self.used.sum() == 1:
            return self._only_columns_name()
        used = self.filled[:, self.used]
        # The corner is often empty, above the labels of the rows.
        full = 2 * used.sum(axis=1) > used.shape[1]
        start = int(np.argmax(used[:, 1] | used[:, 0] & (self.widths > 1) if used.shape[1] == 2 else full))
        if self.is_data(start):
            start = self._top_of_outline(start)
        for row in range(start + 1, min(len(self.places) - 1, TOP_ROWS)):
            if used[row, -1] and self._is_names(row) and self.texts[row] != self.texts[start]:
                narrower = self.typed.any() and not used[start:row, -1].any() and used[start, 0]
                narrower &= used[row].all() or not self.filled[start:row, self._figures].any()
                if narrower or (used[row].all() and self.are_details(row) and not self._is_detail(row)):
                    return row
        return start

    def _top_of_outline(self, start: int) -> int:
        """Its labels are spread over several columns, so only its figures fill each row."""
        if (figures := self._figures & self.used).sum() > 1:
            return int(np.argmax(np.append(self.filled[:start, figures].all(axis=1), True)))
        full = self.filled[:, self.typed & self.used].all(axis=1) & (self.widths > 1)
        while start and self.is_data(start) and full[start - 1] and not self._follows_gap(start):
            start -= 1
        return start

    def _only_columns_name(self) -> int:
        """A title is as wide as a one-column table, so only a colon or an empty line can set it apart."""
        typed = self.typed.any()
        end = int(np.argmax((self.kinds > WORD).any(axis=1))) if typed else min(len(self.places) - 1, TOP_ROWS)
        row = 0
        while row + 1 < end and re.match(r".*:" if typed else r"#.*:", "".join(self.texts[row])):
            row += 1
        gaps = [row for row in range(1, end) if self._follows_gap(row)]
        return max([row, *gaps]) if typed else max(row, int(gaps == [1]))

    def _follows_gap(self, row: int) -> bool:
        return self.places[row] > self.places[row - 1] + 1

    def _is_detail(self, row: int) -> bool:
        first, *others = filter(None, self.texts[row])
        return not others or first.endswith(":") or bool(re.match("#.*:", first))

    def are_details(self, end: int) -> bool:
        return all(map(self._is_detail, range(end)))

    def values(self, row: int) -> int:
        """How many of its cells are values like those below. Years, or 1, 2, 3, over other numbers are names."""
        places = np.flatnonzero(self.typed & (self.kinds[row] == self.usual))
        texts = [self.texts[row][place] for place in places]
        if texts and all(map(_is_year, texts)):
            below = self._below(row, places)
            alike = 2 * sum(bool(re.fullmatch(r"\d{4}", text)) for text in below) > len(below)
            amounts = alike and not _is_series(texts) and not all(map(_RECENT_YEAR.fullmatch, texts))
            return len(texts) * (amounts or all(map(_is_year, below)))
        if texts[1:] and all(map(_has_suffix, texts)) and not any(map(_has_suffix, self._below(row, places))):
            return 0  # "7 days" or "31.12." above bare numbers.
        labelled = WORD in self.kinds[row] or not self.typed[self.used].all()
        counting = _counts_up(texts) and labelled and row + 1 < len(self.texts)
        if counting and (self.widths[:row] > 1).any():  # Below another header, only if the next row does not count too.
            counting = not _counts_up([self.texts[row + 1][place] for place in places])
        return 0 if counting else len(texts)

    def _below(self, row: int, places: NDArray[Any]) -> list[str]:
        rows = self.body[self.body > row]
        return [text for other in rows for place in places if (text := self.texts[other][place])]

    def _years_could_be_amounts(self, row: int) -> bool:
        """Whether the row, such as "Rent, 2025", would also pass for data. Under a title, a recent year would not."""
        places = np.flatnonzero(self.typed & self.filled[row])
        texts = [self.texts[row][place] for place in places]
        years = all(map(_is_year, texts)) and not _is_series(texts) and bool(self.filled[row, self.first])
        years &= not (row and all(map(_RECENT_YEAR.fullmatch, texts)))
        return years and any(re.fullmatch(r"\d{3,5}(\.\d+)?", text) for text in self._below(row, places))

    def is_data(self, row: int) -> bool:
        return bool(2 * self.values(row) > (self.typed & (self.kinds[row] != EMPTY)).sum())

    def has_kinds_of(self, other: "Top") -> bool:
        """Whether the columns that both have values in hold the same kinds. A header alone has no values."""
        both = self.kinds[self.body].any(axis=0) & other.kinds[other.body].any(axis=0)
        same = self.typed * self.usual == other.typed * other.usual
        return bool(same[both].all() or (len(other.places) == 1 and not other.typed.any()))

    def _is_names(self, row: int) -> bool:
        return not self.values(row) and bool(not self.typed.any() or self.kinds[row, self.typed].any())

    def _continues(self, first: int, last: int) -> bool:
        """Whether the next row holds more of the names: it has no label of its own, or fills gaps in those above."""
        row = last + 1
        if row + 1 >= len(self.places) or row >= first + HEADER_ROWS or not self.typed.any() or self._is_units(row):
            return False
        figures, label = self._figures, self.texts[row][self.first]
        if self._is_merged(row):
            return True
        start = int(np.argmax(self.filled[row]))  # A survey names its choices in all columns after the ids and dates.
        if self.typed[:start].sum() > 1 and self.filled[row, start:].all() and (self.kinds[row] == WORD).sum() > 1:
            return not self.values(row)
        if not self.filled[row, self.typed].any():  # The labels' own names may stand a row below the others.
            return bool(self.widths[row] > 1 and not self.filled[first:row, self.filled[row]][:, 1:].any())
        if not self._is_names(row) or not self.kinds[row, figures].any():
            return False
        if not label or label == self.texts[last][self.first]:
            return not self.filled[row, ~self.typed].any() or self._has_spans(first, last, figures)
        spanned = self.used if self.typed[self.first] and self.filled[first, self.first] else figures
        named = (self.kinds[row] > EMPTY) | (self.filled[last] & ~self.filled[row] & ~self.filled[last, self.first])
        return self._has_spans(first, last, spanned) and bool(named[figures & self.used].all())

    def _is_merged(self, row: int) -> bool:
        """Whether it has the labels of the row above, as merged cells do, and otherwise only words or years."""
        above, texts = self.texts[row - 1], self.texts[row]
        labels = [texts[place] == above[place] != "" for place in np.flatnonzero(self.used & ~self.typed)]
        names = (self.kinds[row, place] == WORD or _is_year(texts[place]) for place in np.flatnonzero(self.typed))
        return bool(labels) and all(labels) and all(names)

    def _has_spans(self, first: int, last: int, figures: Any) -> bool:
        rows = self.texts[first : last + 1]
        return any(row[place] in ("", row[place - 1]) for row in rows for place in np.flatnonzero(figures))

    def _groups(self, row: int, last: int) -> bool:
        """Whether this row names groups of the columns below, and is needed to tell them apart."""
        names = [name for name, used in zip(joined(self.texts[row + 1 : last + 1]), self.used, strict=True) if used]
        lowest, over = list(filter(None, self.texts[last])), max(self.first + 1, int(np.argmax(self._figures)))
        needed = len(set(lowest)) < len(lowest) or not all(names[1:])
        corner = bool(names[-1]) and names.count(names[-1]) == 1  # Above a name that needs no group stands a unit.
        spans = self.filled[row, over : max(over + 1, len(self.used) - corner)].any()
        return needed and last - row < HEADER_ROWS and bool(spans) and not self.values(row)

    def _is_units(self, row: int) -> bool:
        """Whether the row holds units, or dashes as a rule under the names."""
        if row + 1 >= len(self.places) or self.values(row):
            return False
        if all(re.fullmatch(":?[-=]{2,}:?|", text) for text in self.texts[row]):
            return True
        units = [self.texts[row][place] for place in np.flatnonzero(self.typed & (self.kinds[row] == WORD))]
        unlabelled = not self.filled[row, ~self.typed].any()
        known = [_is_unit(unit) or (unlabelled and unit[0] in "([") for unit in units]
        return 2 * sum(known) > len(known) and (unlabelled or len(set(units)) > 1)

    def _last_description(self, last: int) -> int:
        """The last of the rows that number the columns, or describe them with different words where values belong."""
        labelled = not self.typed[self.first]
        rows = range(last + 1, min(len(self.places), TOP_ROWS))
        if rows and self.filled[rows[0], ~self.typed].any() and _counts_up(list(filter(None, self.texts[rows[0]]))):
            return rows[0]
        if not (self.kinds[rows.start : rows.stop, self.typed] == WORD).any():
            return last
        data = next((r for r in rows if (self.values(r) if labelled else self.kinds[r, self.first] > WORD)), last + 1)
        end = data - 1
        while end > last and (self.is_data(end) or (labelled and not (self.kinds[end, self.typed] == WORD).any())):
            end -= 1

        def words(rows: range) -> set[str]:
            return {self.texts[r][c] for r in rows for c in np.flatnonzero(self.typed & (self.kinds[r] == WORD))}

        found = words(range(last + 1, end + 1)) - words(range(data, len(self.places)))
        headings = self.widths[last + 1 : end + 1].max(initial=0) < 2
        return end if len(found) >= 2 + labelled and not headings else last


def joined(rows: list[list[str]]) -> list[str]:
    """One name from each column's cells. A group's name goes before all that it spans."""
    columns = list(zip(*rows, strict=True))
    lowest = [next(filter(None, reversed(cells)), "") for cells in columns]
    # What stands in the corner is a title rather than a group, unless the names need it to tell them apart.
    if columns[0][-1] and len(set(named := list(filter(None, lowest)))) == len(named):
        columns[0] = (*[""] * (len(rows) - 1), lowest[0])
    single = [_names_single_columns(row, rows[-1]) for row in rows]
    names, groups = [], [""] * len(rows)
    for cells in columns:
        filled = [level for level, text in enumerate(cells) if text]
        if filled:
            groups[filled[0] :] = cells[filled[0] :]
        names.append(" ".join(dict.fromkeys(filter(None, groups))) if filled else "")
        # With nothing below it, or nothing but itself again, it names one column and no group.
        groups = [g * (not (one or (filled and g == cells[filled[-1]]))) for g, one in zip(groups, single, strict=True)]
    return names


def _names_single_columns(row: list[str], lowest: list[str]) -> bool:
    """Whether it has a word above each of several names in a row, as weekdays are above dates, and so no groups."""
    places = [place for place, text in enumerate(row) if text and place]
    return len(places) > 2 and places[-1] == len(places) and all(lowest[p] not in ("", row[p]) for p in places)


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


def _is_unit(text: str) -> bool:
    return all(UNIT.fullmatch(part) or CURRENCY.fullmatch(part) for part in text.split("/"))


def _has_suffix(text: str) -> bool:
    return text.endswith(".") or (text[-3:].isalpha() and text[-3:].islower())


def _counts_up(texts: list[str]) -> bool:
    return len(texts) > 2 and all(a.isdecimal() and len(a) < 5 and b == str(int(a) + 1) for a, b in pairwise(texts))


def _is_series(years: list[str]) -> bool:
    """Amounts are seldom so close to each other by chance."""
    return len(years) > 1 and all(abs(int(a) - int(b)) <= 10 for a, b in pairwise(years))


def _is_year(text: str) -> bool:
    return bool(re.fullmatch(r"(1[89]|2[01])\d\d", text))
