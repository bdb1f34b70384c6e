"""Owners for asyncio tasks."""

import asyncio
from collections import Counter
from collections.abc import Callable, Coroutine, Hashable
from typing import Any, Generic, Self, TypeVar

import structlog

T = TypeVar("T")
log = structlog.get_logger()


class Background:
    """A set of background tasks. It keeps a reference to each, logs its failure, and cancels it at shutdown."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.finish()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work, name=getattr(work, "__qualname__", None))
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def finish(self, seconds: float = 0) -> None:
        """Wait this long for what is running, then cancel the rest."""
        if self._tasks and seconds:
            await asyncio.wait(self._tasks, timeout=seconds)
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            code = getattr(error, "code", None)  # Slack's or Discord's own, since the log leaves out the message.
            log.warning("background work failed", work=task.get_name(), code=code, exc_info=error)


class SingleFlight(Generic[T]):
    """Concurrent calls with the same key share one task, which is cancelled only when its last caller is."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[T]] = {}
        self._callers: Counter[Hashable] = Counter()

    async def run(self, key: Hashable, call: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(call())
        self._callers[key] += 1
        try:
            return await asyncio.shield(self._tasks[key])
        finally:
            self._callers[key] -= 1
            if not self._callers[key]:
                del self._callers[key]
                self._tasks.pop(key).cancel()

    async def cancel(self) -> None:
        await cancel_and_wait(*self._tasks.values())


async def cancel_and_wait(*tasks: asyncio.Task[Any]) -> None:
    """Returns once the tasks have ended. Their results and errors are dropped."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
