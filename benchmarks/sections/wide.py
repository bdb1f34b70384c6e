"""Every feature on every platform, at its usual size and at ten times that, with an instant model.

A feature yields what is to be timed, for each size in turn. What it does in between is not timed.
"""

import random
import time
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta

import sqlalchemy as sa

from benchmarks import cases
from benchmarks.cases import Case
from benchmarks.drivers import driving
from benchmarks.report import Report, shown, table
from bot.core.bill import Bill
from bot.storage import schema, spending
from bot.storage.database import Database
from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.script.reading import Prompt, blocks
from tests.tables import samples

PLATFORMS = ("slack", "discord", "terminal")
SIZES = (1, 10)
CHART = replace(cases.LINE_CHART, inputs=())
TEAMS = {
    "analysts": CHART,
    "hierarchy": CHART,
    "network": CHART,
    "solo": CHART,
    "newsroom": Case(script.ARTICLE, ("In brief", "3839.18")),
    "math": Case(script.EXPRESSION, ("684202.1428571428",)),
    "pipeline": cases.LOOKUP,
}
ANSWER_PARTS = 8  # Of about 430 characters. Ten times as many stay within the limit on a model's output.
USAGE_TURNS, PEOPLE, CHANNELS, DAYS = 10_000, 500, 50, 30
DATABASE = """CREATE TABLE sales AS WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < 99999)
SELECT id, date('2026-01-01', id % 365 || ' days') AS day, 'P' || (id % 500) AS product, id % 7 AS units FROM n"""


async def measure():
    seconds, stalls = {}, []
    features = (_teams, _uploads, _zips, _pdfs, _queries, _workbooks, _long_answers, _tracing, _evidence, _usage)
    for platform in PLATFORMS:
        async with driving(platform, DATABASE) as driver:
            for feature in (*features, *[_alerts] * (platform != "terminal"), _notes, _pins):
                async for name, act in feature(driver):
                    await driver.stall()
                    seconds.setdefault(name, {}).setdefault(platform, []).append(await act)
                    stalls.append((await driver.stall() or 0, name))
    rows = [
        [name, *(" / ".join(f"{each:.2f}" for each in times.get(platform, ())) for platform in PLATFORMS)]
        for name, times in seconds.items()
    ]
    header = ["Seconds, at this size / ten times it", *map(str.capitalize, PLATFORMS)]
    note = f"The longest wait for `/healthz` was {shown(max(stalls)[0], 'ms')}."
    return Report(details=[table(header, rows), note], diagnostics=[f"That was during: {max(stalls)[1]}"])


def _runs(driver, code):
    """Whatever is asked, the coder runs this. If the code only prints, the coder repeats that."""

    def brain(request):
        prompt = Prompt(request)
        if prompt.role != "coder":
            return Say(calls=[("delegate", {"steps": [{"agent": "coder"}]})])
        if "send_answer" in prompt.tools:
            return Say(calls=[("send_answer", {})])
        if prompt.calls:
            return Say(next((text for _, text in blocks("output", prompt.calls[-1][2])), prompt.calls[-1][2]))
        return Say(calls=[("run_python", {"code": code})])

    driver.stage.model.brain = brain


def _adds_up(driver, loading, total):
    _runs(driver, f'answer(f"Units: {{{loading}.units.sum()}}.")')
    return Case("How many units?", (f"Units: {total}.",))


async def _teams(driver):
    for team, case in [*TEAMS.items(), ("analysts", None)]:
        await driver.new_thread()
        await driver.command(Case(f"use {team}", (team,)))
        for times in SIZES if case else ():
            yield f"One question to `{team}`", driver.ask_many(case, times)


async def _uploads(driver):
    for size in SIZES:
        await driver.new_thread()
        file, total = _sales(5 * size)
        yield "A 5 MB table, totalled", driver.ask(total, [file])
        yield "A follow-up on it", driver.ask(total)


