"""`load_table`, as the team's code and an exported notebook call it."""

import fnmatch
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from ..errors import FileError
from .formats import read
from .parsed import Sheet, default_sheet, sheets_of, unpack
from .report import sheet_warnings
from .tables import Choices
from .wording import listed, quoted

NAMED_IN_ERRORS = 50  # Sheets or files: enough for the coder to find the one that it meant.


def table_loader(
    parsed: Mapping[str, Path], encodings: Sequence[str], warn: Callable[[str], None]
) -> Callable[..., pd.DataFrame]:
    """`parsed` holds the caches by file name. `warn` is told whatever was assumed, after the file's name."""

    def load_table(
        filename: str | os.PathLike[str] | Sequence[str],
        sheet: str | int | Sequence[str | int] | None = None,
        *,
        dayfirst: bool | None = None,
        decimal: str | None = None,
        totals: bool | None = None,
        header_row: int | None = None,
        text: str | Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The table in a file, with its numbers and dates as such, and without titles or totals rows.

        sheet: a name or a position from 0; a list of them is stacked, with a `sheet` column.
        dayfirst: whether 03/04/2026 is 3 April.
        decimal: "," if 1,234 is a little over one, "." if it is a thousand and more.
        totals: True keeps rows that look like totals or notes, False leaves them out.
        header_row: the row with the column names, counted from 1; 0 if there is none.
        text: columns to keep as they are written.
        """
        if decimal not in (None, ".", ","):
            raise ValueError('decimal must be "." or ",".')
        if dayfirst not in (None, True, False) or totals not in (None, True, False):
            raise ValueError("dayfirst and totals must be True or False.")
        choices = Choices(dayfirst, decimal, totals, header_row, [text] if isinstance(text, str) else text)
        found = fnmatch.filter(map(str, Path().iterdir()), str(filename))
        if isinstance(filename, str | os.PathLike) and (Path(filename).exists() or not found):
            return one_file(Path(filename), sheet, choices, warn)
        names = sorted(found) if isinstance(filename, str | os.PathLike) else filename
        said: list[str] = []
        frames = {name: one_file(Path(name), sheet, choices, said.append) for name in names}
        for name, part in frames.items():
            if list(part) != list(frames[names[0]]):
                raise FileError(f"{name} and {names[0]} have different columns, so they cannot be one table.")
        for warning in {warning.partition("\n")[2]: warning for warning in said}.values():
            warn(warning)
        label = "(file)" if "file" in frames[names[0]] else "file"
        return pd.concat(frames, names=[label]).reset_index(level=0).reset_index(drop=True)

    def one_file(
        path: Path, sheet: str | int | Sequence[str | int] | None, choices: Choices, warn: Callable[[str], None]
    ) -> pd.DataFrame:
        sheets = _sheets(path, parsed.get(os.path.relpath(path)), encodings)

        def frame(one: Sheet) -> pd.DataFrame:
            table = one.read(choices)
            for warning in sheet_warnings(one, table, choices, sheets):
                warn(f"{path.name}: {warning}")
            return table.data.to_pandas(use_threads=False).copy()  # Arrow's own memory is read-only.

        if sheet is None:
            chosen = default_sheet(sheets)
            if others := [quoted(other.name) for other in sheets if other is not chosen]:
                warn(
                    f"{path.name}: Only the sheet {quoted(chosen.name)} was read, not {listed(others, 12)}.\n"
                    f"To choose, load with sheet={chosen.name!r}, or with a list of sheets to stack them."
                )
            return frame(chosen)
        if isinstance(sheet, str | int):
            return frame(_pick(sheets, sheet))
        frames = {one.name: frame(one) for one in (_pick(sheets, wanted) for wanted in sheet)}
        label = "(sheet)" if any("sheet" in part for part in frames.values()) else "sheet"
        return pd.concat(frames, names=[label]).reset_index(level=0).reset_index(drop=True)

    return load_table


def _sheets(path: Path, parsed: Path | None, encodings: Sequence[str]) -> list[Sheet]:
    if (cache := unpack(parsed)) and cache.sheets:
        return cache.sheets
    if not path.is_file():
        present = sorted(entry.name for entry in Path().iterdir() if entry.is_file() and entry.name[0] != ".")
        raise FileNotFoundError(
            f"There is no file {str(path)!r}. Files here: {listed(present, NAMED_IN_ERRORS) or 'none'}."
        )
    if sheets := sheets_of(read(path.read_bytes(), path.name, encodings, as_table=True)):
        return sheets
    raise FileError(f"{path.name} is a document or an image, with no table that load_table can read.")


def _pick(sheets: list[Sheet], wanted: str | int) -> Sheet:
    if isinstance(wanted, int) and -len(sheets) <= wanted < len(sheets):
        return sheets[wanted]
    for spelling in (str, lambda name: str(name).strip().casefold()):
        for sheet in sheets:
            if spelling(sheet.name) == spelling(wanted):
                return sheet
    if not sheets[0].name:
        raise FileError("This file has no sheets. Load it without `sheet`.")
    names = listed([repr(sheet.name) for sheet in sheets], NAMED_IN_ERRORS)
    raise FileError(f"There is no sheet {wanted!r} with data. The sheets are {names}.")
