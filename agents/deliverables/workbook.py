"""Laying out a workbook. Each sheet's first table has its header in row 1, so that code knows every cell's address."""

import datetime
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import xlsxwriter
from matplotlib.figure import Figure
from PIL import Image
from python_calamine import CalamineWorkbook
from wcwidth import width

from . import theme
from .charts import native_chart
from .columns import EXACT_DIGITS, Column, columns_of, is_number, text
from .content import Block, Picture, Sources, Table, Text, cell_span, ends_in_total
from .formulas import Formula, with_values

MIN_WIDTH, MAX_WIDTH = 11, 60  # Of a column, in characters. Longer text wraps.
NOTE_WIDTH = 90
MEASURED_ROWS = 2000  # A column's longest number and these rows decide its width.
SHORT_ROWS = 25  # Charts go under a table of this length, and beside a longer one, where they are seen.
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
    sources: Sources


def write(name: str, sheets: Sequence[Sheet], formats: Mapping[str, str]) -> None:
    tables = [[columns_of(frame) for frame in sheet.frames] + _typed_tables(sheet) for sheet in sheets]
    columns = [column for found in tables for table in found for column in table]
    if unknown := set(formats) - {column.name for column in columns}:
        raise ValueError(f"`formats` names no column of the workbook: {sorted(unknown)}. Its keys are column names.")
    results: dict[str, Any] = {}
    if any(column.holds(Formula) for column in columns):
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
            page = _Page(book, sheet, formats, results.get(sheet.title, []))
            for table in found:
                page.add_table(table)
            page.finish(sheet.blocks)
    return data.getvalue()


