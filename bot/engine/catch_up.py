"""Reading what was sent, edited or deleted while the bot was disconnected.

Every channel is read in the background, for as long as that takes. No turn waits for it: a thread with a turn to run
is read by itself first, which is one call as a rule.
"""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import structlog
from tenacity import stop_before_delay

from agents.retries import retry
from bot.core.messages import Deletion, Incoming, Thread
from bot.core.platform import Gone, Inbox, Platform, PlatformError, ReadPlace, Refused, Unavailable
from bot.services import Services
from bot.storage import deletions, marks, posts, threads, turns
from bot.storage.database import digest
from bot.storage.records import Turn
from bot.storage.turns import Heard

DAY = 24 * 3600
OVERLAP_SECONDS = 180  # A dead socket goes unnoticed for a while, and clocks differ.
LOOK_BACK_SECONDS = 30 * DAY  # After a longer outage, nobody still waits for a word on an older mention.
COMPARED_SECONDS = 85 * DAY  # Bounds the pages of a long conversation, and is all that a free Slack workspace shows.
AT_ONCE = 4  # Enough to hide the latency; the rate limit is the real bound.
FAILING_SECONDS = 30  # How long a thread waits while its history fails. After a gap, a rate limit is waited out.
LATE_EVENT_SECONDS = 8  # Slack sends an event to another replica after 3 s without an acknowledgement. Twice that.
SWEPT_SECONDS = 7 * DAY  # Threads that were active this lately are checked unasked; the others, when next used.
SWEEP_BURST = 10
SWEEP_PAUSE_SECONDS = 3  # After the burst. It leaves most of Slack's 50 calls a minute to threads that wait.

T = TypeVar("T")
log = structlog.get_logger()


