"""Recognising `schedule CRON [QUESTION]`. A time in words is an ordinary message, which the team reads."""

import re
from dataclasses import dataclass

from agents.errors import CrewError
from bot.features.schedules import timing

ASKING = re.compile(r"\s*(?:please,? )?schedule\b:?(?: (?:this|it|that)\b)?\s*(?:for\b)?", re.I)
PLEASANTRY = re.compile(r"(?:please|thanks|thank you)?[ .!?]*", re.I)


@dataclass(frozen=True)
class Request:
    cron: str
    question: str  # Empty for the thread's own analysis.


def read_request(text: str) -> Request | None:
    """Raises `CrewError` for a request that lacks its cron expression, or a part of it."""
    if not (asking := ASKING.match(text)):
        return None
    rest = text[asking.end() :].strip()
    if PLEASANTRY.fullmatch(rest):
        raise CrewError('Say when: `schedule "0 9 * * 1"`, or “send me this every Monday at 9”.')
    if found := timing.parse(rest):
        cron, question = found
        return Request(cron, "" if PLEASANTRY.fullmatch(question) else question)
    if re.match(r"""["“'`][\d*@]""", rest):
        raise CrewError('A cron has five fields: minute, hour, day, month, weekday. Try `schedule "0 9 * * 1"`.')
    return None
