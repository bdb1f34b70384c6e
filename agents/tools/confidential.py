"""Keeping the company's data out of web searches, as far as a query repeats it.

People also give names in order to have them looked up, and no rule tells when. So the person is asked about those.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from agents.conversation import Confidential, people_wrote
from agents.tools.context import Context, Read

DIGITS = 5  # A year has four. A word with more is an amount, a phone number or a key.
QUOTED_WORDS = 7  # Fewer can be the same by chance, as in "the population of the United States".
ROW_CELLS = 3  # Two, such as a company and its town, are how a thing is looked up.
SMALL_WORD = 3  # Letters. In lower case, such a word is the "of" or the "the" of a name.
WORD = re.compile(r"\w(?:[\w@.,+-]*\w)?")
DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
NAME = re.compile(r"[^\W\d_]{2,}")
FIRST_WORD = re.compile(r"(?m)(?:^|(?<=[.!?] ))\w+")  # Of a sentence. Its capital says nothing.
CELL_END = re.compile(r"""\s\s+|[|;\t"':]|,(?!\d{3}\b)""")
WITHHELD = "Not searched: the query repeats a value or a passage from a database or the channel. Use general words."
DENIED = "Not searched: the query repeats the company's data, and that was not approved. Use general words."


def verdict(context: Context, query: str) -> Literal["search", "ask", "withhold"]:
    """What people wrote to the team themselves may be searched for."""
    if not (reads := [*context.confidential, *_before_the_turn(context)]):
        return "search"
    question, exchanges = context.question, context.history.get("exchanges", [])
    said = [question.text, *(r.text for r in question.remarks if not r.notice), *map(people_wrote, exchanges)]
    said += [note.text for note in question.notes or ()]
    parts = _telling_parts(query).difference(*map(_telling_parts, said))
    names = {word.casefold() for word in NAME.findall(query) if len(word) > SMALL_WORD or not word.islower()}
    names -= _names(" ".join(said))
    if parts and any(parts & _telling_parts(read.text) for read in reads if read.kind != "given"):
        return "withhold"
    personal, written = {part for part in parts if "@" in part or " " in part}, _spaced(" ".join(said))
    for read in reads:
        if read.kind == "given":
            if (personal and personal & _telling_parts(read.text)) or _repeats_row(_spaced(query), read.text, written):
                return "ask"
        elif names & _proper_names(read) - _names(read.code):
            return "ask"
    return "search"


def reads_in(outcome: Mapping[str, Any]) -> Iterator[Read]:
    """What a model was shown of the company's data, by a call's `Effects` or a finished step's `Result`."""
    said, works = outcome.get("text", ""), outcome.get("work", ())
    shown = [each["text"] for each in outcome.get("evidence", ()) if each["kind"] != "page"]
    for work in (work for work in works if work["queries"]):
        yield from (Read("rows", text, work["request"]) for text in (work["output"], *shown))
    yield from (Read("prose", text) for text in outcome.get("messages", ()))
    if kind := kind_of(works):
        yield Read(kind, said, "\n".join(work["request"] for work in works if work["queries"]))
        yield from (Read("given", text) for text in shown)


def kind_of(works: Sequence[Mapping[str, Any]]) -> Confidential | None:
    """The `Read.kind` of what a model writes after these tool calls. None if they read none of the company's data."""
    if any(work["queries"] or work["request"].startswith("read_channel") for work in works):
        return "prose"
    return "given" if any(work["opened"] or work["kind"] == "tool" for work in works) else None


def _before_the_turn(context: Context) -> Iterator[Read]:
    yield from (Read("given", card.report.profile) for card in context.question.files if card.report)
    if kind := context.history.get("confidential"):
        yield Read(kind, context.history.get("summary", ""))
    for each in context.history.get("exchanges", []):
        if kind := each.get("confidential"):
            yield Read(kind, f"{each.get('answer', '')}\n{each.get('findings', '')}", each.get("code", ""))


def _telling_parts(text: str) -> set[str]:
    words = _spaced(text).split()
    values = {w for w in words if "@" in w or _is_long_number(w)}
    return values | {" ".join(words[at : at + QUOTED_WORDS]) for at in range(len(words) - QUOTED_WORDS + 1)}


def _is_long_number(word: str) -> bool:
    return sum(map(str.isdigit, word)) >= DIGITS and not DATE.fullmatch(word)


def _spaced(text: str) -> str:
    """Its words, each between spaces."""
    return f" {' '.join(word.replace(',', '') for word in WORD.findall(text.casefold()))} "


def _names(text: str) -> set[str]:
    return set(NAME.findall(text.casefold()))


def _proper_names(read: Read) -> set[str]:
    """In rows, also the words of scripts that have no capitals."""
    if read.kind == "rows":
        return {word.casefold() for word in NAME.findall(read.text) if not word.islower()}
    return {word.casefold() for word in NAME.findall(FIRST_WORD.sub("", read.text)) if word[0].isupper()}


def _repeats_row(query: str, text: str, written: str) -> bool:
    """A long number counts as two cells, so that a name beside its amount is a row."""
    for line in text.splitlines():
        cells = {cell for cell in map(_spaced, CELL_END.split(line)) if cell in query and cell not in written}
        if sum(1 + _is_long_number(cell.strip()) for cell in cells if cell.strip()) >= ROW_CELLS:
            return True
    return False
