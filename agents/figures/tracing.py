"""Finding the evidence that holds a figure.

Rounding aside, a figure keeps its leading digits in every scale and locale. So a text is indexed by digits alone, which
takes no Python loop over its numbers, and only the few that could match are read with their units.

A short figure can match by chance. That is likely if it names no page, and other pages hold the figures next to it.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import filterfalse, islice, product, repeat
from urllib.parse import unquote

from agents.figures.numbers import CELL_COMMA, RUN, Number, key, read, unwritten_powers, values
from agents.figures.prose import Figure, addresses, find_figures, is_identifier, without_marked

FIRST_HAND = ("code", "person", "file", "tool")  # These kinds hold a figure whatever link stands beside it.
MAX_ERROR = Decimal("0.05")  # How far a round figure may be from its evidence: "100" is not 140.
MAX_COMPARED = 3  # Matches among which the best is chosen. Further ones would only change the passage shown.
NEIGHBOURS = 8  # Tried on each side of a figure. With n in all, about 1 / (e * n) of invented figures match alone.
SURE_DIGITS = 5  # A figure this long does not match by chance even in a hundred pages.
PASSAGE_CHARS = 80  # On each side: about a clause, or a table row.
CACHED_TEXTS = 512  # The pages of several busy threads. One of 12,000 characters takes about 50 kB.


@dataclass(frozen=True, slots=True)
class Evidence:
    kind: str  # page, search, file, code, tool, person or answer
    ref: str  # An address, a file name or an id.
    text: str
    traced: bool = False  # The text is a figure that was traced to it before.


@dataclass(frozen=True, slots=True)
class Match:
    evidence: Evidence
    passage: str
    exact: bool  # False if the figure is rounded from it.
    loose: bool = False  # An invented figure might well have matched too.


@dataclass(frozen=True, slots=True)
class Trace:
    figure: Figure
    match: Match | None


class Index:
    """Evidence to trace figures to. Of equally good matches, first-hand evidence wins, and then the earliest."""

    def __init__(self, evidence: Iterable[Evidence]) -> None:
        self._evidence = sorted(evidence, key=lambda each: each.kind not in FIRST_HAND)

    def trace(self, markdown: str) -> list[Trace]:
        """Every figure of the text. One that is already marked is not looked for."""
        cited = addresses(markdown)
        return [Trace(each, None if each.marked else self.weigh(each, cited)) for each in find_figures(markdown)]

    def find(self, figure: Figure) -> Match | None:
        """The best match, however likely by chance."""
        return _Search(figure).best(self._texts)

    def weigh(self, figure: Figure, cited: Collection[str] = ()) -> Match | None:
        """The best match where the figure may come from. `cited` are all the addresses of its text."""
        search = _Search(figure)
        if figure.links:
            linked = _read(each for link in figure.links for each in self._at(link))
            return search.best(linked) or search.best(_read(e for e in self._evidence if e.kind in FIRST_HAND))
        sure, loose = search.best(self._vouched), None
        for pages in _read(each for link in cited for each in self._pages.get(_address(link), ())), self._texts:
            if pages and not (sure and sure.exact) and (match := search.best(pages, 1)):
                others = [page for page in pages if page[0].ref != match.evidence.ref]
                if figure.number.significant < SURE_DIGITS and _Search(figure, NEIGHBOURS).finds_any(others):
                    loose = loose or replace(match, loose=True)  # Any chance match is as good as the best.
                elif match.exact or not sure:
                    sure = search.best(pages)
        return sure or loose

    def _at(self, link: str) -> list[Evidence]:
        """The page itself or, if it was never retrieved, whatever gave its address, such as a tool's result."""
        return self._pages.get(_address(link)) or [each for each in self._evidence if link in each.text]

    @cached_property
    def _texts(self) -> list[tuple[Evidence, "_Text"]]:
        return _read(self._evidence)

    @cached_property
    def _vouched(self) -> list[tuple[Evidence, "_Text"]]:
        """What needs no link to count as a figure's source."""
        return _read(each for each in self._evidence if each.traced or each.kind in FIRST_HAND)

    @cached_property
    def _pages(self) -> dict[str, list[Evidence]]:
        pages: dict[str, list[Evidence]] = {}
        for each in self._evidence:
            pages.setdefault(_address(each.ref), []).append(each)
        return pages


