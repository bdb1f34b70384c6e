"""What a figure shows, read back from the figure itself: its points, a description and a name."""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary

import numpy
import pandas
from matplotlib import category, dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.patches import Wedge

from agents.sandbox import limits
from agents.text import shorten

# These keep the points that are stored in an image to some tens of kilobytes.
STORED_POINTS = 2000
STORED_SERIES = 50
LABEL_CHARS = 80
# Alt text lists this many values. Longer series are described by their range.
ALT_POINTS = 8
STEM_CHARS = 60
MIDNIGHT = " 00:00:00"  # pandas names a day's bar with its time.

# Charts that cannot be recognised from their lines and patches, by the method that draws them.
KINDS = {
    "hist": "histogram",
    "bxp": "box plot",
    "violin": "violin plot",
    "stackplot": "area chart",
    "imshow": "heat map",
    "pcolormesh": "heat map",
    "contour": "contour plot",
    "contourf": "contour plot",
}
SERIES_KINDS = {"line": "line chart", "bar": "bar chart", "scatter": "scatter plot", "pie": "pie chart"}
_kinds: WeakKeyDictionary[Axes, str] = WeakKeyDictionary()


def watch_kinds() -> None:
    def noting(draw: Callable[..., object], kind: str) -> Callable[..., object]:
        @wraps(draw)
        def method(axes: Axes, *arguments: object, **options: object) -> object:
            _kinds[axes] = kind
            return draw(axes, *arguments, **options)

        return method

    for name, kind in KINDS.items():
        setattr(Axes, name, noting(getattr(Axes, name), kind))


def kind_of(axes: Axes) -> str | None:
    return _kinds.get(axes)


def is_blank(figure: Figure) -> bool:
    loose = figure.texts or figure.images or figure.artists or figure.patches or figure.lines
    return not loose and not any(axes.has_data() or axes.texts or axes.tables or axes.artists for axes in figure.axes)


@dataclass(frozen=True)
class Series:
    """`x` holds positions and `y` values, also for horizontal bars. A pie's values are percentages."""

    kind: str
    label: str
    x: Any
    y: Any
    x_axis: Axis | None = None
    y_axis: Axis | None = None

    def points(self, most: int) -> tuple[list[Any], list[Any]]:
        """As a reader sees them: categories by name, dates in ISO form, gaps as None."""
        return _shown(self.x[:most], self.x_axis), _shown(self.y[:most], self.y_axis)


