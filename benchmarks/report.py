"""Figures against their targets, as Markdown that reads in a terminal too."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tabulate import tabulate

FORMATS = {"s": "{:,.2f} s", "ms": "{:,.1f} ms", "MB": "{:,.1f} MB", "%": "{:.0f}%", "/s": "{:,.1f}/s", "": "{:,.0f}"}
FORMATS["0.0%"] = "{:.1f}%"  # For shares whose target is within a point.
HEADER = ("Measure", "Ours", "Peer", "Ours ÷ peer", "Target", "Result")


class MeasurementError(Exception):
    """No valid figure can be given, such as when a contender answered wrongly."""


@dataclass(frozen=True)
class Target:
    words: str
    met: Callable[["Row"], bool]


def better_by(times):
    words = f"≤ {1 / times:.3g}x ({times:g}x better)"
    return Target(words, lambda row: row.ours * times <= row.peer)


def within(times):
    return Target(f"≤ {times:g}x", lambda row: row.ours <= row.peer * times)


def at_most(amount):
    return Target(f"≤ {amount:,}", lambda row: row.ours <= amount)


def under(amount):
    return Target(f"< {amount:,}", lambda row: row.ours < amount)


BETTER = Target("< 1x", lambda row: row.ours < row.peer)


@dataclass(frozen=True)
class Row:
    measure: str
    unit: str
    ours: float
    peer: float | None = None
    against: str = ""  # What `peer` is a figure of.
    target: Target | None = None

    @property
    def met(self):
        return self.target.met(self) if self.target else None

    def cells(self):
        compared = self.peer is not None
        return [
            self.measure,
            shown(self.ours, self.unit),
            f"{shown(self.peer, self.unit)}, {self.against}" if compared else "",
            f"{self.ours / self.peer:.3g}x" if compared else "",
            self.target.words if self.target else "",
            {True: "met", False: "**missed**", None: ""}[self.met],
        ]


@dataclass(frozen=True)
class Report:
    rows: Sequence[Row] = ()
    details: Sequence[str] = ()  # Further tables and notes.
    chart: bytes | None = None
    diagnostics: Sequence[str] = ()  # Tables for whoever runs the benchmark, which the docs leave out.

    def __str__(self):
        return "\n\n".join([self._tables(HEADER), *self.diagnostics])

    @property
    def published(self):
        """The figures alone, without the targets."""
        return self._tables(HEADER[:4])

    def _tables(self, header):
        rows = [row.cells()[: len(header)] for row in self.rows]
        return "\n\n".join([*([table(header, rows)] if rows else []), *self.details])


def shown(value, unit):
    return FORMATS[unit].format(value * 1000 if unit == "ms" else value)  # Times are always passed in seconds.


def table(header, rows):
    return tabulate(rows, header, tablefmt="github", disable_numparse=True)


def rewrite(page, section, figures):
    """The page with new figures between the section's marks, and all else as it was."""
    marked = re.compile(rf"(<!-- {section} -->\n).*?(<!-- /{section} -->)", re.DOTALL)
    if not marked.search(page):
        raise ValueError(f"The page has no <!-- {section} --> and <!-- /{section} --> to write between.")
    return marked.sub(lambda marks: f"{marks[1]}{figures}\n{marks[2]}", page)
