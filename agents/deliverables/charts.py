"""Recognising a figure that only plots a table's columns. A workbook gets it as a chart that follows edits."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors, ticker
from matplotlib.container import BarContainer
from matplotlib.figure import Figure

from . import theme
from .columns import Column, is_number, text

MAX_LABELLED = 8  # Bars that have room for their values.
WHOLE = 1000  # A scale that reaches this needs no decimals.
Series = tuple[list[float], str]  # Its values and its colour.


def native_chart(book: Any, sheet: str, figure: Figure, table: Sequence[Column], formats: Sequence[str]) -> Any:
    """None if the figure shows anything but plain bars or lines of the sheet's first table, from its first row on."""
    if len(figure.axes) != 1 or not (found := _read(axes := figure.axes[0])):
        return None
    kind, names, series = found
    rows = len(names)
    labels = next((n for n, column in enumerate(table) if list(map(text, column.values[:rows])) == names), None)
    places = [[n for n, column in enumerate(table) if _equal(column.values[:rows], values)] for values, _ in series]
    if labels is None or any(len(matches) != 1 for matches in places):
        return None
    chart, font = book.add_chart(kind), {"color": f"#{theme.MUTED}", "bold": False}
    for (place,), (values, colour) in zip(places, series, strict=True):
        has_labels = kind["type"] != "line" and len(series) == 1 and rows <= MAX_LABELLED
        chart.add_series(
            {
                "name": [sheet, 0, place],
                "categories": [sheet, 1, labels, rows, labels],
                "values": [sheet, 1, place, rows, place],
                "values_data": values,  # For previews, which calculate no formula.
                "line" if kind["type"] == "line" else "fill": {"color": colour},
                "gap": 60,
                "data_labels": {"value": True, "num_format": formats[place], "font": {"size": 8}}
                if has_labels
                else None,
            }
        )
    title = figure.get_suptitle() or " ".join(axes.get_title(side) for side in ("left", "center", "right")).strip()
    chart.set_title({"name": title, "name_font": {"size": 14, "color": f"#{theme.TEXT}"}} if title else {"none": True})
    scale = {
        "num_format": "#,##0" if max(map(abs, series[0][0])) >= WHOLE else formats[places[0][0]],
        "line": {"none": True},
        "major_gridlines": {"visible": True, "line": {"color": f"#{theme.RULE}"}},
    }
    is_flat, categories = kind["type"] == "bar", {"label_position": "low", "num_format": formats[labels]}
    if is_flat and axes.yaxis_inverted():
        categories["crossing"] = "max"  # Or the scale would be at the top.
    for axis, style, set_axis in (
        (axes.xaxis, scale if is_flat else categories, chart.set_x_axis),
        (axes.yaxis, categories if is_flat else scale, chart.set_y_axis),
    ):
        set_axis({"name": axis.get_label_text(), "name_font": font, "reverse": axis.get_inverted(), **style})
    chart.set_legend({"position": "bottom"} if len(series) > 1 else {"none": True})
    chart.set_chartarea({"border": {"none": True}})
    return chart


def _read(axes: Any) -> tuple[dict[str, str], list[str], list[Series]] | None:
    """XlsxWriter's kind of chart, the names along it, and its series."""
    groups = [group for group in axes.containers if isinstance(group, BarContainer) and len(group)]
    bars = [bar for group in groups for bar in group]
    is_flat = bool(groups) and groups[0].orientation == "horizontal"
    along, across = (axes.yaxis, axes.xaxis) if is_flat else (axes.xaxis, axes.yaxis)
    has_more = axes.collections or axes.images or len(axes.patches) > len(bars) or len(axes.texts) not in (0, len(bars))
    is_scaled = across.get_scale() != "linear" or isinstance(across.get_major_formatter(), ticker.FuncFormatter)
    if has_more or is_scaled or axes.name != "rectilinear" or bool(groups) == bool(axes.lines):
        return None
    if not groups:
        names = {tuple(map(text, pd.Index(line.get_xdata()))) for line in axes.lines}
        steps = set(np.diff(axes.lines[0].get_xydata()[:, 0]))
        if len(names) > 1 or len(steps) != 1 or any(line.get_linestyle() != "-" for line in axes.lines):
            return None  # Excel spaces a line's points evenly.
        lines = [(line.get_xydata()[:, 1].tolist(), colors.to_hex(line.get_color())) for line in axes.lines]
        return {"type": "line"}, list(names.pop()), lines
    series, tops = [], [0.0] * len(groups[0])
    is_stacked = any(bar.get_x() if is_flat else bar.get_y() for bar in bars)
    for group in groups:
        values = [float(bar.get_width() if is_flat else bar.get_height()) for bar in group]
        starts = [float(bar.get_x() if is_flat else bar.get_y()) for bar in group]
        if len({bar.get_facecolor() for bar in group}) > 1 or len(values) != len(tops):
            return None
        if is_stacked and not _equal(starts, tops):  # Floating bars, as in a waterfall.
            return None
        series.append((values, colors.to_hex(group[0].get_facecolor())))
        tops = [start + value for start, value in zip(starts, values, strict=True)]
    kind = {"type": "bar" if is_flat else "column"} | ({"subtype": "stacked"} if is_stacked else {})
    return kind, [label.get_text() for label in along.get_ticklabels()], series


def _equal(cells: Sequence[Any], values: Sequence[float]) -> bool:
    pairs = zip(cells, values, strict=False)
    return len(cells) == len(values) and all(is_number(cell) and math.isclose(cell, value) for cell, value in pairs)
