"""One column of text, and the type that it turns out to have."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .grid import STORED_NUMBER, as_written
from .spellings import (
    CURRENCY,
    DATE_SHAPE,
    LETTER,
    NUMBER_SHAPE,
    Mask,
    Readings,
    matches,
    read_dates,
    read_numbers,
)
from .wording import listed, quoted, rows_named

# These mean "no value" among numbers and dates. Among words they are words: NA is also Namibia.
MISSING = r"|\x00nan|nan|nat|n[/.]?a\.?|#n/a|null|none|nil|\\N|\?|\.{1,3}|…|[$€£¥]? *[-–—]+ *[$€£¥]?|0000-00-00[ 0:]*"
_SPREADSHEET_ERROR = r"#[^ ]+[!?]|##+"
# Leading zeros, telephone numbers, and more digits than a float holds: as numbers they would lose something.
_IDENTIFIER = r"0\d+|\+\d{8,}|\+\d+(?: \d+){2,}|\x00?-?\d{16,}"
_ROUND_AMOUNT = r"\x00?-?[1-9]\d{0,9}0{6,}"  # Such as a country's output in rupiah.
_CODE = rf"(?:{LETTER}|\d)[^ ]*\d[^ ]*|\d[^ ]+"  # Like C5363 or 12a. Among digits, it shows that they are codes too.
_DATE_NAME = re.compile(
    r"(?!.*to.date)(.*[\W_])?(date|datum|fecha)([\W_].*)?|day|.*(日期|日付|날짜|일자)", re.IGNORECASE
)
SERIAL_DAYS = (25_569, 62_000)  # A spreadsheet's numbers for 1970 and 2069.
EXACT_INTEGERS = 2**53  # A float holds every whole number below this.

Kind = Literal["number", "date", "boolean", "text"]


@dataclass(frozen=True)
class Typed:
    values: pa.Array
    note: str = ""  # For the profile: the unit, or how the values were written.
    warning: str = ""


class Column:
    """Each distinct text is read once, and `codes` says which of them each row holds."""

    def __init__(self, name: str, cells: pa.Array) -> None:
        coded = cells.fill_null("").dictionary_encode()
        self.name = name
        self.texts: pa.Array = coded.dictionary
        self.codes: NDArray[Any] = coded.indices.to_numpy()
        self.counts = np.bincount(self.codes, minlength=len(self.texts))
        self.missing = matches(self.texts, MISSING)

    def keep(self, rows: Mask) -> None:
        self.codes = self.codes[rows]
        self.counts = np.bincount(self.codes, minlength=len(self.texts))
        self.__dict__.pop("kind", None)

    def count(self, which: Mask) -> int:
        return int(self.counts[which].sum())

    def example(self, which: Mask) -> str:
        return as_written(self.texts[int(np.argmax(which & (self.counts > 0)))].as_py())

    @cached_property
    def numbers(self) -> Readings | None:
        return read_numbers(self.texts) if self._often(NUMBER_SHAPE) else None

    @cached_property
    def dates(self) -> Readings | None:
        # Amounts like 1,234.50 have the shape too.
        if (self.numbers and not self.count(self._unread(self.numbers))) or not self._often(DATE_SHAPE):
            return None
        return read_dates(self.texts)

    def _often(self, shape: str) -> bool:
        return 4 * self.count(matches(self.texts, shape)) >= max(1, self.count(~self.missing))

    @cached_property
    def kind(self) -> Kind:
        if self.numbers and self._mostly(self.numbers):
            plain = not self.count(self.numbers.readable & ~matches(self.texts, r"\x00?\d+"))
            codes = self._unread(self.numbers) & matches(self.texts, _CODE)
            identifiers = self.count(matches(self.texts, _IDENTIFIER) & ~matches(self.texts, _ROUND_AMOUNT))
            # Dotted numbers among texts like 10.0.0.1 or 1.2.3 are addresses or section numbers.
            dotted = self.count(codes & matches(self.texts, r"\d+(?:\.\d+){2,}|\d+(?:,\d+){2,}"))
            return "text" if identifiers or dotted or (plain and self.count(codes)) else "number"
        if self.dates and self._mostly(self.dates):
            return "date"
        return "boolean" if 0 < self.count(self._truths) == self.count(~self.missing) else "text"

    @property
    def readings(self) -> Readings | None:
        return self.numbers if self.kind == "number" else self.dates if self.kind == "date" else None

    @property
    def _truths(self) -> Mask:
        return matches(self.texts, "true|false")

    def _unread(self, readings: Readings) -> Mask:
        return ~readings.readable & ~self.missing

    def _mostly(self, readings: Readings) -> bool:
        unread = self._unread(readings)
        if self.count(unread):
            unread &= ~matches(self.texts, _SPREADSHEET_ERROR)
        return self.count(readings.readable) > self.count(unread)

    def as_text(self) -> Typed:
        texts = pc.utf8_ltrim(self.texts, STORED_NUMBER)
        return Typed(pc.if_else(pc.equal(texts, ""), None, texts).take(self.codes))

    def typed(self, prefer_other: bool, rows: NDArray[Any]) -> Typed:
        """The column's values. `prefer_other` settles the texts that can be read two ways; `rows` numbers the rows."""
        if self.kind == "boolean":
            return Typed(pa.array(matches(self.texts, "true")[self.codes], mask=self.missing[self.codes]))
        if not (readings := self.readings):
            return self.as_text()
        values = readings.values(prefer_other)[self.codes]
        units = readings.units[readings.readable & (self.counts > 0)]
        typed = self._as_dates(values, readings, units) if self.kind == "date" else self._as_numbers(values, readings)
        unread = self._unread(readings)
        if typed.warning or not self.count(unread):
            return typed
        strays = unread[self.codes]
        where = rows_named(rows[strays].tolist())
        second = " A second table may begin there." * bool((strays[1:] & (np.diff(rows) > 1)).any())
        return Typed(
            typed.values,
            typed.note,
            f"{quoted(self.name)} holds {self.kind}s, but not in {where} ({quoted(self.example(unread))}), "
            f"which counts as empty.{second}\n{self._to_keep_text}",
        )

    @property
    def _to_keep_text(self) -> str:
        return f"To keep the column as written, load it with text=[{self.name[:80]!r}]; text=[] confirms this reading."

    def _as_numbers(self, values: NDArray[Any], readings: Readings) -> Typed:
        units = sorted(set(readings.units[readings.readable & (self.counts > 0) & (readings.values(False) != 0)]))
        named = [unit for unit in units if unit]
        # A bare 12 among prices is a price, but a bare 0.5 among percentages could be either.
        if len(named) > 1 or (named and "" in units and not CURRENCY.fullmatch(named[0])):
            found = listed([unit or "none" for unit in units])
            warning = f"{quoted(self.name)} mixes units ({found}), so it was kept as text: convert before adding it up."
            return Typed(self.as_text().values, warning=warning)
        whole = bool(np.all((np.abs(values) < EXACT_INTEGERS) & (values == np.round(values))))
        if _DATE_NAME.fullmatch(self.name) and not named and (dates := self._numbered_days(values)):
            return dates
        if whole and not self.count(matches(self.texts, r".*[.,](?:\d\d?|\d{4,})(?:\D.*)?")):
            values = values.astype("i8")
        return Typed(pa.array(values, from_pandas=True), f"in {named[0]}" if named else "")

    def _numbered_days(self, values: NDArray[Any]) -> Typed | None:
        """The dates in a column that is named for dates and holds 20260105, or a spreadsheet's 46027."""
        known = values[~np.isnan(values)]
        if self.count(matches(self.texts, r"\x00?(?:19|20)\d{6}")) == len(known):
            dashed = pc.replace_substring_regex(self.texts, r"^\x00?(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
            days = read_dates(dashed).usual[self.codes]
            return Typed(pa.array(days, from_pandas=True)) if (~np.isnat(days)).sum() == len(known) else None
        if not np.all((known >= SERIAL_DAYS[0]) & (known < SERIAL_DAYS[1])):
            return None
        days = (np.round((values - SERIAL_DAYS[0]) * 86_400) * 1e6).astype("M8[us]")
        example = f"{known[0]:g} is {days[~np.isnat(days)][0].astype('M8[D]')}"
        warning = f"{quoted(self.name)} was read as a spreadsheet's day numbers: {example}.\n{self._to_keep_text}"
        return Typed(pa.array(days, from_pandas=True), warning=warning)

    def _as_dates(self, clocks: NDArray[Any], readings: Readings, offsets: NDArray[Any]) -> Typed:
        if np.isnan(offsets).all():
            return Typed(pa.array(clocks, from_pandas=True))
        if np.isnan(offsets).any():
            warning = f"Only some times in {quoted(self.name)} name their time zone, so it was kept as text."
            return Typed(self.as_text().values, warning=warning)
        instants = clocks - np.nan_to_num(readings.units)[self.codes].astype("i8").astype("m8[m]")
        minutes = int(offsets[0]) if (offsets == offsets[0]).all() else 0
        zone = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}" if minutes else "UTC"
        return Typed(pa.array(instants, pa.timestamp("us", zone), from_pandas=True), f"in time zone {zone}")
