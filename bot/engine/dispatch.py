"""Dispatching threads to the runner within one process."""

from collections.abc import Collection
from typing import Protocol

from agents.tasks import Background
from bot.engine.runner import Runner


class Dispatcher(Protocol):
    async def wake(self, thread: str) -> None:
        """The thread has a new turn to run."""

    async def ensure_running(self, threads: Collection[str]) -> None:
        """These threads have unfinished turns; make sure that each is being run."""

    async def drain(self, seconds: float) -> None:
        """Start nothing more, and give what is running this long. The rest stays stored."""


class LocalDispatcher:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._tasks = Background()
        self._woken: dict[str, bool] = {}  # By running thread: whether it was woken since it last checked for a turn.
        self._draining = False

    async def wake(self, thread: str) -> None:
        if thread not in self._woken:
            self._tasks.start(self._serve(thread))
        self._woken[thread] = True

    async def ensure_running(self, threads: Collection[str]) -> None:
        for thread in threads:
            if thread not in self._woken:
                await self.wake(thread)

    async def drain(self, seconds: float) -> None:
        self._draining = True
        await self._tasks.finish(seconds)

    async def _serve(self, thread: str) -> None:
        try:
            while self._woken[thread] and not self._draining:
                self._woken[thread] = False
                if await self._runner.run_next(thread):
                    self._woken[thread] = True
        finally:
            del self._woken[thread]
