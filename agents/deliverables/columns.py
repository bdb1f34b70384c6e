"""A DataFrame as columns for people to read: its labels, and one number format for each column."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

PLACES = 2
MAX_PLACES = 4  # A column that needs no more was rounded on purpose, or holds prices or coordinates. It is kept.
SIGNIFICANT = 3  # Small numbers get the places that it takes to show this many digits.
TINY = 1e-6  # Below this, zeros are harder to count than an exponent is to read.
LARGE = 10_000  # With one decimal, amounts of this size are money, whose cents come in pairs.
YEARS = 1800, 2100
EXACT_DIGITS = 15  # What a float, and so a spreadsheet, can hold.
# It decides only whether digits are grouped. No value changes.
IDENTIFIER = re.compile(
    r"(?:\b|_)(?:id|key|code|no|nr|ref|sku|ean|zip|postcode|phone|(?<=\w[ _])number)\.?$|#|(?-i:[a-z]I[dD]$)", re.I
)
# Amounts that can be read in one way only. "1,234" and "1.234" are not among them.
DECIMAL_COMMA = re.compile(
    r"(?<![\w.,])(?:\d{1,3}([.\s])(?:\d{3}\1)*\d{3},\d+|\d+,\d\d?|\d{1,3}(?:\.\d{3}){2,})(?![.,]?\d)"
)
DECIMAL_POINT = re.compile(r"(?<![\w.,])(?:\d{1,3}(?:,\d{3})+\.\d+|\d+\.\d\d?|\d{1,3}(?:,\d{3}){2,})(?![.,]?\d)")


@dataclass(frozen=True)
class Column:
    name: str
    values: Sequence[Any]  # Python's own types, with None for a gap.
    is_index: bool = False
    marks: str = ",."  # Between thousands, and before decimals.

    def holds(self, kind: Any) -> bool:
        return any(issubclass(found, kind) for found in self._types)

    @cached_property
    def numbers(self) -> list[float]:
        return list(filter(is_number, self.values)) if self.holds(int | float) else []

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it mostly holds amounts, as opposed to labels."""
        filled = (value is not None and not (isinstance(value, str) and not value) for value in self.values)
        mostly = self.numbers and (2 * len(self.numbers) > len(self.values) or 2 * len(self.numbers) > sum(filled))
        return bool(mostly) and not self._is_identifier

    @cached_property
    def places(self) -> int:
        fractions = [value for value in self.numbers if isinstance(value, float) and not value.is_integer()]
        for places in range(MAX_PLACES + 1):
            if all(math.isclose(value, round(value, places), rel_tol=1e-13) for value in fractions):
                return PLACES if places == 1 and self._largest >= LARGE else places
        typical = float(np.median(np.abs(fractions)))
        return min(max(PLACES, _places_for(typical)), MAX_PLACES)

    @cached_property
    def is_grouped(self) -> bool:
        return not self._is_identifier and self._largest < 10**EXACT_DIGITS

    def texts(self) -> list[str]:
        marks = str.maketrans(",.", self.marks)
        return [self._number(value).translate(marks) if is_number(value) else text(value) for value in self.values]

    @cached_property
    def _types(self) -> set[type]:
        return set(map(type, self.values))

    @cached_property
    def _largest(self) -> float:
        return max(map(abs, self.numbers), default=0)

    @cached_property
    def _is_identifier(self) -> bool:
        is_years = all(YEARS[0] <= value <= YEARS[1] for value in self.numbers)
        return not self.places and (self.is_index or is_years or bool(IDENTIFIER.search(self.name)))

    def _number(self, value: float) -> str:
        size, places = abs(value), self.places
        if 0 < size < TINY or (isinstance(value, float) and size >= 10 ** (EXACT_DIGITS + 1)):
            return f"{value:.{SIGNIFICANT}g}"
        if 0 < size < 10 ** (1 - places) and not math.isclose(value, round(value, places)):
            return np.format_float_positional(value, SIGNIFICANT, fractional=False, trim="-")
        return f"{Decimal(str(value or 0)):{',' * self.is_grouped}.{places}f}"


def columns_of(table: pd.DataFrame | pd.Series, index: bool | None = None) -> list[Column]:
    """By default the index is included if it labels the rows, rather than counting them."""
    frame = table.to_frame("" if table.name is None else table.name) if isinstance(table, pd.Series) else table
    levels = range(frame.index.nlevels if (_has_labels(frame) if index is None else index) else 0)
    labels = [Column(text(frame.index.names[n]), _values(frame.index.get_level_values(n)), True) for n in levels]
    return labels + [Column(text(name), _values(values)) for name, values in frame.items()]


def like_prose(columns: Sequence[Column], prose: str) -> list[Column]:
    """With a decimal comma, if that is how the text beside them writes its amounts."""
    groups = DECIMAL_COMMA.findall(prose)
    if len(groups) <= len(DECIMAL_POINT.findall(prose)):
        return list(columns)
    return [replace(column, marks="\u00a0," if any(map(str.isspace, groups)) else ".,") for column in columns]


def is_number(value: object) -> bool:
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def text(value: Any) -> str:
    """On one line."""
    if isinstance(value, tuple):
        return " ".join(map(text, value)).strip()
    words = "" if value is None else format(value, f".{EXACT_DIGITS}g") if isinstance(value, float) else str(value)
    return " ".join((words.removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else words).split())


def _has_labels(frame: pd.DataFrame) -> bool:
    index = frame.index
    if index.name is not None or index.dtype.kind not in "iu":
        return True
    # What sorting or filtering leaves of row numbers says nothing beside a column of names or dates.
    has_names = frame.shape[1] > 1 and any(kind.kind not in "iufb" for kind in frame.dtypes)
    return not has_names and not index.sort_values().equals(pd.RangeIndex(len(index)))


def _values(values: pd.Series | pd.Index) -> list[Any]:
    is_plain = values.dtype in (np.float64, np.int64) or isinstance(values.dtype, pd.StringDtype)
    cells = values.tolist() if is_plain else map(_plain, values.array)
    return [None if missing else value for value, missing in zip(cells, values.isna().tolist(), strict=True)]


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal) and value.adjusted() >= EXACT_DIGITS:
        return f"{value:f}"
    if isinstance(value, np.floating | Decimal):
        return float(str(value))  # A float32 would gain digits that it never had.
    return value.item() if isinstance(value, np.integer | np.bool_) else value


def _places_for(size: float) -> int:
    return SIGNIFICANT - 1 - math.floor(math.log10(size))
