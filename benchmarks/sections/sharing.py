"""A light user's calculation while others fill the sandbox, and the memory that the machine needs meanwhile."""

import asyncio
from contextlib import suppress
from statistics import median

from benchmarks import cases, machine
from benchmarks.report import MeasurementError, Report, Row, under
from benchmarks.stage import SOLO, TIMEOUT_SECONDS, staged
from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.script.reading import Prompt
from tests.world import Exchange

PAGE = "sandbox.md"
LONG = "Run a long program"
PROGRAM = "import time\ndata = b'x' * 600 * 2**20\nend = time.time() + 5\nwhile time.time() < end: pass\nanswer('Ran.')"
UPLOAD_BYTES = 47_000_000


def _brain(request):
    if Prompt(request).last("question") == LONG:
        return Say(calls=[("run_python", {"code": PROGRAM})])
    return script.ideal(request)


async def measure():
    table = _table()
    programs = [(LONG, {"user": person}) for person in ("first", "second") for _ in range(4)]
    uploads = [("", {"user": f"member-{n}", "files": [("orders.csv", table)]}) for n in range(8)]
    async with staged(SOLO) as stage:
        stage.model.brain = _brain
        idle = median([(await stage.time(cases.CALCULATION)).seconds for _ in range(3)])
        rows = []
        for name, load, done in (("eight programs", programs, "Ran."), ("eight uploads", uploads, "rows")):
            slowest, peak, told = await _beside(stage, load, done)
            rows += [
                Row(f"A third person's slowest answer, beside {name}", "s", slowest, idle, "when idle", under(2)),
                Row("Peak memory of the bot and the sandbox", "MB", peak),
                Row("Those of the eight who were shown a wait", "", told),
            ]
    return Report(rows)


async def _beside(stage, load, done):
    asked = [await stage.chat.say(text, channel=f"channel-{n}", **how) for n, (text, how) in enumerate(load)]
    memory, told, seconds = [], set(), []

    async def watch():
        while True:
            memory.append(await asyncio.to_thread(_proportional_mb, stage.processes[0].pid))
            told.update(s.id for s in asked if any("Waiting" in reply.text for reply in stage.chat.replies(s.thread)))
            await asyncio.sleep(0.25)

    watching = asyncio.create_task(watch())
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not all(done in Exchange(said, stage.chat.replies(said.thread)).text for said in asked):
                await asyncio.sleep(0.5)
                seconds.append((await stage.time(cases.CALCULATION, user="third")).seconds)
    except TimeoutError:
        raise MeasurementError(f"Not all of the load was answered:\n{stage.log[-2000:]}") from None
    finally:
        watching.cancel()
    return max(seconds), max(memory), len(told)


def _proportional_mb(pid):
    """Of a process and those beneath it, with the pages that they share counted once."""
    with suppress(OSError, AttributeError):  # It has just ended.
        return machine.proportional_mb(pid) + sum(map(_proportional_mb, machine.children(pid)))
    return 0


def _table():
    rows = (f"{n},2026-{n % 12 + 1:02}-{n % 28 + 1:02},customer {n % 9973},{n % 7919 / 4}\n" for n in range(1_400_000))
    return ("id,day,name,amount\n" + "".join(rows))[:UPLOAD_BYTES].rpartition("\n")[0].encode()
