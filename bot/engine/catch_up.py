"""Reading what was sent, edited or deleted while the bot was disconnected.

Every channel is read in the background, for as long as that takes. No turn waits for it: a thread with a turn to run
is read by itself first, which is one call as a rule.
"""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from functools import partial

import structlog

from agents.retries import retry
from bot.core.messages import Incoming, Thread
from bot.core.platform import Inbox, Platform, PlatformError, ReadPlace
from bot.engine.comparing import compare, compare_cited
from bot.services import Services
from bot.storage import deletions, marks, posts, runs, standing, threads, turns
from bot.storage.database import digest
from bot.storage.records import Turn
from bot.storage.turns import Heard

DAY = 24 * 3600
OVERLAP_SECONDS = 180  # A dead socket goes unnoticed for a while, and clocks differ.
COMPARED_SECONDS = 85 * DAY  # Bounds the pages that a turn waits for. Older messages are compared beside it.
AT_ONCE = 4  # Enough to hide the latency; the rate limit is the real bound.
LATE_EVENT_SECONDS = 8  # Slack sends an event to another replica after 3 s without an acknowledgement. Twice that.
SWEPT_SECONDS = 7 * DAY  # Threads that were active this lately are checked first.
SWEEP_BURST = 10
SWEEP_PAUSE_SECONDS = 3  # After the burst, for all replicas together. It leaves most of Slack's 50 calls a minute.
IDLE_PAUSE_SECONDS = 9  # More, before each other thread. They can take hours, so they get a tenth of the calls.
PURGE_POLL_SECONDS = 0.2  # Any replica may run the purge that a schedule waits for.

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
        self._pacing, self._paced = asyncio.Lock(), 0
        self.unordered = services.db.shared and platform.splits_events

    def note_gap(self) -> None:
        self._gap_at, self._behind, self._paced = time.time(), True, 0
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
        if turn.stop_reason or turn.reply:
            return False
        if not message.thread.id:
            return turn.kind == "fire"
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
        if not thread.id:
            await self._check_home(key)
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

    async def _check_home(self, queue: str) -> None:
        """A run rests on its schedule's thread, where a purge may change its question or take its files."""
        if not (home := await self._db.run(runs.home_of, queue)):
            return
        if (heard := await self._db.run(turns.heard, home)) and self._spans_gap(heard):
            await self.check(home)
        while await self._db.run(deletions.is_pending, home):  # noqa: ASYNC110
            await asyncio.sleep(PURGE_POLL_SECONDS)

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
        since: float = watermark - OVERLAP_SECONDS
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
        gap_at, name = self._gap_at, self._platform.name

        async def is_due(thread: Thread) -> bool:
            heard = None if self._gap.is_set() else await self._db.run(turns.heard, thread.key)
            return bool(heard and self._spans_gap(heard))

        async def check(each: Sequence[Thread], pause: float = 0) -> None:
            """If a turn or another replica checks a thread during the wait, the call goes to the next."""
            may_call = False
            for thread in each:
                if not may_call and await is_due(thread):
                    may_call = await self._pause(pause) and await self._may_call(gap_at)
                if may_call and await is_due(thread):
                    await self.check(thread.key)
                    may_call = False

        await check(await self._db.run(threads.recent, name, time.time() - SWEPT_SECONDS))
        for thread, uploads in (await self._db.run(standing.pinned, name)).items():
            await self._compare_unhurried(thread, uploads, gap_at)
        await check(await self._db.run(threads.longest_unchecked, name), IDLE_PAUSE_SECONDS)

    async def _may_call(self, gap_at: float) -> bool:
        """Paces the calls that nobody waits for. False after another gap, whose sweep begins again."""
        async with self._pacing:
            if gap_at != self._gap_at:
                return False
            self._paced += 1
            if self._paced > SWEEP_BURST:
                await self._pause(
                    await self._db.run(marks.next_slot, f"paced:{self._platform.name}", SWEEP_PAUSE_SECONDS)
                )
        return gap_at == self._gap_at

    async def _pause(self, seconds: float) -> bool:
        """False if a gap cuts it short."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._gap.wait()
        return not self._gap.is_set()

    async def _compare(self, thread: Thread, heard: Heard, after_gap: bool) -> None:
        now, gap_at = time.time(), self._gap_at
        if self._first_since is None:
            await self._since()
        since = max(self._first_since or 0, heard.checked_at - OVERLAP_SECONDS)
        # A message that has only just arrived may not be listed yet, so only those from before the gap are compared.
        held = await self._db.run(standing.in_thread, thread, gap_at) if after_gap else []
        older = [said for said in held if said.sent_at < now - COMPARED_SECONDS]
        for said in await self._read(thread, held[len(older) :], since, patient=after_gap):
            if said.sent_at >= since and not said.by_app:
                await (await self._inbox).receive(said)
        await self._db.run(threads.update, thread.key, checked_at=now)
        if after_gap:
            self._services.background.start(self._compare_unhurried(thread, older, gap_at))

    async def _compare_unhurried(self, thread: Thread, held: Sequence[Incoming], gap_at: float) -> None:
        """These messages, and those that the thread's answers cite, which take a call each."""
        with contextlib.suppress(PlatformError):
            if held and await self._may_call(gap_at):
                await self._read(thread, held, time.time(), patient=True)
        for url in await self._db.run(standing.cited, thread.key):
            if self._platform.linked_threads(thread.workspace, url) and await self._may_call(gap_at):
                with contextlib.suppress(PlatformError):
                    await compare_cited(self._platform, await self._inbox, url)

    async def _read(self, thread: Thread, held: Sequence[Incoming], since: float, *, patient: bool) -> list[Incoming]:
        """Compare the `held` messages, and return the thread's others, from `since` on at least."""
        start, posted = min([since, *(said.sent_at for said in held)]), await self._db.run(posts.any_in, thread.key)
        read = partial(self._platform.messages, thread, start, posted=posted, patient=patient)
        return await compare(self._platform, await self._inbox, thread, held, read)