async def _zips(driver):
    for size in SIZES:
        await driver.new_thread()
        members = {f"day-{n}.csv": _small_table(n) for n in range(50 * size)}
        case = _adds_up(driver, "load_table('day-*.csv')", 100 * sum(range(50 * size)))
        yield "A zip of 50 tables, totalled", driver.ask(case, [("days.zip", samples.archive(members))])


async def _pdfs(driver):
    for size in SIZES:
        await driver.new_thread()
        rows = [("product", "units"), *((f"Product {n}", str(n)) for n in range(25))]
        document = samples.pdf(*[samples.aligned(rows, ruled=True)] * 5 * size)
        case = _adds_up(driver, "load_table('report.pdf')", 5 * size * sum(range(25)))
        yield "A table over 5 pages of a PDF, totalled", driver.ask(case, [("report.pdf", document)])


async def _queries(driver):
    for size in SIZES:
        await driver.new_thread()
        await driver.ask(_adds_up(driver, "sql('SELECT 1 AS units')", 1))
        rows = 10_000 * size
        case = _adds_up(driver, f"sql('SELECT * FROM sales LIMIT {rows}')", sum(n % 7 for n in range(rows)))
        yield "A query of 10,000 rows", driver.ask(case)


async def _workbooks(driver):
    case = Case("As a workbook", ("Here it is.",), file=".xlsx")
    for size in SIZES:
        await driver.new_thread()
        for rows in (1, 2_000 * size):  # The first loads the libraries.
            table = f"sql('SELECT * FROM sales LIMIT {rows}')"
            _runs(driver, f"save_workbook('sales.xlsx', {{'Sales': {table}}})\nanswer('Here it is.')")
            if rows == 1:
                await driver.ask(case)
        yield "A workbook of 2,000 rows", driver.ask(case)


async def _long_answers(driver):
    for size in SIZES:
        await driver.new_thread()
        parts = range(ANSWER_PARTS * size)
        text = "\n\n".join(map(_part, parts))
        case = Case("Write at length", tuple(f"{word}_{n}" for n in parts for word in ("result", "last")))
        driver.stage.model.brain = lambda request, text=text: Say(text)
        yield "An answer of 3,300 characters", driver.ask(case)


async def _tracing(driver):
    for size in SIZES:
        await driver.new_thread()
        _runs(driver, f"for n in range({30 * size}):\n    print(f'- Sold {{(n + 7) ** 3 / 7:,.2f}}')")
        yield "Tracing 30 figures", driver.ask(Case("List the sales", (f"{(30 * size + 6) ** 3 / 7:,.2f}",)))


async def _evidence(driver):
    for size in SIZES:
        await driver.new_thread()
        await driver.ask(cases.GREETING)
        topics = [f"the population of district {number}" for number in range(size)]
        await driver.ask(Case(f"Look up {', '.join(topics)}", cases.district(size - 1).holds))
        shown_work = Case("show work", ("The work behind", *(topic.removeprefix("the ") for topic in topics)))
        yield "`show work` on one lookup", driver.ask(shown_work)
        file, total = _sales(size / 2)
        for turn in range(5 * size - 2):
            await driver.ask(total, [] if turn else [file])
        yield "`export` of 5 turns and 0.5 MB", driver.ask(Case("export", ("Jupyter notebook",), file=".ipynb"))


async def _usage(driver):
    await driver.new_thread()
    await driver.ask(cases.GREETING)
    for size in SIZES:
        db = await Database.open(driver.stage.data)
        calls = await db.run(_add_turns, USAGE_TURNS * size)
        await db.close()
        case = Case("usage", (f"{calls:,} model calls", "By team"), file=".png")
        yield f"`/crew usage` over {USAGE_TURNS:,} turns", driver.command(case)


