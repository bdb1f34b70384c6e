"""DataFrames as Markdown tables that keep every digit, in the sandbox and in an exported notebook."""

from typing import Any

import numpy as np
import pandas as pd

FLOATS = ".15g"  # All the digits that a float is sure of, without the noise of 0.1 + 0.2.
MAX_CELLS = 30_000  # More than fit in an answer. Laying out millions would use up the run's time.

_to_markdown = pd.DataFrame.to_markdown


def keep_digits() -> None:
    """Left alone, `to_markdown` rounds to six digits and takes text such as "007" or "1e5" for a number."""
    setattr(pd.DataFrame, "to_markdown", _faithfully)  # noqa: B010


def as_markdown(value: object) -> str:
    """What `answer(value)` says."""
    if not isinstance(value, pd.DataFrame | pd.Series):
        return str(value)
    if value.size > MAX_CELLS:
        raise ValueError(f"A table of {value.size:,} cells is too long for an answer. Write it to a file.")
    only_counts_rows = value.index.name is None and value.index.equals(pd.RangeIndex(len(value)))
    frame = value.to_frame("" if value.name is None else value.name) if isinstance(value, pd.Series) else value
    return str(_faithfully(frame, index=not only_counts_rows))


def _faithfully(frame: pd.DataFrame, buf: Any = None, *, index: bool = True, **options: Any) -> Any:
    levels = range(frame.index.nlevels if index else 0)
    columns = [(frame.index.names[n], frame.index.get_level_values(n)) for n in levels] + list(frame.items())
    words = [place for place, (_, column) in enumerate(columns) if column.dtype.kind not in "iuf"]
    # As objects, or whole numbers that stand beside floats would become floats too.
    cells = [[(_text if n in words else _number)(v) for v in column.array] for n, (_, column) in enumerate(columns)]
    shown = pd.DataFrame(cells, index=["" if name is None else _text(name) for name, _ in columns], dtype=object).T
    options = {"floatfmt": FLOATS, "disable_numparse": words if len(frame) else True} | options
    return _to_markdown(shown, buf, index=False, **options)


def _number(value: Any) -> Any:
    if isinstance(value, np.floating):
        return float(str(value))  # A float32 would gain digits that it never had.
    return value.item() if isinstance(value, np.integer) else _text(value)


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return " ".join(map(_text, value)).strip()
    text = format(value, FLOATS) if isinstance(value, float) else str(value)
    text = text.removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else text
    return " ".join(text.split()).replace("|", r"\|")
