from datetime import datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from agents.errors import CrewError
from bot.features.schedules.timing import check, describe, next_run, parse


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
