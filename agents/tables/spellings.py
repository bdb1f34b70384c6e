"""Numbers and dates as people write them. Each text is read both ways, and the table decides later which is meant."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .grid import STORED_NUMBER

Mask = NDArray[np.bool_]

# Arrow compiles a pattern anew on each call, and Unicode's own classes take milliseconds. These come close enough.
_PUNCTUATION = r"\x00-/:-@\[-`{-´¶-¿\x{2000}-\x{2bff}\x{3000}-\x{3011}（）：．，"
LETTER = rf"[^\d{_PUNCTUATION}]"
SIGN = f"[{_PUNCTUATION}]"


@dataclass(frozen=True)
class Readings:
    """Two values for each text, NaN or NaT where it cannot be read that way."""

    usual: NDArray[Any]  # With a decimal point; month first.
    other: NDArray[Any]  # With a decimal comma; day first.
    units: NDArray[Any]  # What stands beside the value: a currency or a unit, or a time's offset from UTC.

    @property
    def readable(self) -> Mask:
        return np.asarray(~(np.isnan(self.usual) & np.isnan(self.other)))

    @property
    def ambiguous(self) -> Mask:
        return np.asarray(~np.isnan(self.usual) & ~np.isnan(self.other) & (self.usual != self.other))

    def values(self, prefer_other: bool) -> NDArray[Any]:
        first, second = (self.other, self.usual) if prefer_other else (self.usual, self.other)
        return np.where(np.isnan(first), second, first)


def matches(texts: pa.Array, pattern: str) -> Mask:
    """Which texts the pattern matches whole, in any letter case."""
    found = pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True)
    return np.asarray(found.fill_null(False).to_numpy(zero_copy_only=False))


# Numbers

_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"
_PLAIN = rf"[+-]?(?:\d+(?:\.\d+)?|\.\d+){_EXPONENT}"
_STORED = r"\x00.*|[+-]?inf(?:inity)?"
_PARTS = rf"^(?P<before>\D*{LETTER}\.|\D*[^\d.,]|)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?{_EXPONENT})(?P<after>\D*[23]?)$"
_DIGIT = "0-9０-９๐-๙٠-٩۰-۹०-९"
NUMBER_SHAPE = rf"{_STORED}|\D{{0,7}}[{_DIGIT}][{_DIGIT}\s\x{{2009}}\x{{202f}}.,'’．，]*{_EXPONENT}(?:\D{{1,9}}[23]?)?"

_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|INR|KRW|THB|VND|IDR|MYR|SGD|HKD|TWD|"
    "PHP|BRL|MXN|ARS|CLP|COP|ZAR|NGN|AED|SAR|ILS"
)
CURRENCY = re.compile(rf"[A-Z]{{0,3}}[$¢£¤¥฿₠-⃀]|{_CODES}|(?:kr|Kr|Rs|Rp|Fr|RM)\.?|zł|Kč|Ft|lei|руб\.?|[元円원đ]|บาท")
UNIT = re.compile(
    r"[%‰℃℉㎡]|°[CF]?|[kmµ]?g|lbs?|oz|t|[kcmµ]?m[²³23]?|mi|ft|in|ha|m?[lL]|[kMG]?Wh?|[kKMGT]B|ms|s|secs?|mins?|h|hrs?|"
    r"km/h|mph|pcs|units?|hours?|days?|years?|bn|mn"
)
_LOOKALIKES = {"−": "-", "–": "-", "’": "'", "\u2009": " ", "\u202f": " ", "￥": "¥", "￦": "₩"}
_UNUSUAL = rf".*[{''.join(_LOOKALIKES)}！-～{_DIGIT.removeprefix('0-9')}].*"


def read_numbers(texts: pa.Array) -> Readings:
    stored = matches(texts, _STORED)
    texts = _in_ascii(pc.utf8_ltrim(texts, STORED_NUMBER))
    sign, units = np.ones(len(texts)), np.full(len(texts), "", object)
    if not (stored | matches(texts, _PLAIN)).all():
        parts = pc.extract_regex(texts, _PARTS)
        before, digits, after = (pc.struct_field(parts, name) for name in ("before", "digits", "after"))
        around = pc.binary_join_element_wise(before, after, pa.scalar("0", texts.type))
        around = pc.if_else(stored, "0", around).fill_null("0").dictionary_encode()
        meanings = [_sign_and_unit(*text.split("0", 1)) for text in around.dictionary.to_pylist()]
        which = around.indices.to_numpy()
        sign = np.array([sign for sign, _ in meanings])[which]
        units = np.array([unit for _, unit in meanings], object)[which]
        texts = pc.if_else(stored, texts, digits)
    exact = _floats(texts, stored)
    usual, other = (np.where(stored, exact, _with_mark(texts, *marks)) * sign for marks in (".,", ",."))
    return Readings(usual, other, units)


def _in_ascii(texts: pa.Array) -> pa.Array:
    """With the digits of other scripts, wide forms and typographic signs as their plain twins."""
    unusual = matches(texts, _UNUSUAL)
    if not unusual.any():
        return texts
    found = texts.filter(unusual).to_pylist()
    twins = {ord(c): str(unicodedata.decimal(c)) for c in set("".join(found)) if c.isdecimal()}
    twins |= {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {ord(a): b for a, b in _LOOKALIKES.items()}
    return pc.replace_with_mask(texts, pa.array(unusual), pa.array([t.translate(twins) for t in found], texts.type))


def _sign_and_unit(before: str, after: str) -> tuple[float, str]:
    """What the text around a number's digits means. The sign is NaN if it makes this no number."""
    after = re.sub(r"^[.,]-+|^\.$", "", after)  # 12,- is a round price.
    signs = re.sub(r"[^-+()]", "", f"{before}{after}")
    before, after = (re.sub(r"[-+()]", "", text).strip() for text in (before, after))
    unit = before or after
    known = not unit or CURRENCY.fullmatch(unit) or (not before and UNIT.fullmatch(unit))
    if not known or (before and after and not CURRENCY.fullmatch(after)) or signs not in ("", "+", "-", "()"):
        return np.nan, ""
    return (-1 if signs in ("-", "()") else 1), f"{before} {after}".strip()


