"""The form that every table format is brought into before anything is made of it: cells of text, where they stood."""

import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice, takewhile
from operator import eq
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..errors import FileError
from .values.shapes import Mask, buffers

MAX_CELLS = 30_000_000  # More than a 50 MB text file can fill, and well inside the memory of a run.
MAX_ROWS = 5_000_000  # Five times what a spreadsheet holds. Each costs a microsecond or two, however narrow it is.
MAX_COLUMNS = 5_000  # Each column costs a few milliseconds, however short it is.
BATCH_ROWS = 2_000  # Only this many rows exist as Python objects at a time.
SLICE_BYTES = 2**18  # Work on so many bytes stays in the processor's cache.
PARALLEL_ROWS = 20_000  # For shorter columns, threads cost more than they save.

# Begins a cell that its file stores as a number, so that a workbook's 1.234 is never taken for a thousand. A space and
# the unit that its format shows may follow. No text can begin with it, since `tidy` removes it.
STORED_NUMBER = "\0"

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Doubt:
    """Something that was assumed. Without a `fact`, the evidence was good and nobody is told."""

    topic: str  # The same for the same doubt about another file.
    fact: str = ""  # For the person and the model.
    hint: str = ""  # For the model alone.
    option: str = ""  # The argument of `load_table` that settles it, if one does,
    value: Any = None  # and the value that gives this same table.
    columns: Sequence[str] = ()  # Those that it is about; none if it is about whole rows.

    def __str__(self) -> str:
        return f"{self.fact}\n{self.hint}".strip()


@dataclass(frozen=True)
class Grid:
    cells: pa.Table  # Empty cells are null. In the form "rows", the first is the sheet's A1.
    name: str = ""  # The sheet.
    # "rows" may have anything above the header; "records" come with column names; "typed" also with column types.
    form: Literal["rows", "records", "typed"] = "rows"
    separator: str = ""
    hidden: bool = False
    hidden_rows: Sequence[int] = ()  # Counted from 0, as `hidden_columns` are.
    hidden_columns: Sequence[int] = ()
    doubts: Sequence[Doubt] = ()  # Their columns are named as in `cells`.

    def frame(self) -> Any:
        """The cells as written, under a spreadsheet's column letters and beside its row numbers."""
        columns = [written(whole(c)) if pa.types.is_large_string(c.type) else c for c in self.cells.columns]
        names = list(map(letters, range(len(columns)))) if self.form == "rows" else self.cells.column_names
        frame = pa.table(columns, names).to_pandas(use_threads=False, integer_object_nulls=True)
        return frame.set_axis(range(1, len(frame) + 1)).copy()


def letters(column: int) -> str:
    return (letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def column_of(name: str) -> int:
    return int(sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(name.upper())))) - 1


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
    if not (text and text.startswith(STORED_NUMBER)):
        return text or ""
    return f"{float(text[1:-2]) * 100:.15g}%" if text.endswith(" %") else text[1:]


def written(cells: pa.Array) -> pa.Array:
    if buffers(cells)[1].all():
        return cells
    return pa.array([text and as_written(text) for text in cells.to_pylist()], cells.type)


def slices(data: bytes) -> Iterator[NDArray[np.uint8]]:
    codes = np.frombuffer(data, np.uint8)
    return (codes[start : start + SLICE_BYTES] for start in range(0, len(codes), SLICE_BYTES))


def trimmed(texts: pa.Array) -> pa.Array:
    """Most columns have nothing to trim, which their least byte shows soonest, or else each text's first and last."""
    offsets, data = buffers(texts)
    signed = data.view(np.int8)  # Bytes beyond ASCII are negative.
    edges = (signed.take(places, mode="clip") for places in (offsets, offsets - 1))
    if signed.min(initial=127) <= ord(" ") and any(edge.min() <= ord(" ") for edge in edges):
        offsets, _ = buffers(texts := pc.utf8_trim_whitespace(texts))
    return (
        pc.if_else(empty, pa.scalar(None, texts.type), texts) if (empty := offsets[1:] == offsets[:-1]).any() else texts
    )


def filled(cells: pa.Array) -> Mask:
    return np.asarray(cells.is_valid()) if cells.null_count else np.ones(len(cells), bool)


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()  # Which would copy even one.


def common_prefix_length(one: Iterable[T], other: Iterable[T]) -> int:
    return len(list(takewhile(bool, map(eq, one, other))))


def each(work: Callable[[T], R], columns: Iterable[T], rows: int) -> list[R]:
    """Long columns are worked on side by side, since Arrow and NumPy let other threads run."""
    if rows <= PARALLEL_ROWS:
        return list(map(work, columns))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, columns))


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
    places = (pa.array(starts + place, mask=lengths <= place) for place in range(width))
    return pa.table({str(number): trimmed(lists.values.take(place)) for number, place in enumerate(places)})
