import random
from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from agents.errors import CrewError
from bot.features.schedules.timing import check, describe, from_words, next_run, parse


@pytest.mark.parametrize("quotes", ['""', "''", "“”", "‘’", "``", ("```", "```"), ("", "")])
@pytest.mark.parametrize("question", ["", "What's the GDP of France?", "5 biggest\ncustomers"])
def test_a_cron_expression_is_read_in_any_quotes(quotes, question):
    assert parse(f" {quotes[0]}0  9 * * MON-FRI{quotes[1]} {question}") == ("0 9 * * MON-FRI", question)


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ('"0 9 * * 1".', ""),
        ("0 9 * * 1!", ""),
        ("0 9 * * 1, sales", "sales"),
        ("0 9 * * 1 monthly sales", "monthly sales"),
        ('"0 9 * * 1": "sales"', "sales"),
        (r"0 9 \* \* 1 -5 times 3", "-5 times 3"),
    ],
)
def test_punctuation_around_the_question_is_left_out(text, question):
    assert parse(text) == ("0 9 * * 1", question)


@pytest.mark.parametrize(
    "text", ["", "a meeting with the whole team", '"the big launch" for me', "2 3 hour meetings for us", "every day"]
)
def test_other_text_is_no_cron_expression(text):
    assert parse(text) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('"0 9 * *"', "has 4 fields"),
        ("0 0 9 * * 1", "has 6 fields"),
        ("61 9 * * 1", "minute.*0-59"),
        ("0 24 * * 1", "hour.*0-23"),
        ("0 9 32 * *", "day of month.*1-31"),
        ("0 9 * 13 *", "The month"),
        ('"0 9 * * Monday"', "weekday.*SUN-SAT"),
        ("0 9 30 2 *", "never"),
        ("0 9 */31 * 1#5", "never"),
        ("* * * * *", "once an hour"),
        ("0,30 9 * * 1", "once an hour"),
        ("0 " + "1," * 200 + "2 * * *", "longer than"),
    ],
)
def test_a_bad_expression_is_refused_with_its_cause(text, cause):
    with pytest.raises(CrewError, match=cause):
        check(parse(text)[0])


@pytest.mark.parametrize(
    ("words", "cron"),
    [
        ("every Monday at 9", "0 9 * * 1"),
        ("Every  weekday at 8:30am", "30 8 * * 1-5"),
        ("daily at 17:00", "0 17 * * *"),
        ("every month on the 1st at 9", "0 9 1 * *"),
        ("Mondays and Thursdays at noon", "0 12 * * 1,4"),
        ("every 2 hours", "0 */2 * * *"),
        ("every other hour", "0 */2 * * *"),
        ("hourly", "0 * * * *"),
        ("every hour at :15", "15 * * * *"),
        ("every two hours from 9am to 5pm on weekdays", "0 9-17/2 * * 1-5"),
        ("every hour between 9:30 and 17:00", "30 9-16 * * *"),
        ("at 5 p.m. every Friday", "0 17 * * 5"),
        ("every day at 12am", "0 0 * * *"),
        ("every day at 12pm", "0 12 * * *"),
        ("each day at 9am, 1pm and 5pm", "0 9,13,17 * * *"),
        ("every day at 9 Monday to Friday", "0 9 * * 1-5"),
        ("every Fri-Mon 9.15am", "15 9 * * 5,6,0,1"),
        ("every Mon, Wed and every Fri at 9 o'clock", "0 9 * * 1,3,5"),
        ("weekly on Tuesday at midnight", "0 0 * * 2"),
        ("on weekends at 10", "0 10 * * 6,0"),
        ("every evening at 7", "0 19 * * *"),
        ("every night at 2", "0 2 * * *"),
        ("every Monday at 3 in the afternoon", "0 15 * * 1"),
        ("on the 1st and 15th of every month at 9", "0 9 1,15 * *"),
        ("the last day of the month at 18:00", "0 18 L * *"),
        ("on the last working day of each month at 9", "0 9 LW * *"),
        ("every second Tuesday of the month at 9", "0 9 * * 2#2"),
        ("monthly on the last Friday at 9", "0 9 * * 5L"),
        ("quarterly on the 1st at 9", "0 9 1 1,4,7,10 *"),
        ("every year on 31 March at 9", "0 9 31 3 *"),
        ("every December 2nd at 9", "0 9 2 12 *"),
        ('"every Monday at 9"', "0 9 * * 1"),
    ],
)
def test_plain_words_become_cron(words, cron):
    assert from_words(words) == (cron, "")
    assert from_words(f"{words}.") == (cron, "")
    assert from_words(f"{words} What's new?") == (cron, "What's new?")


@pytest.mark.parametrize(
    "question",
    ["monthly revenue", "the last 5 orders", "5 biggest customers", "Friday's sales", "morning news", "in a chart"],
)
@pytest.mark.parametrize("gap", [" ", ", ", ": ", " - ", "\n"])
def test_a_question_keeps_words_that_sound_like_a_timing(question, gap):
    assert from_words(f"every Monday at 9{gap}{question}") == ("0 9 * * 1", question)


