import json
import random
import statistics
from collections import Counter

import pytest

from agents.errors import CrewError
from bot.admin.eval.cases import Case, numbers, read_cases
from bot.admin.eval.run import run_exam
from tests.fakes import script
from tests.team.casting import cast, python
from tests.world import ROOT, World

EXAM = ROOT / "docs" / "exam"


def computed_cases():
    """The bundled cases, worked out from the bundled tables without pandas or our readers."""
    rows = [line.split(",") for line in (EXAM / "orders.csv").read_text().splitlines()[1:]]
    orders = [
        {"month": r[1][5:7], "region": r[2], "product": r[3], "units": int(r[4]), "revenue": float(r[5])} for r in rows
    ]
    rows = [line.split(";") for line in (EXAM / "expenses.csv").read_text("cp1252").splitlines()[3:-1]]
    expenses = [
        {
            "month": r[0][3:5],
            "office": r[1],
            "category": r[2],
            "amount": float(r[3][:-2].replace(".", "").replace(",", ".")),
        }
        for r in rows
    ]
    tickets = [json.loads(line) for line in (EXAM / "tickets.jsonl").read_text().splitlines()]

    def of(table, column, **where):
        return [row[column] for row in table if row[column] is not None and where.items() <= row.items()]

    def top(table, column, by):
        return max(set(of(table, by)), key=lambda key: sum(of(table, column, **{by: key})))

    def ask(file, question, expect, tolerance=0.011, **more):
        figure = {} if isinstance(expect, str | int) else {"expect": round(expect, 3), "tolerance": tolerance}
        return {"question": question, "expect": expect, **figure, "files": [file], **more}

    revenue, amount, hours = of(orders, "revenue"), of(expenses, "amount"), of(tickets, "hours")
    january, june = (sum(of(orders, "revenue", month=month)) for month in ("01", "06"))
    o, e, t = "orders.csv", "expenses.csv", "tickets.jsonl"
    return [
        ask(o, "What is the total of revenue in orders.csv?", sum(revenue)),
        ask(o, "What is the total of units in orders.csv?", sum(of(orders, "units"))),
        ask(o, "What is the mean revenue per order, to two decimals?", statistics.mean(revenue)),
        ask(o, "What is the median revenue per order?", statistics.median(revenue)),
        ask(o, "What is the revenue of the largest order?", max(revenue)),
        ask(o, "What is the total revenue in the North region?", sum(of(orders, "revenue", region="North"))),
        ask(o, "How many Blender units were sold?", sum(of(orders, "units", product="Blender"))),
        ask(o, "Which region has the most revenue? Name only that one.", top(orders, "revenue", "region")),
        ask(o, "Which product sold the most units? Name only that one.", top(orders, "units", "product")),
        ask(o, "What was the revenue in March?", sum(of(orders, "revenue", month="03"))),
        ask(o, "What is June's revenue as a percentage of January's, to one decimal?", 100 * june / january, 0.06),
        ask(o, "What is the sample standard deviation of revenue, to two decimals?", statistics.stdev(revenue)),
        ask(o, "Draw a bar chart of revenue by region, and give the total revenue.", sum(revenue), chart=True),
        ask(o, "Draw a line chart of revenue by month, and give June's revenue.", june, chart=True),
        ask(e, "What is the total of amount in expenses.csv?", sum(amount)),
        ask(e, "How much did the Málaga office spend?", sum(of(expenses, "amount", office="Málaga"))),
        ask(e, "How much was spent on Rent?", sum(of(expenses, "amount", category="Rent"))),
        ask(e, "How much was spent in February?", sum(of(expenses, "amount", month="02"))),
        ask(e, "What is the largest single expense?", max(amount)),
        ask(e, "What is the mean expense, to two decimals?", statistics.mean(amount)),
        ask(e, "Which office spent the most? Name only that one.", top(expenses, "amount", "office")),
        ask(e, "Chart the spending by category, and give the total.", sum(amount), chart=True),
        ask(t, "What is the total of hours in tickets.jsonl?", sum(hours), 0.06),
        ask(t, "What is the mean of hours where it is recorded, to two decimals?", statistics.mean(hours)),
        ask(t, "How many tickets are urgent?", Counter(of(tickets, "priority"))["urgent"]),
        ask(t, "How many hours went to tickets from Namibia (NA)?", sum(of(tickets, "hours", country="NA")), 0.06),
        ask(t, "What is the mean rating, to two decimals?", statistics.mean(of(tickets, "rating"))),
        ask(
            t,
            "What is the mean rating in Thailand (TH), to two decimals?",
            statistics.mean(map(float, of(tickets, "rating", country="TH"))),
        ),
        ask(t, "How many hours did the longest ticket take?", max(hours)),
        ask(t, "Draw a histogram of hours, and give their median.", statistics.median(hours), 0.06, chart=True),
    ]


