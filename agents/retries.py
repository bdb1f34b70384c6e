"""Trying a service again, a bounded number of times."""

import random
import time
from asyncio import sleep
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import TypeVar

import structlog

from agents.errors import CrewError

FIRST_PAUSE = 0.5  # Seconds at most, doubling with each try.
MAX_WAIT = 60  # Seconds of pauses in all: enough for a per-minute limit to reset, and someone is waiting.
TRIES = 3
TRIES_WHEN_SILENT = 2  # Each of these costs a whole time-out.
TRIES_WHEN_THROTTLED = 5  # The service is well, and many turns may be competing for it.

T = TypeVar("T")
log = structlog.get_logger()


class Retryable(Exception):
    """A failure that may pass. `error` is raised if it has not after `tries` tries."""

    def __init__(self, error: CrewError, tries: int = TRIES, wait: float | None = None) -> None:
        super().__init__(error)
        self.error, self.tries, self.wait = error, tries, wait


async def persist(attempt: Callable[[], Awaitable[T]]) -> T:
    """Repeat `attempt` while it raises `Retryable`, never sooner than the service asked."""
    tried, waited = 0, 0.0
    while True:
        tried += 1
        try:
            return await attempt()
        except Retryable as failure:
            # The jitter keeps turns that failed together from coming back together.
            backoff = FIRST_PAUSE * 2 ** (tried - 1) * random.uniform(0.5, 1)
            pause = backoff if failure.wait is None else failure.wait * random.uniform(1, 1.1)
            waited += backoff if failure.wait is None else failure.wait
            if tried >= failure.tries or waited > MAX_WAIT:
                raise failure.error from None
            log.info("retrying", error=type(failure.error).__name__, tried=tried, pause=round(pause, 2))
        await sleep(pause)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks to wait, if it says."""
    try:
        if "retry-after-ms" in headers:
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        value = headers["retry-after"]
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time() if ":" in value else float(value))
    except (KeyError, ValueError):
        return None
