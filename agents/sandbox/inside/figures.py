"""Collecting every figure exactly once, whether the code showed it, saved it, closed it or did nothing."""

import hashlib
import io
import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import wraps
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import pandas
from matplotlib import font_manager, mathtext, pyplot
from matplotlib.figure import Figure
from matplotlib.layout_engine import PlaceHolderLayoutEngine

from agents.deliverables.theme import FONTS
from agents.files import NewFile
from agents.sandbox.inside import legibility, png
from agents.sandbox.inside.plotted import Plotted, is_blank, watch_kinds
from agents.sandbox.inside.workspace import check_count

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
WIDTH_PIXELS = 1500  # Before its margins are cut. It then fills the body of a full-HD slide unscaled.
MAX_PIXELS = 12_000_000  # So that a very tall chart does not take seconds to draw.
WARM_UP_DPI = 30  # Pixels warm nothing, and an idle process would keep their memory.
BOXES = "A chart shows boxes in place of some characters, because I have no font for their script."

_savefig = Figure.savefig


def preload() -> None:
    # Only fonts that we ship are used, so a chart looks the same on every machine.
    del os.environ["MPL_IGNORE_SYSTEM_FONTS"]
    for package, file in FONTS.values():
        font_manager.fontManager.addfont(str(files(package) / file))
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    pyplot.style.use(Path(__file__).parents[1] / "chart.mplstyle")
    matplotlib.rcParams["font.family"] = ["sans-serif", *FONTS]
    matplotlib.rcParams["figure.max_open_warning"] = 0
    watch_kinds()
    mathtext.MathTextParser("path").parse("$x$")  # Builds the grammar that logarithmic axes need.
    for _ in warm_up():
        pass


def warm_up() -> Iterator[None]:
    """Draws a chart and throws it away, pausing wherever it is safe to abandon."""
    figure, axes = pyplot.subplots()
    pyplot.close(figure)
    yield
    pandas.DataFrame({"a": [1.0, 2.0]}, index=[2020, 2021]).plot(ax=axes, marker="o", title="a", xlabel="a")
    yield
    axes.bar([2020, 2021], [1.0, 2.0])
    plotted = Plotted(figure)
    yield
    _render(figure, plotted, io.BytesIO(), format="png", dpi=WARM_UP_DPI)


class FigureCollector:
    """Watches the figures of one run."""

    def __init__(self, doubt: Callable[[str], None]) -> None:
        self._doubt = doubt
        self._figures: list[Figure] = []
        self._has_boxes = False
        # By content, so that a chart is still known after its file was renamed.
        self._saved: dict[bytes, tuple[Figure, Plotted]] = {}
        self._ahead: dict[Figure, NewFile | None] = {}  # None if that image is of no use.
        create = Figure.__init__

        @wraps(create)
        def remember(figure: Figure, *arguments: Any, **options: Any) -> None:
            create(figure, *arguments, **options)
            self._figures.append(figure)

        @wraps(_savefig)
        def save(figure: Figure, fname: Any, **options: Any) -> None:
            self._save(figure, fname, **options)

        setattr(Figure, "__init__", remember)  # noqa: B010
        setattr(Figure, "savefig", save)  # noqa: B010
        # pyplot's own version draws the figure a second time.
        setattr(pyplot, "savefig", lambda *arguments, **options: pyplot.gcf().savefig(*arguments, **options))  # noqa: B010
        # As in a notebook, whatever is plotted after show() is a new chart.
        setattr(pyplot, "show", lambda *_, **__: pyplot.close("all"))  # noqa: B010

    def draw_ahead(self, placed: list[Figure]) -> None:
        """Draws what `with_charts` would, as far as the code has got. A failure is left for a whole run to report."""
        done = [*placed, *(figure for figure, _ in self._saved.values())]
        with suppress(Exception):
            check_count(len(figures := [each for each in self._figures if not is_blank(each) and each not in done]))
            for figure in figures:
                self._ahead[figure] = None
                self._ahead[figure] = self._image(figure)
                figure.stale = False

    def distrust_ahead(self) -> None:
        self._ahead = dict.fromkeys(self._ahead)

    @property
    def outdated(self) -> bool:
        """Whether the code went on with a figure that was drawn ahead. Drawing changes a figure."""
        return any(figure.stale or not chart for figure, chart in self._ahead.items())

    def with_charts(self, made: list[tuple[str, bytes]], placed: list[Figure]) -> list[NewFile]:
        """The files that the code made, then each figure that is neither among them nor `placed` in one."""
        found = [self._described(name, data) for name, data in made]
        saved = [chart for _, data in made if (chart := self._saved.get(_digest(data)))]
        drawn = [figure for figure in self._figures if not is_blank(figure) and figure not in placed]
        unsaved = [
            figure
            for figure in drawn
            if not any(figure is other and Plotted(figure).data == earlier.data for other, earlier in saved)
        ]
        check_count(len(found) + len(unsaved))
        found += [self._ahead.get(figure) or self._image(figure) for figure in unsaved]
        return [replace(file, caveat=BOXES) if self._has_boxes and _holds_images(file) else file for file in found]

    def without_charts(self, made: list[tuple[str, bytes]]) -> list[NewFile]:
        """For a run that failed: its charts may be half drawn, and the next attempt draws them again."""
        return [self._described(name, data) for name, data in made if _digest(data) not in self._saved]

    def _image(self, figure: Figure) -> NewFile:
        plotted, image = Plotted(figure), io.BytesIO()
        self._draw(figure, plotted, image, format="png")
        return NewFile(f"{plotted.stem}.png", image.getvalue(), plotted.alt, plotted.heading)

    def _described(self, name: str, data: bytes) -> NewFile:
        if chart := self._saved.get(_digest(data)):
            return NewFile(name, data, chart[1].alt, chart[1].heading)
        return NewFile(name, data, f"Image: {Path(name).stem}" if name.lower().endswith(IMAGE_SUFFIXES) else None)

    def _save(self, figure: Figure, target: Any, **options: Any) -> None:
        if is_blank(figure):  # savefig() after show() means the chart that was just shown.
            figure = next((other for other in reversed(self._figures) if not is_blank(other)), figure)
        plotted = Plotted(figure)
        if not isinstance(target, str | os.PathLike):
            self._draw(figure, plotted, target, **options)
            return
        path = Path(target)
        if not path.suffix and not options.get("format"):
            path = path.with_suffix(".png")
        options["format"] = options.get("format") or path.suffix[1:].lower()
        self._draw(figure, plotted, path, **options)
        if path.suffix.lower() in IMAGE_SUFFIXES:
            self._saved[_digest(path.read_bytes())] = figure, plotted

    def _draw(self, figure: Figure, plotted: Plotted, target: Any, **options: Any) -> None:
        with warnings.catch_warnings(record=True, action="always") as caught:
            _render(figure, plotted, target, **options)
        codes = {int(found[1]) for warning in caught if (found := re.match(r"Glyph (\d+)", str(warning.message)))}
        if codes:
            self._has_boxes = True
            missing = " ".join(map(chr, sorted(codes)))
            self._doubt(f"No font has these characters, so the chart shows boxes for them: {missing}")
        for doubt in plotted.doubts:
            self._doubt(doubt)


