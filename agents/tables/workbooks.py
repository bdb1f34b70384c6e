"""Excel and OpenDocument workbooks, and the web pages that some systems export under their name."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ..errors import FileError
from .grid import MAX_CELLS, MAX_COLUMNS, Doubt, Grid, cell, check_size, column_of, stack
from .numbers import CURRENCY

CHUNK_BYTES = 1 << 22
ENCRYPTED = "The file is protected by a password. Send a copy without one."
UNCOMPUTED = "Some formulas have no saved result and count as empty. Open the workbook, save it and send it again."
_CELL = rb'<c r="([A-Z]+)(\d+)"'
_FORMULA = re.compile(_CELL + rb"([^>]*)><f[^<]*(?:</f>)?(?:<v ?/>|<v>([^<]*)</v>)?</c>")


@dataclass
class _Survey:
    """What calamine does not tell of a sheet in an .xlsx. Rows and columns count from 0."""

    shown: dict[int, dict[int, str]] = field(default_factory=dict)  # By row and column: "%", a currency, or "00000".
    uncomputed: dict[int, list[int]] = field(default_factory=dict)  # The columns, by row.
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[int] = field(default_factory=list)


def read_workbook(data: bytes, *, has_merges: bool = True) -> list[Grid]:
    """Calamine cannot tell the merged cells of an OpenDocument file."""
    import python_calamine as calamine

    surveys = dict(_surveys(zipfile.ZipFile(io.BytesIO(data)))) if data.startswith(b"PK") else {}
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    except calamine.CalamineError as error:
        if isinstance(error, calamine.PasswordError):
            raise FileError(ENCRYPTED) from None
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(_repacked(data)))
    grids = []
    for about in book.sheets_metadata:
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        sheet, survey = book.get_sheet_by_name(about.name, load_merged_cells=has_merges), surveys.get(about.name)
        if sheet.start is None:
            continue
        check_size(sheet.total_height, sheet.total_width + 1)
        survey, merges = survey or _Survey(), sheet.merged_cell_ranges if has_merges else []
        cells = stack(
            _rows(([""] * sheet.start[1] + row for row in sheet.iter_rows(preserve_errors=True)), merges, survey)
        )
        columns = sorted({str(column) for columns in survey.uncomputed.values() for column in columns})
        doubts = [Doubt("formulas", UNCOMPUTED, columns=columns if {*columns} <= {*cells.column_names} else ())]
        hidden = about.visible != calamine.SheetVisibleEnum.Visible, survey.hidden_rows, survey.hidden_columns
        grids.append(Grid(cells, about.name, "rows", "", *hidden, doubts * bool(columns)))
    return grids


def _repacked(data: bytes) -> bytes:
    """Calamine refuses a ZIP whose two lists of members differ in a detail, such as a time. Excel does not."""
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer := io.BytesIO(), "w") as target:
        for name in dict.fromkeys(source.namelist()):
            target.writestr(name, source.read(name), zipfile.ZIP_DEFLATED, 1)
    return buffer.getvalue()


def _rows(rows: Iterable[list[Any]], merges: list[Any], survey: _Survey) -> Iterator[list[str]]:
    """The cells as the sheet shows them: with units and leading zeros, and a label merged over rows in each of them."""
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in merges:
        merged.setdefault(top, []).append((column, bottom))
    spanning: list[tuple[int, int, str]] = []
    for index, values in enumerate(rows):
        row = [cell(getattr(value, "value", value)) for value in values]  # An error holds its text in `value`.
        for column, shown in survey.shown.get(index, {}).items():
            if column < len(row) and type(value := values[column]) in (int, float):
                padded = f"{value:0{len(shown)}.0f}" if value == int(value) else row[column]
                row[column] = padded if shown[0] == "0" else f"{row[column]} {shown}"
        for column in survey.uncomputed.get(index, ()):
            row[column : column + 1] = [""]
        spanning = [span for span in spanning if span[1] >= index]
        for column, _, label in spanning:
            row[column] = label
        for column, bottom in merged.get(index, ()):
            # A merged amount stays in one row, or it would be counted several times.
            if column < len(values) and type(values[column]) not in (int, float):
                spanning.append((column, bottom, row[column]))
        yield row


def _surveys(archive: zipfile.ZipFile) -> Iterator[tuple[str, _Survey]]:
    from lxml import etree  # type: ignore[import-untyped]

    members = set(archive.namelist())

    def elements(member: str, path: str) -> list[Any]:
        parser = etree.XMLParser(resolve_entities=False)
        return list(etree.fromstring(archive.read(member), parser).iterfind(path)) if member in members else []

    codes = {"9": "0%", "10": "0.00%"}  # Built in.
    codes |= {f.get("numFmtId"): f.get("formatCode", "") for f in elements("xl/styles.xml", "{*}numFmts/{*}numFmt")}
    formats = enumerate(codes.get(style.get("numFmtId"), "") for style in elements("xl/styles.xml", "{*}cellXfs/{*}xf"))
    styles = {b"%d" % number: shown for number, code in formats if (shown := _shown(code))}
    targets = {link.get("Id"): link.get("Target", "") for link in elements("xl/_rels/workbook.xml.rels", "*")}
    # Programs that cannot calculate write a 0 for every formula, and ask Excel to calculate on opening.
    deferred = any(calc.get("fullCalcOnLoad") in ("1", "true") for calc in elements("xl/workbook.xml", "{*}calcPr"))
    for sheet in elements("xl/workbook.xml", "{*}sheets/{*}sheet"):
        target = next((targets.get(value, "") for key, value in sheet.items() if key.endswith("}id")), "")
        if (member := target[1:] if target.startswith("/") else f"xl/{target}") in members:
            with archive.open(member) as xml:
                yield sheet.get("name"), _survey(xml, styles, deferred)


def _shown(code: str) -> str:
    """What a number format adds to the meaning of a number."""
    code = code.partition(";")[0]
    if re.fullmatch("00+", code):
        return code
    if "%" in re.sub(r'"[^"]*"|\\.', "", code):
        return "%"
    marks = re.findall(r'\[\$([^-\]]*)[^\]]*\]|"([^"]*)"|\[[^\]]*\]|[_*].|([^\w\s\\#.,()?-])', code)
    return next((mark for found in marks if CURRENCY.fullmatch(mark := "".join(found).strip())), "")


def _survey(xml: Any, styles: dict[bytes, str], deferred: bool) -> _Survey:
    survey, zeros = _Survey(), list[tuple[int, int]]()
    chunk = xml.read(CHUNK_BYTES)
    corner = re.search(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"', chunk[:4096])
    vast = not corner or column_of(corner[1].decode()) * int(corner[2]) > MAX_CELLS
    for tag in re.findall(rb'<col [^>]*hidden="(?:1|true)"[^>]*>', chunk):
        first, last = (int(tag.partition(edge)[2].partition(b'"')[0]) for edge in (b'min="', b'max="'))
        survey.hidden_columns += range(first - 1, min(last, MAX_COLUMNS))
    while chunk:
        more = xml.read(CHUNK_BYTES)
        end = chunk.rfind(b"</row>") + 1 if more else len(chunk)  # So that no cell is cut in two.
        chunk, more = (chunk[:end], chunk[end:] + more) if end else (chunk, more)
        survey.hidden_rows += [int(n) - 1 for n in re.findall(rb'<row r="(\d+)"[^>]* hidden="(?:1|true)"', chunk)]
        for name, row, style in re.findall(_CELL + rb'[^>]*? s="(%s)"' % b"|".join(styles), chunk) if styles else ():
            survey.shown.setdefault(int(row) - 1, {})[column_of(name.decode())] = styles[style]
        for name, row, attributes, result in _FORMULA.findall(chunk) if b"<f" in chunk else ():
            if not result and b't="str"' not in attributes:
                survey.uncomputed.setdefault(int(row) - 1, []).append(column_of(name.decode()))
            elif deferred := deferred and result == b"0":
                zeros.append((int(row) - 1, column_of(name.decode())))
        # Calamine would set memory aside for every cell between the corners, and die trying.
        if vast and (found := re.findall(_CELL + rb"[^>]*(?<!/)>(?!</c>)", chunk)):
            check_size(int(found[-1][1]), max(column_of(name.decode()) for name in {name for name, _ in found}) + 1)
        chunk = more
    for place, column in zeros if deferred else ():
        survey.uncomputed.setdefault(place, []).append(column)
    return survey


def read_html_tables(text: bytes) -> list[Grid]:
    from lxml import html

    page = html.document_fromstring(text, html.HTMLParser(encoding="utf-8"))
    tables = [stack(map(_html_row, table.iter("tr"))) for table in page.xpath("//table[not(.//table)]")]
    return [Grid(cells, f"Table {number}") for number, cells in enumerate(tables, 1)]


def _html_row(row: Any) -> list[str]:
    cells = []
    for entry in row.xpath("td|th"):
        span = entry.get("colspan", "")
        cells += [cell(str(entry.text_content()))] + [""] * (min(int(span), MAX_COLUMNS) - 1 if span.isdigit() else 0)
    return cells