class _Page:
    def __init__(self, book: Any, sheet: Sheet, formats: Mapping[str, str], results: list[list[Any]]) -> None:
        self._book, self._sheet, self._formats, self._results = book, book.add_worksheet(sheet.title), formats, results
        self._sources = sheet.sources
        self._first_table: Sequence[Column] = ()
        self._row = 0
        self._widths: dict[int, float] = {}

    def add_table(self, columns: Sequence[Column]) -> None:
        if not columns:
            return
        top, rows = self._row, len(columns[0].values)
        if top + rows >= self._sheet.xls_rowmax or len(columns) > self._sheet.xls_colmax:
            raise ValueError(f"{rows:,} rows of {len(columns):,} columns do not fit in a sheet. Write a CSV file.")
        shown = [self._calculated(it, place) if it.holds(Formula) else it for place, it in enumerate(columns)]
        has_total = ends_in_total(shown)
        for place, (column, result) in enumerate(zip(columns, shown, strict=True)):
            self._add_column(place, column, result, has_total)
        lines = max(math.ceil((width(column.name) + 2) / self._widths[n]) for n, column in enumerate(columns))
        self._sheet.set_row(top, ROW_POINTS * lines + 7)
        if not top:
            self._first_table = shown
            self._sheet.freeze_panes(1, 0)
            self._sheet.repeat_rows(0)
            if rows > FILTERED_ROWS:
                self._sheet.autofilter(0, 0, rows - has_total, len(columns) - 1)
        self._row += rows + 2

    def finish(self, blocks: Sequence[Block]) -> None:
        """Adds notes and charts, and sets the sheet to print one page wide."""
        texts, pictures = [b for b in blocks if isinstance(b, Text)], [b for b in blocks if isinstance(b, Picture)]
        is_beside = bool(pictures) and self._row > SHORT_ROWS + 2
        last, room = len(self._widths) - 1, sum(self._widths.values())
        if (texts or pictures) and room < (wanted := MAX_WIDTH if room and (is_beside or not pictures) else NOTE_WIDTH):
            last += 1
            self._widths[last], room = wanted - room, wanted
        for block in texts:  # Never beside the table, where a note would be sorted, filtered and read as part of a row.
            self._add_text(block, last, room)
        self._row = 0 if is_beside else self._row
        for picture in pictures:
            self._add_picture(picture, last + 2 if is_beside else 0, NOTE_WIDTH if is_beside else room)
        for place, size in self._widths.items():
            self._sheet.set_column(place, place, size)
        self._sheet.hide_gridlines(2)
        self._sheet.set_paper(A4)
        self._sheet.fit_to_pages(1, 1 if pictures and not is_beside else 0)
        self._sheet.set_footer("&L&A&R&P / &N")
        if is_beside or (room > PORTRAIT_WIDTH and not pictures):
            self._sheet.set_landscape()

    def _calculated(self, column: Column, place: int) -> Column:
        values = [
            (self._results[row][place] if self._results else None) if isinstance(value, Formula) else value
            for row, value in enumerate(column.values, self._row + 1)
        ]
        return replace(column, values=values)

    def _format(self, column: Column) -> str:
        return self._formats.get(column.name) or _number_format(column)

    def _add_column(self, place: int, column: Column, shown: Column, has_total: bool) -> None:
        code = self._format(shown)
        side = {"align": "right"} if shown.is_numeric else {"align": "left", "indent": 1}
        sample = [*shown.values[:MEASURED_ROWS], *(pick(shown.numbers) for pick in (min, max) if shown.numbers)]
        longest = max(map(width, replace(shown, values=sample).texts()), default=0)
        longest += max(len(code.partition(";")[0]) - len(_number_format(shown)), 0)
        heading = min(width(column.name), max(MIN_WIDTH * 2, *map(width, column.name.split() or [""])))
        self._widths[place] = max(self._widths.get(place, MIN_WIDTH), min(max(longest, heading) + 5, MAX_WIDTH))
        style = CELL | side | {"num_format": code, "text_wrap": longest + 5 > MAX_WIDTH}
        body, total = self._book.add_format(style), self._book.add_format(style | TOTAL)
        self._sheet.write(self._row, place, column.name, self._book.add_format(HEADER | side | {"valign": "vcenter"}))
        linked = self._book.add_format(style | {"font_color": f"#{theme.ACCENT}"})
        has_pages = any(self._sources.values())
        for row, value in enumerate(column.values, 1):
            style_here = total if has_total and row == len(column.values) else body
            if has_pages and isinstance(value, str) and (span := cell_span(value, self._sources)).link:
                self._sheet.write_url(self._row + row, place, span.link)
                value, style_here = value if value == span.link else span.text, linked
            if self._sheet.write(self._row + row, place, _cell(value), style_here):
                raise ValueError(
                    f"Row {row} of {column.name!r} is longer than the 32,767 characters that a cell holds."
                )

    def _add_text(self, block: Text, last: int, room: float) -> None:
        """A cell holds one link, so each further one starts a row."""
        style = {"text_wrap": True, "valign": "top", "indent": 1, "bold": block.kind == "heading"}
        rows: list[tuple[str, str | None]] = [
            ({"bullet": "• ", "number": f"{block.number}. "}.get(block.kind, ""), None)
        ]
        for span in block.spans:
            line, link = rows.pop()
            is_another = link and span.link not in (None, link)
            rows += (
                [(line.rstrip("; "), link), (span.text, span.link)]
                if is_another
                else [(line + span.text, link or span.link)]
            )
        for line, link in rows:
            colour = theme.ACCENT if link else theme.MUTED if block.kind == "note" else theme.TEXT
            cell = self._book.add_format(style | {"font_color": f"#{colour}"})
            if last:
                self._sheet.merge_range(self._row, 0, self._row, last, "", cell)
            lines = sum(math.ceil(width(part) / room) or 1 for part in line.split("\n"))
            self._sheet.set_row(self._row, ROW_POINTS * lines + 2)
            if link:
                self._sheet.write_url(self._row, 0, link, cell, line)
            self._sheet.write_string(self._row, 0, line, cell)
            self._row += 1

    def _add_picture(self, picture: Picture, column: int, room: float) -> None:
        box = min(CHART_PIXELS[0], room * CHARACTER_PIXELS), CHART_PIXELS[1]
        table, figure = self._first_table, picture.source
        formats = list(map(self._format, table))
        if isinstance(figure, Figure) and (chart := native_chart(self._book, self._sheet.name, figure, table, formats)):
            chart.set_size({"width": box[0], "height": box[1]})
            self._sheet.insert_chart(self._row + 1, column, chart)
            self._row += math.ceil(box[1] / ROW_PIXELS) + 1
            return
        data, wide, high, description = picture.fitted(*box)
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
    if column.holds(datetime.time):
        return "hh:mm:ss"
    if not column.holds(datetime.date):
        return "General"
    if any(isinstance(value, datetime.datetime) and value.time() != datetime.time() for value in column.values):
        return "yyyy-mm-dd hh:mm"
    return "yyyy-mm-dd"


def _cell(value: Any) -> Any:
    if is_number(value):
        return str(value) if isinstance(value, int) and abs(value) >= 10**EXACT_DIGITS else value
    return value if isinstance(value, WRITABLE) else text(value)