def _read(evidence: Iterable[Evidence]) -> list[tuple[Evidence, "_Text"]]:
    return [(each, _parsed(each.text)) for each in evidence]


def _address(link: str) -> str:
    return re.sub(r"^https?://(www\.)?|/?(#.*)?$", "", unquote(link).lower())


class _Text:
    """A text's numbers, sorted by their significant digits."""

    def __init__(self, text: str) -> None:
        self.text = without_marked(text)
        runs = set(RUN.findall(self.text))
        self._joints = "." if CELL_COMMA.search(self.text) else ".,"
        spaced = " ".join(runs if self._joints == "." else [run for run in runs if " " in run])
        runs.update(spaced.split(), re.split("[ ,]", spaced))  # A space may part two cells, and so may a CSV's comma.
        runs.discard("")
        simple = list(filter(str.isascii, runs))
        digits = "\n".join(simple).encode().translate(None, b".,' ").decode().splitlines()
        # Each entry is "KEY SPELLING", since strings sort much faster than pairs.
        self.entries = list(map(" ".join, zip(map(str.strip, digits, repeat("0")), simple, strict=True)))
        self.entries += [f"{key(value)} {run}" for run in filterfalse(str.isascii, runs) for value in values(run)[:1]]
        self.entries.sort()
        self.entries.append("~")  # After every key, so that a search always ends on an entry.
        self.unwritten = unwritten_powers(self.text)

    def numbers(self, run: str) -> Iterator[Number]:
        """The numbers spelt so, and not the same digits within a longer number."""
        text, start = self.text, -1
        while (start := text.find(run, start + 1)) >= 0:
            end = start + len(run)
            before, after = text[max(0, start - 2) : start], text[end : end + 2]
            if before.rstrip(self._joints)[-1:].isdecimal() or after.lstrip(self._joints)[:1].isdecimal():
                continue
            if number := read(text, start, end):
                yield number

    def passage(self, number: Number) -> str:
        start, end = max(0, number.start - PASSAGE_CHARS), number.end + PASSAGE_CHARS
        before, after = self.text[start : number.start], self.text[number.end : end]
        # A cut goes between words, so that it never leaves half a number.
        before = re.sub(r"^[!-~]*", "…", before) if start else before
        after = re.sub(r"^[!-~]*", "…", after[::-1])[::-1] if end < len(self.text) else after
        return " ".join((before + self.text[number.start : number.end] + after).split())


_parsed = lru_cache(CACHED_TEXTS)(_Text)


