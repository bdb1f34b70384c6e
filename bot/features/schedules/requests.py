"""Recognising a request for a schedule in a message."""

import contextlib
import re
from dataclasses import dataclass

from agents.errors import CrewError
from bot.features.schedules import timing

LONGEST_BARE_TIMING = 80
ASKING = re.compile(
    r"\s*(?:please,? )?(?:schedule\b:?(?: (?:this|it|that)\b)?|(?:repeat|run|do) (?:this|it|that)(?: again)?\b)", re.I
)
PLEASANTRY = re.compile(r"(?:please|thanks|thank you)?[ .!?]*", re.I)


@dataclass(frozen=True)
class Request:
    cron: str
    question: str  # Empty for the thread's own.
    in_words: bool  # Given in English, not cron, so the person must confirm how it was parsed.


def read_request(text: str) -> Request | None:
    """`schedule "CRON" [QUESTION]`, `schedule WORDS [QUESTION]`, or a message that is only the words.

    Raises `CrewError` for a timing that cron cannot express.
    """
    if asking := ASKING.match(text):
        rest = re.sub(r"^for\b", "", text[asking.end() :].strip(), flags=re.I)
        if "schedule" in asking[0].lower():
            if PLEASANTRY.fullmatch(rest):
                raise CrewError('Say when: `schedule "0 9 * * 1"`, or `schedule every Monday at 9`.')
            if found := timing.parse(rest):
                return _request(*found, in_words=False)
            if re.match(r"""["“'`][\d*@]""", rest):
                raise CrewError(
                    'A cron has five fields: minute, hour, day, month, weekday. Try `schedule "0 9 * * 1"`.'
                )
            return _request(*found, in_words=True) if (found := timing.from_words(rest)) else None
        return _bare(rest)
    return _bare(text) if re.match(r"\s*(every|each)\b.*\bat\b", text[:LONGEST_BARE_TIMING], re.I) else None


def _bare(text: str) -> Request | None:
    """Without the word `schedule`, anything but a plain timing is a question: "run it for every region"."""
    with contextlib.suppress(CrewError):
        if len(text) <= LONGEST_BARE_TIMING and (found := timing.from_words(text)) and PLEASANTRY.fullmatch(found[1]):
            return _request(*found, in_words=True)
    return None


def _request(cron: str, question: str, *, in_words: bool) -> Request:
    return Request(cron, "" if PLEASANTRY.fullmatch(question) else question, in_words)
