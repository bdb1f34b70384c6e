"""Small repairs that make a chart readable. Tick positions and formats that the code chose are left alone."""

import math
import re
import warnings
from collections.abc import Sequence

import matplotlib
import numpy
import pandas
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle, Wedge
from matplotlib.text import Text
from wcwidth import width

from agents.deliverables.theme import FONTS
from agents.sandbox.inside import bars
from agents.sandbox.inside.bars import UNITS
from agents.sandbox.inside.plotted import MIDNIGHT, Plotted, has_names

# A scale that ends below this, and does not reach down to zero, may be of years, which take no separator.
LARGE = 3000
# The mean width of a character, as a share of the font's size.
CHARACTER_WIDTH = 0.62
SLANT_DEGREES = 40
LUMINANCE = 0.299, 0.587, 0.114  # How bright red, green and blue look.
FEW_NAMES = 12  # Each of a year's months keeps its name.
# "From $1.8T to $3.2T" and "US$ against HK$" would be set as formulas, without their dollar signs.
MONEY = re.compile(r"\$[\d)]|US\$")
FORMULA = re.compile(r"[\\^_{]")


class LargeNumbers(ticker.ScalarFormatter):
    """2.5T or 25,000, each tick complete in itself."""

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        top = max(map(abs, values), default=0)
        if (1000 if min(values, default=0) <= 0 else LARGE) <= top < 1000 * UNITS[0][0] and all(
            abs(value - round(value)) < 1e-6 for value in values
        ):
            for unit, letter in UNITS:
                if top >= unit and all(round(value) % (unit / 100) == 0 for value in values):
                    return [f"{value / unit:g}{letter}".replace("-", "−") if value else "0" for value in values]
            return [f"{round(value):,}".replace("-", "−") for value in values]
        return super().format_ticks(list(values))


def improve(figure: Figure, plotted: Plotted) -> None:
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            _tidy_ticks(axis, plotted)
        bars.improve(axes)
        _fit_names(axes)
        _level_dates(axes)
        _tidy_pie(axes)
        axes.title.set_wrap(True)
        # Grid lines would be drawn over an image, or over the data of the axes that a second scale lies on.
        if axes.images or not axes.patch.get_visible():
            axes.grid(False)
    for text in figure.findobj(Text):
        # Code often asks for a font that is not here, precisely because its text is not Latin.
        if not FONTS.keys() <= set(text.get_fontfamily()):
            text.set_fontfamily([*text.get_fontfamily(), "DejaVu Sans", *FONTS])
        if MONEY.search(text.get_text()) and not FORMULA.search(text.get_text()):
            text.set_parse_math(False)
    if len(figure.axes) > 1 and figure.get_layout_engine() is None:
        figure.tight_layout()
    if len(figure.axes) == 1:
        _uncover_data(figure.axes[0])
    if len(figure.axes) == 1 and _clear_above(figure.axes[0]):
        # Looking for labels that the title must avoid takes a fifth of the drawing time.
        setattr(figure.axes[0], "_autotitlepos", False)  # noqa: B010


def _level_dates(axes: Axes) -> None:
    """pandas slants irregular dates, and spreads those of bars over four lines."""
    axis, formatter = axes.xaxis, axes.xaxis.get_major_formatter()
    if isinstance(formatter, dates.AutoDateFormatter):
        locator = dates.AutoDateLocator(minticks=3, maxticks=8, tz=formatter._tz)  # type: ignore
        axis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, formatter._tz))  # type: ignore
    elif axes.containers and type(formatter).__module__.startswith("pandas.") and hasattr(formatter, "freq"):
        frequency = getattr(axes, "freq", formatter.freq)
        periods = ticker.FuncFormatter(lambda value, _: str(pandas.Period(ordinal=round(value), freq=frequency)))
        setattr(periods, "freq", frequency)  # noqa: B010 (`Plotted` reads it.)
        first, last = math.ceil(min(axes.dataLim.intervalx)), math.floor(max(axes.dataLim.intervalx))
        needed = (len(periods(first)) + 2) * matplotlib.rcParams["font.size"] * CHARACTER_WIDTH
        step = math.ceil((last - first + 1) * needed / (axes.bbox.width / axes.figure.dpi * 72))
        axis.set(major_locator=ticker.MultipleLocator(step, first), major_formatter=periods)
        axis.set_minor_locator(ticker.NullLocator())
    else:
        return
    for label in axes.get_xticklabels():
        label.set(rotation=0, horizontalalignment="center")