@pytest.mark.parametrize(
    "text", ["", "a meeting every Monday", "on Monday at 9", "tomorrow at 9", "Friday lunch", "everything", "0 9 * * 1"]
)
def test_words_that_repeat_nothing_are_no_timing(text):
    assert from_words(text) is None


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("every other Monday", "cannot skip"),
        ("every second Monday at 9", "cannot skip"),
        ("every 2 weeks on Monday at 9", "cannot skip"),
        ("at 9 every 3 days", "cannot skip"),
        ("biweekly at 9", "cannot skip"),
        ("every 5 hours", "1, 2, 3, 4, 6, 8, 12"),
        ("every 0 hours", "1, 2, 3, 4, 6, 8, 12"),
        ("every 15 minutes", "once an hour"),
        ("every Monday", "what time"),
        ("every morning", "what time"),
        ("every week at 9", "which day of the week"),
        ("every month on Monday at 9", "which day of the month"),
        ("every month on the 31st at 9", "Not every month"),
        ("every 30 February at 9", "never"),
        ("every Friday the 13th at 9", "both"),
        ("on the first business day of the month at 9", "working days"),
        ("every day at 25", "not a time"),
        ("every day at 13pm", "not a time"),
        ("every day at 9:00 and 17:30", "same minute"),
        ("every hour from 9 to 5", "within one day"),
        ("every 2 hours at 9", "either"),
        ("every Monday at 9, Thursday at 10", "two schedules"),
        ("every Monday at 9 and Thursday at 10", "could not read"),
        ("every day at 9 except Sundays", "exceptions"),
        ("every day at 9 until March", "end"),
        ("every day at 9 for 3 weeks", "end"),
        ("every day at 9 only on weekdays", "could not read"),
        ("every day at 9 UTC", "time zone"),
        ("every day at 9am New York time", "time zone"),
        ("every day at 9-11", "could not read"),
        ("every full moon", "could not read"),
    ],
)
def test_what_cron_cannot_say_is_never_guessed(words, cause):
    with pytest.raises(CrewError, match=cause):
        from_words(words)


def test_any_jumble_gives_a_working_schedule_or_a_clear_refusal():
    words = ["every", "every", "at", "at 9", "at 5pm", "Monday", "Fri", "to", "and", ",", "day", "month", "on the 1st"]
    words += ["last", "second", "2", "hours", "hourly", "daily", "noon", "from 9 to 17", "weekdays", "evening"]
    words += ["of the month", "on 3 May", "quarterly", "at :99", "0", "ſat", "٣"]
    fields = ["*", "*", "1", "9", "*/2", "1-5", "5L", "1#2", "L", "LW", "1#2/2", "5L/2", "5-1", "L/2", "MON", "0", "²L"]
    rng, accepted = random.Random(8), 0
    for _ in range(1500):
        for read, text in (
            (from_words, " ".join(rng.choices(words, k=rng.randint(1, 5)))),
            (parse, f'"0 {" ".join(rng.choices(fields, k=4))}"'),
        ):
            try:
                if found := read(text):
                    check(found[0])
            except CrewError:
                continue
            if found:
                accepted += 1
                assert describe(found[0])
                assert next_run(found[0], ZoneInfo("Europe/London"), 1.8e9) > 1.8e9
    assert accepted > 100


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 9 * * 1", "At 09:00 on Monday"),
        ("30 8 * * 1-5", "At 08:30 on Monday through Friday"),
        ("0 9 1 * *", "At 09:00 on the first day of every month"),
    ],
)
def test_a_schedule_is_described_in_words(cron, words):
    assert describe(cron) == words


def runs(cron, zone, start, count):
    times = [datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).timestamp()]
    for _ in range(count):
        times.append(next_run(cron, ZoneInfo(zone), times[-1]))
    return times[1:]


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("0 9 * * *", "2026-03-28", ["28 09:00+0100", "29 09:00+0200"]),
        ("30 2 * * *", "2026-03-28", ["28 02:30+0100", "29 03:00+0200", "30 02:30+0200"]),
        ("30 2 * * *", "2026-10-24", ["24 02:30+0200", "25 02:30+0200", "26 02:30+0100"]),
        ("0 2,3 * * *", "2026-03-29", ["29 03:00+0200", "30 02:00+0200"]),
        ("0 */2 * * *", "2026-03-29", ["29 03:00+0200", "29 04:00+0200"]),
        ("0 */2 * * *", "2026-10-25", ["25 02:00+0200", "25 04:00+0100"]),
    ],
)
def test_each_run_fires_once_when_the_clocks_change(cron, start, expected):
    times = runs(cron, "Europe/Berlin", start, len(expected))
    assert [f"{datetime.fromtimestamp(time, ZoneInfo('Europe/Berlin')):%d %H:%M%z}" for time in times] == expected


@pytest.mark.parametrize("day", ["2026-03-08", "2026-11-01"])
def test_an_hourly_schedule_keeps_its_beat_when_the_clocks_change(day):
    assert {later - earlier for earlier, later in pairwise(runs("15 * * * *", "America/New_York", day, 6))} == {3600}


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("America/New_York", "2026-03-07"),
        ("America/New_York", "2026-10-31"),
        ("Australia/Lord_Howe", "2026-04-04"),
        ("America/Santiago", "2026-09-05"),
    ],
)
@pytest.mark.parametrize("cron", ["30 0 * * *", "45 1 * * *", "30 2 * * *"])
def test_a_restart_at_any_moment_finds_the_same_next_run(zone, day, cron):
    times = runs(cron, zone, day, 3)
    for earlier, later in pairwise(times):
        assert 22 * 3600 <= later - earlier <= 26 * 3600
        assert {next_run(cron, ZoneInfo(zone), now + 0.5) for now in range(int(earlier), int(later), 900)} == {later}
