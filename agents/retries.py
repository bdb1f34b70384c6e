"""Retries with exponential back-off."""

import random
import time
from asyncio import sleep
from collections.abc import Awaitable, Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_never

from agents.errors import CrewError

FIRST_PAUSE = 0.5  # Seconds. It doubles with each failure.
MAX_PAUSE = 30  # Short enough that the bot is back soon after an outage.
MAX_WAIT = 66  # Seconds that a person can be kept waiting: enough for a per-minute rate limit to reset, with jitter.
TRIES = 3
TRIES_WHEN_SILENT = 2  # Each of these costs a whole time-out.
TRIES_WHEN_THROTTLED = 5  # The service is healthy, and many turns may be competing for it.

T = TypeVar("T")
log = structlog.get_logger()


class Retryable(Exception):
    """A transient failure. `error` is raised if it still occurs after `tries` tries."""

    def __init__(self, error: CrewError, tries: int = TRIES, wait: float | None = None) -> None:
        super().__init__(error)
        self.error, self.tries, self.retry_after = error, tries, wait


def backoff(failures: int) -> float:
    """Seconds to pause after this many failures in a row. Jitter spreads out callers that failed together."""
    return min(FIRST_PAUSE * 2.0 ** min(failures - 1, 16), MAX_PAUSE) * random.uniform(0.5, 1)


async def retry(
    call: Callable[[], Awaitable[T]],
    on: type[Exception] | tuple[type[Exception], ...],
    stop: Callable[[RetryCallState], bool] = stop_never,
) -> T:
    """Repeat `call` while it raises `on`, until tenacity's `stop` condition holds. The last error is then raised.

    An error's `retry_after` attribute, if it has one, replaces the back-off.
    """
    retrying = AsyncRetrying(sleep, stop, _pause, retry_if_exception_type(on), before_sleep=_log, reraise=True)
    async for attempt in retrying:
        with attempt:
            result = await call()
    return result


async def retry_transient(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat `call` while it raises `Retryable`, for at most `MAX_WAIT` seconds of pauses."""

    def stop(state: RetryCallState) -> bool:
        return state.attempt_number >= _error(state).tries or state.idle_for + state.upcoming_sleep > MAX_WAIT

    try:
        return await retry(call, Retryable, stop)
    except Retryable as failure:
        raise failure.error from None


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks to wait, if it says."""
    try:
        if "retry-after-ms" in headers:
            return max(0.0, float(headers["retry-after-ms"]) / 1000)
        value = headers["retry-after"]
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time() if ":" in value else float(value))
    except (KeyError, ValueError):
        return None


def _error(state: RetryCallState) -> Any:
    return state.outcome and state.outcome.exception()


def _pause(state: RetryCallState) -> float:
    asked: float | None = getattr(_error(state), "retry_after", None)
    return backoff(state.attempt_number) if asked is None else asked * random.uniform(1, 1.1)


def _log(state: RetryCallState) -> None:
    error = getattr(_error(state), "error", _error(state))
    log.info("retrying", error=type(error).__name__, tried=state.attempt_number, pause=round(state.upcoming_sleep, 2))
