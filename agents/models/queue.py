"""The line in front of a model. Its calls share what the service has said of its limits, and people take turns."""

import asyncio
from asyncio import sleep
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

import structlog

from agents.fairness import FairGate
from agents.models.failures import Transient
from agents.retries import backoff

# Once a service has refused a call, calls start a gap apart. A rate limit widens the gap and each call narrows it, so
# it settles at the service's rate, which few services state and other programs on the same key change.
FIRST_GAP = 0.04  # A gap that is too narrow is mended in a few refusals, but one too wide takes hundreds of calls.
MAX_GAP = 1.0  # Slower limits are kept by the waits that the service names.
WIDEN, NARROW = 1.4, 0.99
FEW_CALLS = 4  # A refusal within this many calls of the last shows that the gap is far too narrow, and doubles it.
CALM_SECONDS = 60  # Limits are per minute as a rule. After this long without a refusal, there is no gap.
MAX_BACKOFF = 8  # Seconds. People are waiting, so the end of an outage must be noticed soon.

T = TypeVar("T")
log = structlog.get_logger()


class Queue:
    def __init__(self) -> None:
        self._gate = FairGate(1)
        self._refusal: Transient | None = None  # The latest, while calls are paced.
        self._waiting = 0
        self._started = 0  # Calls since the last refusal.
        self._refusals = 0  # Since a call was last served. Calls that were refused together count once.
        self._refused_at = self._paused_until = self._started_at = self._gap = 0.0

    async def run(
        self, attempt: Callable[[], Awaitable[T]], person: str, until: float, on_wait: Callable[[str], None]
    ) -> T:
        """Repeat `attempt` while it raises `Transient`. That is raised when no try can start before `until`.

        An error that has used up its tries is raised as final. `on_wait` is given the reason for each wait.
        """
        failures = tries = 0
        while True:
            if self._refusal:
                await self._take_turn(self._refusal, person, until, on_wait)
            began = monotonic()
            try:
                result = await attempt()
            except Transient as failure:
                failures, tries = failures + 1, tries + bool(failure.tries)
                if failure.tries and tries >= failure.tries:
                    raise failure.final() from None
                if failure.shared:
                    self._pause(failure, began)
                    continue
                # One prompt can make a server fail, and must not hold up the others.
                pause = min(backoff(failures), MAX_BACKOFF)
                if monotonic() + pause > until:
                    raise
                on_wait(failure.reason)
                await sleep(pause)
            else:
                self._refusals = 0
                return result

    @property
    def _next_start(self) -> float:
        return max(self._paused_until, self._started_at + self._gap)

    async def _take_turn(self, refusal: Transient, person: str, until: float, on_wait: Callable[[str], None]) -> None:
        if self._paused_until > until:
            raise refusal.again()
        if self._waiting or self._next_start > monotonic():
            on_wait(refusal.reason)
        self._waiting += 1
        try:
            async with asyncio.timeout(until - monotonic()), self._gate.slot(person):
                while (start := self._next_start) > monotonic():
                    if start > until:
                        raise TimeoutError
                    await sleep(start - monotonic())
                self._started_at, self._gap = monotonic(), self._gap * NARROW
                self._started += 1
        except TimeoutError:
            raise (self._refusal or refusal).again() from None
        finally:
            self._waiting -= 1
        if monotonic() > self._paused_until + CALM_SECONDS and not self._waiting:
            self._refusal, self._gap = None, 0

    def _pause(self, refusal: Transient, began: float) -> None:
        now, self._refusal = monotonic(), refusal
        if began >= self._refused_at:
            self._refused_at, self._refusals = now, self._refusals + 1
            if refusal.throttled:
                self._gap *= 2 if self._started < FEW_CALLS else WIDEN
            self._gap, self._started = min(max(self._gap, FIRST_GAP), MAX_GAP), 0
            log.info("model calls paused", asked=refusal.wait, gap=round(self._gap, 3))
        elif refusal.wait is None:
            return
        wait = min(backoff(self._refusals), MAX_BACKOFF) if refusal.wait is None else refusal.wait
        self._paused_until = max(self._paused_until, now + wait)
