"""DataFrames as Markdown tables with readable figures."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .columns import Column, columns_of, is_number, text

_to_markdown = pd.DataFrame.to_markdown


def use_readable_markdown() -> None:
    """Left alone, `to_markdown` writes 1.23457e+06 and nan, and takes text such as "007" or "1e5" for a number."""

    def to_markdown(frame: pd.DataFrame, buf: Any = None, *, index: bool = True, **options: Any) -> Any:
        return markdown_table(columns_of(frame, index), buf, **options)

    setattr(pd.DataFrame, "to_markdown", to_markdown)  # noqa: B010


def as_markdown(value: Any) -> str:
    """What `answer(value)` says."""
    return markdown_table(shown_columns(value)) if is_table(value) else str(value)


def is_table(value: object) -> bool:
    return isinstance(value, pd.DataFrame | pd.Series) or is_styled(value)


def shown_columns(table: Any) -> list[Column]:
    """A table's columns. Those of `df.style` keep the formats that it was given."""
    if not is_styled(table):
        return columns_of(table)
    columns = columns_of(table.data)
    labels, plain = columns[: -table.data.shape[1]], columns[-table.data.shape[1] :]
    unformatted = table.data.style._display_funcs
    for place, column in enumerate(plain):
        cells = [(row, place) for row in range(len(column.values))]
        texts = [
            table._display_funcs[cell](value) for cell, value in zip(cells, table.data.iloc[:, place], strict=True)
        ]
        if texts != [unformatted[cell](value) for cell, value in zip(cells, table.data.iloc[:, place], strict=True)]:
            pairs = zip(texts, column.values, strict=True)
            plain[place] = Column(column.name, [None if value is None else shown for shown, value in pairs])
    return labels + plain


def is_styled(value: object) -> bool:
    return type(value).__module__ == "pandas.io.formats.style"  # Importing it takes longer than most runs.


def markdown_table(columns: Sequence[Column], buf: Any = None, **options: Any) -> Any:
    own_format = "floatfmt" in options or "intfmt" in options
    numeric = [place for place, column in enumerate(columns) if column.is_numeric]
    cells = [
        [value if value is None or is_number(value) else _escaped(text(value)) for value in column.values]
        if own_format and place in numeric
        else list(map(_escaped, column.texts()))
        for place, column in enumerate(columns)
    ]
    # As objects, or whole numbers that stand beside floats would become floats too.
    shown = pd.DataFrame(cells, index=[_escaped(column.name) for column in columns], dtype=object).T
    if len(shown):
        words = [place for place in range(len(columns)) if not (own_format and place in numeric)]
        sides = ["right" if place in numeric else "left" for place in range(len(columns))]
        options = {"floatfmt": ".15g", "disable_numparse": words, "colalign": sides} | options
    return _to_markdown(shown, buf, index=False, **options)


def _escaped(cell: str) -> str:
    return cell.replace("|", r"\|")