class _Search:
    """What a number must be to hold one figure or, instead, one of so many `neighbours` on each side of it."""

    def __init__(self, figure: Figure, neighbours: int = 0) -> None:
        self._figure, self._neighbours = figure, neighbours
        self._readings = [(value, *_bounds(value)) for value in figure.number.values]
        if neighbours:
            self._readings = [side for each in self._readings if each[0] for side in _beside(*each, neighbours)]

    def finds_any(self, texts: list[tuple[Evidence, _Text]]) -> bool:
        return any(self._matches(texts, [span for _, low, high in self._readings for span in _spans(low, high)]))

    def best(self, texts: list[tuple[Evidence, _Text]], compared: int = MAX_COMPARED) -> Match | None:
        """An exact match before a rounded one; then one whose scale is written before one whose scale is assumed."""
        value, low, high = min(self._readings, key=lambda reading: reading[1] / (reading[0] or 1))  # The loosest.
        for exact, spans in (True, [(key(value), key(value))]), (False, _spans(low, high) if value else []):
            if found := list(islice(self._matches(texts, spans), compared)):
                _, evidence, text, number = min(found, key=lambda each: each[0])
                return Match(evidence, text.passage(number), exact)
        return None

    def _matches(
        self, texts: list[tuple[Evidence, _Text]], spans: list[tuple[str, str]]
    ) -> Iterator[tuple[bool, Evidence, _Text, Number]]:
        """Each with whether its scale is assumed. They end at the first whose scale is not."""
        for first, last in spans:
            last += "!"  # Sorts just after the space that ends a key.
            for evidence, text in texts:
                at = bisect_left(text.entries, first)
                while (entry := text.entries[at]) < last:
                    at += 1
                    for number in text.numbers(entry.partition(" ")[2]):
                        assumed = self._compare(number, text.unwritten, evidence.kind == "code")
                        if assumed is not None and not (number.plain and is_identifier(text.text, number)):
                            yield assumed, evidence, text, number
                            if not assumed:
                                return

    def _compare(self, theirs: Number, unwritten: frozenset[int], computed: bool) -> bool | None:
        """None if the number does not hold the figure. Otherwise, whether that takes a scale which nobody wrote."""
        ours = self._figure.number
        if ours.sign * theirs.sign < 0 or (theirs.money and ours.percent) or (ours.money and theirs.percent):
            return None
        for (value, low, high), other in product(self._readings, theirs.values):
            shift = other.adjusted() - value.adjusted() if value else 0
            shift += (other.scaleb(-shift) > high) - (other.scaleb(-shift) < low)
            other = other.scaleb(-shift)
            if not low <= other <= high or (other != value and theirs.year):
                continue
            if any(power - shift in (theirs.powers or {0}) for power in ours.powers or {0}):
                return False
            if computed and shift == 0 and ours.percent and not theirs.powers:
                return True  # Code prints a percentage with no sign for it, and 0.127 rounds to 0.1% as to 0.1.
            error = min(abs(other - value) / (value or 1), MAX_ERROR if self._neighbours else Decimal("inf"))
            if self._may_assume(theirs, unwritten, shift, error):
                return True
        return None

    def _may_assume(self, theirs: Number, unwritten: frozenset[int], shift: int, error: Decimal) -> bool:
        """Whether a heading or an unknown word could account for their number's being 10**shift times ours."""
        ours = self._figure.number
        if (ours.powers and theirs.powers) or error > MAX_ERROR:
            return False
        if shift == 0 or ours.percent or theirs.percent or theirs.year:
            return shift == 0
        if not ours.powers and not theirs.powers:
            if shift == 2 and not error and ours.values[0] < 1 < ours.significant:
                return True  # 0.124 from a column of percentages.
            if shift < 0 and error and not ours.digits.endswith("000"):
                return False  # Nobody turns 1.2437 into "1,240".
        return any(power - shift in (theirs.powers or unwritten) for power in ours.powers or self._figure.unwritten)


def _spans(low: Decimal, high: Decimal) -> list[tuple[str, str]]:
    """The ranges of keys between two values."""
    first, last = key(low), key(high)
    return [(first, last)] if first <= last else [(first, ":"), ("1", last)]  # 9.96 rounds to 10.


def _beside(value: Decimal, low: Decimal, high: Decimal, count: int) -> list[tuple[Decimal, Decimal, Decimal]]:
    """The readings that stand for so many figures below this one, and so many above."""
    reach, gap = count * (high - low), (high - low) / 1000
    return [(low, max(low - reach, low / 2), low - gap), (high, high + gap, min(high + reach, high * 2))]


def _bounds(value: Decimal) -> tuple[Decimal, Decimal]:
    """The least and the most that may be written as this."""
    place, zeros = int(value.as_tuple().exponent), int(value.normalize().as_tuple().exponent)
    if place < 0 or zeros <= 0:
        return value - Decimal(5).scaleb(place - 1), value + Decimal(5).scaleb(place - 1)
    step, most = Decimal(1).scaleb(zeros), value * MAX_ERROR
    return value - min(step / 2, most), value + min(step if zeros > 1 else step / 2, most)  # "over 12,000"
