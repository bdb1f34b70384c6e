"""From a grid of text to the table that the person meant, with an account of what was assumed on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..errors import FileError
from .columns import Column, Kind
from .grid import Grid, as_written
from .header import SAMPLE_ROWS, Header, column_names, find_header, given_header
from .spellings import Mask, matches
from .totals import find_extras
from .wording import NAMED, counted, listed, quoted, rows_named, short


@dataclass(frozen=True)
class Choices:
    """What the caller of `load_table` has settled. None leaves it to the evidence."""

    dayfirst: bool | None = None
    decimal: str | None = None
    totals: bool | None = None
    header_row: int | None = None
    text: Sequence[str] | None = None


@dataclass(frozen=True)
class Assumption:
    option: str  # The field of `Choices` that settles it, if any does.
    value: Any = None  # The choice that gives this same table.
    warning: str = ""  # Empty when the evidence was good. A second line is for the model alone.


@dataclass
class Table:
    data: pa.Table
    assumptions: list[Assumption] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # By column.
    titles: list[str] = field(default_factory=list)  # The lines above the header.

    def warnings(self, choices: Choices) -> list[str]:
        return [a.warning for a in self.assumptions if a.warning and getattr(choices, a.option, None) is None]

    def suits(self, choices: Choices) -> bool:
        """Whether reading the grid again with these choices would give the same data."""
        assumed = [(a.option, a.value) for a in self.assumptions if a.value is not None]
        if choices.text or (choices.header_row is not None and ("header_row", choices.header_row) not in assumed):
            return False
        return all(getattr(choices, option) in (None, value) for option, value in assumed)


def make_table(grid: Grid, choices: Choices) -> Table:
    return _Reading(grid, choices).table()


class _Reading:
    def __init__(self, grid: Grid, choices: Choices) -> None:
        self.grid, self.choices = grid, choices
        self.result = Table(pa.table({}), [Assumption("", warning=warning) for warning in grid.warnings])
        self.places = np.arange(grid.cells.num_rows)  # Where each row of the table stands in the grid.
        if grid.form == "rows":
            self.places = np.flatnonzero(np.logical_or.reduce([_filled(column) for column in grid.cells.columns]))

    def table(self) -> Table:
        body = self._body()
        if unknown := [name for name in self.choices.text or () if name not in body]:
            raise FileError(f"There is no column {quoted(unknown[0])}. The columns are {listed(list(body), 50)}.")
        texts = {name: Column(name, cells) for name, cells in body.items() if pa.types.is_large_string(cells.type)}
        keep = self._data_rows(list(texts.values()), [cells for name, cells in body.items() if name not in texts])
        self.places = self.places[keep]
        if self.grid.form == "typed":
            data = {name: cells.filter(keep) for name, cells in body.items()}
            data |= {name: data[name].cast(pa.large_string()) for name in self.choices.text or ()}
        else:
            for column in texts.values():
                column.keep(keep)
            data = self._typed(texts)
        self.result.data = pa.table(data)
        return self.result

    def _assume(self, option: str, value: Any, warning: str = "") -> None:
        self.result.assumptions.append(Assumption(option, value, warning))

    def _body(self) -> dict[str, pa.Array]:
        """The cells below the header, by column name."""
        cells = self.grid.cells
        header = self._header() if self.grid.form == "rows" else Header(cells.column_names, 0, 0)
        self.places = self.places[self.places >= header.body]
        columns = [column.combine_chunks().take(self.places) for column in cells.columns]
        used = [place for place, column in enumerate(columns) if header.names[place] or column.null_count < len(column)]
        names = dict(zip(used, column_names([header.names[place] for place in used]), strict=True))
        if header.units:
            self.result.notes = {names[p]: f"in {short(header.units[p])}" for p in used if header.units[p].strip("-=")}
        if self.grid.separator and any(header.names) and not header.names[used[-1]]:
            last = max(place for place in used if header.names[place])
            long = np.logical_or.reduce([_filled(columns[place]) for place in used if place > last])
            warning = (
                f"There are more cells than column names in {rows_named((self.places[long] + 1).tolist())}. The last "
                f"are in {quoted(names[used[-1]])}; if a value holds an unquoted separator, those after it are shifted."
            )
            self._assume("", None, warning)
        return {name: columns[place] for place, name in names.items()}

    def _header(self) -> Header:
        cells, given = self.grid.cells, self.choices.header_row
        if given is not None and not 0 <= given <= cells.num_rows:
            raise FileError(f"header_row must be from 1 to {cells.num_rows}, or 0 for a table without a header.")
        header = find_header(cells, self.places) if given is None else given_header(cells, given)
        above = self.places[self.places < header.first][:SAMPLE_ROWS]
        self.result.titles = [self._shown(place, 100) for place in above]
        if header.doubtful and not any(header.names):
            warning = (
                f"Row {header.first + 1} looks like data, so the columns were numbered.\nIf it holds their names, "
                f"load with header_row={header.first + 1}; header_row=0 confirms that there are none."
            )
            self._assume("header_row", None if self.result.titles else 0, warning)
        elif header.doubtful:
            warning = (
                f"Row {header.first + 1} was taken as the header, and {counted(len(self.result.titles), 'row')} above "
                f"it left out.\nTo confirm that or name another row, load with header_row={header.first + 1}."
            )
            self._assume("header_row", header.body if header.body == header.first + 1 else None, warning)
        return header

    def _shown(self, place: int, limit: int = 60) -> str:
        values = (column[place].as_py() for column in self.grid.cells.columns)
        return short(", ".join(as_written(str(value)) for value in values if value is not None), limit)

    def _named(self, which: Mask) -> str:
        places = self.places[which]
        return f"{rows_named((places + 1).tolist())} (“{self._shown(places[0])}”{', …' * (len(places) > 1)})"

    def _data_rows(self, texts: list[Column], typed: list[pa.Array]) -> Mask:
        numeric = [cells for cells in typed if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)]
        figures = [cells.to_numpy(zero_copy_only=False).astype(float) for cells in numeric]
        for column in texts:
            if column.numbers:
                ways = {bool(votes) for votes in _evidence(column)} or {False, True}
                ways = ways if column.numbers.ambiguous.any() else {False}
                figures += [column.numbers.values(way)[column.codes] for way in sorted(ways)]
        extras = find_extras(texts, figures, self.places)
        leave = extras.totals | extras.others
        keeping = "To keep such rows, load with totals=True; totals=False confirms leaving them out."
        if extras.totals.any():
            unequal = " It is not the sum of the other rows." * bool(extras.unequal.any() and extras.totals.sum() == 1)
            found = f"Left out as totals, so that nothing is counted twice: {self._named(extras.totals)}."
            self._assume("totals", False, f"{found}{unequal}\n{keeping}")
        if extras.others.any():
            self._assume("totals", False, f"Left out as notes or headings: {self._named(extras.others)}.\n{keeping}")
        if extras.possible.any():
            found = f"Kept as data, but possibly totals that a sum would count twice: {self._named(extras.possible)}."
            if leave.any():
                self._assume("totals", None, f"{found}\nIf so, filter them out before adding up.")
            else:
                advice = "To leave such rows out, load with totals=False; totals=True confirms keeping them."
                self._assume("totals", True, f"{found}\n{advice}")
                leave = extras.possible & (self.choices.totals is False)
        return ~leave | bool(self.choices.totals)

    def _typed(self, columns: dict[str, Column]) -> dict[str, pa.Array]:
        free = [column for name, column in columns.items() if name not in (self.choices.text or ())]
        commas = self._settle("number", free, guess=self.grid.separator == ";")
        day_first = self._settle("date", free, guess=self.grid.separator == ";" or any(commas.values()))
        data, prefer_other, warnings = {}, commas | day_first, []
        for name, column in columns.items():
            if name in (self.choices.text or ()):
                typed = column.as_text()
            else:
                typed = column.typed(prefer_other.get(name, False), self.places + 1)
            data[name] = typed.values
            if typed.note:
                self.result.notes[name] = typed.note
            if typed.warning:
                warnings.append((name, typed.warning))
        for _, warning in warnings[:NAMED]:
            self._assume("text", None, warning)
        if more := [quoted(name) for name, _ in warnings[NAMED:]]:
            self._assume("text", None, f"There are cells that do not fit their column in {listed(more)} too.")
        return data

    def _settle(self, kind: Kind, columns: list[Column], guess: bool) -> dict[str, bool]:
        """For each column of this kind, whether it has decimal commas (numbers) or the day first (dates).

        Its own values decide if they can; then the caller, the other columns, and convention. What is left is a guess.
        """
        option = "decimal" if kind == "number" else "dayfirst"
        given = getattr(self.choices, option)
        evidence = {column: _evidence(column) for column in columns if column.kind == kind}
        overall = set().union(*evidence.values())
        settled, guessed = {}, []
        for column, own in evidence.items():
            assert column.readings
            if len(own) == 1 or not column.count(column.readings.ambiguous):
                settled[column.name] = own == {True}
                continue
            known = own or overall or self._convention(column)
            if given is not None:
                settled[column.name] = given in (",", True)
            elif len(known) == 1:
                settled[column.name] = True in known
            else:
                settled[column.name] = guess
                guessed.append(column)
            self._assume(option, _spelled(kind, settled[column.name]))
        if guessed:
            self._assume(option, _spelled(kind, guess), _ambiguity(guessed, option, guess))
        return settled

    def _convention(self, column: Column) -> set[bool]:
        """What is written only one way in practice: 03.04.2026 anywhere, and 1.234 between commas or in JSON."""
        assert column.readings
        dotted = matches(column.texts, r"[^,/-]*\.[^,]*|-[^,]*")
        if column.count(column.readings.ambiguous & ~dotted):
            return set()
        if column.kind == "date":
            return {True}
        return {False} if self.grid.separator == "," or self.grid.form == "records" else set()


def _filled(cells: pa.Array) -> NDArray[np.bool_]:
    return np.asarray(cells.is_valid())


def _evidence(column: Column) -> set[bool]:
    """The readings that some value of the column leaves no choice about: True for the other, False for the usual."""
    if not (readings := column.readings):
        return set()
    impossible = {True: np.isnan(readings.usual), False: np.isnan(readings.other)}
    return {way for way, which in impossible.items() if column.count(which & readings.readable)}


def _spelled(kind: Kind, other: bool) -> str | bool:
    return other if kind == "date" else ".,"[other]


def _ambiguity(columns: list[Column], option: str, guess: bool) -> str:
    first, readings = columns[0], columns[0].readings
    assert readings
    place = np.argmax(readings.ambiguous & (first.counts > 0))
    taken, instead = (_in_words(readings.values(way)[place]) for way in (guess, not guess))
    return (
        f"The {first.kind}s in {listed([quoted(column.name) for column in columns])} can be read two ways: "
        f"{quoted(first.example(readings.ambiguous))} was taken as {taken}, but could mean {instead}.\n"
        f"If it does, load with {option}={_spelled(first.kind, not guess)!r}; "
        f"{option}={_spelled(first.kind, guess)!r} confirms this reading."
    )


def _in_words(value: Any) -> str:
    if isinstance(value, np.datetime64):
        day = value.item()
        return f"{day.day} {day:%B %Y}"
    return f"{value:.15g}"
