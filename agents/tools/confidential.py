"""Keeping what came from a database or the channel out of web searches, as far as its form gives it away."""

import re

from agents.state import Result
from agents.tools.context import Context

DIGITS = 5  # A year has four. A word with more is an amount, a phone number or a key.
QUOTED_WORDS = 7  # Fewer can be the same by chance, as in "the population of the United States".
WORD = re.compile(r"\w(?:[\w@.,+-]*\w)?")
DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
WITHHELD = "Not searched: the query repeats a value or a passage from a database or the channel. Use general words."


def discloses(context: Context, query: str) -> bool:
    """What people wrote to the team themselves may be searched for."""
    question, exchanges = context.question, context.history.get("exchanges", [])
    earlier = [f"{each.get('answer', '')}\n{each.get('findings', '')}" for each in exchanges if each.get("databases")]
    if not (confidential := [*context.confidential, *earlier]):
        return False
    asked = [question.text, *(remark.text for remark in question.remarks), *(e.get("asked", "") for e in exchanges)]
    parts = _telling_parts(query).difference(*map(_telling_parts, asked))
    return bool(parts) and any(parts & _telling_parts(text) for text in confidential)


def confidential_in(result: Result) -> list[str]:
    """What is left of a finished step's reads, for a turn that resumes."""
    read = [work for work in result["work"] if work["queries"] or work["request"].startswith("read_channel")]
    return [result["text"], *(work["output"] for work in read)] if read else []


def _telling_parts(text: str) -> set[str]:
    words = [word.replace(",", "") for word in WORD.findall(text.casefold())]
    values = {w for w in words if "@" in w or (sum(map(str.isdigit, w)) >= DIGITS and not DATE.fullmatch(w))}
    return values | {" ".join(words[at : at + QUOTED_WORDS]) for at in range(len(words) - QUOTED_WORDS + 1)}
