"""Making a bar chart ready for a slide: grid lines along the values, room for each name, and a value on each bar."""

import math

import numpy
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import BarContainer

from agents.sandbox.inside.plotted import has_names, kind_of

LABELLED_ROWS = 30  # More values than this are a table, and no longer help a chart.
VALUE_POINTS = 11
CHARACTER_POINTS = 7  # The width of a digit in that size.
ROW_INCHES = 0.26
MAX_INCHES = 16
HEADROOM = 0.1, 0.2  # Of the axis, for the label of the longest bar: upright, then horizontal.
UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"))


def improve(axes: Axes) -> None:
    groups = [bars for bars in axes.containers if isinstance(bars, BarContainer) and len(bars)]
    if not groups or axes.name != "rectilinear":
        return
    flat = groups[0].orientation == "horizontal"
    axes.grid(False, axis="y" if flat else "x")
    if flat:
        axes.grid(True, axis="x")
        figure = axes.get_figure(root=True)
        if figure and len(figure.axes) == 1 and has_names(axes.yaxis):
            needed = min(len(axes.get_yticks()) * ROW_INCHES / axes.get_position().height, MAX_INCHES)
            figure.set_figheight(max(figure.get_figheight(), needed))
    # A label would collide with lines and error bars. seaborn draws empty ones where there is no error to show.
    lines = (line for line in axes.lines if line.get_transform() is axes.transData)
    has_more = axes.texts or any(numpy.isfinite(line.get_xydata()).all(axis=1).any() for line in lines)
    if not (has_more or axes.collections or kind_of(axes) or _has_twin(axes)):
        _label(axes, groups, flat)


def _has_twin(axes: Axes) -> bool:
    return any(other is not axes and other.bbox.bounds == axes.bbox.bounds for other in axes.figure.axes)


def _label(axes: Axes, groups: list[BarContainer], flat: bool) -> None:
    bars = [bar for group in groups for bar in group]
    if len(bars) > LABELLED_ROWS or any(bar.get_x() if flat else bar.get_y() for bar in bars):  # Stacked or floating.
        return
    texts = _texts(
        [float(bar.get_width() if flat else bar.get_height()) for bar in bars], axes.xaxis if flat else axes.yaxis
    )
    low, high = axes.get_ylim() if flat else axes.get_xlim()
    points = (axes.bbox.height if flat else axes.bbox.width) / axes.figure.dpi * 72
    gap = min(numpy.diff(sorted(bar.get_center()[int(flat)] for bar in bars)), default=abs(high - low))
    if gap / abs(high - low) * points < (VALUE_POINTS if flat else max(map(len, texts)) * CHARACTER_POINTS):
        return
    for group in groups:
        own, texts = texts[: len(group)], texts[len(group) :]
        axes.bar_label(group, own, padding=3, fontsize=VALUE_POINTS)
    (axes.set_xmargin if flat else axes.set_ymargin)(HEADROOM[flat])


def _texts(values: list[float], axis: Axis) -> list[str]:
    """In the axis's own format if that is a percentage, and otherwise as in a table, with millions shortened."""
    top = max((abs(value) for value in values if math.isfinite(value)), default=0)
    formatter = axis.get_major_formatter()
    if isinstance(formatter, ticker.PercentFormatter):
        unit, letter = formatter.xmax / 100, "%"
    elif isinstance(formatter, ticker.ScalarFormatter | ticker.LogFormatter):
        unit, letter = next((each for each in UNITS if top >= each[0]), (1, ""))
    else:  # The code's own format may scale the values, and the axis's title then gives that unit.
        return [formatter(value) if math.isfinite(value) else "" for value in values]
    smallest = min((abs(value) for value in values if value and math.isfinite(value)), default=top)
    if smallest < unit / 10 and letter != "%":  # A small bar would read as 0.0M.
        unit, letter = 1, ""
    shown = [value / unit for value in values if math.isfinite(value)]
    most = max(2 - math.floor(math.log10(top / unit)), -math.floor(math.log10(smallest / unit)), 0) if top else 0
    places = next((n for n in range(most) if all(math.isclose(value, round(value, n)) for value in shown)), most)
    return [f"{v / unit:,.{places}f}{letter}".replace("-", "−") if math.isfinite(v) else "" for v in values]
