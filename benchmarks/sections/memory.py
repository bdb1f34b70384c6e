"""Resident memory, idle and over five thousand turns."""

import asyncio
from itertools import count

from benchmarks import cases, machine
from benchmarks.report import Report, Row, shown, table, under, within
from benchmarks.stage import OURS, SUBAGENTS, staged

TURNS, STEP = 5000, 1000
CROWD, CHANNELS, TURNS_IN_THREAD = 50, 10, 5
REST_SECONDS = 1
FLAT = 1.1


async def measure():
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
        Row("Bot, idle", "MB", bot, peer_idle, SUBAGENTS.name, under(200)),
        Row("Fork server, idle", "MB", server, target=under(200)),
        Row(f"Bot after {TURNS:,} turns", "MB", last[0], first[0], f"after {STEP:,}", within(FLAT)),
        Row(f"Fork server after {TURNS:,} turns", "MB", last[1], first[1], f"after {STEP:,}", within(FLAT)),
    ]
    course = [["Bot", *(shown(bot, "MB") for bot, _ in sizes.values())]]
    return Report(rows, [table(["Turns", *(f"{turns:,}" for turns in sizes)], course)])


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
