"""Laying out a workbook. Each sheet's first table has its header in row 1, so that code knows every cell's address."""

import datetime
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xlsxwriter
from PIL import Image
from python_calamine import CalamineWorkbook
from wcwidth import width

from . import theme
from .columns import EXACT_DIGITS, Column, columns_of, is_number, text
from .content import Block, Picture, Table, Text, ends_in_total
from .formulas import Formula, with_values

MIN_WIDTH, MAX_WIDTH = 11, 60  # Of a column, in characters. Longer text wraps.
NOTE_WIDTH = 90
MEASURED_ROWS = 2000  # A column's longest number and these rows decide its width.
SHORT_ROWS = 25  # Charts and notes go under a table of this length, and beside a longer one, where they are seen.
FILTERED_ROWS = 15  # A shorter table is read at a glance, and filter buttons would only cover its header.
PORTRAIT_WIDTH = 100  # In characters.
CHART_PIXELS = 640, 400
ROW_PIXELS, ROW_POINTS, CHARACTER_PIXELS = 20, 15, 7
A4 = 9
WRITABLE = (str, bool, Formula, datetime.date, datetime.time, type(None))

HEADER = {"bold": True, "font_color": f"#{theme.WHITE}", "bg_color": f"#{theme.HEADING}", "text_wrap": True}
CELL = {"bottom": 1, "bottom_color": f"#{theme.RULE}", "valign": "top"}
TOTAL = {"bold": True, "top": 1, "bg_color": f"#{theme.BAND}"}


@dataclass(frozen=True)
class Sheet:
    title: str
    frames: list[Any]
    blocks: list[Block]


def write(name: str, sheets: Sequence[Sheet], formats: Mapping[str, str]) -> None:
    tables = [[columns_of(frame) for frame in sheet.frames] + _typed_tables(sheet) for sheet in sheets]
    columns = [column for found in tables for table in found for column in table]
    if unknown := set(formats) - {column.name for column in columns}:
        raise ValueError(f"`formats` names no column of the workbook: {sorted(unknown)}. Its keys are column names.")
    results: dict[str, Any] = {}
    if any(isinstance(value, Formula) for column in columns for value in column.values):
        # A formula's format and width depend on its result, so the tables are first written only to be calculated.
        draft, _ = with_values(_book([replace(sheet, blocks=[]) for sheet in sheets], tables, formats, {}))
        book = CalamineWorkbook.from_filelike(io.BytesIO(draft))
        results = {title: book.get_sheet_by_name(title).to_python(skip_empty_area=False) for title in book.sheet_names}
    Path(name).write_bytes(_book(sheets, tables, formats, results))


def _typed_tables(sheet: Sheet) -> list[list[Column]]:
    grids = (zip(*block.rows, strict=True) for block in sheet.blocks if isinstance(block, Table))
    return [[Column(name.plain, [cell.plain for cell in cells]) for name, *cells in grid] for grid in grids]


def _book(
    sheets: Sequence[Sheet], tables: list[list[list[Column]]], formats: Mapping[str, str], results: Mapping[str, Any]
) -> bytes:
    with xlsxwriter.Workbook(data := io.BytesIO(), {"in_memory": True, "remove_timezone": True}) as book:
        for sheet, found in zip(sheets, tables, strict=True):
            page = _Page(book, sheet.title, formats, results.get(sheet.title, []))
            for table in found:
                page.add_table(table)
            page.finish(sheet.blocks)
    return data.getvalue()