class CatchUp:
    """For one platform. Its stored watermark is the time up to which every message has been received."""

    def __init__(self, services: Services, platform: Platform) -> None:
        self._services, self._db, self._platform = services, services.db, platform
        self._hours = services.settings.threadcrew_catch_up_hours
        self._watermark = f"heard:{platform.name}"
        self._gap = asyncio.Event()
        self._gap_at = time.time()  # When the latest gap ended.
        self._behind = True
        self._first_since: float | None = None  # When the first gap began.
        self._inbox: asyncio.Future[Inbox] = asyncio.get_running_loop().create_future()
        self._checking = asyncio.Semaphore(AT_ONCE)
        self.unordered = services.db.shared and platform.splits_events

    def note_gap(self) -> None:
        self._gap_at, self._behind = time.time(), True
        self._gap.set()

    def too_old(self, message: Incoming) -> str | None:
        """What to say in place of an answer. Its age counts up to our return, however long the reading then takes."""
        if self._hours and message.sent_at < self._gap_at - self._hours * 3600:
            return (
                f"I was offline when you sent this, and for over {self._hours:g} hours after, so I did not act on it."
            )
        return None

    async def advance_watermark(self) -> None:
        if self._platform.ready and not self._behind:
            await self._db.run(marks.put, self._watermark, time.time())

    def holds(self, turn: Turn, heard: Heard) -> bool:
        """Whether the turn's thread must be checked first, since we may lack an earlier message or a change to one."""
        message = turn.message
        if turn.stop_reason or turn.reply or not message.thread.id:
            return False
        if message.starts_thread and turn.created_at >= self._gap_at:
            return False
        return self._spans_gap(heard) or (
            self.unordered and not (turn.attempt or message.starts_thread) and heard.checked_at < turn.created_at
        )

    async def check(self, key: str) -> None:
        """Bring one thread up to date. If the platform cannot say, the thread goes on with what we hold."""
        thread, heard = await self._db.run(threads.place, key), await self._db.run(turns.heard, key)
        if not (thread and heard):
            return
        after_gap = self._spans_gap(heard)
        # Without a gap, only an event on its way to another replica can be missing. That is too rare to wait long for.
        with contextlib.suppress(TimeoutError, PlatformError):
            async with self._checking if after_gap else asyncio.timeout(LATE_EVENT_SECONDS):
                await self._compare(thread, heard, after_gap)

    async def run(self, inbox: Inbox) -> None:
        self._inbox.set_result(inbox)
        while await self._gap.wait():
            await retry(self._read_places, Exception)
            if not self._gap.is_set():
                self._behind = False
                log.info("caught up", platform=self._platform.name)
                await retry(self._sweep, Exception)

    def _spans_gap(self, heard: Heard) -> bool:
        # We may have missed an earlier mention in a thread that began without us, unless every channel has been read.
        whole_from = 0 if heard.adopted and self._behind else heard.opened_at
        return max(heard.checked_at, whole_from) < self._gap_at

    async def _since(self) -> float | None:
        """From when messages may be missing. None if none are to be looked for."""
        watermark = await self._db.run(marks.get, self._watermark)
        if not (watermark and self._hours):
            self._first_since = self._gap_at
            return None
        since: float = max(watermark - OVERLAP_SECONDS, time.time() - LOOK_BACK_SECONDS)
        self._first_since = self._first_since or since
        return since

    async def _read_places(self) -> None:
        """Each place has a mark of its own, so that a restart goes on with those that have waited longest."""
        self._gap.clear()
        began, prefix = time.time(), f"read:{self._platform.name}:"
        try:
            if since := await self._since():
                known = await self._db.run(threads.recent, self._platform.name)
                places = {
                    prefix + digest(name): read for name, read in (await self._platform.missed(since, known)).items()
                }
                read_at = await self._db.run(marks.starting, prefix)
                queue = iter(sorted(places, key=lambda mark: max(read_at.get(mark, 0), since)))
                failures: list[Exception] = []

                async def work() -> None:
                    for mark in queue:
                        try:
                            await self._read_place(mark, places[mark], since)
                        except Exception as error:  # The other places need not wait for this one.
                            failures.append(error)

                await asyncio.gather(*(work() for _ in range(AT_ONCE)))
                if failures:
                    raise failures[0]
            await self._db.run(marks.put, self._watermark, began)
            await self._db.run(marks.expire, prefix, began - DAY)
        except Exception as error:
            log.warning("catching up failed", platform=self._platform.name, exc_info=error)
            raise

    async def _read_place(self, mark: str, read: ReadPlace, since: float) -> None:
        read_at, now = await self._db.run(marks.get, mark) or 0, time.time()
        if read_at < self._gap_at:  # Otherwise an earlier try, or another replica, has read it.
            for message in await read(max(since, read_at - OVERLAP_SECONDS)):
                await (await self._inbox).receive(message)
            await self._db.run(marks.put, mark, now)

    async def _sweep(self) -> None:
        """Find what was deleted during the gap, also in threads where nobody asks again."""
        recent = await self._db.run(threads.recent, self._platform.name, time.time() - SWEPT_SECONDS)
        checked = 0
        for thread in recent:
            if self._gap.is_set():
                return
            if (heard := await self._db.run(turns.heard, thread.key)) and self._spans_gap(heard):
                await self.check(thread.key)
                if (checked := checked + 1) >= SWEEP_BURST:
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._gap.wait(), SWEEP_PAUSE_SECONDS)

    async def _compare(self, thread: Thread, heard: Heard, after_gap: bool) -> None:
        inbox, now = await self._inbox, time.time()
        if self._first_since is None:
            await self._since()
        since = max(self._first_since or 0, heard.checked_at - OVERLAP_SECONDS)
        # A message that has only just arrived may not be listed yet, so only those from before the gap are compared.
        written = await self._db.run(turns.written, thread.key, now - COMPARED_SECONDS) if after_gap else []
        held = {turn.message.id: turn.message for turn in written if turn.created_at < self._gap_at}
        start, posted = (
            min([since, *(said.sent_at for said in held.values())]),
            await self._db.run(posts.any_in, thread.key),
        )
        read = partial(self._platform.messages, thread, start, posted=posted, patient=after_gap)
        try:
            found = {said.id: said for said in await _despite_failures(read)}
        except Gone:
            if held:
                await inbox.deleted(Deletion(thread.platform, thread=thread.key))
        except Refused:
            pass
        else:
            for said in (said for said in reversed(held.values()) if said.id not in found):
                if not await _despite_failures(partial(self._platform.was_deleted, said)):
                    break  # Nor can we be sure of an older one.
                await inbox.deleted(Deletion(thread.platform, said.id, thread.channel))
            for said in held.values():
                if said.id in found and deletions.as_edited(said, found[said.id]) != said:
                    await inbox.edited(found[said.id])
            for said in found.values():
                if said.id not in held and said.sent_at >= since and not said.by_app:
                    await inbox.receive(said)
        await self._db.run(threads.update, thread.key, checked_at=now)


async def _despite_failures(read: Callable[[], Awaitable[T]]) -> T:
    return await retry(read, Unavailable, stop_before_delay(FAILING_SECONDS))
