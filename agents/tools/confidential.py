"""Keeping the company's data out of web searches, as far as a query repeats it.

Names pass: no rule tells a customer from a country or a product, and people want all three looked up.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agents.conversation import Confidential, people_wrote
from agents.figures import find_figures
from agents.tools.context import Context, Read

DIGITS = 5  # A year has four. A word with more is an amount, a phone number or a key.
QUOTED_WORDS = 7  # Fewer can be the same by chance, as in "the population of the United States".
WORD = re.compile(r"\w(?:[\w@.,+-]*\w)?")
DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
AMOUNT = re.compile(r" [\d.]+ ")
CELL_END = re.compile(r"""\s\s+|[|;\t"':]|,(?!\d{3}\b)""")
WITHHELD = (
    "Not searched: the query repeats a value or a passage of the company's data. Use a name or general words. "
    "What a person writes in the thread may be searched for as it is."
)


def discloses(context: Context, query: str) -> bool:
    """What people wrote to the team themselves may be searched for."""
    if not (reads := [*context.confidential, *_before_the_turn(context)]):
        return False
    question, exchanges = context.question, context.history.get("exchanges", [])
    said = [question.text, *(r.text for r in question.remarks if not r.notice), *map(people_wrote, exchanges)]
    said += [note.text for note in question.notes or ()]
    parts, written = _telling_parts(query).difference(*map(_telling_parts, said)), _spaced(" ".join(said))
    # People give a file of part numbers in order to have them looked up.
    guarded = {"internal": parts, "given": {part for part in parts if "@" in part or " " in part}}
    amounts = {each for each in map(_spaced, query.split()) if AMOUNT.fullmatch(each) and find_figures(each)}
    amounts = {each for each in amounts if each not in written}
    return any(
        (guarded[kind] and guarded[kind] & _telling_parts(text)) or (amounts and _repeats_row(query, amounts, text))
        for kind, text in reads
    )


def reads_in(outcome: Mapping[str, Any]) -> Iterator[Read]:
    """What a model was shown of the company's data, by a call's `Effects` or a finished step's `Result`."""
    said, works = outcome.get("text", ""), outcome.get("work", ())
    shown = [each["text"] for each in outcome.get("evidence", ()) if each["kind"] != "page"]
    for work in (work for work in works if work["queries"]):
        yield from (Read("internal", text) for text in (work["output"], *shown))
    yield from (Read("internal", text) for text in outcome.get("messages", ()))
    if kind := kind_of(works):
        yield Read(kind, said)
        yield from (Read("given", text) for text in shown)


def kind_of(works: Sequence[Mapping[str, Any]]) -> Confidential | None:
    """The `Read.kind` of what a model writes after these tool calls. None if they read none of the company's data."""
    if any(work["queries"] or work["request"].startswith("read_channel") for work in works):
        return "internal"
    return "given" if any(work["opened"] or work["kind"] == "tool" for work in works) else None


def _before_the_turn(context: Context) -> Iterator[Read]:
    yield from (Read("given", card.report.profile) for card in context.question.files if card.report)
    if kind := context.history.get("confidential"):
        yield Read(kind, context.history.get("summary", ""))
    for each in context.history.get("exchanges", []):
        if kind := each.get("confidential"):
            yield Read(kind, f"{each.get('answer', '')}\n{each.get('findings', '')}")


def _telling_parts(text: str) -> set[str]:
    words = _spaced(text).split()
    values = {w for w in words if "@" in w or _is_long_number(w)}
    return values | {" ".join(words[at : at + QUOTED_WORDS]) for at in range(len(words) - QUOTED_WORDS + 1)}


def _is_long_number(word: str) -> bool:
    return sum(map(str.isdigit, word)) >= DIGITS and not DATE.fullmatch(word)


def _spaced(text: str) -> str:
    """Its words, each between spaces."""
    return f" {' '.join(word.replace(',', '') for word in WORD.findall(text.casefold()))} "


def _repeats_row(query: str, amounts: set[str], text: str) -> bool:
    """Whether the query has one of the amounts beside another cell of its row, such as whose it is."""
    words, rows = _spaced(query), (CELL_END.split(line) for line in text.splitlines())
    repeated = ({cell for cell in map(_spaced, row) if cell.strip() and cell in words} for row in rows)
    return any(len(cells) > 1 and cells & amounts for cells in repeated)
