"""When a schedule fires: cron expressions, read from chat as they are or from plain English."""

import re
from dataclasses import dataclass, field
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
_TOO_OFTEN = "A schedule can run at most once an hour."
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
        raise CrewError(f'{_TOO_OFTEN} Give one minute in the first field, as in "0 * * * *".')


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


_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ORDINALS = ("first", "second", "third", "fourth")
_COUNTS = {"other": 2, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "eight": 8, "ten": 10, "twelve": 12}

_EVERY = r"(?:every|each) "
_AND = r"(?: ?, ?(?:and )?| and | ?[&/] ?)"
_UNTIL = r"(?: to | through | thru | ?[-–] ?)"
_DAY = r"(?:(?:sun|mon|tues|wednes|thurs|fri|satur)days?|sun|mon|tues?|wed|thu(?:rs?)?|fri|sat)\b(?!['’])"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b"
)
_NTH = rf"(?:\d\d?(?:st|nd|rd|th)|{'|'.join(_ORDINALS)}|last)\b"
_OF_MONTH = r" (?:of|in) (?:the|every|each) month"
_HALF = r" ?[ap]\.?m\b\.?"
_EXACT_TIME = rf"(?:noon|midday|midnight|\d\d?(?:[:.]\d\d)?{_HALF}|\d\d?:\d\d)"
_TIME = rf"(?:{_EXACT_TIME}|\d\d?(?:\.\d\d)?(?: o['’]?clock)?)(?!\w|[:.]\d)"
_COUNT = rf"\d{{1,4}}|{'|'.join(_COUNTS)}"

_DAYS = rf"{_DAY}(?:(?:{_AND}(?:{_EVERY}|on )?|{_UNTIL}){_DAY})*"

# The phrases of a timing, which may come in any order. Each is read by the method of `_Timing` that has its name.
_PHRASES = {
    "nth_weekday": rf"(?:{_EVERY}|(?:on )?(?:the )?)({_NTH}) ({_DAY})({_OF_MONTH})?",
    "hours": rf"hourly|once an hour|{_EVERY}(?:({_COUNT}) ?)?(?:hours?|hrs?|h)",
    "uneven": rf"bi-?(?:weekly|monthly)|fortnightly|{_EVERY}(?:fortnight|other \w+"
    rf"|(?!1 )(?:{_COUNT}|second|third|2nd|3rd) (?:day|week|month|year)s?(?!{_OF_MONTH}))",
    "minutes": rf"{_EVERY}(?:(?:\w+ |\d+)?min(?:ute)?s?|\w+ seconds|half(?: an |-| )hour)",
    "dates": rf"(?:{_EVERY}|(?:on )?the |on )({_NTH}(?:{_AND}(?:the )?{_NTH})*)( (?:working |business |week)?day)?"
    rf"(?:{_OF_MONTH}| of ({_MONTH}))?",
    "date_in_year": rf"(?:{_EVERY}|on )({_MONTH} \d\d?(?:st|nd|rd|th)?|\d\d?(?:st|nd|rd|th)? {_MONTH})",
    "workdays": rf"(?:{_EVERY}|on )?(?:week|work ?|working |business )days?",
    "weekends": rf"(?:{_EVERY}|on |at )?weekends?",
    "weekdays": rf"(?:{_EVERY}|on |from )?({_DAYS})",
    "period": rf"((?:{_EVERY}(?:1 )?|once a )(?:day|week|month|quarter|year)"
    r"|everyday|(?:dai|week|month|quarter|year)ly)",
    "part_of_day": rf"(?:{_EVERY}|in the |at )?(morning|afternoon|evening|night)(?:s|ly)?",
    "window": rf"(?:from|between) ({_TIME})(?:{_UNTIL}| and | until )({_TIME})",
    "past": r"at (:\d\d|\d\d?(?: minutes)? past(?: the hour)?(?! \d))",
    "times": rf"(?:at |@ ?|(?={_EXACT_TIME}))"
    rf"({_TIME}(?:(?:, ?{_TIME})*,? (?:and|&) (?:at )?{_TIME}|(?:, ?{_EXACT_TIME})*))",
}
_REPEATS = r"\b(?:every|each|once|\w+ly|everyday|\w+days|weekends|of the month)\b"
# A complete timing continues only like this: in "every Monday at 9 monthly revenue", "monthly" opens the question.
_CONTINUATION = rf"[\s,]*(?:(?:every|each|on|at|in the|from|between|weekdays|weekends)\b|{_DAY}(?:{_UNTIL}{_DAY}| at ))"
# Taking one of these for the start of the question would schedule something other than what was asked for.
_UNSUPPORTED = (
    r"[-–:.]\d|[ ,(]*+(?:(?:except|excluding|unless|until|till|starting|beginning|but|or|every|each|past)\b"
    r"|(?:(?:and|at|on|in|from|to|through|between|during|for|only|not) )+(?:the |next )*"
    rf"(?:{_DAY}|{_MONTH}|{_NTH}(?! \w)|{_TIME}|(?:(?:{_COUNT}|a) )?(?:week)?(?:day|week|month|end)s?\b|tomorrow|every"
    r"|(?:business|working|office) hours)"
    r"|(?-i:[ECMP][SD]?T|[BIJKS]ST|AE[SD]T|SGT|HKT)\b|(?:utc|gmt|[ecmp][sd]t|ces?t|eastern|pacific)\b"
    r"|(?:america|europe|asia|africa|australia)/|(?:in )?(?-i:[A-Z]\w+ ){1,2}time\b)"
)
_IN_WORDS = 'Try words such as "every Monday at 9am", or a cron expression such as "0 9 * * 1".'