class Plotted:
    def __init__(self, figure: Figure) -> None:
        panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
        drawn = {axes: list(_series(axes)) for axes in panels}
        self.series = [series for found in drawn.values() for series in found]
        kinds = [
            kind
            for axes, found in drawn.items()
            for kind in ([_kinds[axes]] if axes in _kinds else [SERIES_KINDS[series.kind] for series in found])
        ]
        kind = " and ".join(dict.fromkeys(kinds)) or "chart"
        titles = [axes.get_title(side) for axes in panels for side in ("left", "center", "right")]
        title = "; ".join(filter(None, [figure.get_suptitle(), *titles]))

        self.stem = _slug(figure.get_suptitle() or title) or _slug(kind)
        self.data = self._data()
        self.heading = f"{kind.capitalize()}: {title}"[: limits.ALT_CHARS] if title else ""
        self.alt = self._alt(self.heading or kind.capitalize(), panels)
        self.doubts = [
            f"In the chart, {gaps} of the {len(series.y)} values of {series.label or 'a series'} are NaN or infinite."
            for series in self.series
            if (gaps := int((~numpy.isfinite(series.y)).sum()))
        ]
        if self.series and not any(len(series.y) for series in self.series):
            self.doubts.append("The chart has no points.")

    def _data(self) -> str:
        stored = []
        for series in self.series[:STORED_SERIES]:
            x, y = series.points(STORED_POINTS // min(len(self.series), STORED_SERIES))
            cut = {"total": len(series.y)} if len(y) < len(series.y) else {}
            stored.append({"kind": series.kind, "label": series.label, "x": x, "y": y, **cut})
        return json.dumps(stored, separators=(",", ":"))

    def _alt(self, heading: str, panels: list[Axes]) -> str:
        sentences = [heading]
        for name, labels in (("Horizontal", map(Axes.get_xlabel, panels)), ("Vertical", map(Axes.get_ylabel, panels))):
            if text := ", ".join(dict.fromkeys(filter(None, labels))):
                sentences.append(f"{name} axis: {text}")
        sentences += [
            _describe_series(series) for series in self.series[:STORED_SERIES] if numpy.isfinite(series.y).any()
        ]
        return shorten(" ".join((". ".join(sentences) + ".").split()), limits.ALT_CHARS)


def _series(axes: Axes) -> Iterator[Series]:
    if _kinds.get(axes) in ("box plot", "violin plot") or axes.name == "3d":
        return  # Their lines are whiskers or projections, not data.
    for line in axes.lines:
        if line.get_transform() is axes.transData:  # Not a rule across the chart.
            x, y = numpy.asarray(line.get_xydata()).T
            if axes.containers and not _label(line) and _is_error_bar(x, y):
                continue
            kind = "scatter" if line.get_linestyle() == "None" else "line"
            yield Series(kind, _label(line), x, y, axes.xaxis, axes.yaxis)
    for bars in axes.containers:
        if isinstance(bars, BarContainer):
            flat = bars.orientation == "horizontal"
            boxes = numpy.array([(*bar.get_xy(), bar.get_width(), bar.get_height()) for bar in bars], float)
            left, bottom, width, height = boxes.reshape(-1, 4).T
            centres, values = (bottom + height / 2, width) if flat else (left + width / 2, height)
            along, across = (axes.yaxis, axes.xaxis) if flat else (axes.xaxis, axes.yaxis)
            # Grouped bars stand beside the tick that names them.
            yield Series("bar", _label(bars), centres.round(0 if has_names(along) else 9), values, along, across)
    for dots in axes.collections:
        if isinstance(dots, PathCollection):
            x, y = numpy.ma.filled(numpy.ma.asarray(dots.get_offsets(), float), math.nan).T
            yield Series("scatter", _label(dots), x, y, axes.xaxis, axes.yaxis)
    if wedges := [patch for patch in axes.patches if isinstance(patch, Wedge)]:
        shares = numpy.array([(wedge.theta2 - wedge.theta1) / 3.6 for wedge in wedges]).round(4)
        yield Series("pie", "Share in percent", numpy.array([_label(wedge) for wedge in wedges], object), shares)


def _is_error_bar(x: Any, y: Any) -> bool:
    """seaborn draws one as a line along its bar, and as a line of gaps where there is no error to show."""
    return len(x) <= 2 and any(len(set(values[numpy.isfinite(values)])) <= 1 for values in (x, y))


def _label(artist: Any) -> str:
    label = str(artist.get_label() or "")
    return "" if label.startswith("_") or label == "None" else label[:LABEL_CHARS]


def has_names(axis: Axis) -> bool:
    """Whether the ticks are labels that the code chose, rather than a scale."""
    formatter, locator = axis.get_major_formatter(), axis.get_major_locator()
    return isinstance(formatter, category.StrCategoryFormatter) or (
        isinstance(locator, ticker.FixedLocator) and isinstance(formatter, ticker.FuncFormatter | ticker.FixedFormatter)
    )


def _shown(values: Any, axis: Axis | None) -> list[Any]:
    if values.dtype == object:
        return [str(value) for value in values]
    show = _reader(axis, values) if axis else _plain
    return [show(value) if math.isfinite(value) else None for value in values.tolist()]


def _reader(axis: Axis, values: Any) -> Callable[[float], object]:
    formatter = axis.get_major_formatter()
    if isinstance(axis.get_major_locator(), dates.DateLocator):
        return _date
    if frequency := getattr(formatter, "freq", None):  # pandas plots a regular time series as numbered periods.
        return lambda value: str(pandas.Period(ordinal=int(value), freq=getattr(axis.axes, "freq", frequency)))
    if has_names(axis) and (values == values.round()).all():
        ticks = list(axis.get_majorticklocs())
        names = {
            tick: name.removesuffix(MIDNIGHT)[:LABEL_CHARS]
            for tick, name in zip(ticks, formatter.format_ticks(ticks), strict=True)
        }
        if not all(name.replace("−", "-") == f"{tick:g}" for tick, name in names.items()):
            return lambda value: names.get(value, "")
    return _plain


def _plain(value: float) -> float:
    return int(value) if float(value).is_integer() else value


def _date(value: float) -> str:
    moment = dates.num2date(value)  # type: ignore[no-untyped-call]
    return str(moment.isoformat(timespec="seconds")).removesuffix("+00:00").removesuffix("T00:00:00")


def _describe_series(series: Series) -> str:
    if len(series.y) <= ALT_POINTS:
        pairs = zip(*series.points(ALT_POINTS), strict=True)
        text = "; ".join(f"{_short(x)}: {_short(y)}" if x != "" else _short(y) for x, y in pairs)
    else:
        finite = series.y[numpy.isfinite(series.y)]
        first, last = _shown(series.x[[0, -1]], series.x_axis)
        low, high = _shown(numpy.array([finite.min(), finite.max()]), series.y_axis)
        span = (
            f" from {_short(first)} to {_short(last)}" if series.kind != "scatter" and "" not in (first, last) else ""
        )
        text = f"{len(series.y):,} values{span}, lowest {_short(low)}, highest {_short(high)}"
    return f"{series.label or 'Values'} – {text}"


def _short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.0f}"
    return "missing" if value is None else str(value)


def _slug(title: str) -> str:
    kept = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in re.sub("['’]", "", title))
    return "-".join(kept.lower().split())[:STEM_CHARS].rstrip("-")
