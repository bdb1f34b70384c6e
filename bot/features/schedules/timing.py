"""When a schedule fires: cron expressions, as people type them in chat."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from agents.errors import CrewError

# Every run spends its owner's budget and opens a thread. With one minute to an hour, cron cannot fire any faster.
MAX_RUNS_PER_HOUR = 1
# Room to list every hour and every day of the month.
MAX_CRON_LENGTH = 250

_EXAMPLE = 'Write five fields (minute, hour, day of month, month, weekday), such as "0 9 * * 1" for Mondays at 09:00.'
_FIELDS = (
    ("minute", "0-59"),
    ("hour", "0-23"),
    ("day of month", "1-31 or L for the last"),
    ("month", "1-12 or JAN-DEC"),
    ("weekday", "0-7 or SUN-SAT"),
)
_ANY_MOMENT = datetime(2025, 1, 1, tzinfo=UTC)

_QUOTES = "\"'`“”„‘’«»"
_QUOTED = re.compile(rf"[{_QUOTES}]++([^{_QUOTES}]++)[{_QUOTES}]++(.*)", re.S)
_CLOCK_FIELD = r"[\d*][\d*/,-]*+"
_DATE_FIELD = r"(?:[\d*/,#?-]|lw?|sun|mon|tue|wed|thu|fri|sat|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)+"
_CRON_START = re.compile(rf"\s*{_CLOCK_FIELD}\s+{_CLOCK_FIELD}(?:\s|$)")
_BARE_CRON = re.compile(
    rf"({_CLOCK_FIELD}\s+{_CLOCK_FIELD}(?:\s+{_DATE_FIELD}){{3}}(?:\s+{_DATE_FIELD}$)?)(?<!,)(?![\w*/#-])(.*)",
    re.I | re.S,
)


def parse(text: str) -> tuple[str, str] | None:
    """What follows the word "schedule" as a cron expression and a question, which may be empty.

    A cron expression with a mistake in it is still returned, for `check` to say what is wrong.
    """
    text = text.strip().replace("\\*", "*")  # People escape stars, so that chat does not take them for emphasis.
    match = _QUOTED.match(text) or _BARE_CRON.match(text)
    if not match or not _CRON_START.match(match[1]):
        return None
    return " ".join(match[1].split()), _question(match[2])


def check(cron: str) -> None:
    """Raises `CrewError` unless the expression is valid, fires at some time, and not too often."""
    if len(cron) > MAX_CRON_LENGTH:
        raise CrewError(f"That cron expression is longer than {MAX_CRON_LENGTH} characters. {_EXAMPLE}")
    fields = cron.split()
    if len(fields) != 5:
        raise CrewError(f"That cron expression has {len(fields)} fields. {_EXAMPLE}")
    for index, (name, allowed) in enumerate(_FIELDS):
        try:
            CronSim(" ".join(each if at == index else "*" for at, each in enumerate(fields)), _ANY_MOMENT)
        except (CronSimError, AssertionError, TypeError) as error:  # cronsim crashes on a step after "#" or "L".
            raise CrewError(f"The {name} in that cron expression is not valid: use {allowed}. {_EXAMPLE}") from error
    try:
        times = CronSim(cron, _ANY_MOMENT)
        next(times)
    except (CronSimError, StopIteration) as error:
        raise CrewError("That schedule would never run: no date has that day, month and weekday.") from error
    if len(times.minutes) > MAX_RUNS_PER_HOUR:
        raise CrewError(
            'A schedule can run at most once an hour. Give one minute in the first field, as in "0 * * * *".'
        )


def describe(cron: str) -> str:
    """A checked expression in words, such as "At 09:00 on Monday"."""
    return CronSim(cron, _ANY_MOMENT).explain()


def next_run(cron: str, zone: ZoneInfo, after: float) -> float:
    """The first time, later than `after`, at which a checked expression fires.

    A time that the clocks skip fires as they jump, and one that they repeat fires the first time only.
    An hourly schedule goes on firing once in each hour that really passes.
    """
    start = datetime.fromtimestamp(after, zone)
    times = CronSim(cron, start)
    if len(times.hours) < 24:
        # cronsim makes up for clock changes only if neither field is written with a star, as "*/2" is.
        listed = [",".join(map(str, values)) for values in (times.minutes, times.hours)]
        times = CronSim(" ".join([*listed, *cron.split()[2:]]), start)
    # Within the repeated hour, cronsim first offers a time from that hour's first pass.
    return next(time.timestamp() for time in times if time.timestamp() > after)


def _question(rest: str) -> str:
    """The text after a timing, without the punctuation that set it off."""
    rest = re.sub(r"^(?:[\s:,;.!?–—]|-\s)+", "", rest).strip()
    quoted = _QUOTED.fullmatch(rest)
    return quoted[1] if quoted and not quoted[2] else rest