def from_words(text: str) -> tuple[str, str] | None:
    """A timing in English at the start of the text as a cron expression, and the rest as a question.

    None if the text starts with no repeating time. Raises `CrewError` for one that is incomplete or beyond cron.
    """
    text, after_quotes = text.strip(), ""
    if quoted := _QUOTED.match(text):
        text, after_quotes = quoted.groups()
    timing, at = _Timing(), 0
    while (not timing.complete or re.match(_CONTINUATION, text[at:], re.I)) and (found := _next_phrase(text, at)):
        name, phrase = found
        getattr(timing, name)(*(" ".join((group or "").lower().split()) for group in phrase.groups()))
        at = phrase.end()
        if timing.problem:
            break
    if not re.search(_REPEATS, text[:at], re.I) and not re.match(_EVERY, text, re.I):
        return None
    if not timing.problem and (not at or re.match(_UNSUPPORTED, text[at:], re.I) or (quoted and _question(text[at:]))):
        raise CrewError(
            "I could not read all of that timing. A schedule has no start, end, exceptions or time zone of its own. "
            f"{_IN_WORDS} Put a colon before the question."
        )
    cron = timing.cron()
    check(cron)
    return cron, _question(after_quotes or text[at:])


def _next_phrase(text: str, at: int) -> tuple[str, re.Match[str]] | None:
    for name, phrase in _PHRASES.items():
        pattern = rf"(?: |,)*+(?:{phrase})(?u:(?![\w'’]))".replace(" ", r"(?u:\s++)")
        if match := re.compile(pattern, re.I | re.A).match(text, at):
            return name, match
    return None


