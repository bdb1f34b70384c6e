"""A contender in a process of its own, among fakes of its own, and a stopwatch on its answers."""

import asyncio
import signal
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import takewhile
from pathlib import Path

from benchmarks import brains, cases
from benchmarks.report import MeasurementError
from tests.fakes import script, shop
from tests.world import COMMAND, Exchange, World

TIMEOUT_SECONDS = 180  # Past the slowest answer that Slack's limits allow. Then the answer counts as wrong.


@dataclass(frozen=True)
class Contender:
    name: str
    brain: Callable
    team: str | None = None  # One of ours,
    peer: str | None = None  # or one of `benchmarks.peers`.


OURS = Contender("Threadcrew", brains.with_short_cuts, team="analysts")
SLOW_PATH = Contender("Threadcrew, slow path", brains.without_short_cuts, team="analysts")
SOLO = Contender("Threadcrew, solo", script.ideal, team="solo")
SUPERVISOR = Contender("langgraph-supervisor", brains.peer, peer="supervisor")
LEAN_SUPERVISOR = Contender("langgraph-supervisor, lean", brains.peer, peer="lean_supervisor")
EDITING_SUPERVISOR = Contender("langgraph-supervisor, with our edits", brains.peer, peer="editing_supervisor")
SUBAGENTS = Contender("subagents-as-tools", brains.peer, peer="subagents")
HAND_TUNED = Contender("hand-tuned subagents", brains.hand_tuned, peer="hand_tuned")
BARE = Contender("bare Bolt handler", brains.peer, peer="bare")


@dataclass(frozen=True)
class Timed:
    seconds: float  # Until the last answer was whole.
    said: list

    @property
    def thread(self):
        return self.said[0].thread


class Stage(World):
    def __init__(self, folder, contender, *platforms, **env):
        super().__init__(folder, *platforms, **env)
        self.contender = contender
        self.model.brain, self.search.results = contender.brain, cases.results
        self.env |= {"THREADCREW_TEAM": contender.team} if contender.team else {}

    @property
    def process_env(self):
        """Tracing would send the runs to LangSmith, and slow them."""
        return {name: v for name, v in super().process_env.items() if not name.startswith(("LANGSMITH_", "LANGCHAIN_"))}

    async def launch(self):
        """Starts the contender, and returns its process once it has answered something that needs all its parts."""
        peer = self.contender.peer
        command = (sys.executable, "-m", "benchmarks.peers", peer) if peer else (*COMMAND, "run")
        with (self.folder / f"bot-{len(self.processes)}.log").open("wb") as log:
            process = await asyncio.create_subprocess_exec(
                *command, env=self.process_env, cwd=self.folder, stdout=log, stderr=log
            )
        self.processes.append(process)
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not self._all_connected():
                if process.returncode is not None:
                    raise MeasurementError(f"{self.contender.name} ended as it started:\n{self.log[-2000:]}")
                await asyncio.sleep(0.05)
        await self.time(cases.GREETING if self.contender is BARE else cases.CALCULATION)
        return process

    def _all_connected(self):
        sockets = len(self.chat.events.links) if "slack" in self.chats else self.chat.gateway.live
        return sockets >= len(self.processes)

    async def time(self, case, **where):
        """One question. Returns when the bot has done all that it will do about it, which the time does not include."""
        timed = await self.time_all([(case, where)])
        if self.contender.team:
            await self.settled(timed.said[0])
        return timed

    async def time_all(self, questions):
        """From sending these at once until each has its whole, right answer. A wrong one never stops the clock."""
        began = time.perf_counter()
        asked = [(case, await self.chat.say(case.question, **where)) for case, where in questions]
        waiting, ended = deque(asked), began

        def all_answered():
            nonlocal ended
            ended = time.perf_counter()  # Before the checks, which may have to open a chart.
            while waiting and waiting[0][0].answered_by(*self._answer_to(waiting[0][1])):
                waiting.popleft()
            return not waiting

        try:
            await self.chat.until(all_answered, TIMEOUT_SECONDS)
        except TimeoutError:
            case, said = waiting[0]
            got = f"{self._answer_to(said)[0][:1000]!r}\n{self.log[-2000:]}"
            raise MeasurementError(f"{self.contender.name} did not answer {case.question!r} rightly: {got}") from None
        return Timed(ended - began, [said for _, said in asked])

    def _answer_to(self, said):
        """The text and files that have come since, without progress and without drafts that are still being written."""
        since = takewhile(lambda reply: Decimal(reply.id) > Decimal(said.id), reversed(self.chat.replies(said.thread)))
        exchange = Exchange(said, [reply for reply in since if not reply.streaming and "Stop" not in reply.buttons])
        return exchange.text, exchange.files

    async def time_crowd(self, crowd, channels, threads=None):
        """Each from another person, spread over that many channels, in new threads unless `threads` are given."""
        self.model.requests.clear()  # Thousands of them would slow this process, which does the timing.
        places = [
            {"user": f"member-{n}", "channel": f"channel-{n % channels}", "thread": threads and threads[n]}
            for n in range(len(crowd))
        ]
        timed = await self.time_all(zip(crowd, places, strict=True))
        if self.contender.team:
            await self.idle(TIMEOUT_SECONDS)
        return timed


@asynccontextmanager
async def staged(contender, platform="slack", database="", **env):
    """Started and warm. With no platform, only the model and search are. `database` is SQL that fills the shop's."""
    with tempfile.TemporaryDirectory(prefix="threadcrew-bench-") as folder:
        if database:
            shop.declare(Path(folder, "data"), script=database)
        async with Stage(folder, contender, *filter(None, [platform]), **env) as stage:
            try:
                if platform:
                    await stage.launch()
                if platform and database and contender.team:
                    await stage.chat.command("set databases shop workspace", user="admin")
                yield stage
            finally:
                for process in list(stage.processes):
                    await stage.kill(process, signal.SIGTERM)