class _Page:
    def __init__(self, book: Any, title: str, formats: Mapping[str, str], results: list[list[Any]]) -> None:
        self._book, self._sheet, self._formats, self._results = book, book.add_worksheet(title), formats, results
        self._row = 0
        self._widths: dict[int, float] = {}

    def add_table(self, columns: Sequence[Column]) -> None:
        if not columns:
            return
        top, rows = self._row, len(columns[0].values)
        if top + rows >= self._sheet.xls_rowmax or len(columns) > self._sheet.xls_colmax:
            raise ValueError(f"{rows:,} rows of {len(columns):,} columns do not fit in a sheet. Write a CSV file.")
        shown = [self._calculated(column, place) for place, column in enumerate(columns)]
        has_total = ends_in_total(shown)
        for place, (column, result) in enumerate(zip(columns, shown, strict=True)):
            self._add_column(place, column, result, has_total)
        lines = max(math.ceil((width(column.name) + 2) / self._widths[n]) for n, column in enumerate(columns))
        self._sheet.set_row(top, ROW_POINTS * lines + 7)
        if not top:
            self._sheet.freeze_panes(1, 0)
            self._sheet.repeat_rows(0)
            if rows > FILTERED_ROWS:
                self._sheet.autofilter(0, 0, rows - has_total, len(columns) - 1)
        self._row += rows + 2

    def finish(self, blocks: Sequence[Block]) -> None:
        """Adds notes and charts, and sets the sheet to print one page wide."""
        blocks = sorted((each for each in blocks if not isinstance(each, Table)), key=lambda b: isinstance(b, Picture))
        first, last = 0, max(len(self._widths) - 1, 0)
        if blocks and self._row > SHORT_ROWS + 2:
            self._row, first, last = 1, last + 2, last + 2
            self._widths[first - 1] = 3
        has_chart = any(isinstance(block, Picture) for block in blocks)
        room = sum(self._widths.get(place, 0) for place in range(first, last + 1))
        if blocks and room < (wanted := NOTE_WIDTH if has_chart or not room else MAX_WIDTH):
            last += bool(room)
            self._widths[last], room = wanted - room, wanted
        for block in blocks:
            if isinstance(block, Picture):
                self._add_picture(block, first, room)
            elif isinstance(block, Text):
                self._add_text(block, first, last, room)
        for place, size in self._widths.items():
            self._sheet.set_column(place, place, size)
        self._sheet.hide_gridlines(2)
        self._sheet.set_paper(A4)
        self._sheet.fit_to_pages(1, 1 if has_chart and not first else 0)
        self._sheet.set_footer("&L&A&R&P / &N")
        if sum(self._widths.values()) > PORTRAIT_WIDTH and (first or not has_chart):
            self._sheet.set_landscape()

    def _calculated(self, column: Column, place: int) -> Column:
        values = [
            (self._results[row][place] if self._results else None) if isinstance(value, Formula) else value
            for row, value in enumerate(column.values, self._row + 1)
        ]
        return replace(column, values=values)

    def _add_column(self, place: int, column: Column, shown: Column, has_total: bool) -> None:
        code = self._formats.get(column.name) or _number_format(shown)
        side = {"align": "right"} if shown.is_numeric else {"align": "left", "indent": 1}
        sample = [*shown.values[:MEASURED_ROWS], *(pick(shown.numbers) for pick in (min, max) if shown.numbers)]
        longest = max(map(width, replace(shown, values=sample).texts()), default=0)
        longest += max(len(code.partition(";")[0]) - len(_number_format(shown)), 0)
        heading = min(width(column.name), max(MIN_WIDTH * 2, *map(width, column.name.split() or [""])))
        self._widths[place] = max(self._widths.get(place, MIN_WIDTH), min(max(longest, heading) + 5, MAX_WIDTH))
        style = CELL | side | {"num_format": code, "text_wrap": longest + 5 > MAX_WIDTH}
        body, total = self._book.add_format(style), self._book.add_format(style | TOTAL)
        self._sheet.write(self._row, place, column.name, self._book.add_format(HEADER | side | {"valign": "vcenter"}))
        for row, value in enumerate(column.values, 1):
            style_here = total if has_total and row == len(column.values) else body
            if self._sheet.write(self._row + row, place, _cell(value), style_here):
                raise ValueError(
                    f"Row {row} of {column.name!r} is longer than the 32,767 characters that a cell holds."
                )

    def _add_text(self, block: Text, first: int, last: int, room: float) -> None:
        """A cell holds one link, so each further one gets a row of its own."""
        links = [span for span in block.spans if span.link]
        style = {"text_wrap": True, "valign": "top", "indent": 1, "bold": block.kind == "heading"}
        style["font_color"] = f"#{theme.MUTED if block.kind == 'note' else theme.TEXT}"
        words = {"bullet": "• ", "number": f"{block.number}. "}.get(block.kind, "") + block.plain
        rows = [(words, links[0].link if len(links) == 1 else None)]
        for line, link in rows + [(span.text, span.link) for span in links if len(links) > 1]:
            cell = self._book.add_format(style | ({"font_color": f"#{theme.ACCENT}"} if link else {}))
            lines = sum(math.ceil(width(part) / room) or 1 for part in line.split("\n"))
            if first:  # The rows are the table's too, so the note takes several instead of making one taller.
                self._merge(lines, first, last, cell)
            else:
                self._merge(1, first, last, cell)
                self._sheet.set_row(self._row, ROW_POINTS * lines + 2)
            if link:
                self._sheet.write_url(self._row, first, link, cell, line)
            self._sheet.write_string(self._row, first, line, cell)
            self._row += lines if first else 1

    def _merge(self, rows: int, first: int, last: int, style: Any) -> None:
        if rows > 1 or last > first:
            self._sheet.merge_range(self._row, first, self._row + rows - 1, last, "", style)

    def _add_picture(self, picture: Picture, column: int, room: float) -> None:
        data, wide, high, description = picture.fitted(min(CHART_PIXELS[0], room * CHARACTER_PIXELS), CHART_PIXELS[1])
        with Image.open(data) as image:  # XlsxWriter sizes an image by its own resolution.
            scale = wide / image.width * image.info.get("dpi", [96])[0] / 96
        options = {"image_data": data, "x_scale": scale, "y_scale": scale, "description": description}
        options["object_position"] = 3  # It keeps its shape where columns are drawn wider than in Excel.
        self._sheet.insert_image(self._row + 1, column, "chart.png", options)
        self._row += math.ceil(high / ROW_PIXELS) + 1


def _number_format(column: Column) -> str:
    if column.numbers:
        if 0 < max(map(abs, column.numbers)) < 10**-column.places:
            return "0.00E+00"
        return ("#,##0" if column.is_grouped else "0") + "." * bool(column.places) + "0" * column.places
    moments = [value for value in column.values if isinstance(value, datetime.date | datetime.time)]
    if any(isinstance(value, datetime.time) for value in moments):
        return "hh:mm:ss"
    if any(isinstance(value, datetime.datetime) and value.time() != datetime.time() for value in moments):
        return "yyyy-mm-dd hh:mm"
    return "yyyy-mm-dd" if moments else "General"


def _cell(value: Any) -> Any:
    if is_number(value):
        return str(value) if isinstance(value, int) and abs(value) >= 10**EXACT_DIGITS else value
    return value if isinstance(value, WRITABLE) else text(value)
