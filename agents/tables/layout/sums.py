"""Totals that no label gives away, such as a region's row beside its towns. Only their figures show them.

Figures also add up by chance. So the evidence is counted in digits: those of a total that its parts get right.
"""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..values.columns import Column
from ..values.shapes import Mask

MAX_ROWS = 20_000  # In a longer table, only whole categories are compared.
MAX_CATEGORY_ROWS = 200_000  # A table longer still is taken for a list of records.
MAX_CATEGORIES = 1_000
MAX_COLUMNS = 12
MAX_TOTALS = 100  # In a financial statement.
MAX_TERMS = 12  # Of the totals above a result, so many of the nearest are tried.
LEVELS = 4  # Towns, districts, regions, countries.
SHARE = 1 / 3  # Of the rows, those that subtotals must cover. Of the columns, those that must add up, as rates do not.
OUTSTANDING = 4
SHUFFLES = 10
ODDS = 4  # The rows must add up so many times as often as they do when shuffled.
DIGITS = 3  # Fewer than this agree by chance.
SURE_DIGITS = 20  # More than this never do, however few rows are sums.
ROUNDING = 0.01  # A printed total may differ from the sum of its rounded parts, but by no more than this share.

Matrix = NDArray[np.float64]


def zero_filled(figures: NDArray[Any]) -> Matrix:
    """With 0 for what is empty or infinite."""
    return np.where(np.isfinite(figures), figures, 0)


def as_matrix(figures: Sequence[NDArray[Any]]) -> Matrix:
    """By row, then by column, with 0 for an empty cell. Empty for a table that is too long to compare."""
    if not figures or len(figures[0]) > MAX_CATEGORY_ROWS:
        return np.zeros((0, 0))
    return zero_filled(np.column_stack(figures[:MAX_COLUMNS]))


def unlabelled_totals(cells: Matrix, parts: Mask, known: Mask, labels: Sequence[Column]) -> Mask:
    """The `parts` that seem to be worked out from the others. `known` are the totals that have been found already."""
    found, parts, cells = np.zeros(len(parts), bool), parts & cells.any(axis=1), _independent(cells)
    units = np.array([unit_of(column) for column in cells.T])
    for column in labels[:MAX_COLUMNS]:
        found |= _categories(cells, units, parts, column)
    if len(parts) <= MAX_ROWS:
        found |= _sums(cells, units, parts & ~found, known & cells.any(axis=1))
        found |= balances(list(cells.T), parts & ~found) | _results(cells, units, parts, known)
    return found


def balances(figures: Sequence[NDArray[Any]], parts: Mask) -> Mask:
    """A first or last row that is the sum of all others, however small. A repeated amount is so if others cancel."""
    found, rows = np.zeros(len(parts), bool), np.flatnonzero(parts)
    for values in figures[:MAX_COLUMNS] if len(rows) > 3 else ():
        values = values if len(rows) == len(parts) else values[rows]
        total = values.sum() if (finite := np.isfinite(values)).all() else values[finite].sum()
        for end in (0, -1):
            if np.isclose(total, 2 * (own := values[end])):
                digits = agreeing_digits(own, total - own, unit_of(zero_filled(values)))
                found[rows[end]] |= digits > DIGITS and np.count_nonzero(np.abs(values) == abs(own)) == 1
    return found


def unit_of(values: NDArray[Any]) -> float:
    """What they seem to be rounded to, such as 0.01 or 500."""
    sample = values[:1_000]
    scale = next((10**places for places in range(6) if np.allclose(sample, sample.round(places), 0, 1e-9)), 10**6)
    return int(np.gcd.reduce((sample[np.abs(sample) < 1e12] * scale).round().astype("i8"), initial=10**6)) / scale


def agreeing_digits(total: Any, sums: Any, units: Any, slack: Any = 0) -> Matrix:
    """For each figure, 0 unless the sum is within `slack` units of the total."""
    size, error = np.abs(total), np.abs(sums - total)
    close = error < np.minimum(units * slack, ROUNDING * size) + size * 1e-9
    round_off = 1_000 ** sum(np.rint(size / units) % power == 0 for power in (1e3, 1e6))  # A bare 2 among 1.333333.
    return np.asarray(close * np.log10(1 + size / np.maximum(units * round_off, 2 * error)))


