"""What shows a model that some rows are sums of others. It knows that Wales is part of Britain, and no rule does."""

import re

import numpy as np
import pyarrow as pa

from .grid import is_numeric
from .layout.sums import MAX_CATEGORY_ROWS, MAX_COLUMNS, outstanding, zero_filled
from .wording import fitting, literal, shown

CATEGORIES = 20  # A column with no more distinct values than this has them all listed.
# An address or a long number identifies someone, and is no category: a few examples show its form.
PERSONAL = re.compile(r"@|(?:\d\D{0,2}){7}")
LARGEST_ROWS = 5
LABEL_COLUMNS = 6


def label_lines(data: pa.Table, room: int, *, laid_out: bool) -> list[str]:
    """The rows with the largest figures, and in a table that is laid out for reading, the labels of all rows."""
    figures = [field.name for field in data.schema if is_numeric(field.type)]
    if not figures or not CATEGORIES < len(data) <= MAX_CATEGORY_ROWS:
        return []
    before = data.select(range(data.column_names.index(figures[-1])))
    texts = [field.name for field in before.schema if pa.types.is_large_string(field.type)]
    labels = [name for name in texts if data[name].null_count < len(data)][:LABEL_COLUMNS]
    labels = [name for name in labels if not any(map(PERSONAL.search, data[name][:100].drop_null().to_pylist()))]
    if not labels:
        return []
    lines, room = _largest(data, labels, figures[:MAX_COLUMNS], room // 3), room - 200  # For the headings.
    dated = any(map(pa.types.is_timestamp, before.schema.types))  # Its rows are events, such as payments.
    return lines + (_all_labels(data, labels, room - sum(map(len, lines))) if laid_out and not dated else [])


def _largest(data: pa.Table, labels: list[str], figures: list[str], room: int) -> list[str]:
    """By the column whose largest row most others share, or else the last, since amounts follow references."""
    sizes = {name: np.abs(zero_filled(data[name].to_numpy().astype(float))) for name in figures}
    tops = {name: s.argmax() for name, s in sizes.items() if outstanding(s).any()}
    if not tops:
        return []
    name = max(reversed(tops), key=lambda name: list(tops.values()).count(tops[name]))
    rows = data.select([*labels, name]).take(np.argsort(-sizes[name], kind="stable")[:LARGEST_ROWS]).to_pylist()
    lines = fitting([" | ".join(map(shown, row.values())) for row in rows], room)
    return [f"Largest in {shown(name)!r}, by label:", *lines] * bool(lines)


def _all_labels(data: pa.Table, labels: list[str], room: int) -> list[str]:
    distinct = {name: data[name].unique().drop_null() for name in labels}
    name = max(labels, key=lambda name: sum(map(str.isalpha, "".join(distinct[name][:100].to_pylist()))))  # Not codes.
    if len(values := distinct[name]) <= CATEGORIES:
        return []
    first = fitting(list(map(literal, values[: room // 3].to_pylist())), room * 2 // 3)
    rest = values[max(len(first), len(values) - room // 3) :].to_pylist()
    last = fitting(list(map(literal, rest[::-1])), room // 3)[::-1]
    more = len(values) - len(first) - len(last)
    between = [f"… {more:,} more …"] * bool(more)
    repeats = ", without its repeats" * (len(values) < len(data) - data[name].null_count)
    return [f"{shown(name)!r} from top to bottom{repeats}: {', '.join([*first, *between, *last])}"] * bool(first)
