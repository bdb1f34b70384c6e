"""From a block of cells to the table that the person meant, with an account of what was assumed on the way."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import FileError
from .grid import Doubt, Grid, as_written, column_of, each, is_numeric, letters, whole
from .layout.blocks import Block, filled_cells
from .layout.header import Header, Top, column_names, joined
from .layout.notes import footnotes, other_headers, repeated_headers
from .layout.totals import Summaries
from .values.columns import Column
from .values.conventions import Choices, Typing
from .values.shapes import Mask
from .wording import counted, listed, quoted, rows_named, short

TOP_LINES = 60  # Of the rows down to the first data, at most these last ones are kept for the profile.
LINE_CHARACTERS = 1_000  # Of a title or a footnote. Longer ones are paragraphs, which `raw=True` gives whole.
CHOOSE_HEADER = "header_row=N or [N, M] names the header's rows (0 for none), and cells='A5:F40' a range"


@dataclass
class Table:
    data: pa.Table
    doubts: list[Doubt] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # By column.
    units: dict[str, str] = field(default_factory=dict)  # By column, from its cells or from a row of units.
    titles: int = 0  # The rows above the header.
    top: list[str] = field(default_factory=list)  # The first rows as written, unless the layout is plain.
    footnotes: list[str] = field(default_factory=list)

    def open_doubts(self, choices: Choices) -> list[Doubt]:
        return [doubt for doubt in self.doubts if doubt.fact and getattr(choices, doubt.option, None) is None]

    def suits(self, choices: Choices) -> bool:
        """Whether reading the grid again with these choices would give the same data."""
        if choices.text or choices.cells or choices.header_row is not None or choices.decimal == ",":
            return False
        return all(getattr(choices, d.option) in (None, d.value) for d in self.doubts if d.value is not None)


def make_table(grid: Grid, block: Block, choices: Choices) -> Table:
    return _Reading(grid, _range(grid, choices.cells) if choices.cells else block, choices).table()


def _range(grid: Grid, cells: str) -> Block:
    """Such as A5:F40, A5:F or 5:40. What is not named reaches to the sheet's edge."""
    if not (found := re.fullmatch(r"([A-Z]{0,3})(\d*):([A-Z]{0,3})(\d*)", cells.upper().replace("$", ""))):
        raise FileError("cells must be a range such as 'A5:F40', 'B3:D' or '5:40'.")
    height, width = grid.cells.shape
    top, bottom = max(int(found[2] or 1) - 1, 0), min(int(found[4] or height), height)
    left, right = column_of(found[1] or "A"), min(column_of(found[3] or "ZZZ") + 1, width)
    block = Block(top, top, bottom, left, right)
    if left >= right or not filled_cells(block.columns(grid))[:, top:bottom].any():
        raise FileError(f"There is nothing in {cells}. The cells reach to {letters(width - 1)}{height}.")
    return block