def _tidy_pie(axes: Axes) -> None:
    wedges = [patch for patch in axes.patches if isinstance(patch, Wedge)]
    for wedge in wedges:
        if not to_rgba(wedge.get_edgecolor())[3]:
            wedge.set(edgecolor="white", linewidth=1.5)
    for text in axes.texts if wedges else ():
        place = axes.transData.transform(text.get_position())
        under = next((wedge for wedge in wedges if wedge.contains_point((place[0], place[1]), radius=0)), None)
        if under and numpy.dot(to_rgba(under.get_facecolor())[:3], LUMINANCE) < 0.5:
            text.set_color("white")


def _uncover_data(axes: Axes) -> None:
    """A legend that hides part of a bar or a line goes beside the chart."""
    if not (legend := axes.get_legend()) or legend.get_bbox_to_anchor().bounds != axes.bbox.bounds:
        return
    axes.autoscale_view()
    box = legend.get_window_extent()
    lines = (
        line.get_transform().transform_path(line.get_path()) for line in axes.lines if line.get_linestyle() != "None"
    )
    if any(
        box.overlaps(bar.get_window_extent())
        for bar in axes.patches
        if isinstance(bar, Rectangle) and bar.get_height() and bar.get_width()
    ) or any(len(path) and path.intersects_bbox(box, filled=False) for path in lines):
        legend.set_loc("upper left")
        legend.set_bbox_to_anchor((1, 1))


def _clear_above(axes: Axes) -> bool:
    return not axes.child_axes and axes.xaxis.get_ticks_position() == axes.xaxis.get_label_position() == "bottom"


def _tidy_ticks(axis: Axis, plotted: Plotted) -> None:
    if axis.get_scale() != "linear":
        return
    locator = axis.get_major_locator()
    positions = [series.x for series in plotted.series if series.x_axis is axis and series.x.dtype != object]
    if type(locator) is ticker.AutoLocator and positions:
        values = numpy.concatenate(positions)
        values = values[numpy.isfinite(values)]
        years = len(values) and values.min() > 1000 and values.max() < 3000 and numpy.ptp(values) >= 1
        if years or (len(values) and (values == values.round()).all()):
            locator.set_params(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    if type(axis.get_major_formatter()) is ticker.ScalarFormatter:
        axis.set_major_formatter(LargeNumbers(useOffset=False))


def _fit_names(axes: Axes) -> None:
    """Level where there is room. Crowded dates and numbers are thinned out, and crowded names are slanted."""
    if not has_names(axes.xaxis) or not (labels := axes.get_xticklabels()):
        return
    names = [label.get_text() for label in labels]
    if any(name.endswith(MIDNIGHT) for name in names):
        labels = axes.set_xticklabels(names := [name.removesuffix(MIDNIGHT) for name in names])
    if len(labels) < len(axes.get_xticks()):  # They were thinned out when the chart was first saved.
        return
    longest = max(width(line) for name in names for line in name.split("\n"))
    size = float(labels[0].get_fontsize())
    room = axes.bbox.width / axes.figure.dpi * 72 / len(labels)
    needed = longest * size * CHARACTER_WIDTH
    if needed >= room and len(labels) > FEW_NAMES and _is_sequence(names):
        step = math.ceil((needed + size) / room)
        for place, tick in enumerate(axes.xaxis.get_major_ticks()):
            tick.label1.set(visible=not place % step, rotation=0, horizontalalignment="center")
            tick.tick1line.set_visible(not place % step)
    elif labels[0].get_rotation() in (0, 90):
        for label in labels:
            if needed < room:
                label.set_rotation(0)  # pandas stands even short names on end.
            elif room > 1.5 * size:
                label.set(rotation=SLANT_DEGREES, horizontalalignment="right", rotation_mode="anchor")
            else:
                label.set_rotation(90)
    elif labels[0].get_horizontalalignment() == "center" and 0 < labels[0].get_rotation() < 90:
        for label in labels:  # A slanted name that is centred seems to belong to the bar before it.
            label.set(horizontalalignment="right", rotation_mode="anchor")


def _is_sequence(names: Sequence[str]) -> bool:
    """Whether they are evenly spaced numbers, or dates in order. Identifiers and rankings are neither."""
    if all(re.fullmatch(r"\d+", name) for name in names):
        return len(set(numpy.diff([int(name) for name in names]))) == 1
    if not all(re.search(r"\d", name) for name in names):
        return False
    with warnings.catch_warnings(action="ignore"):
        readings = (
            pandas.to_datetime(names, errors="coerce", format="mixed", dayfirst=day, utc=True) for day in (False, True)
        )
        return any(days.notna().all() and days.is_monotonic_increasing for days in readings)