def nearest(values: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
    """For each target, the place of the value that is closest to it."""
    ranked = values[order := np.argsort(values, kind="stable")]
    return np.asarray(order[np.searchsorted((ranked[1:] + ranked[:-1]) / 2, targets, "right")])


def largest_row(cells: Matrix, among: Mask) -> int:
    """By its shares of all the columns."""
    sizes = np.abs(cells) * among[:, None]
    return int(np.argmax((sizes / np.maximum(sizes.sum(axis=0), 1e-9)).sum(axis=1)))


def outstanding(cells: Matrix) -> Mask:
    """The figures that are far above their column's mean, as no year or rate is."""
    return np.asarray(np.abs(cells) * np.count_nonzero(cells, axis=0) > OUTSTANDING * np.abs(cells).sum(axis=0))


def _independent(cells: Matrix) -> Matrix:
    """Hours, their cost and its tax all add up if one does, so only the one with the fewest digits is evidence."""
    sample = np.abs(cells[:1_000]).T
    shares = sample / np.maximum(sample.sum(axis=1, keepdims=True), 1e-9)
    order = np.argsort([column.sum() / unit_of(column) for column in sample], kind="stable")
    apart = [np.abs(shares[order[:n]] - shares[place]).sum(axis=1) > ROUNDING / 10 for n, place in enumerate(order)]
    return cells[:, np.sort(order[[row.all() for row in apart]])]


def _categories(cells: Matrix, units: Matrix, parts: Mask, column: Column) -> Mask:
    """In a table with a row for each year and country, say, all the rows of a country that is the sum of others."""
    rows, found = np.flatnonzero(parts & column.filled), np.zeros(len(parts), bool)
    codes = column.cells.take(rows).dictionary_encode().indices.to_numpy()
    counts = np.bincount(codes)
    if 3 < len(counts) <= min(len(rows) / 2, MAX_CATEGORIES) and counts.max() < 2 * np.median(counts):
        # A nation's series may begin before its towns' do, so each category counts with as many of its last rows.
        order, every = np.argsort(codes, kind="stable"), counts > 0
        last = order[np.cumsum(counts)[codes[order]] - np.arange(len(rows)) <= np.ceil(np.median(counts))]
        sums = np.array([np.bincount(codes[last], values[rows[last]]) for values in cells.T], float).T
        found[rows] = _sums(sums, units * np.sqrt(counts.max()), every, ~every)[codes]
    return found


def _sums(cells: Matrix, units: Matrix, parts: Mask, known: Mask) -> Mask:
    """Subtotals, from the lowest level up, and then the grand total."""
    found = np.zeros(len(parts), bool)
    for _ in range(LEVELS):
        rows = np.flatnonzero((parts | known) & ~found)
        if len(rows) < 4 or not (level := _level(cells[rows], units)).any():
            break
        found[rows[level]] = True
    if (parts & ~found).sum() > 2:
        largest = largest_row(cells, parts | known)
        rows = np.union1d(np.flatnonzero(parts & ~found), largest)
        if known.sum() <= 1 or not known[largest]:
            found[rows] |= _grand_total(cells[rows], units, int(np.searchsorted(rows, largest)))
    return found & parts


def _level(cells: Matrix, units: Matrix) -> Mask:
    """The rows that sum up those above them, or else those below them, if chance does not explain it."""
    ways = product((False, True), (1, -1))
    tries = [(*_run_sums(cells[::step], units, rounded), step, rounded) for rounded, step in ways]
    for digits, lengths, step, rounded in sorted(tries, key=lambda tried: -tried[1].sum()):
        if (covered := lengths.sum()) <= max(2, SHARE * len(cells)):
            break
        digits = digits + _groups_of_one(cells[::step], units, digits, lengths)
        if digits.any(axis=1).sum() > 1 and np.unique(digits)[-2 * DIGITS :].sum() >= 2 * DIGITS:
            shuffle = np.random.default_rng(0).permutation
            if covered > ODDS * np.mean([_run_sums(shuffle(cells), units, rounded)[1].sum() for _ in range(SHUFFLES)]):
                return np.asarray(digits[::step].any(axis=1))
    return np.asarray(np.any([_beyond_chance(cells, digits[::step]) for digits, _, step, _ in tries], axis=0))


def _beyond_chance(cells: Matrix, digits: Matrix) -> Mask:
    """The rows whose every figure adds up, in very many digits. A sum that is the same each month counts once."""
    new = np.diff(cells, axis=1, prepend=np.nan) != 0
    return np.asarray(((digits * new).sum(axis=1) > SURE_DIGITS) & ((digits > 0) | (cells == 0)).all(axis=1))


def _run_sums(cells: Matrix, units: Matrix, rounded: bool) -> tuple[Matrix, NDArray[Any]]:
    """The agreeing digits of each cell that is the sum of the rows just above it, and each row's number of those."""
    running, rows = np.cumsum(cells, axis=0) - cells, np.arange(len(cells))
    agreeing, first = np.zeros(cells.shape), rows.copy()
    figures, signed = np.maximum(np.count_nonzero(cells, axis=1), 1), (cells < 0).any(axis=0)
    for column in np.argsort(-np.abs(cells).sum(axis=0))[:3]:  # Each suggests where a run begins. All then vote.
        starts = np.minimum(nearest(running[:, column], (running - cells)[:, column]), rows)
        lengths = (rows - starts)[:, None]
        digits = agreeing_digits(cells, running - running[starts], units, np.sqrt(lengths + 1) * rounded)
        digits *= digits > signed * np.log10(10 * len(cells) * (lengths + 1))  # With both signs, any run may match.
        several = (digits * ((cells[starts] != 0) & ~np.isclose(cells[starts], cells, ROUNDING))).sum(axis=1) > 1
        votes = np.count_nonzero(digits, axis=1)
        better = several & (votes > np.count_nonzero(agreeing, axis=1)) & (votes >= SHARE * figures)
        agreeing[better], first[better] = digits[better], starts[better]
    shares = np.count_nonzero(agreeing, axis=1) / figures
    sums = 2 * shares > shares.max()  # The same columns add up in every subtotal.
    above = np.append(0, np.cumsum(sums))
    # None adds up another of its level, but as its first term.
    sums &= above[:-1] == above[np.minimum(first + 1, rows)]
    return agreeing * sums[:, None], np.where(sums, rows - first, 0)


def _groups_of_one(cells: Matrix, units: Matrix, digits: Matrix, lengths: NDArray[Any]) -> Matrix:
    """Between the runs that add up, the agreeing digits of each row that has the figures of the one above."""
    rows, sums = np.arange(len(cells)), np.flatnonzero(lengths)
    starts, ends = (np.bincount(places, minlength=len(rows)) for places in (sums - lengths[sums] + 1, sums))
    between = (np.cumsum(starts - ends) == 0) & (lengths == 0) & (rows > 0)
    same = agreeing_digits(cells, np.roll(cells, 1, axis=0), units) * digits.any(axis=0)
    enough = (same.sum(axis=1) > 2) & (np.count_nonzero(same, axis=1) >= SHARE * np.count_nonzero(cells, axis=1))
    return np.asarray(same * (between & enough)[:, None])


def _grand_total(cells: Matrix, units: Matrix, row: int) -> Mask:
    """The largest row, if the others add up to it once or several times over, or it is at one end and the nearest do.

    If both hold, the nearest are subtotals too, like regions above their states.
    """
    found, rest = np.zeros(len(cells), bool), np.delete(cells, row, axis=0)
    larger = np.abs(cells[row]) > (1 + ROUNDING) * np.abs(rest).max(axis=0)  # Serial numbers are nearly equal.

    def evidence(sums: Matrix, terms: Any) -> Matrix:
        digits = agreeing_digits(cells[row], sums, units, np.sqrt(terms)) * larger
        return np.asarray(digits.sum(axis=1) * (2 * np.count_nonzero(digits, axis=1) > larger.sum()))

    levels, at_end = np.arange(1, min(LEVELS, len(rest) // 2) + 1)[:, None], row in (0, len(rest))
    wholes = rest.sum(axis=0) / levels
    exact = evidence(wholes[:1], 0).sum() * at_end  # That is so likely a total that half the digits will do.
    found[row] = max(2 * exact, *evidence(wholes, len(cells)) - np.log10(levels[:, 0] ** 2)) >= DIGITS
    near = np.argsort(np.abs(np.arange(len(cells)) - row))[1:]
    runs = evidence(np.cumsum(cells[near], axis=0), np.arange(2, len(cells) + 1)[:, None]) * at_end
    twice = (np.isclose(wholes[1:], cells[row], ROUNDING) & larger).any()
    if (length := np.argmax(runs) + 1) > 1 and runs.max() - np.log10(length) + 2 * twice >= DIGITS:
        found[row], found[near[:length]] = True, twice and 2 * length < len(rest)
    return found


def _results(cells: Matrix, units: Matrix, parts: Mask, totals: Mask) -> Mask:
    """Rows that follow a total and add or subtract up to two more, as a profit does revenue and costs."""
    found, above = np.zeros(len(parts), bool), list[int]()
    rows = np.flatnonzero(parts | totals).tolist()
    closing = 0 < totals.sum() < MAX_TOTALS and parts[rows[0]]  # Or else totals head their parts.
    for last, row in pairwise(rows) if closing else ():
        if parts[row] and above[-1:] == [last]:
            terms = np.vstack([0 * cells[row], earlier := cells[above[-MAX_TERMS:-1]], -earlier])
            results = np.abs(cells[last] + np.concatenate(terms[:, None] + terms))
            digits = agreeing_digits(np.abs(cells[row]), results, units)
            best = digits[np.argmax(digits.sum(axis=1))]
            enough = best.sum() > DIGITS - 1 + np.log10(len(terms))
            found[row] = enough and 2 * np.count_nonzero(best) >= np.count_nonzero(cells[row])
        above += [row] * bool(totals[row] or found[row])
    return found