def _render(figure: Figure, plotted: Plotted, target: Any, **options: Any) -> None:
    with _fonts_found_once():
        legibility.improve(figure, plotted)
        if options.get("format") != "png":
            _savefig(figure, target, **options)
            return
        wide, high = figure.get_size_inches()
        sharp = min(max(WIDTH_PIXELS / wide, matplotlib.rcParams["figure.dpi"]), (MAX_PIXELS / wide / high) ** 0.5)
        dpi = figure.dpi if options.get("dpi") == "figure" else options.get("dpi") or round(sharp)
        texts = {"Description": plotted.alt, "Data": plotted.data}
        drawing = {name: value for name, value in options.items() if name not in ("metadata", "pil_kwargs")}
        _measure_once(figure, drawing)
        drawing.update(format="rgba", dpi=dpi)
        canvas: Any = _Canvas()
        _savefig(figure, canvas, **drawing)
    write = target.write_bytes if isinstance(target, Path) else target.write
    write(png.encode(canvas.pixels, dpi, texts))


class _Canvas(io.RawIOBase):
    """A file that keeps the pixels as they are handed to it, with their shape and without a copy."""

    def write(self, pixels: Any) -> int:
        self.pixels = memoryview(pixels)
        return self.pixels.nbytes


@contextmanager
def _fonts_found_once() -> Iterator[None]:
    """Matplotlib looks up each fallback font a hundred times for one chart, in case a setting has changed."""
    manager: Any = font_manager.fontManager
    find, found = manager._find_fonts_by_props, dict[int, Any]()

    def find_once(font: Any, **options: Any) -> Any:
        key = hash((font, *options.items()))
        return found.get(key) or found.setdefault(key, find(font, **options))

    manager._find_fonts_by_props = find_once
    try:
        yield
    finally:
        manager._find_fonts_by_props = find


def _measure_once(figure: Figure, options: dict[str, Any]) -> None:
    """savefig draws a figure twice to find its edges. A flat one with a settled layout can simply be measured."""
    if isinstance(figure.get_layout_engine(), PlaceHolderLayoutEngine):  # Left behind by tight_layout().
        figure.set_layout_engine(None)
    tight = options.get("bbox_inches", matplotlib.rcParams["savefig.bbox"]) == "tight"
    if tight and figure.get_layout_engine() is None and all(axes.name == "rectilinear" for axes in figure.axes):
        options["bbox_inches"] = figure.get_tightbbox().padded(matplotlib.rcParams["savefig.pad_inches"])


def _holds_images(file: NewFile) -> bool:
    return bool(file.alt) or file.name.lower().endswith((".docx", ".pptx", ".xlsx", ".pdf", ".svg"))


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()
