"""Rows that may be results because of where they stand and what they lack, whether or not they add up."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..values.columns import Column
from ..values.shapes import Mask
from .sums import MAX_ROWS, ROUNDING, SHARE, Matrix

MIN_ROWS = 5  # Fewer do not show what a row is like.
STEADY = 5  # The largest figure of a series, such as monthly sales, is within this many times the smallest.


def odd_rows(
    columns: Sequence[Column], labels: Sequence[Column], cells: Matrix, parts: Mask, named: Mask, places: NDArray[Any]
) -> Mask:
    """`named` rows have a word for a total in their label. `places` has each row's place in the sheet."""
    if len(parts) > MAX_ROWS:
        return np.zeros(len(parts), bool)
    blank = ~cells.any(axis=1)
    gaps = (np.diff(places, prepend=0) > 1) | (blank & (sum(column.filled for column in columns) < np.int64(2)))
    sizes, parts = np.abs(cells), parts & ~blank
    found = _at_the_ends(labels, sizes, parts, named) | _set_apart(sizes, parts, np.cumsum(gaps))
    return found | _outline_heads(columns, cells, parts)


def _at_the_ends(labels: Sequence[Column], sizes: Matrix, parts: Mask, named: Mask) -> Mask:
    """First or last rows that lack a cell that every row between has, as balances lack a reference.

    One with a total's name must also be the largest, or lack two. Others must be far larger, and have no label at all
    or stand at both ends.
    """
    rows, found = np.flatnonzero(parts), np.zeros(len(parts), bool)
    present = [~column.missing[rows] for column in labels]
    unbroken = [has for has in present if np.count_nonzero(np.diff(has, prepend=False, append=False)) == 2]
    lacks = sum((~has for has in unbroken if 2 * has.sum() > len(has)), np.zeros(len(rows), int))
    if lacks.any() and not lacks.all():
        largest = sizes[rows[lacks == 0]].max(axis=0)
        exceeding = (sizes[rows] > np.outer(2 - named[rows], largest)) & (largest > 0)
        large = exceeding.sum(axis=1) >= SHARE * np.count_nonzero(sizes[rows], axis=1)
        both = bool(lacks[0] and lacks[-1] and len(rows) > MIN_ROWS)
        bare = large & ~np.any([column.filled[rows] for column in labels], axis=0)
        found[rows] = (lacks > 0) & ((named[rows] & (lacks + large > 1)) | bare | (both and large[[0, -1]].any()))
    return found


def _set_apart(sizes: Matrix, parts: Mask, groups: NDArray[Any]) -> Mask:
    """Short groups between blank rows, such as "Year to date", whose figures are out of the long groups' range."""
    found, lengths = np.zeros(len(parts), bool), np.bincount(groups, parts)[groups]
    short, long = (parts & which for which in (2 * lengths <= lengths.max(), 2 * lengths > lengths.max()))
    if short.any() and lengths.max() >= MIN_ROWS and sizes[long].size >= 2 * MIN_ROWS:
        low, high = sizes[long].min(axis=0), sizes[long].max(axis=0)
        steady = (high < STEADY * low) & (sizes > 0)  # Only where the long groups show what a row is like.
        odd = 2 * (steady & ((2 * sizes < low) | (sizes > 2 * high))).sum(axis=1) > np.count_nonzero(sizes, axis=1)
        found = short & (2 * np.bincount(groups, odd & short)[groups] >= lengths)
    return found & bool(1 < found.sum() < long.sum() / 2)


def _outline_heads(columns: Sequence[Column], cells: Matrix, parts: Mask) -> Mask:
    """Rows above others whose labels stand a column further in, if most are the sums of those."""
    runs = (list(run) for text, run in groupby(columns, lambda column: column.kind == "text") if text)
    labels, found = [column.filled for column in max(runs, key=len, default=[])], np.zeros(len(parts), bool)
    if len(labels) < 2 or 2 * (labels[0] & labels[1]).sum() > labels[0].sum():  # A heading leaves the next one empty.
        return found
    rows = np.flatnonzero(np.any(labels, axis=0) & parts)
    filled = np.array(labels)[:, rows]
    depths = filled.argmax(axis=0)
    heads = np.flatnonzero((np.diff(depths) > 0) & ~filled[depths[1:], np.arange(len(rows) - 1)])
    for head in heads.tolist():
        below = slice(head + 1, head + 1 + np.argmax(np.append(depths[head + 1 :] <= depths[head], True)))
        own, terms = cells[rows[head]], cells[rows[below][depths[below] == depths[below].min()]]
        equal = np.isclose(terms.sum(axis=0), own, ROUNDING if len(terms) > 1 else 0)  # Serial numbers are close.
        found[rows[head]] = 2 * (equal & (own != 0)).sum() > np.count_nonzero(own)
    return found & bool(2 * found.sum() >= len(heads))  # A few agree by chance, as between "from" and "to" columns.
