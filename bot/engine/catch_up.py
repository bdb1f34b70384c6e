"""Picking up what was said while we could not hear."""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import Awaitable, Callable

import structlog

from bot.core.messages import Incoming
from bot.core.platform import Platform
from bot.services import Services
from bot.storage import marks, threads

OVERLAP_SECONDS = 180  # A dead socket goes unnoticed for a while, and clocks differ.
HOLD_SECONDS = 10  # How long new messages wait, so that older ones in their thread are answered first.
WATCHED_THREADS = 200
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 30
UNPLACED_MESSAGES = 1000

log = structlog.get_logger()


class CatchUp:
    """For one platform."""

    def __init__(self, services: Services, platform: Platform) -> None:
        self._services = services
        self._platform = platform
        self._mark = f"heard:{platform.name}"
        self._gap = asyncio.Event()
        self._behind = True
        self._unplaced: deque[Incoming] = deque(maxlen=UNPLACED_MESSAGES)
        self._released = asyncio.Event()

    @property
    def holding(self) -> bool:
        """While this holds, no turn may begin: an older message of its thread may be yet to come."""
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
        """A message that was passed over may follow up a mention that has yet to be picked up."""
        if self._behind:
            self._unplaced.append(message)

    async def keep_time(self) -> None:
        if self._platform.ready and not self._behind:
            await self._services.db.run(marks.put, self._mark, time.time())

    async def run(self, receive: Callable[[Incoming], Awaitable[None]]) -> None:
        pause = FIRST_PAUSE
        while await self._gap.wait():
            self._gap.clear()
            try:
                await self._read(receive)
            except Exception as error:  # New messages stay held, for as long as they can be.
                log.warning("catching up failed", platform=self._platform.name, exc_info=error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)
                self._gap.set()
            if not self._gap.is_set():
                self._behind, pause = False, FIRST_PAUSE
                self._released.set()

    async def _read(self, receive: Callable[[Incoming], Awaitable[None]]) -> None:
        db, now = self._services.db, time.time()
        heard = await db.run(marks.get, self._mark)
        hours = self._services.settings.threadcrew_catch_up_hours
        if heard and hours:
            watched = await db.run(threads.recent, self._platform.name, WATCHED_THREADS)
            for message in await self._platform.missed(max(heard - OVERLAP_SECONDS, now - hours * 3600), watched):
                await receive(message)
        unplaced = list(self._unplaced)
        for message in unplaced:
            await receive(message)
        self._unplaced.clear()
        await db.run(marks.put, self._mark, now)
