"""Reading the messages that were sent while the bot was disconnected."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable

import structlog

from agents.retries import retry
from bot.core.messages import Incoming
from bot.core.platform import Platform
from bot.services import Services
from bot.storage import marks, threads

OVERLAP_SECONDS = 180  # A dead socket goes unnoticed for a while, and clocks differ.
HOLD_SECONDS = 10  # How long new messages wait, so that older ones in their thread are answered first.
WATCHED_THREADS = 200
MAX_IGNORED_MESSAGES = 1000

log = structlog.get_logger()


class CatchUp:
    """For one platform. Its stored watermark is the time up to which every message has been received."""

    def __init__(self, services: Services, platform: Platform) -> None:
        self._services = services
        self._platform = platform
        self._watermark = f"heard:{platform.name}"
        self._gap = asyncio.Event()
        self._behind = True
        self._ignored: deque[Incoming] = deque(maxlen=MAX_IGNORED_MESSAGES)
        self._released = asyncio.Event()

    @property
    def holding(self) -> bool:
        """While true, no turn may begin, since an older message of its thread may still be found."""
        return not self._released.is_set()

    async def released(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._released.wait(), HOLD_SECONDS)
        self._released.set()

    def note_gap(self) -> None:
        self._released.clear()
        self._behind = True
        self._gap.set()

    def reconsider(self, message: Incoming) -> None:
        """An ignored message may be a follow-up to a missed mention, so it is received again after the catch-up."""
        if self._behind:
            self._ignored.append(message)

    async def advance_watermark(self) -> None:
        if self._platform.ready and not self._behind:
            await self._services.db.run(marks.put, self._watermark, time.time())

    async def run(self, receive: Callable[[Incoming], Awaitable[None]]) -> None:
        async def attempt() -> None:
            self._gap.clear()
            try:
                await self._read(receive)
            except Exception as error:
                log.warning("catching up failed", platform=self._platform.name, exc_info=error)
                raise

        while await self._gap.wait():
            await retry(attempt, Exception)  # New messages stay held meanwhile, for up to HOLD_SECONDS.
            if not self._gap.is_set():
                self._behind = False
                self._released.set()

    async def _read(self, receive: Callable[[Incoming], Awaitable[None]]) -> None:
        db, now = self._services.db, time.time()
        watermark = await db.run(marks.get, self._watermark)
        hours = self._services.settings.threadcrew_catch_up_hours
        if watermark and hours:
            watched = await db.run(threads.recent, self._platform.name, WATCHED_THREADS)
            for message in await self._platform.missed(max(watermark - OVERLAP_SECONDS, now - hours * 3600), watched):
                await receive(message)
        ignored = list(self._ignored)
        for message in ignored:
            await receive(message)
        self._ignored.clear()
        await db.run(marks.put, self._watermark, now)
