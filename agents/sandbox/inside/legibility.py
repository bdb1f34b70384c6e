"""Small repairs that make a chart readable. Tick positions and formats that the code chose are left alone."""

import re
from collections.abc import Sequence

import numpy
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text

from agents.sandbox.inside.plotted import Plotted, has_names

# Each face of Noto Sans CJK covers Chinese, Japanese and Korean. DejaVu Sans covers Vietnamese.
FALLBACK_FONTS = ("Noto Sans Thai", "Noto Sans CJK SC")
# Smaller numbers may be years, which take no separator.
LARGE = 10_000
UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
# The mean width of a character, as a share of the font's size.
CHARACTER_WIDTH = 0.62
SLANT_DEGREES = 40
# "From $1.8T to $3.2T" and "US$ against HK$" would be set as formulas, without their dollar signs.
MONEY = re.compile(r"\$[\d)]|US\$")
FORMULA = re.compile(r"[\\^_{]")


class LargeNumbers(ticker.ScalarFormatter):
    """2.5T or 25,000, each tick complete in itself."""

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        top = max(map(abs, values), default=0)
        if LARGE <= top < 1000 * UNITS[0][0] and all(abs(value - round(value)) < 1e-6 for value in values):
            for unit, letter in UNITS:
                if top >= unit and all(round(value) % (unit / 100) == 0 for value in values):
                    return [f"{value / unit:g}{letter}".replace("-", "−") if value else "0" for value in values]
            return [f"{round(value):,}".replace("-", "−") for value in values]
        return super().format_ticks(list(values))


def improve(figure: Figure, plotted: Plotted) -> None:
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            _tidy_ticks(axis, plotted)
        _slant_crowded_names(axes)
        axes.title.set_wrap(True)
        # Grid lines would be drawn over an image, or over the data of the axes that a second scale lies on.
        if axes.images or not axes.patch.get_visible():
            axes.grid(False)
    for text in figure.findobj(Text):
        # Code often asks for a font that is not here, precisely because its text is not Latin.
        if FALLBACK_FONTS[-1] not in text.get_fontfamily():
            text.set_fontfamily([*text.get_fontfamily(), "DejaVu Sans", *FALLBACK_FONTS])
        if MONEY.search(text.get_text()) and not FORMULA.search(text.get_text()):
            text.set_parse_math(False)
    if len(figure.axes) > 1 and figure.get_layout_engine() is None:
        figure.tight_layout()
    if len(figure.axes) == 1 and _clear_above(figure.axes[0]):
        # Looking for labels that the title must avoid takes a fifth of the drawing time.
        setattr(figure.axes[0], "_autotitlepos", False)  # noqa: B010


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
        if years or (values == values.round()).all():
            locator.set_params(integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
    if type(axis.get_major_formatter()) is ticker.ScalarFormatter:
        axis.set_major_formatter(LargeNumbers(useOffset=False))


def _slant_crowded_names(axes: Axes) -> None:
    if not has_names(axes.xaxis) or not (labels := axes.get_xticklabels()) or labels[0].get_rotation() not in (0, 90):
        return
    longest = max(len(line) for label in labels for line in label.get_text().split("\n"))
    size = float(labels[0].get_fontsize())
    room = axes.bbox.width / axes.figure.dpi * 72 / len(labels)
    for label in labels:
        if longest * size * CHARACTER_WIDTH < room:
            label.set_rotation(0)  # pandas stands even short names on end.
        elif room > 1.5 * size:
            label.set(rotation=SLANT_DEGREES, horizontalalignment="right", rotation_mode="anchor")
        else:
            label.set_rotation(90)
