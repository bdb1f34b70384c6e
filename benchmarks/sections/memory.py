"""Memory: of the bot with its sandbox, before and after every library is used, and over five thousand turns."""

import asyncio
from itertools import count

from benchmarks import cases, machine
from benchmarks.report import Report, Row, shown, table, under, within
from benchmarks.stage import OURS, SUBAGENTS, staged
from tests.fakes import script
from tests.fakes.model_replies import Say

PAGE = "sandbox.md"
TURNS, STEP = 5000, 1000
CROWD, CHANNELS, TURNS_IN_THREAD = 50, 10, 5
REST_SECONDS = 1
FLAT = 1.1
EVERY_LIBRARY = """
import docx, pandas, pptx, scipy, seaborn, sklearn, statsmodels, xlsxwriter
pandas.DataFrame().style, formula("=1")
answer("Loaded.")
"""


async def measure():
    together = await with_sandbox()
    async with staged(SUBAGENTS) as peer:
        peer_idle, _ = await _resting(peer)
    async with staged(OURS) as stage:
        sizes, numbers = {0: await _resting(stage)}, count()
        for turns in range(STEP, TURNS + 1, STEP):
            for _ in range(STEP // CROWD // TURNS_IN_THREAD):
                await _converse(stage, numbers)
            sizes[turns] = await _resting(stage)
    (bot, server), first, last = sizes[0], sizes[STEP], sizes[TURNS]
    rows = [
        *together,
        Row("Bot, idle", "MB", bot, peer_idle, SUBAGENTS.name, under(200)),
        Row("Fork server, idle", "MB", server, target=under(200)),
        Row(f"Bot after {TURNS:,} turns", "MB", last[0], first[0], f"after {STEP:,}", within(FLAT)),
        Row(f"Fork server after {TURNS:,} turns", "MB", last[1], first[1], f"after {STEP:,}", within(FLAT)),
    ]
    course = [["Bot", *(shown(bot, "MB") for bot, _ in sizes.values())]]
    return Report(rows, [table(["Turns", *(f"{turns:,}" for turns in sizes)], course)])


async def with_sandbox():
    async with staged(OURS) as stage:
        idle = await _proportional(stage)
        coder = Say(calls=[("run_python", {"code": EVERY_LIBRARY})])
        stage.model.brain = lambda request: coder if script.role(request) == "coder" else script.ideal(request)
        await stage.time(cases.Case(script.SQUARE_ROOT, ("Loaded.",)))
        loaded = await _proportional(stage)
    return [
        Row("Bot and sandbox, idle, proportional", "MB", idle, target=under(500)),
        Row("Just after a run that used every library", "MB", loaded),
    ]


async def _proportional(stage):
    await asyncio.sleep(REST_SECONDS)
    family = [stage.processes[0].pid]
    for pid in family:
        family += machine.children(pid)
    return sum(map(machine.proportional_mb, family))


async def _converse(stage, numbers):
    """New threads, each with a greeting and then lookups. One ends on a calculation, and one on a chart."""
    greeted = await stage.time_crowd([cases.GREETING] * CROWD, CHANNELS)
    for left in reversed(range(TURNS_IN_THREAD - 1)):
        crowd = [cases.district(next(numbers)) for _ in range(CROWD)]
        if not left:
            crowd[:2] = cases.CALCULATION, cases.LINE_CHART
        await stage.time_crowd(crowd, CHANNELS, [said.thread for said in greeted.said])


async def _resting(stage):
    await asyncio.sleep(REST_SECONDS)
    [bot] = stage.processes
    [server] = machine.children(bot.pid)
    return machine.resident_mb(bot.pid), machine.resident_mb(server)
