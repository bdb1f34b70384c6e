"""Rows that are not data: totals, a header printed again, notes under the table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Column
from .spellings import SIGN, Mask, matches

_TOTAL = (
    "(?:grand |sub[- ]?|sous-)?(?:totals?|totale|totales|totaux|totaal|totalt)(?: g[eé]n[eé]ral| geral)?|sum|suma|"
    "summa|soma|somme|(?:gesamt|zwischen|end)?summe|(?:ins)?gesamt(?:ergebnis)?|razem|celkem|yhteensä|"
    "(?:genel )?toplam|итого|всего|jumlah|tổng(?: cộng)?|(?:ยอด)?รวม(?:ทั้งหมด|ทั้งสิ้น)?|[合总總小][计計]|総計|[합총소] ?계"
)
_EDGE = f"{SIGN}*"
_IS_TOTAL = f"{_EDGE}(?:{_TOTAL}){_EDGE}"
_WHOLE = "all|overall|world"
_MAY_BE_TOTAL = f"{_EDGE}(?:(?:{_TOTAL}|{_WHOLE})(?:{SIGN}.*)?|.*{SIGN}(?:{_TOTAL}|ergebnis){_EDGE})"
_STATISTIC = f"{_EDGE}(?:average|avg|mean|median|count|min(?:imum)?|max(?:imum)?|durchschnitt|moyenne|promedio){_EDGE}"
_NOTE = re.compile(r"[*#©†]|(sources?|notes?|generated|exported|printed|quelle|fuente)\b|\(?\d+ rows", re.IGNORECASE)

ROUNDING = 0.002  # A printed total may differ by this share from the sum of its rounded parts.
FOOT_ROWS = 30  # How far from the end notes and statistics are looked for.


@dataclass(frozen=True)
class Extras:
    totals: Mask
    unequal: Mask  # Those of the totals that are not the sum of the other rows.
    possible: Mask  # Rows that might be totals, and might be data.
    others: Mask  # Repeated headers and footnotes.


def find_extras(columns: Sequence[Column], figures: list[NDArray[Any]], rows: NDArray[Any]) -> Extras:
    """`figures` are the numbers of each column that has any, and `rows` the rows' numbers in the file."""
    nothing = np.zeros(len(rows), bool)
    if len(rows) < 2 or not columns:
        return Extras(nothing, nothing, nothing, nothing)
    others = _repeated_headers(columns) | _footnotes(columns, rows)
    data = ~others
    totals, unequal, possible = nothing.copy(), nothing.copy(), nothing.copy()
    if data.sum() > 1:
        found = _Sums(columns, [np.where(np.isfinite(f), f, 0)[data] for f in figures], data).judge()
        totals[data], unequal[data], possible[data] = found
    return Extras(totals, unequal, possible, others)


def _repeated_headers(columns: Sequence[Column]) -> Mask:
    repeated = np.ones(len(columns[0].codes), bool)
    for column in columns:
        repeated &= column.codes == column.texts.index(column.name).as_py()
        if not repeated.any():
            break
    return repeated & (len(columns) > 1 or columns[0].kind != "text")


def _footnotes(columns: Sequence[Column], rows: NDArray[Any]) -> Mask:
    """The last rows with words in the first column alone, from one that is set apart or reads like a note."""
    first, notes = columns[0], np.zeros(len(rows), bool)
    if len(columns) == 1 and first.kind == "text":
        return notes
    for row in range(len(rows) - 1, max(0, len(rows) - FOOT_ROWS), -1):
        code = first.codes[row]
        is_value = any(readings and readings.readable[code] for readings in (first.numbers, first.dates))
        if is_value or first.missing[code] or not all(column.missing[column.codes[row]] for column in columns[1:]):
            break
        text = first.texts[code].as_py()
        if _NOTE.match(text) or (" " in text and rows[row] > rows[row - 1] + 1):
            notes[row:] = True
    return notes


