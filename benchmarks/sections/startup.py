"""Whole commands, from starting the process to its exit."""

import asyncio
import sys
import time
from statistics import median

from benchmarks import cases
from benchmarks.report import MeasurementError, Report, Row, better_by
from benchmarks.stage import OURS, staged
from tests.world import COMMAND

PAGE = "deployment.md"
ROUNDS = 5
STACK = "import bot.app, bot.slack, bot.discord; print('imported')"
COMMANDS = [
    ((*COMMAND, "--help"), "doctor"),
    ((sys.executable, "-c", STACK), "imported"),
    ((*COMMAND, "ask", cases.GREETING.question), cases.GREETING.holds[0]),
    ((*COMMAND, "ask", cases.LINE_CHART.question), ".png"),
]


async def measure():
    async with staged(OURS, platform=None) as stage:
        rounds = [[await _timed(stage, *command) for command in COMMANDS] for _ in range(1 + ROUNDS)][1:]
    help_, stack, greeting, chart = map(median, zip(*rounds, strict=True))
    rows = [
        Row("`threadcrew --help`", "s", help_, stack, "importing the stack", better_by(5)),
        Row("`threadcrew ask`, a greeting", "s", greeting, stack, "importing the stack"),
        Row("`threadcrew ask`, a researched chart", "s", chart, stack, "importing the stack"),
    ]
    return Report(rows)


async def _timed(stage, command, expected):
    began, pipes = time.perf_counter(), {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(*command, env=stage.process_env, cwd=stage.folder, **pipes)
    output = (await process.communicate())[0].decode()
    if process.returncode or expected not in output:
        raise MeasurementError(f"{' '.join(command)} did not print {expected!r}: {output[-2000:]}")
    return time.perf_counter() - began
