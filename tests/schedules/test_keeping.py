"""Which code a schedule keeps, and what its text shows."""

import ast
import random
from datetime import date

import pytest

from agents.turn import Answer, Work
from bot.features.schedules import source
from bot.features.schedules.keeping import select, title
from bot.storage.programs import Input, Program, Script
from bot.storage.records import Reply


def ran(code, opened=(), files=(), output="", ok=True):
    return Work("coder", "code", code, output, files=files, opened=opened, ok=ok)


def test_only_the_runs_that_feed_the_answer_are_kept():
    earlier = [ran("first", ["a.csv"], [1]), ran("again", ["a.csv"], [2]), ran("other", ["b.csv"], [3])]
    own = [ran("chart", ["clean.csv"], [4]), ran("slip", ok=False), ran("write('other.csv')", [], [5])]
    made = {1: "clean.csv", 2: "clean.csv", 3: "other.csv", 4: "chart.png", 5: "other.csv"}
    given = {name: Input(name, "") for name in ("a.csv", "b.csv")}
    program = select(Answer("", files=(4,), work=tuple(own)), earlier, made, given)
    assert program.scripts == (Script("again", shown=False), Script("chart"), Script("write('other.csv')"))
    assert program.inputs == (given["a.csv"],)


@pytest.mark.parametrize("threaded", [True, False])
def test_a_title_has_the_first_question_and_the_last_change(threaded):
    code = "t = load_table('a.csv')\nt = t[t.paid]\nanswer(t.groupby('region').sum())"
    asked = {
        "Anything else?": ("b.csv", "print(1)"),
        "Revenue by region": ("a.csv", code),
        "No, net": ("a.csv", code.replace("paid", "net")),
        "And by product?": ("a.csv", code.replace("region", "product")),
        "Send it weekly": ("a.csv", code.replace("region", "product")),
    }
    worked = [Reply(Answer("", work=(ran(code, [file]),)), asked=text) for text, (file, code) in asked.items()]
    program = Program((), (Input("a.csv", ""),))
    titles = [title(worked[:n], program, threaded=threaded) for n in (2, 3, 5)]
    assert titles == ["Revenue by region", "Revenue by region … No, net", "Revenue by region … And by product?"]


@pytest.mark.parametrize(
    ("code", "is_alert"),
    [
        ("if False:\n    alert('x')", True),
        ("print('alert(1)')  # alert(2)", False),
        ("page.alert('x')", False),
        ("def alert(x): pass\nalert(1)", False),
    ],
)
def test_an_alert_is_a_call_reached_or_not(code, is_alert):
    assert source.is_alert(Program((Script(code),))) == is_alert


@pytest.mark.parametrize(
    ("code", "dates"),
    [
        ("sql(f\"SELECT * FROM t WHERE d >= '2026-03-01' AND d < '{end}'\")", ["2026-03-01"]),
        ("a, b, c = '2026-03-01', 'since 1/3/2026', '2026-01-03'", ["2026-03-01", "2026-01-03"]),
        ("since = date(2026, 3, 1)", ["2026-03-01"]),
        ("t[(t.d.dt.year == 2026) & (t.d.dt.month == 3)]", ["month 3", "2026"]),
        (
            "a, b, c, d = '2026Q1', '02.03.2026', '20260301', '1999-12-31'",
            ["2026Q1", "02.03.2026", "20260301", "1999-12-31"],
        ),
        ("load_table('sales-2026.csv')[lambda t: t.n > 2000]; date.today() - timedelta(7); f'{x:%Y-%m-%d}'", []),
    ],
)
def test_fixed_dates_are_named(code, dates):
    program = Program((Script(code),), (Input("sales-2026.csv", ""),))
    assert source.fixed_dates(program, date(2026, 6, 1)) == dates


def test_a_files_name_never_becomes_code():
    chance = random.Random(1)
    for _ in range(300):
        name = "".join(chance.choices("ab é.()+-,'\"\\{}\n#*", k=chance.randint(1, 4)))
        if source.PLAIN_NAME.fullmatch(name):
            code = source.renamed("""['a.csv', "./a.csv", 'data.csv', "b.csv"]""", {"a.csv": name, "b.csv": "a.csv"})
            assert ast.literal_eval(code) == [name, f"./{name}", "data.csv", "a.csv"]
