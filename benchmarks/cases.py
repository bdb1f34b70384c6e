"""The questions, and what an answer must hold to count."""

import re
from dataclasses import dataclass

from tests.fakes import script
from tests.world import plotted


@dataclass(frozen=True)
class Case:
    question: str
    holds: tuple[str, ...]
    inputs: tuple[str, ...] = ()  # The figures that were computed from, which it must show too.
    chart: str | None = None  # The kind of chart that must come with it,
    points: tuple[float, ...] = tuple(script.UK_GDP.values())  # and what that plots.
    file: str | None = None  # How the name of another file that must come with it ends.
    searches: int = 0

    def answered_by(self, text, files):
        wanted = ".png" if self.chart else self.file
        attached = [file for file in files if wanted and file.name.endswith(wanted)]
        if not all(part in text for part in (*self.holds, *self.inputs)) or (wanted and not attached):
            return False
        if not self.chart:
            return True
        drawn = [(series["kind"], [round(y, 2) for y in series["y"]]) for series in plotted(attached[0].data)]
        return drawn == [(self.chart, [round(y, 2) for y in self.points])]


def _sources(*slugs):
    return tuple(f"https://example.org/{slug}" for slug in slugs)


_UK = (*_sources("uk-gdp"), "2025 is an estimate")

GREETING = Case(script.HELLO, ("Hello! What can I look up",))
CALCULATION = Case(script.SQUARE_ROOT, ("6.4807",))
LOOKUP = Case(script.CAPITAL, ("Paris", *_sources("france")), searches=1)
AVERAGE = Case(script.AVERAGE, ("2.515", *_sources("new-york-gdp", "california-gdp")), ("1.8", "3.23"), searches=2)
LINE_CHART = Case(script.UK_CHART, _UK, tuple(map(str, script.UK_GDP.values())), chart="line", searches=1)
BAR_CHART = Case(script.BAR_CHART, ("bar chart", *_UK), chart="bar")
THREE_LOOKUPS = Case(
    script.THREE_LOOKUPS, ("123.8", "9.98", "8848.86", *_sources("japan", "canada", "everest")), searches=3
)


def _population(district):
    return 10_000 + 37 * district


def district(number):
    """A lookup that no other shares a search with."""
    holds = (f"{_population(number)} people", *_sources(f"district-{number}"))
    return Case(f"What is the population of district {number}?", holds, searches=1)


def results(query):
    """The scripted search, which here also knows any number of districts, in pages as long as its others."""
    if not (match := re.search(r"district (\d+)", query)):
        return script.results(query)
    fact = f"Population of {match[0]}, 2024: {_population(int(match[1]))} people"
    return [
        {
            "url": hit["url"].replace("france", f"district-{match[1]}"),
            "title": hit["title"].replace("France", match[0].capitalize()),
            "content": hit["content"].replace("Capital of France: Paris", fact),
        }
        for hit in script.results(script.CAPITAL)
    ]