class _Sums:
    """A word alone makes no total, since Total is also a company: its figures, gaps and place count too."""

    def __init__(self, columns: Sequence[Column], figures: list[NDArray[Any]], data: Mask) -> None:
        self.figures = figures
        self.size = size = int(data.sum())
        # By label: "Total"; anything that might mean one, like "North total"; "World"; "Average".
        self.named, self.hinted, self.whole, self.statistic = np.zeros((4, size), bool)
        self.labels = np.zeros(size, np.int64)  # Equal for rows with the same label.
        for place, column in enumerate(columns):
            if column.readings and not column.count(~column.readings.readable & ~column.missing):
                continue
            if (hints := matches(column.texts, f"{_MAY_BE_TOTAL}|{_STATISTIC}")).any():
                codes = column.codes[data]
                statistic = matches(column.texts, _STATISTIC)
                self.named |= matches(column.texts, _IS_TOTAL)[codes]
                self.whole |= matches(column.texts, _WHOLE)[codes]
                self.hinted |= (hints & ~statistic)[codes]
                self.statistic |= statistic[codes]
                self.labels = np.where(hints[codes], (codes + np.int64(1)) * len(columns) + place, self.labels)
        self.gappy = np.zeros(size, bool)  # Has no value where ordinary rows do.
        words: list[Mask] = []
        ordinary = ~(self.hinted | self.statistic)
        for column in columns:
            empty = (~column.readings.readable if column.readings else column.missing)[column.codes[data]]
            if ordinary[:-1].any() and empty[:-1][ordinary[:-1]].mean() < 0.4:
                if column.kind != "number":
                    words.append(empty)
                if empty[:-1][ordinary[:-1]].mean() < 0.1:
                    self.gappy |= empty
        self.bare = np.logical_and.reduce(words) if words else np.zeros(size, bool)  # Has figures and no words.

    def judge(self) -> tuple[Mask, Mask, Mask]:
        """The totals, those of them that do not add up, and the rows that are in doubt."""
        adds_up = self._adding_up(self.hinted | self.bare) | self._adding_up(self.hinted) | self._adding_up(self.named)
        totals = self._by_label(adds_up) | (self.named & self.gappy)
        for row in range(self.size - 1, max(0, self.size - FOOT_ROWS), -1):
            labelled = (self.named[row] and self._exceeds(row)) or (self.hinted[row] and self._nears_sum(row))
            statistic = self.statistic[row] and (self.gappy[row] or self.named[-FOOT_ROWS:].any() or self._is_mean(row))
            if not (totals[row] or labelled or statistic):
                break
            totals[row] = True
        possible = self.named | (self.whole & bool(self.figures))
        if (totals & ~self.named & self.hinted).any():  # A statement with "Total costs" also has "Total assets".
            possible |= self.hinted & (self.labels_seen == 1)
        for row in (0, self.size - 1):
            if not totals.any() and self._is_exact_sum(row):
                (totals if self.gappy[row] else possible)[row] = adds_up[row] = True
        return totals, totals & self.named & ~adds_up & bool(self.figures), possible & ~totals

    @property
    def labels_seen(self) -> NDArray[Any]:
        _, which, counts = np.unique(self.labels, return_inverse=True, return_counts=True)
        return counts[which]

    def _adding_up(self, candidates: Mask) -> Mask:
        """The candidates that are the sum of the rows since the last one, until the next one, or of all rows."""
        places, result = np.flatnonzero(candidates), np.zeros(self.size, bool)
        if not len(places):
            return result
        parts = ~(candidates | self.statistic)
        spans = _spans(parts.astype(float), places)
        present, equal = np.zeros(len(places)), np.zeros(spans.shape)
        for figures in self.figures:
            own = figures[places]
            slack = np.abs(own) * np.where(self.named[places], ROUNDING, 1e-9) + 0.011 * (own != np.round(own))
            present += own != 0
            equal += (own != 0) & (np.abs(_spans(figures * parts, places) - own) <= slack)
        gappy, named = (self.gappy & self.hinted)[places], self.named[places]
        enough = (equal > 0) & (named | gappy | (2 * equal >= present))
        sure = (enough & ((spans > 1) | gappy | (named & (equal == present)))).any(axis=0)
        # A group of one row proves nothing by itself, but beside other subtotals it has one too.
        result[places] = sure | (sure.any() & (enough & (equal == present))[0] & self.hinted[places])
        return result

    def _by_label(self, adds_up: Mask) -> Mask:
        """Rows with one label are all totals or all data, so that chance makes no total of a product's row."""
        places, result = np.flatnonzero(self.hinted | self.bare), np.zeros(self.size, bool)
        _, which, counts = np.unique(self.labels[places], return_inverse=True, return_counts=True)
        agreed = (2 * np.bincount(which, adds_up[places]) > counts)[which]
        result[places] = agreed & (self.hinted | adds_up)[places]
        return result

    def _against_rest(self, row: int) -> list[tuple[float, NDArray[Any]]]:
        rest = ~(self.named | self.statistic)
        rest[row] = False
        return [(figures[row], figures[rest]) for figures in self.figures if figures[row] and rest.any()]

    def _exceeds(self, row: int) -> bool:
        return any(abs(own) > np.abs(rest).max() for own, rest in self._against_rest(row))

    def _nears_sum(self, row: int) -> bool:
        near = any(np.isclose(own, rest.sum(), rtol=0.1) and len(rest) > 2 for own, rest in self._against_rest(row))
        return near and self._exceeds(row)

    def _is_mean(self, row: int) -> bool:
        return any(
            np.isclose(own, rest.mean(), rtol=ROUNDING) and len(rest) > 2 for own, rest in self._against_rest(row)
        )

    def _is_exact_sum(self, row: int) -> bool:
        """For a row with no telling label. Small whole numbers add up by chance too often to count."""
        pairs = self._against_rest(row)
        least = 2 if self.gappy[row] else 3
        equal = [own for own, rest in pairs if abs(own - rest.sum()) < 0.005 and np.count_nonzero(rest) >= least]
        return 2 * len(equal) >= len(pairs) and any(self.gappy[row] or abs(own) > 20 or own % 1 for own in equal)


def _spans(values: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    """For each place, the sums that a total there could stand for: the run above, the run below, all above, all."""
    running = np.cumsum(values)
    above = running[places]
    return np.array([np.diff(above, prepend=0), np.diff(above, append=running[-1]), above, above * 0 + running[-1]])
