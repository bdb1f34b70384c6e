"""Totals that no label gives away, such as a region's row beside its towns. Only their figures show them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .shapes import Mask

MAX_ROWS = 20_000  # A longer table is a list of records, and has no subtotals.
MAX_COLUMNS = 12
LEVELS = 4  # Towns, districts, regions, countries.
SHARE = 1 / 3  # Of the rows, those that subtotals must cover. Of the columns, those that must add up, as rates do not.
SHUFFLES = 10
ODDS = 4  # The rows must add up so many times as often as they do when shuffled.
DIGITS = 6  # Fewer significant digits than this, in all the sums together, agree by chance.
ROUNDING = 0.01  # A printed total may differ from the sum of its rounded parts, but by no more than this share.

Matrix = NDArray[np.float64]


def unlabelled_totals(figures: Sequence[NDArray[Any]], parts: Mask, known: Mask) -> Mask:
    """The `parts` that are the sum of the rows next to them, or that make up a total a second time.

    `known` are the totals that have been found already. Amounts with both signs cancel out, and add up to anything.
    """
    found = np.zeros(len(parts), bool)
    if len(parts) > MAX_ROWS or not (amounts := [each for each in figures if not (each < 0).any()][:MAX_COLUMNS]):
        return found
    cells = np.nan_to_num(np.column_stack(amounts), posinf=0)
    for _ in range(LEVELS):
        rows = np.flatnonzero(parts & ~found)
        if len(rows) < 4 or not (level := _level(cells[rows])).any():
            break
        found[rows[level]] = True
    return found | _recapitulation(cells, parts & ~found, known | found)


def significant_digits(figure: float) -> int:
    return len(f"{abs(figure):.12g}".replace(".", "").strip("0"))


def _level(cells: Matrix) -> Mask:
    """The rows that sum up those above them, or else those below them, if chance does not explain it."""
    for step in (1, -1):
        agreeing, covered = _run_sums(cells[::step])
        largest = np.unique(cells[::step][agreeing])[-DIGITS:]
        if covered > max(2, SHARE * len(cells)) and sum(map(significant_digits, largest)) >= DIGITS:
            shuffle = np.random.default_rng(0).permutation
            if covered > ODDS * np.mean([_run_sums(shuffle(cells))[1] for _ in range(SHUFFLES)]):
                return np.asarray(agreeing[::step].any(axis=1))
    return np.zeros(len(cells), bool)


def _run_sums(cells: Matrix) -> tuple[Mask, int]:
    """The cells that are the sum of several rows just above them, and the number of such rows."""
    running, slack, rows = np.cumsum(cells, axis=0) - cells, cells * 1e-9, np.arange(len(cells))
    agreeing, first = np.zeros(cells.shape, bool), rows.copy()
    figures = np.maximum(np.count_nonzero(cells, axis=1), 1)
    for column in np.argsort(-cells.sum(axis=0))[:3]:  # Each suggests where a run begins. All then vote.
        starts = np.searchsorted(running[:, column], (running - cells + slack)[:, column], "right") - 1
        equal = (np.abs(running - running[starts] - cells) <= slack) & (cells > 0)
        several = (equal & (cells[starts] > 0) & (cells[starts] < cells)).any(axis=1) & (starts >= 0)
        votes = equal.sum(axis=1)
        better = several & (votes > agreeing.sum(axis=1)) & (votes >= SHARE * figures)
        agreeing[better], first[better] = equal[better], starts[better]
    shares = agreeing.sum(axis=1) / figures
    sums = 2 * shares > shares.max()  # The same columns add up in every subtotal.
    sums_above = np.cumsum(sums) - sums
    apart = sums & (sums_above == sums_above[first])  # None adds up another one of its level.
    return agreeing & apart[:, None], int((rows - first)[apart].sum())


def _recapitulation(cells: Matrix, parts: Mask, totals: Mask) -> Mask:
    """The few rows next to the largest total that add up to it, where all the others do so too."""
    found, rows = np.zeros(len(parts), bool), np.flatnonzero(parts)
    if totals.any() and len(rows):
        total = cells[totals][np.argmax(cells[totals].sum(axis=1))]
        twice = (np.abs(cells[rows].sum(axis=0) - 2 * total) <= ROUNDING * total) & (total > 0)
        for near in (rows[::-1], rows) if twice.sum() >= max(1, SHARE * np.count_nonzero(total)) else ():
            running = np.cumsum(cells[near[: len(near) // 4]][:, twice], axis=0)
            if (once := np.isclose(running, total[twice], ROUNDING / 10).all(axis=1)).any():
                found[near[: np.argmax(once) + 1]] = True
                break
    return found
