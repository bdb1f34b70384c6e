"""Sharing a platform's rate limits: nothing is paced in advance, and once throttled, answers go first."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from agents.fairness import FairGate
from bot.core.platform import PlatformError, Throttled

T = TypeVar("T")

STAND_BACK_SECONDS = 3  # Progress stays away this long past a limit, so that the allowance builds up for answers.
CROWD = 4  # With more answers than this due in one lane, its whole burst is theirs.


@dataclass
class _Jam:
    until: float = 0
    waiting: int = 0
    gate: FairGate = field(default_factory=lambda: FairGate(1))


class Traffic:
    """A lane is whatever one limit applies to, such as a channel's posts."""

    def __init__(self) -> None:
        self._jams: dict[Hashable, _Jam] = {}
        self._due: Counter[Hashable] = Counter()

    @contextmanager
    def answer_due(self, lane: Hashable) -> Iterator[None]:
        self._due[lane] += 1
        try:
            yield
        finally:
            self._due[lane] -= 1
            if not self._due[lane]:
                del self._due[lane]

    async def insist(self, lane: Hashable, person: str, call: Callable[[], Awaitable[T]]) -> T:
        """Make a call that must happen. In a jam, calls go singly, and people take turns."""
        if self._clear(lane):
            try:
                return await call()
            except Throttled as limit:
                self._note(lane, limit)
        jam = self._jams[lane]
        jam.waiting += 1
        try:
            async with jam.gate.place(person):
                while True:
                    await asyncio.sleep(jam.until - time.monotonic())
                    try:
                        return await call()
                    except Throttled as limit:
                        self._note(lane, limit)
        finally:
            jam.waiting -= 1

    async def attempt(self, lane: Hashable, call: Callable[[], Awaitable[object]]) -> bool:
        """Make a call that can be done without. False if it gave way or failed."""
        if self._due[lane] > CROWD or not self._clear(lane, STAND_BACK_SECONDS):
            return False
        try:
            await call()
        except PlatformError as error:
            if isinstance(error, Throttled):
                self._note(lane, error)
            return False
        return True

    def _clear(self, lane: Hashable, margin: float = 0) -> bool:
        jam = self._jams.get(lane)
        return not jam or (not jam.waiting and time.monotonic() >= jam.until + margin)

    def _note(self, lane: Hashable, limit: Throttled) -> None:
        self._jams = {key: jam for key, jam in self._jams.items() if not self._clear(key, STAND_BACK_SECONDS)}
        jam = self._jams.setdefault(lane, _Jam())
        jam.until = max(jam.until, time.monotonic() + limit.retry_after)
