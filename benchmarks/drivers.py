"""Driving Threadcrew from Slack, Discord or the terminal. Actions return seconds, or raise `MeasurementError`."""

import asyncio
import re
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks import cases
from benchmarks.report import MeasurementError
from benchmarks.stage import OURS, TIMEOUT_SECONDS, staged
from tests.fakes import script
from tests.fakes.chat import Upload
from tests.world import COMMAND

PIPES = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}


@asynccontextmanager
async def driving(platform, database=""):
    async with staged(OURS, None if platform == "terminal" else platform, database) as stage:
        driver = Terminal(stage) if platform == "terminal" else Chat(stage)
        try:
            await driver.open()
            yield driver
        finally:
            await driver.close()


class Chat:
    def __init__(self, stage):
        self.stage = stage
        self._thread = self._probe = None

    async def open(self):
        port = re.search(r'"port": (\d+)', self.stage.log)[1]
        command = (sys.executable, "-m", "benchmarks.probe", port)
        self._probe = await asyncio.create_subprocess_exec(*command, env=self.stage.process_env, **PIPES)
        await self.stall()

    async def close(self):
        if self._probe:
            self._probe.stdin.close()
            await self._probe.wait()

    async def stall(self):
        """The event loop's longest stall since the last call."""
        self._probe.stdin.write(b"\n")
        return float(await self._probe.stdout.readline())

    async def new_thread(self):
        self._thread, self.stage.model.brain = None, script.ideal

    async def ask(self, case, files=()):
        timed = await self.stage.time(case, thread=self._thread, files=files)
        self._thread = timed.thread
        return timed.seconds

    async def ask_many(self, case, times):
        """At once, in a thread each."""
        timed = await self.stage.time_all([(case, {})] * times)
        await self.stage.idle()
        return timed.seconds

    async def command(self, case):
        began = time.perf_counter()
        shown = await self.stage.chat.command(case.question, user="admin")
        try:
            await self.stage.chat.until(lambda: case.answered_by(shown.text, shown.images), TIMEOUT_SECONDS)
        except TimeoutError:
            raise MeasurementError(f"`/crew {case.question}` gave {shown.text[:1000]!r}") from None
        return time.perf_counter() - began


class Terminal:
    """`threadcrew chat` on pipes. A process holds one thread, and its start is not timed."""

    def __init__(self, stage):
        self.stage = stage
        self._process = None

    async def open(self):
        env, quiet = self.stage.process_env | {"PYTHONUNBUFFERED": "1"}, asyncio.subprocess.DEVNULL
        self._process = await asyncio.create_subprocess_exec(
            *COMMAND, "chat", env=env, cwd=self.stage.folder, stderr=quiet, **PIPES
        )
        self.stage.processes.append(self._process)
        await self.ask(cases.CALCULATION)
        await self.ask(cases.GREETING)  # So that the next question goes to the supervisor, as in a new thread.

    async def close(self):
        if self._process:
            self._process.stdin.close()
            await self._process.communicate()

    async def stall(self):
        """It serves one person, and has no /healthz."""

    async def new_thread(self):
        self.stage.model.brain = script.ideal
        await self.close()
        await self.open()

    async def ask(self, case, files=()):
        for name, data in files:
            (self.stage.folder / name).write_bytes(data)
        return await self._type("".join(f"/file {name}\n" for name, _ in files) + case.question, case)

    async def ask_many(self, case, times):
        """One after another."""
        return sum([await self.ask(case) for _ in range(times)])

    async def command(self, case):
        return await self._type(f"/crew {case.question}", case)

    async def _type(self, line, case):
        """An unknown command follows, and its refusal marks the end of what the line printed."""
        began, mark = time.perf_counter(), f"end{time.monotonic_ns()}"
        self._process.stdin.write(f"{line}\n/crew {mark}\n".encode())
        printed = b""
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while mark.encode() not in printed and (more := await self._process.stdout.read(2**20)):
                printed += more
        seconds, text = time.perf_counter() - began, printed.decode()
        saved = [Upload(path, Path(path).read_bytes()) for path in re.findall(r"^Saved (.+)$", text, re.MULTILINE)]
        if not case.answered_by(text, saved):
            raise MeasurementError(f"The terminal did not answer {case.question!r} rightly: {text[:1000]!r}")
        return seconds
