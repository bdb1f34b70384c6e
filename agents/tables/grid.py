"""The form that every table format is brought into before anything is made of it: cells of text, where they stood."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import FileError

MAX_CELLS = 30_000_000  # More than a 50 MB text file can fill, and well inside the memory of a run.
MAX_ROWS = 5_000_000  # Five times what a spreadsheet holds. Each costs a microsecond or two, however narrow it is.
MAX_COLUMNS = 5_000  # Each column costs a few milliseconds, however short it is.
BATCH_ROWS = 2_000  # Only this many rows exist as Python objects at a time.

# Begins a cell that its file stores as a number, so that a workbook's 1.234 is never taken for a thousand.
# No text can begin with it, since `tidy` removes it.
STORED_NUMBER = "\0"


@dataclass(frozen=True)
class Grid:
    cells: pa.Table  # Empty cells are null.
    name: str = ""  # The sheet.
    # "rows" may have anything above the header; "records" come with column names; "typed" also with column types.
    form: Literal["rows", "records", "typed"] = "rows"
    separator: str = ""
    hidden: bool = False
    warnings: Sequence[str] = ()

    def as_csv(self) -> str:
        frame = self.cells.to_pandas(use_threads=False, integer_object_nulls=True)
        for name in frame.select_dtypes("str"):
            frame[name] = frame[name].str.removeprefix(STORED_NUMBER)
        return str(frame.to_csv(index=False, header=self.form != "rows"))


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise FileError(f"The table has more than {MAX_COLUMNS:,} columns. Send only the columns that matter.")
    if rows > MAX_ROWS:
        raise FileError(f"The table has more than {MAX_ROWS:,} rows. Send a part of it.")
    if rows * columns > MAX_CELLS:
        raise FileError(f"The table spans more than {MAX_CELLS:,} cells. Send a part of it.")


def tidy(text: str) -> str:
    """Without padding NULs, with plain spaces and with accents composed, so that equal words compare equal."""
    return unicodedata.normalize("NFC", text.replace("\0", "").replace("\xa0", " "))


def cell(value: Any) -> str:
    """A value from a workbook or from JSON as a grid holds it."""
    kind = type(value)
    if kind is str:
        return tidy(value)
    if kind is float or kind is int:
        return STORED_NUMBER + repr(value).removesuffix(".0")
    if value is None or value == {}:
        return ""
    if kind is list or kind is dict:
        return json.dumps(value, ensure_ascii=False)
    if kind is timedelta:
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


def as_written(text: str | None) -> str:
    return (text or "").removeprefix(STORED_NUMBER)


def stack(rows: Iterable[Sequence[str]]) -> pa.Table:
    """Rows of any lengths as columns of trimmed text."""
    rows, batches = iter(rows), []
    height = width = 0
    while batch := list(islice(rows, BATCH_ROWS)):
        batches.append(pa.array(batch, pa.large_list(pa.large_string())))
        height, width = height + len(batch), max(width, *map(len, batch))
        check_size(height, width)
    if not width:
        return pa.table({})
    lists = pa.concat_arrays(batches)
    del batches
    offsets = lists.offsets.to_numpy()
    starts, lengths = offsets[:-1], np.diff(offsets)
    columns = {}
    for place in range(width):
        texts = pc.utf8_trim_whitespace(lists.values.take(pa.array(starts + place, mask=lengths <= place)))
        columns[str(place)] = pc.if_else(pc.equal(texts, ""), None, texts)
    return pa.table(columns)
