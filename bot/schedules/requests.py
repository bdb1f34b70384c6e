"""Recognising a request for a schedule in a message."""

import contextlib
import re
from dataclasses import dataclass

from agents.errors import CrewError
from bot.schedules import timing

LONGEST_BARE_TIMING = 80


@dataclass(frozen=True)
class Request:
    cron: str
    question: str  # Empty for the thread's own.
    in_words: bool  # Then our reading of it has to be confirmed.


def read_request(text: str) -> Request | None:
    """`schedule "CRON" [QUESTION]`, `schedule WORDS [QUESTION]`, or a message that is only the words.

    Raises `CrewError` for a timing that cannot be kept.
    """
    if match := re.match(r"\s*schedule\b:?\s*(.*)", text, re.IGNORECASE | re.DOTALL):
        if not match[1].strip(".!?"):
            raise CrewError('Say when: `schedule "0 9 * * 1"`, or `schedule every Monday at 9`.')
        if found := timing.parse(match[1]):
            return _request(*found, in_words=False)
        if found := timing.from_words(match[1]):
            return _request(*found, in_words=True)
        if re.match(r"""["“'`][\d*]""", match[1]):
            raise CrewError('A cron has five fields: minute, hour, day, month, weekday. Try `schedule "0 9 * * 1"`.')
    elif len(text) <= LONGEST_BARE_TIMING and re.match(r"\s*(every|each)\b.*\bat\b", text, re.IGNORECASE):
        with contextlib.suppress(CrewError):
            if (found := timing.from_words(text)) and not (request := _request(*found, in_words=True)).question:
                return request
    return None


def _request(cron: str, question: str, *, in_words: bool) -> Request:
    return Request(cron, question if question.strip(" .!?") else "", in_words)