def _with_mark(texts: pa.Array, mark: str, group: str) -> NDArray[np.float64]:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{group}]\d{{2,3}})*[{group}]\d{{3}}|(?:[ ']\d{{3}})+)"
    valid = matches(texts, rf"[+-]?(?:(?:\d+|{grouped})(?:[{mark}]\d+)?|[{mark}]\d+){_EXPONENT}")
    for old, new in ((group, ""), (" ", ""), ("'", ""), (mark, ".")):
        texts = pc.replace_substring(texts, old, new)
    return _floats(texts, valid)


def _floats(texts: pa.Array, valid: Mask) -> NDArray[np.float64]:
    return np.asarray(pc.if_else(valid, texts, None).cast(pa.float64()).to_numpy(zero_copy_only=False))


# Dates

_MONTHS = (  # English, German, French, Spanish, Portuguese, Italian and Dutch.
    "january januar jänner janvier enero janeiro gennaio januari",
    "february februar février febrero fevereiro febbraio februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maio maggio mei",
    "june juni juin junio junho giugno",
    "july juli juillet julio julho luglio",
    "august août agosto augustus",
    "september septembre septiembre setembro settembre",
    "october oktober octobre octubre outubro ottobre",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dezembro dicembre",
)
_CLOCK = (
    r"(?:(?:T|,? +(?:at )?)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_NAME = "[a-zäçéû]{3,9}"
_ORDINAL = r"(?:st|nd|rd|th|er)?"
_YEAR_LAST = r"(?P<month>\d{1,2})[-/.] ?(?P<day>\d{1,2})[-/.] ?(?P<year>\d{4}|\d\d)"
_ORDERS = (
    rf"(?P<year>\d{{4}})[-/.年년] ?(?P<month>\d{{1,2}}|{_NAME})[-/.月월] ?(?P<day>\d{{1,2}})[.日일]?",
    _YEAR_LAST,
    rf"(?P<day>\d{{1,2}}){_ORDINAL}\.?[-/ ]?(?:de |of )?(?P<month>{_NAME})\.?,?[-/ ]?(?:de )?(?P<year>\d{{4}}|\d\d)",
    rf"(?P<month>{_NAME})\.?[-/ ](?P<day>\d{{1,2}}){_ORDINAL},?[-/ ](?P<year>\d{{4}}|\d\d)",
)
# Looser than the orders above, but far quicker to test.
DATE_SHAPE = r"(?:[a-z., ]*\d+\D+\d+\D+\d|[a-z., ]*\d+\D*[a-z]\D*\d\d|[a-z][a-z., ]+[-/ ]\d+\D+\d\d).*"
_ISO = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?"
_VERSION = r"\d\.\d+\.\d\d|\d+\.\d\.\d\d"  # 1.2.10 is no date, though 01.02.10 is.
CENTURY_PIVOT = 69  # Two-digit years from here up are 19xx, as in POSIX.


def read_dates(texts: pa.Array) -> Readings:
    """Times are as the clock showed them; `units` holds their offsets in minutes, NaN where none is written."""
    usual, offsets = np.full(len(texts), "NaT", "M8[us]"), np.full(len(texts), np.nan)
    left = ~matches(texts, _VERSION)
    iso = matches(texts, _ISO)
    try:
        usual[iso] = texts.filter(iso).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False)
        left &= ~iso
    except pa.ArrowInvalid:  # One of them is impossible, like 30 February. The slower way finds which.
        pass
    other = usual.copy()
    for order in _ORDERS:
        if not left.any():
            break
        found = pc.extract_regex(texts.filter(left), f"(?i)^{_WEEKDAY}{order}{_CLOCK}$")
        places = np.flatnonzero(left)[found.is_valid().to_numpy(zero_copy_only=False)]
        part = {name: _each(found.drop_null().field(name), meaning) for name, meaning in _MEANINGS.items()}
        usual[places] = _moments(part, part["month"], part["day"])
        other[places] = _moments(part, part["day"], part["month"]) if order is _YEAR_LAST else usual[places]
        offsets[places], left[places] = part["zone"], False
    return Readings(usual, other, offsets)


def _each(texts: pa.Array, meaning: Any) -> NDArray[np.float64]:
    """A part of a date has few distinct spellings, so Python can afford to read each."""
    coded = texts.dictionary_encode()
    values = np.array([meaning(text.lower()) for text in coded.dictionary.to_pylist()], float)
    return np.asarray(values[coded.indices.to_numpy()])


def _year(text: str) -> int:
    return int(text) + (0 if len(text) == 4 else 1900 if int(text) >= CENTURY_PIVOT else 2000)


def _month(text: str) -> int:
    if text.isdigit():
        return int(text)
    found = [number for number, names in enumerate(_MONTHS, 1) if f" {text}" in f" {names}"]
    return found[0] if len(found) == 1 else 0


def _offset(text: str) -> float:
    if text[:1] not in ("+", "-"):
        return 0 if text else np.nan
    return int(f"{text[0]}1") * (int(text[1:3]) * 60 + int(text[3:].lstrip(":") or 0))


def _count(text: str) -> float:
    return float(text or 0)


_MEANINGS = {
    "year": _year,
    "month": _month,
    "day": int,
    "half": ["", "am", "pm"].index,
    "zone": _offset,
} | dict.fromkeys(("hour", "minute", "second"), _count)


def _moments(part: dict[str, NDArray[np.float64]], month: NDArray[Any], day: NDArray[Any]) -> NDArray[Any]:
    hour = np.where(part["half"] > 0, part["hour"] % 12 + 12 * (part["half"] - 1), part["hour"])
    months = ((part["year"] - 1970) * 12 + month - 1).astype("i8").astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("i8")
    clock = np.round(((hour * 60 + part["minute"]) * 60 + part["second"]) * 1e6).astype("i8").astype("m8[us]")
    valid = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    valid &= (hour <= 24) & (part["minute"] < 60) & (part["second"] < 61)
    return np.where(valid, days + clock, np.datetime64("NaT", "us"))
