"""Every feature on every platform, at its usual size and at ten times that, with an instant model."""

import random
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

PLATFORMS = ("slack", "discord", "terminal")
SIZES = (1, 10)
CHART = replace(cases.LINE_CHART, inputs=())
TEAMS = {
    "analysts": CHART,
    "network": CHART,
    "hierarchy": CHART,
    "newsroom": Case(script.ARTICLE, ("In brief", "3839.18")),
    "math": Case(script.EXPRESSION, ("684202.1428571428",)),
    "pipeline": cases.LOOKUP,
    "solo": CHART,
}
ANSWER_PARTS = 8  # Of about 430 characters. Ten times as many stay within the limit on a model's output.
USAGE_TURNS, PEOPLE, CHANNELS, DAYS = 10_000, 500, 50, 30


async def measure():
    cells = {}
    for platform in PLATFORMS:
        async with driving(platform) as driver:
            driver.stage.model.brain = script.ideal
            for feature in (_teams, _uploads, _long_answers, _evidence, _usage):
                async for name, act in feature(driver):
                    await driver.stall()
                    seconds, stall = await act, await driver.stall()
                    cells.setdefault(name, []).extend([shown(seconds, "s"), *([shown(stall, "ms")] if stall else [])])
    header = ["Feature", "Slack", "Longest stall", "Discord", "Longest stall", "Terminal"]
    return Report(details=[table(header, [[name, *figures] for name, figures in cells.items()])])


async def _teams(driver):
    for team, case in [*TEAMS.items(), ("analysts", None)]:
        await driver.new_thread()
        await driver.command(Case(f"use {team}", (team,)))
        for times in SIZES if case else ():
            yield f"`{team}`, {times} question{'s' * (times > 1)}", driver.ask_many(case, times)


async def _uploads(driver):
    for size in SIZES:
        await driver.new_thread()
        file, total = _sales(5 * size)
        yield f"A {5 * size} MB table, totalled", driver.ask(total, [file])
        yield f"A follow-up on {5 * size} MB", driver.ask(total)


async def _long_answers(driver):
    for size in SIZES:
        await driver.new_thread()
        parts = range(ANSWER_PARTS * size)
        text = "\n\n".join(map(_part, parts))
        case = Case("Write at length", tuple(f"{word}_{n}" for n in parts for word in ("result", "last")))
        driver.stage.model.brain = lambda request, text=text: replace(script.ideal(request), text=text)
        yield f"An answer of {round(len(text), -2):,} characters", driver.ask(case)
    driver.stage.model.brain = script.ideal


async def _evidence(driver):
    for size in SIZES:
        await driver.new_thread()
        topics = [f"the population of district {number}" for number in range(size)]
        await driver.ask(Case(f"Look up {', '.join(topics)}", cases.district(size - 1).holds))
        shown_work = Case("show work", ("The work behind", *(topic.removeprefix("the ") for topic in topics)))
        yield f"`show work`, {size} lookup{'s' * (size > 1)}", driver.ask(shown_work)
        file, total = _sales(size / 2)
        for turn in range(5 * size - 1):
            await driver.ask(total, [] if turn else [file])
        exported = Case("export", ("Jupyter notebook",), file=".ipynb")
        yield f"`export`, {5 * size} turns and {size / 2:g} MB of data", driver.ask(exported)


async def _usage(driver):
    await driver.new_thread()
    await driver.ask(cases.GREETING)
    for size in SIZES:
        db = await Database.open(driver.stage.data)
        calls = await db.run(_add_turns, USAGE_TURNS * size)
        await db.close()
        case = Case("usage", (f"{calls:,} model calls", "By team"), file=".png")
        yield f"`/crew usage` over {USAGE_TURNS * size:,} turns", driver.command(case)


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
    return db.scalar(sa.select(sa.func.count()).select_from(schema.calls))
