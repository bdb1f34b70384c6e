"""The questions that the script understands, and what it takes each to ask for."""

import re
from dataclasses import dataclass

HELLO = "hello"
SQUARE_ROOT = "What's the square root of 42?"
CAPITAL = "What is the capital of France?"
AVERAGE = "Find the latest GDP of New York and California, then calculate the average"
UK_CHART = "Get the UK's GDP over the past 5 years and show it in a line chart"
BAR_CHART = "make it a bar chart"
KOREA_CHART = "Get South Korea's GDP for 2018–2022 and show it in a line chart"
THREE_LOOKUPS = "Look up the population of Japan, the area of Canada and the height of Mount Everest"
EXPRESSION = "38462 + 378 / 49 * 83723 - 123"
DIVIDE_BY_ZERO = "What is 7 / 0?"
ARTICLE = "Write a short article on the UK's GDP"
SIGNUPS = "Show signups by week since March, as a chart"
SIX_QUESTIONS = (HELLO, SQUARE_ROOT, CAPITAL, AVERAGE, UK_CHART, BAR_CHART)


def echo(text):
    return f"echo {text}"


def total_of(column, file, chart=False):
    return f"What is the total of {column} in {file}{' and chart it' if chart else ''}?"


@dataclass(frozen=True)
class Wish:
    reply: str | None = None  # It needs no work, just this answer.
    lookups: tuple[tuple[str, ...], ...] = ()  # Independent pieces of research, each with its queries.
    code: str | None = None  # root, expression, average, chart, redraw, total or signups.
    subject: tuple[str, ...] = ()
    article: bool = False

    @property
    def queries(self):
        return [query for queries in self.lookups for query in queries]


def understand(question):
    if match := re.match(r"echo\s+(.*)", question, re.DOTALL):
        return Wish(reply=match[1])
    question = question.strip().rstrip("?.!").replace("’", "'")

    def asks(pattern):
        return re.search(pattern, question, re.IGNORECASE)

    if match := asks(r"square root of (\d+(?:\.\d+)?)"):
        return Wish(code="root", subject=match.groups())
    if match := asks(r"^(?:what is |what's )?(\(*-?\d[\d.() ]*(?:[-+*/][\d.() ]+)+)$"):
        return Wish(code="expression", subject=(match[1].strip(),))
    if match := asks(r"total of (.+?) in (.+?\.\w+)\??(,? and chart it)?$"):
        return Wish(code="total", subject=match.groups())
    if asks(r"signups by week"):
        return Wish(code="signups")
    if match := asks(r"make it a (bar|line) chart"):
        return Wish(code="redraw", subject=match.groups())
    if match := asks(r"latest (.+) of (.+) and (.+?), then calculate the average"):
        return Wish(lookups=((f"{match[2]} {match[1]} latest", f"{match[3]} {match[1]} latest"),), code="average")
    if match := asks(r"^get (?:the )?(.+?) and show it in a (line|bar) chart"):
        return Wish(lookups=((match[1],),), code="chart", subject=(match[2],))
    if match := asks(r"^look up (.+)"):
        return Wish(lookups=tuple((topic.removeprefix("the "),) for topic in re.split(r", | and ", match[1])))
    if match := asks(r"article (?:on|about) (?:the )?(.+)"):
        return Wish(lookups=((match[1],),), article=True)
    if match := asks(r"^what(?: is|'s) the (.+ of .+)"):
        return Wish(lookups=((match[1],),))
    if asks(r"^(hello|hi|hey)\b"):
        return Wish(reply="Hello! What can I look up, work out or chart for you?")
    return Wish(reply="This model is scripted, and has no script for that question.")
