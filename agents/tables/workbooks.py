"""Excel and OpenDocument workbooks, and the web pages that some systems export under their name."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

from ..errors import FileError
from .grid import MAX_CELLS, MAX_COLUMNS, Grid, cell, check_size, stack

FORMAT_ROWS = 50  # A column's number format is taken from this many rows.
CHUNK_BYTES = 1 << 22
ENCRYPTED = "The file is protected by a password. Send a copy without one."


def read_workbook(data: bytes, *, has_merges: bool = True) -> list[Grid]:
    """Calamine cannot tell the merged cells of an OpenDocument file."""
    import python_calamine as calamine

    uncomputed, padded = _survey(data)
    warnings = ["Some formulas have no saved result and count as empty. Open the workbook, save it and send it again."]
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    except calamine.PasswordError:
        raise FileError(ENCRYPTED) from None
    grids = []
    for about in book.sheets_metadata:
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        sheet = book.get_sheet_by_name(about.name, load_merged_cells=has_merges)
        if sheet.start is None:
            continue
        check_size(sheet.height, sheet.width)
        merges = sheet.merged_cell_ranges if has_merges else []
        rows = _rows(sheet.iter_rows(preserve_errors=True), sheet.start[1], merges, padded.get(about.name, {}))
        hidden = about.visible != calamine.SheetVisibleEnum.Visible
        grids.append(Grid(stack(rows), about.name, hidden=hidden, warnings=warnings if uncomputed else []))
    return grids


def _rows(rows: Iterable[list[Any]], left: int, merges: list[Any], padded: dict[int, int]) -> Iterator[list[str]]:
    """The cells as the sheet shows them: a label merged over several rows is in each, and codes have their zeros."""
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in merges:
        merged.setdefault(top, []).append((column - left, bottom))
    spanning: list[tuple[int, int, str]] = []
    for index, values in enumerate(rows):
        row = [cell(getattr(value, "value", value)) for value in values]  # An error holds its text in `value`.
        for column, digits in padded.items():
            value = values[column - left] if 0 <= column - left < len(values) else None
            if type(value) in (int, float) and value == int(value):  # type: ignore[arg-type]
                row[column - left] = f"{value:0{digits}.0f}"
        spanning = [span for span in spanning if span[1] >= index]
        for column, _, label in spanning:
            row[column] = label
        for column, bottom in merged.get(index, ()):
            # A merged amount stays in one row, or it would be counted several times.
            if 0 <= column < len(row) and type(values[column]) not in (int, float):
                spanning.append((column, bottom, row[column]))
        yield row


def _survey(data: bytes) -> tuple[bool, dict[str, dict[int, int]]]:
    """What calamine does not tell of an .xlsx: whether formulas lack results, and the columns shown as 00123."""
    if not data.startswith(b"PK"):
        return False, {}
    archive = zipfile.ZipFile(io.BytesIO(data))
    uncomputed = False
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            with archive.open(name) as sheet:
                chunk = sheet.read(CHUNK_BYTES)
                corner = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', chunk[:4096])
                vast = not corner or _column(corner[1]) * int(corner[2]) > MAX_CELLS
                rows = columns = 0
                while chunk:
                    uncomputed |= b"</f>" in chunk and bool(_UNCOMPUTED.search(chunk))
                    # Calamine would set memory aside for every cell between the corners, and die trying.
                    if vast and (found := re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)', chunk)):
                        columns = max(columns, *map(_column, {letters for letters, _ in found}))
                        rows = max(rows, int(found[-1][1]))
                        check_size(rows, columns)
                    chunk = sheet.read(CHUNK_BYTES)
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else b""
    return uncomputed, _padded_columns(data) if re.search(rb'formatCode="00+"', styles) else {}


_UNCOMPUTED = re.compile(rb'<c (?:(?!t="str")[^>])*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _padded_columns(data: bytes) -> dict[str, dict[int, int]]:
    import openpyxl

    return {
        sheet.title: {
            entry.column - 1: len(entry.number_format)
            for entry in chain.from_iterable(sheet.iter_rows(max_row=FORMAT_ROWS))
            if re.fullmatch("00+", entry.number_format or "")
        }
        for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True).worksheets
    }


def read_html_tables(text: str) -> list[Grid]:
    from lxml import html  # type: ignore[import-untyped]

    page = html.document_fromstring(text.encode(), html.HTMLParser(encoding="utf-8"))
    tables = [stack(map(_html_row, table.iter("tr"))) for table in page.xpath("//table[not(.//table)]")]
    return [Grid(cells, f"Table {number}") for number, cells in enumerate(tables, 1)]


def _html_row(row: Any) -> list[str]:
    cells = []
    for entry in row.xpath("td|th"):
        span = entry.get("colspan", "")
        cells += [
            cell(str(entry.text_content())),
            *repeat("", min(int(span), MAX_COLUMNS) - 1 if span.isdigit() else 0),
        ]
    return cells
