"""Reading a number with its sign and unit, in any locale's spelling."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

MAX_CHARS = 32  # A longer run of digits is a key or a hash.
YEARS = range(1800, 2101)
THOUSANDS = frozenset({0, 3, 6, 9, 12})

# Powers of ten. A number with any other word may have any scale, so a word that is missing here marks nothing.
# Words whose meaning depends on the language, such as "mil", are left out for that reason.
_WORDS = {
    -4: "bp bps basis_point basis_points",
    -3: "‰",
    -2: "% ％ ٪ percent per_cent pct prozent pour_cent",
    2: "hundred 百 백",
    3: "k thousand tsd tausend 千 천",
    4: "万 萬 만",
    5: "lakh lakhs लाख",
    6: "m mm mn mln mio million millions millionen",
    7: "crore crores करोड़",
    8: "億 亿 억",
    9: "b bn bln billion mrd milliarde milliarden milliard milliards",
    12: "t tn trn trillion billionen 兆 조",
}
SCALES = {word.replace("_", " "): power for power, words in _WORDS.items() for word in words.split()}
ALSO_UNITS = {"k", "m", "mm", "b", "t"}  # Also metres, bytes, tonnes, or another scale, as in the German "T€".
MYRIADS = "千万萬億亿兆천만억조"
LATIN = "A-Za-zÀ-ÖØ-öø-ɏḀ-ỿ"
SPACE = " \u00a0\u202f\u2009"

# Digits and what joins them. `re` skips through a page twice as fast to a listed character as to a \d.
_DIGITS = "".join(filter(str.isdecimal, map(chr, range(0x10000))))
RUN = re.compile(
    rf"[{_DIGITS}]"
    # Spaces may group digits, but not in "Q1 100" or "May 31 145,300".
    rf"(?:\d{{0,2}}+(?=[{SPACE}]\d)(?<![A-Za-z]\d)(?! \d{{3}},\d{{3}}\b)(?:[{SPACE}]\d{{3}}(?!\d))++|\d*+)"
    r"(?:[.,'’٫٬．]\d++)*+"
    rf"(?:(?:[{MYRIADS}]{{1,2}}(?:(?<=[만억조]) )?\d++(?:[.,]\d++)?)++[{MYRIADS}]{{0,2}})?"
)
# A comma that only a CSV or a packed list has. In such a text, "1,250" may also be two numbers.
CELL_COMMA = re.compile(r",(?=\w)(?:(?<=[^\d\s],)\w|(?<=\d,)[^\W\d]|(?<=\d{4},)\d|\d+\])")
_COMPOUND = re.compile(f"[{MYRIADS}]")
_SPELLINGS = [
    re.compile(rf"(\d+|[^\D0]\d{{0,2}}(?:{group}\d{{3}})+|[^\D0]\d?(?:,\d\d)+,\d{{3}})(?:{point}(\d+))?")
    for group, point in [(f"[,'’٬{SPACE}]", "[.٫．]"), (f"[.'’{SPACE}]", ",")]
]
_CURRENCY = r"[$¢-¥₠-₿￥]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD"
_SCALE = "|".join(
    word + (f"(?![{LATIN}\\d])" if word[-1].isalpha() and word.isascii() else "")
    for word in sorted(SCALES, key=len, reverse=True)
)
_LAST_SCALE = "|".join(word for word, power in SCALES.items() if power > 0 and word not in ALSO_UNITS)
_BEFORE = re.compile(
    r"(?![ \da-z|,])"  # Only for speed.
    rf"(?:(?<![\w%)-])(?<![\d%] )(?P<sign>[-−+]))?(?P<money>(?:[A-Z]{{0,2}}(?:{_CURRENCY})|Rs\.?)[{SPACE}]?)?"
    r"(?(money)(?P<inner>[-−+])?)(?P<point>(?<![\w.)\]%])\.)?\Z"
)
_AFTER = re.compile(
    rf"(?:[eE](?P<exponent>[-+]?\d{{1,3}})(?!\w))?"
    rf"(?P<scale>[{SPACE}]?+(?![|,.)])(?i:{_SCALE})(?:(?<=\w) ?(?i:{_LAST_SCALE})(?![{LATIN}]))?|)"  # 2 lakh crore
    rf"(?P<money>(?:(?<=Mio|Mrd|Tsd)\.)?[{SPACE}]?(?:{_CURRENCY})(?![{SPACE}]?\d|[{LATIN}]))?"
)
_SCALE_WORD = re.compile(_SCALE)


@dataclass(frozen=True, slots=True)
class Number:
    """A number as written from `start` to `end`, with its sign, currency and scale word."""

    start: int
    end: int
    digits: str  # As spelt, without any of those.
    values: tuple[Decimal, ...]  # Unsigned and unscaled. There are two for "1.234", which depends on the locale.
    powers: frozenset[int]  # The powers of ten that its scale word may mean. Empty if it has none.
    sign: int  # 0 if none is written.
    money: bool

    @property
    def percent(self) -> bool:
        return min(self.powers, default=0) < 0

    @property
    def plain(self) -> bool:
        """Whether it is only digits, as years, counts and identifiers are."""
        return self.digits.isdecimal() and self.end - self.start == len(self.digits)

    @property
    def year(self) -> bool:
        return self.plain and int(self.digits) in YEARS

    @property
    def significant(self) -> int:
        return len(key(self.values[0]))


def key(value: Decimal) -> str:
    """The significant digits, which no change of scale or locale alters."""
    return f"{value:f}".replace(".", "").strip("0")


@lru_cache(4096)
def values(digits: str) -> tuple[Decimal, ...]:
    """What a `RUN` may mean. Nothing, if no locale spells a number so, as with a version or a date."""
    if len(digits) > MAX_CHARS:
        return ()
    if digits.isdecimal():
        return (Decimal(digits),)
    if _COMPOUND.search(digits):
        return _compound(digits)
    found = (spelling.fullmatch(digits) for spelling in _SPELLINGS)
    return tuple(dict.fromkeys(Decimal(re.sub(r"\D", "", each[1]) + "." + (each[2] or "")) for each in found if each))


def _compound(digits: str) -> tuple[Decimal, ...]:
    """The value of 1億2400万 or 3万5千, whose scale words add up."""
    total = group = Decimal(0)
    for part, word in re.findall(rf"([^{MYRIADS} ]*)([{MYRIADS}]?)", digits):
        if not (value := values(part or "0")):
            return ()
        power = SCALES.get(word, 0)
        if power > 3:
            total, group = total + (group + value[0]).scaleb(power), Decimal(0)
        else:
            group += value[0].scaleb(power)
    return ((total + group).normalize(),)


def read(text: str, start: int, end: int) -> Number | None:
    """The number whose digits are `text[start:end]`."""
    digits = text[start:end]
    before, after = _BEFORE.search(text, max(0, start - 7), start), _AFTER.match(text, end)
    assert before and after  # Every part of both is optional.
    meanings = values("0." + digits if before["point"] else digits)
    if not meanings:
        return None
    words = _SCALE_WORD.findall(after["scale"].lower())
    money = bool(before["money"] or after["money"])
    powers = {sum(SCALES[word] for word in words)} if words else set()
    if ALSO_UNITS.intersection(words):
        powers |= THOUSANDS if after["scale"][0] in SPACE else set() if money else {0}
    if words == ["billion"] and re.search(r",\d\d?$", digits):
        powers.add(12)  # The long scale, where decimals have a comma.
    if not words and "," in digits:
        meanings = meanings[:1]  # A bare 1,234 is taken as thousands. The other reading is only another scale.
    if after["exponent"]:
        meanings = (meanings[0].scaleb(int(after["exponent"])),)
    sign = {"+": 1, "-": -1, "−": -1}.get(before["sign"] or before["inner"], 0)
    return Number(before.start(), after.end(), digits, meanings, frozenset(powers), sign, money)


def numbers(text: str) -> list[Number]:
    return [number for run in RUN.finditer(text) if (number := read(text, *run.span()))]


def unwritten_powers(text: str) -> frozenset[int]:
    """The scales that a heading or an unknown word may give to the text's bare numbers."""
    data = text.encode(errors="replace").lower()  # A script's first byte is found much faster than by a pattern.
    if 0xE0 in data:  # Indic scripts and Thai have a word for almost every power.
        return frozenset(range(13))
    myriads = MYRIADS if any(first in data for first in range(0xE4, 0xED)) else ""
    return THOUSANDS | {SCALES[word] for word in ("lakh", "crore", *myriads) if word.encode() in data}