async def _alerts(driver):
    """From `/crew schedules run` to the post, for conditions that have begun."""
    stage, made = driver.stage, 0

    async def fire(numbers):
        began, posts = time.perf_counter(), len(stage.chat.channel_posts()) + len(numbers)
        for number in numbers:
            await stage.chat.command(f"schedules run {number}", user="admin")
        await stage.chat.until(lambda: len(stage.chat.channel_posts()) == posts)
        return time.perf_counter() - began

    await driver.new_thread()
    _runs(driver, "alert(f\"Only {sql('SELECT count(*) AS n FROM customers').n[0]} customers\")")
    for size in SIZES:
        for number in range(made, made := made + size):
            person = f"member-{number}"
            asked = await stage.ask("Tell me if customers are few", user=person)
            await stage.follow_up(asked, 'schedule "0 9 * * *"', user=person)
        yield "One alert, checked and posted", fire(range(made - size + 1, made + 1))


async def _notes(driver):
    for size in SIZES:
        for number in range(4 * size):
            await driver.command(
                Case(f"remember Rule {number}: leave out the accounts of tester {number}", ("Stored",))
            )
        await driver.new_thread()
        yield "A sum under 4 notes", driver.ask(cases.CALCULATION)


async def _pins(driver):
    for size in SIZES:
        await driver.new_thread()
        members = {f"pinned-{n}.csv": _small_table(n).replace(b"product", b"product %d" % n) for n in range(5 * size)}
        await driver.ask(Case("hello", ("pinned-0.csv",)), [("pins.zip", samples.archive(members))])
        await driver.ask(Case("pin", ("Pinned",)))
        await driver.new_thread()
        yield "A new thread under 5 pins", driver.ask(Case(script.total_of("units", "pinned-3.csv"), ("is 300.",)))


def _small_table(units):
    return "".join(["product,units\n", *(f"Product {n},{units}\n" for n in range(100))]).encode()


def _sales(megabytes):
    """A CSV file of just under that size, and the question of its total."""
    pick, lines, total = random.Random(0), ["day,region,product,units,price\n"], 0
    room = megabytes * 1e6 - 100
    while room > 0:
        units, day = pick.randint(1, 99), date(2025, 1, 1) + timedelta(pick.randrange(365))
        region, product = pick.choice(("North", "South", "East", "West")), f"Product {pick.randrange(500)}"
        lines.append(f"{day},{region},{product},{units},{pick.randrange(100, 99_999) / 100}\n")
        total, room = total + units, room - len(lines[-1])
    return ("sales.csv", "".join(lines).encode()), Case(script.total_of("units", "sales.csv"), (f"is {total}.",))


def _part(n):
    prose = "A paragraph with **bold words**, `some code` and enough more to fill a line or two on a phone. " * 3
    rows = f"| Name | Value |\n|---|---|\n| first_{n} | 1 |\n| last_{n} | 2 |"
    return f"## Part {n}\n\n{prose}\n\n```python\nresult_{n} = compute({n}, 'an argument')\n```\n\n{rows}"


def _add_turns(db, wanted):
    """Copies of the latest turn and its model call, by many people over a month. Returns the calls now on record."""
    turn, call = (
        db.execute(t.select().order_by(t.c.id.desc())).first()._asdict() for t in (schema.turns, schema.calls)
    )
    numbers = range(turn["id"] + 1, wanted + 1)
    db.execute(schema.turns.insert(), [turn | {"id": n, "message_id": f"copy-{n}"} for n in numbers])
    db.execute(schema.calls.insert(), [call | {"id": None, "turn": n} for n in numbers])
    workspace, today = db.execute(sa.select(schema.spending.c.workspace, sa.func.max(schema.spending.c.day))).one()
    for (person, age), turns in Counter((n % PEOPLE, n // PEOPLE % DAYS) for n in numbers).items():
        day = date.fromisoformat(today) - timedelta(age)
        account = spending.Account(workspace, str(person % CHANNELS + 1), str(person + 1), "analysts", day)
        spending.add(db, account, Bill(turns, turns * (call["input_tokens"] + call["output_tokens"]), 0, turns))
    return db.scalar(sa.select(sa.func.sum(schema.spending.c.calls)).filter_by(scope="workspace"))