def test_the_bundled_answers_follow_from_the_bundled_tables():
    assert [json.loads(line) for line in (EXAM / "cases.jsonl").read_text().splitlines()] == computed_cases()
    assert len(read_cases(EXAM / "cases.jsonl")) == 30


def test_numbers_are_found_as_they_are_written():
    assert numbers("From 2018-2022 it fell −3.5% to **-$1,204.50**, in Q3.") == [2018, 2022, -3.5, -1204.5]
    chance = random.Random(1)
    for _ in range(500):
        value = round(chance.uniform(-1, 1) * 10 ** chance.randint(0, 9), 2)
        written = format(value, chance.choice([",.2f", ".2f"]))
        assert numbers(chance.choice(["It is {}.", "**{}**", "({} units)", "_{}_"]).format(written)) == [value]


@pytest.mark.parametrize(
    ("line", "answer", "charts", "right"),
    [
        ({"expect": "paris"}, "It is **Paris**.", 0, True),
        ({"expect": "Paris"}, "It is Lyon.", 0, False),
        ({"expect": 6.48, "tolerance": 0.001}, "About 6.4807.", 0, True),
        ({"expect": {"value": 6.48, "tolerance": 0.0001}}, "About 6.4807.", 0, False),
        ({"expect": 42}, "It is 142, see [this](https://example.org/42).", 0, False),
        ({"expect": 42, "chart": True}, "42", 0, False),
        ({"expect": "male"}, "Mostly female.", 0, False),
        ({"expect": "male"}, "Not female: male.", 0, True),
        ({"expect": "東京"}, "首都は東京です", 0, True),
        ({"expect": ["North", 52.5]}, "North, with 52.5", 0, True),
        ({"expect": ["North", 52.5]}, "North, with 25.5", 0, False),
        ({"expect": {"value": "North", "absent": ["South"]}}, "South leads, ahead of North", 0, False),
        ({"expect": "North", "absent": "South"}, "North leads", 0, True),
        ({"chart": True}, "Here it is.", 1, True),
    ],
)
def test_marking(line, answer, charts, right):
    assert (Case(question="?", **line).fault(answer, charts) is None) == right


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"question": "?"}', "expect"),
        ('{"question": "?", "expect": 1, "files": ["absent.csv"]}', "absent.csv"),
        ('{"question": "?", "expected": 1}', "expected"),
        ('{"question": ', "JSON"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    path = tmp_path / "cases.jsonl"
    path.write_text(f'\ufeff{{"question": "?", "expect": 1}}\r\n\r\n{line}\r\n')
    with pytest.raises(CrewError, match=f"line 3: .*{cause}"):
        read_cases(path)


async def test_each_team_gets_a_score(tmp_path, shared_sandbox, capsys):
    (tmp_path / "sales.csv").write_text("item;b\nx;1,5\ny;2,5\n")
    cases = [
        {"question": "What is the total of b in sales.csv?", "expect": 4, "files": ["sales.csv"]},
        {"question": "What is the capital of France?", "expect": "Lyon"},
    ]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    async with World(tmp_path) as world:
        await run_exam(world.settings, tmp_path / "cases.jsonl", ["analysts", "Solo"], as_json=True)
        scores = json.loads(capsys.readouterr().out)["teams"]
        assert [(s["team"], s["right"], s["total"]) for s in scores] == [("analysts", 1, 2), ("solo", 1, 2)]
        assert sum(score["model_calls"] for score in scores) == len(world.model.requests)
        await run_exam(world.settings, tmp_path / "cases.jsonl", [], as_json=False)
        assert "1/2" in capsys.readouterr().out
    assert not world.data.exists()


async def test_only_what_the_last_step_said_is_marked(tmp_path, shared_sandbox, capsys):
    cases = [{"question": script.AVERAGE, "expect": expect} for expect in (9.5, 3.23, "economy")]
    (tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, cases)))
    async with World(tmp_path) as world:
        world.model.brain = cast(coder=python(f"answer('[It](https://invented.example/{'x' * 300}) is 9.5')"))
        await run_exam(world.settings, tmp_path / "cases.jsonl", [], as_json=True)
    marks = json.loads(capsys.readouterr().out)["teams"][0]["cases"]
    assert [mark["fault"] is None for mark in marks] == [True, False, False]
    assert "3.23" in marks[1]["answer"] and "economy" in marks[2]["answer"]
