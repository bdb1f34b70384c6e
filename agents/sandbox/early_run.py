"""Running a program up to its first `answer(…)` while the model is still writing the rest.

The result is the same as if the program had started once it was whole. Where it might not be, the early run is dropped.
"""

import ast
import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, Generic, TypeVar

from agents.sandbox import libraries
from agents.tasks import cancel_and_wait

T = TypeVar("T")
Rest = asyncio.Future[str]

ANSWER = "\nanswer("
WAIT_SECONDS = 10  # For the rest of the program. After that its place in the sandbox is given up.


class Outdated(Exception):
    """The rest of the program changes what its start has done, as by adding to a chart that was drawn ahead."""


def before_answer(code: str) -> str:
    """The whole statements before the first top-level `answer(`. Empty if there are none."""
    start = code[: code.find(ANSWER) + 1]
    return start if _parses(start) else ""


def _parses(code: str) -> bool:
    try:
        ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


class EarlyRun(Generic[T]):
    def __init__(self, start: str, run: Callable[[str, Rest], Coroutine[Any, Any, T]]) -> None:
        self._start, self._rest = start, Rest()
        self._task = asyncio.create_task(run(start, self._rest))
        self._task.add_done_callback(lambda task: task.cancelled() or task.exception())  # `finish` may never ask.
        self._timer = asyncio.get_running_loop().call_later(WAIT_SECONDS, self.cancel)

    async def finish(self, code: str) -> T | None:
        """The result of the whole program, or None if that must be run from its beginning."""
        self._timer.cancel()
        try:
            continues = code.startswith(self._start[:-1] + ANSWER) and _parses(code) and not self._task.cancelling()
            if not continues or libraries.named_in(code) != libraries.named_in(self._start):
                return None
            self._rest.set_result(code.removeprefix(self._start))
            return await self._task
        except Outdated:
            return None
        finally:
            await cancel_and_wait(self._task)

    def cancel(self) -> None:
        self._timer.cancel()
        self._task.cancel()