class _Reading:
    def __init__(self, grid: Grid, block: Block, choices: Choices) -> None:
        self.grid, self.block, self.choices = grid, block, choices
        self.cells, self.result = block.columns(grid), Table(pa.table({}))
        self.separator = "," if grid.form == "records" else grid.separator
        self.places = np.arange(block.top, block.bottom)  # Where each row of the table stands in the grid.
        if grid.form == "rows":
            self.places = self.places[filled_cells(self.cells)[:, block.top : block.bottom].any(axis=0)]

    def table(self) -> Table:
        header = self._header() if self.grid.form == "rows" else Header(self.cells.column_names, [], 0)
        body, text = self._body(header), self.choices.text or ()
        if unknown := [name for name in text if name not in body]:
            raise FileError(f"There is no column {quoted(unknown[0])}. The columns are {listed(list(body), 50)}.")
        named = {name: cells for name, cells in body.items() if pa.types.is_large_string(cells.type)}
        texts = each(lambda name: Column(name, named[name]), named, len(self.places))
        keep = self._data_rows(texts, body) if texts and len(self.places) > 1 else np.ones(len(self.places), bool)
        if self.grid.form == "typed":
            data = {name: cells.filter(keep) for name, cells in body.items()}
            data |= {name: data[name].cast(pa.large_string()) for name in text}
        else:
            for column in texts:
                column.keep(keep)
            if texts and self.grid.form == "rows" and not self.choices.cells:
                self._other_tables(header, other_headers(texts) | np.isin(self.places, self.block.joins))
            typing = Typing(self.separator, self.choices, self.result.doubts, self.result.notes, self.result.units)
            data = typing.columns(texts, self.places + 1)
        self.result.data = pa.table(data)
        return self.result

    def _doubt(self, *arguments: Any, **options: Any) -> None:
        self.result.doubts.append(Doubt(*arguments, **options))

    def _body(self, header: Header) -> dict[str, pa.Array]:
        """The cells below the header, by column name."""
        self.places = self.places[self.places >= header.body]
        self._hidden_rows()
        if len(self.places) and self.places[-1] - self.places[0] == len(self.places) - 1:
            rows = self.cells.slice(self.places[0], len(self.places))
        else:
            rows = self.cells.take(self.places)
        columns = list(map(whole, rows.columns))
        used = [place for place, column in enumerate(columns) if header.names[place] or column.null_count < len(column)]
        names = dict(zip(used, column_names([header.names[place] for place in used]), strict=True))
        if header.units:
            self.result.units = {names[p]: short(header.units[p]) for p in used if header.units[p].strip("-=:")}
        for doubt in self.grid.doubts:
            about = [name for place, name in names.items() if self.cells.column_names[place] in doubt.columns]
            self.result.doubts += [replace(doubt, columns=about)] * bool(about or not doubt.columns)
        if hidden := [name for place, name in names.items() if place + self.block.left in self.grid.hidden_columns]:
            self._doubt(
                "columns", f"Hidden in the sheet, but read: {listed(list(map(quoted, hidden)))}.", columns=hidden
            )
        if self.grid.separator and any(header.names) and not header.names[used[-1]]:
            last = max(place for place in used if header.names[place])
            long = filled_cells(rows.select([place for place in used if place > last])).any(axis=0)
            fact = (
                f"There are cells past the last column name in {rows_named((self.places[long] + 1).tolist())}, up to "
                f"{quoted(names[used[-1]])}. If a value holds an unquoted separator, those after it are shifted."
            )
            self._doubt("cells", fact)
        return {name: columns[place] for place, name in names.items()}

    def _hidden_rows(self) -> None:
        if self.grid.hidden_rows and (hidden := np.isin(self.places, self.grid.hidden_rows)).any():
            fact = f"Hidden or filtered out in the sheet, but counted: {self._named(hidden)}."
            self._doubt("hidden", fact, "hidden=False leaves them out; hidden=True confirms this.", "hidden", True)
            self.places = self.places[~hidden | (self.choices.hidden is not False)]

    def _header(self) -> Header:
        if (given := self.choices.header_row) is not None:
            if not all(1 <= row <= len(self.cells) for row in given):
                raise FileError(f"header_row must be from 1 to {len(self.cells)}, or 0 for a table without a header.")
            names = joined([self._texts(row - 1) for row in given]) if given else [""] * self.cells.num_columns
            return Header(names, [row - 1 for row in given], max(given, default=0))
        top = Top(self.cells, self.places[self.places >= self.block.start])
        header = top.header
        above = self.places[self.places < min([*header.rows, header.body])]
        between = self.places[(self.places < header.body) & (self.places > max(header.rows, default=header.body))]
        self.result.titles = len(above)
        pairs = [texts for row in above[-TOP_LINES:] if len(texts := list(filter(None, self._texts(row)))) > 1]
        # Lines as wide as the table could be its data, unless they are marked as details.
        doubtful = header.doubtful or any(len(t) >= top.used.sum() and ":" not in t[0] for t in pairs)
        if doubtful or len(above) or len(between) or len(header.rows) > 1 or self.block.left:
            end = np.searchsorted(self.places, header.body) + 2
            self.result.top = [self._line(place) for place in self.places[:end][-TOP_LINES:]]
        if not header.rows:
            fact = f"Row {header.body + 1} looks like data rather than a header, so the columns were numbered."
            below_titles = f"cells={self._range_from(header.body)!r} with " * bool(len(above))
            hint = f"If it holds their names, load with header_row={header.body + 1}; "
            hint += f"{below_titles}header_row=0 confirms this."
            self._doubt("header", fact, hint, "header_row")
        elif doubtful:
            numbers = [row + 1 for row in header.rows]
            fact = f"{rows_named(numbers).capitalize()} {'were' if numbers[1:] else 'was'} taken as the header"
            fact += f", and {counted(len(above), 'row')} above it left out" * bool(len(above))
            fact += f". Left out as more of the header: {rows_named((between + 1).tolist())}" * bool(len(between))
            confirm = f"cells={self._range_from(header.rows[0])!r}" if len(between) else f"header_row={numbers}"
            self._doubt("header", f"{fact}.", f"{CHOOSE_HEADER}. {confirm} confirms this.", "header_row")
        if self.choices.cells:
            self.result.doubts = [doubt for doubt in self.result.doubts if not header.rows]
        return header

    def _other_tables(self, header: Header, heads: Mask) -> None:
        if starts := self.places[heads].tolist():
            fact = f"Read as data, but possibly the header of another table: {self._named(heads)}."
            hint = f"If so, load each table alone, as with cells='{starts[0] + 1}:{[*starts, self.block.bottom][1]}'"
            confirm = f"header_row={[row + 1 for row in header.rows] or 0}"
            self._doubt("joins", fact, f"{hint}; {confirm} confirms this.", "header_row")

    def _range_from(self, place: int) -> str:
        return f"{letters(self.block.left)}{place + 1}:{letters(self.block.right - 1)}{self.block.bottom}"

    def _texts(self, place: int) -> list[str]:
        values = self.cells.slice(place, 1).to_pylist()[0].values()
        return ["" if value is None else as_written(str(value)) for value in values]

    def _line(self, place: int) -> str:
        texts = self._texts(place)
        limit = LINE_CHARACTERS if sum(map(bool, texts)) < 3 else 30
        return short(f"{place + 1}: {' | '.join(short(text, limit) for text in texts).rstrip(' |')}", max(limit, 300))

    def _named(self, which: Mask) -> str:
        places = self.places[which]
        shown = short(", ".join(filter(None, self._texts(places[0]))), 60)
        return f"{rows_named((places + 1).tolist())} (“{shown}”{', …' * (len(places) > 1)})"

    def _data_rows(self, texts: list[Column], body: dict[str, pa.Array]) -> Mask:
        repeats, notes = repeated_headers(texts), np.zeros(len(self.places), bool)
        if self.grid.form == "rows":
            notes = footnotes(texts, self.places)
            self.result.footnotes = [self._line(place) for place in self.places[notes]]
        figures = [c.to_numpy(zero_copy_only=False).astype(float) for c in body.values() if is_numeric(c.type)]
        for column in texts:
            column.keep(~(repeats | notes))
        amounts = [
            (column.name, column.numbers) for column in texts if column.numbers and column.mostly is column.numbers
        ]
        ambiguous = any(numbers.ambiguous.any() for _, numbers in amounts)
        commas = Typing(self.separator, self.choices).decimal_commas(texts) if ambiguous else {}
        figures += [numbers.values(commas.get(name, False)) for name, numbers in amounts]
        found = Summaries(texts, figures, ~(repeats | notes), self.places)
        with_notes = ", and reads the notes as rows" * bool(notes.any())
        more = ", and the possible totals too" * bool(found.possible.any())
        keeping = f"totals=False confirms leaving them out{more}; totals=True keeps them{with_notes}."
        if found.sure.any():
            unequal = " It is not the sum of the other rows." * bool(found.unequal.any() and found.sure.sum() == 1)
            fact = f"Left out as totals, so that nothing is counted twice: {self._named(found.sure)}.{unequal}"
            self._doubt("totals", fact, keeping, "totals", False)
        if repeats.any():
            self._doubt("repeats", f"Left out as the header again: {self._named(repeats)}.", keeping, "totals", False)
        if notes.any():
            self._doubt("notes", option="totals", value=False)
        if found.possible.any():
            fact = f"Kept as data, but possibly totals that a sum would count twice: {self._named(found.possible)}."
            fact += " If it mixes levels, the table may have more." * bool(found.mixed.any())
            hint = f"totals=False leaves these out, so check the other labels; totals=True keeps all rows{with_notes}."
            self._doubt("possible", fact, hint, "totals", True)
        leave: Mask = found.sure | repeats | notes | (found.possible & (self.choices.totals is False))
        return ~leave | bool(self.choices.totals)