@dataclass
class _Timing:
    """The parts of a timing that have been parsed so far."""

    parsed: dict[str, str] = field(default_factory=dict)
    problem: str = ""  # Raised only once the text is known to be a timing.

    @property
    def complete(self) -> bool:
        return not self._missing()

    def cron(self) -> str:
        if problem := self.problem or self._missing() or self._contradiction():
            raise CrewError(f"{problem} {_IN_WORDS}")
        parsed = self.parsed
        months = parsed.get("month", "1,4,7,10" if parsed.get("period") == "quarter" else "*")
        clock = self._hourly() if "step" in parsed else self._daily()
        return f"{clock} {parsed.get('date', '*')} {months} {parsed.get('weekday', '*')}"

    def nth_weekday(self, nth: str, day: str, of_month: str) -> None:
        number = _ordinal(nth)
        if number not in ("1", "L") and not of_month and self.parsed.get("period") != "month":
            self.problem = 'Cron cannot skip weeks. For one week of each month, add "of the month".'
        self._set(weekday=f"{_WEEKDAYS.index(day[:3])}{'L' if number == 'L' else '#' + number}")

    def hours(self, count: str) -> None:
        self._set(step=str(_COUNTS.get(count, count or 1)))

    def uneven(self) -> None:
        self.problem = "Cron cannot skip days, weeks or months: it only knows named weekdays and dates."

    def minutes(self) -> None:
        self.problem = _TOO_OFTEN

    def dates(self, dates: str, kind: str, month: str) -> None:
        numbers = [_ordinal(nth) for nth in re.findall(_NTH, dates)]
        if kind not in ("", "day"):
            if numbers != ["L"]:
                self.problem = "Of a month's working days, cron can only name the last."
            numbers = ["LW"]
        if month:
            self._set(month=str(_MONTHS.index(month[:3]) + 1))
        elif {"29", "30", "31"} & set(numbers):
            self.problem = 'Not every month has that day. Say "the last day of the month", or the 28th or earlier.'
        self._set(date=",".join(numbers))

    def date_in_year(self, date: str) -> None:
        day, month = sorted(date.split())
        self.dates(day.rstrip("stndrh") + "th", "", month)

    def workdays(self) -> None:
        self._set(weekday="1-5")

    def weekends(self) -> None:
        self._set(weekday="6,0")

    def weekdays(self, names: str) -> None:
        days: list[int] = []
        for until, name in re.findall(rf"({_UNTIL})?({_DAY})", names):
            day = _WEEKDAYS.index(name[:3])
            days += [(days[-1] + step + 1) % 7 for step in range((day - days[-1]) % 7)] if until else [day]
        self._set(weekday="1-5" if set(days) == {1, 2, 3, 4, 5} else ",".join(map(str, dict.fromkeys(days))))

    def period(self, phrase: str) -> None:
        self._set(period=next((each for each in ("week", "month", "quarter", "year") if each in phrase), "day"))

    def part_of_day(self, part: str) -> None:
        self._set(part=part)

    def window(self, start: str, end: str) -> None:
        self._set(start=start, end=end)

    def past(self, minutes: str) -> None:
        self._set(past=str(int(minutes.split()[0].lstrip(":"))))

    def times(self, times: str) -> None:
        self._set(times=times)

    def _set(self, **facts: str) -> None:
        if self.parsed.keys() & facts.keys():
            self.problem = "That is two timings, which take two schedules."
        self.parsed |= facts

    def _missing(self) -> str:
        parsed, period = self.parsed, self.parsed.get("period")
        if period == "week" and "weekday" not in parsed:
            return "Say on which day of the week."
        if period == "year" and "month" not in parsed:
            return 'Say on which date, as in "every year on 1 March at 9am".'
        if period in ("month", "quarter") and "date" not in parsed and not re.search("[#L]", parsed.get("weekday", "")):
            return 'Say on which day of the month, as in "on the 1st" or "on the last Friday".'
        if not parsed.keys() & {"period", "weekday", "date", "step", "part"}:
            return "Say on which days."
        return "" if parsed.keys() & {"times", "step"} else "Say at what time of day."

    def _contradiction(self) -> str:
        parsed = self.parsed.keys()
        if parsed >= {"date", "weekday"}:
            return "Cron cannot require both a day of the month and a weekday."
        if self.parsed.get("period") == "quarter" and self.parsed.get("date", "").startswith("L"):
            return 'For the end of each quarter, use the cron expression "0 9 L 3,6,9,12 *".'
        if parsed & ({"times", "part"} if "step" in parsed else {"start", "past"}):
            return 'Give either times of day, or hours apart as in "every 2 hours from 9am to 5pm".'
        return ""

    def _hourly(self) -> str:
        step, minute, span = int(self.parsed["step"]), int(self.parsed.get("past", 0)), "*"
        if "start" in self.parsed:
            (first, start_minute), (last, end_minute) = _clock(self.parsed["start"]), _clock(self.parsed["end"])
            minute = minute or start_minute
            last -= end_minute < minute
            if last <= first:
                raise CrewError('Give a span within one day, as in "from 9am to 5pm" or "from 9 to 17".')
            span = f"{first}-{last}"
        if not step or (span == "*" and 24 % step):
            raise CrewError("Cron starts each day afresh, so the hours apart must be 1, 2, 3, 4, 6, 8, 12 or 24.")
        return f"{minute} 0" if step == 24 and span == "*" else f"{minute} {span}/{step}".removesuffix("/1")

    def _daily(self) -> str:
        times = sorted({_clock(time, self.parsed.get("part", "")) for time in re.findall(_TIME, self.parsed["times"])})
        if len({minute for _, minute in times}) > 1:
            raise CrewError(
                "Cron needs all times of one schedule at the same minute past the hour. Make two schedules."
            )
        return f"{times[0][1]} {','.join(str(hour) for hour, _ in times)}"


def _ordinal(word: str) -> str:
    return "L" if word == "last" else str(_ORDINALS.index(word) + 1 if word in _ORDINALS else int(word[:-2]))


def _clock(time: str, part_of_day: str = "") -> tuple[int, int]:
    """An hour and minute. Without am, pm or a part of the day, it is read on the 24-hour clock."""
    if not time[0].isdigit():
        return (0 if time == "midnight" else 12), 0
    hour, minute, *_ = [*map(int, re.findall(r"\d+", time)), 0]
    half = re.search("[ap]", time)
    if minute > 59 or hour > 23 or (half and not 1 <= hour <= 12):
        raise CrewError(f'"{time}" is not a time of day. Write it like 8:30am or 17:00.')
    if half:
        hour = hour % 12 + (12 if half[0] == "p" else 0)
    elif part_of_day == "night" and (hour == 12 or hour < 6):
        hour %= 12
    elif part_of_day in ("afternoon", "evening", "night") and hour < 12:
        hour += 12
    return hour, minute
