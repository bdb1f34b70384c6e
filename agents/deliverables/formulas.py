"""Only `formula(text)` makes a formula. Other text stays text, since it may come from a page or an upload."""

import io
import re
import zipfile
from collections.abc import Callable
from typing import Any

import openpyxl
from xlsxwriter.worksheet import FUTURE_FUNCTIONS, Worksheet

MAX_NAMED_CELLS = 5
FUNCTION = re.compile(r""""[^"]*"|'[^']*'|(?<![\w.])([A-Za-z][\w.]*)(?=\()""")
# XlsxWriter would take these for a formula, an array formula or a link.
ACTIVE = re.compile(r"\{?=|\w+:")


class Formula:
    """Not a `str`, which pandas would store as plain text. It hands a writer `str(value)`, and that is marked."""

    def __init__(self, text: str) -> None:
        self._text = _Live(text)

    def __str__(self) -> str:
        return self._text

    __repr__ = __str__


class _Live(str):
    def __str__(self) -> str:
        return self


def formula(text: str) -> Formula:
    """A live formula for a cell, such as `formula("=SUM(B2:B4)")`."""
    return Formula("=" + FUNCTION.sub(_as_stored, str(text).strip().removeprefix("=")))


def keep_text_as_text(noted: Callable[[str], None]) -> None:
    """Applies to openpyxl and XlsxWriter, and so to pandas. `noted` gets each text that would have been a formula."""
    bind, write, write_text = openpyxl.cell.Cell._bind_value, Worksheet._write, Worksheet._write_token_as_string
    write_formula, write_string = Worksheet._write_formula, Worksheet._write_string

    def bind_value(cell: Any, value: object) -> None:
        bind(cell, value := _unwrapped(value))
        if cell.data_type in "fe" and isinstance(value, str) and not isinstance(value, _Live):
            if cell.data_type == "f":
                noted(value)
            cell.data_type = "s"

    def write_token(sheet: Any, token: str, row: int, column: int, *rest: Any) -> Any:
        if isinstance(token, _Live):
            return sheet._write_formula(row, column, *rest)
        if token.startswith("=") and token != "=":
            noted(token)
        if ACTIVE.match(token):
            return sheet._write_string(row, column, *rest)
        return write_text(sheet, token, row, column, *rest)

    def write_plain(sheet: Any, row: int, column: int, text: str, cell_format: Any = None) -> Any:
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would copy this into the file as XML.
            return sheet.write_rich_string(row, column, "<", "r", text[2:], *filter(None, [cell_format]))
        return write_string(sheet, row, column, text, cell_format)

    def unwrapping(method: Callable[..., Any]) -> Callable[..., Any]:
        def write(sheet: Any, row: int, column: int, value: object, *rest: Any) -> Any:
            return method(sheet, row, column, _unwrapped(value), *rest)

        return write

    openpyxl.cell.Cell._bind_value = bind_value
    Worksheet._write_token_as_string, Worksheet._write_string = write_token, write_plain
    Worksheet._write, Worksheet._write_formula = unwrapping(write), unwrapping(write_formula)


def with_values(workbook: bytes) -> tuple[bytes, list[str]]:
    """The workbook with the result of each formula saved, as previews need it, and what went wrong in any."""
    if not _has_formulas(workbook):
        return workbook, []
    import formualizer

    try:
        result = formualizer.recalculate_xlsx_bytes(workbook, error_location_limit=MAX_NAMED_CELLS)
    except (OSError, RuntimeError, ValueError) as error:
        return workbook, [f"the formulas could not be calculated ({error})"]
    if unknown := [function["name"] for function in result["summary"].get("unknown_functions", ())]:
        return workbook, [f"the formulas could not be calculated (unknown here: {', '.join(unknown)})"]
    errors = result["summary"].get("error_summary", {})
    return result["bytes"], [f"{error} in {', '.join(found['locations'])}" for error, found in errors.items()]


def _has_formulas(workbook: bytes) -> bool:
    if not zipfile.is_zipfile(io.BytesIO(workbook)):
        return False
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        sheets = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
        return any(b"</f>" in archive.read(name) for name in sheets)


def _unwrapped(value: object) -> object:
    return str(value) if isinstance(value, Formula) else value


def _as_stored(found: re.Match[str]) -> str:
    """Excel shows #NAME? for a function newer than 2007, such as XLOOKUP, unless the file gives it a prefix."""
    kind = FUTURE_FUNCTIONS.get(name := (found[1] or "").upper())
    return found[0] if kind is None else f"_xlfn.{'_xlws.' * (kind == 2)}{name}"
