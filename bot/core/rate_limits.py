"""Sharing a platform's rate limits. Calls are not paced until one is throttled; then answers take priority."""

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

RECOVERY_SECONDS = 3  # Optional calls wait this long after a cooldown, so that the allowance builds up for answers.
MAX_PENDING_ANSWERS = 4  # With more in one bucket, optional calls are skipped to save its allowance for them.


@dataclass
class _Cooldown:
    until: float = 0
    waiting: int = 0
    gate: FairGate = field(default_factory=lambda: FairGate(1))


class RateLimiter:
    """A bucket is the set of calls that one rate limit applies to, such as a channel's posts."""

    def __init__(self) -> None:
        self._cooldowns: dict[Hashable, _Cooldown] = {}
        self._pending_answers: Counter[Hashable] = Counter()

    @contextmanager
    def answer_pending(self, bucket: Hashable) -> Iterator[None]:
        self._pending_answers[bucket] += 1
        try:
            yield
        finally:
            self._pending_answers[bucket] -= 1
            if not self._pending_answers[bucket]:
                del self._pending_answers[bucket]

    async def call_required(self, bucket: Hashable, person: str, call: Callable[[], Awaitable[T]]) -> T:
        """Retry until the call is not throttled. After a throttle, calls go one at a time, round-robin by person."""
        if self._is_open(bucket):
            try:
                return await call()
            except Throttled as error:
                self._start_cooldown(bucket, error)
        cooldown = self._cooldowns[bucket]
        cooldown.waiting += 1
        try:
            async with cooldown.gate.slot(person):
                while True:
                    await asyncio.sleep(cooldown.until - time.monotonic())
                    try:
                        return await call()
                    except Throttled as error:
                        self._start_cooldown(bucket, error)
        finally:
            cooldown.waiting -= 1

    async def call_optional(self, bucket: Hashable, call: Callable[[], Awaitable[object]]) -> bool:
        """Try once, unless answers need the allowance. False if the call was skipped or failed."""
        if self._pending_answers[bucket] > MAX_PENDING_ANSWERS or not self._is_open(bucket, RECOVERY_SECONDS):
            return False
        try:
            await call()
        except PlatformError as error:
            if isinstance(error, Throttled):
                self._start_cooldown(bucket, error)
            return False
        return True

    def _is_open(self, bucket: Hashable, margin: float = 0) -> bool:
        cooldown = self._cooldowns.get(bucket)
        return not cooldown or (not cooldown.waiting and time.monotonic() >= cooldown.until + margin)

    def _start_cooldown(self, bucket: Hashable, error: Throttled) -> None:
        self._cooldowns = {key: old for key, old in self._cooldowns.items() if not self._is_open(key, RECOVERY_SECONDS)}
        cooldown = self._cooldowns.setdefault(bucket, _Cooldown())
        cooldown.until = max(cooldown.until, time.monotonic() + error.retry_after)
