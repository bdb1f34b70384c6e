"""Reading the asking channel for `read_channel`, within bounds. Nothing here can name another channel."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial

import sqlalchemy as sa
from tenacity import RetryCallState

from agents.channel import ChannelHistory, ChannelMessage, query_words, relevance
from agents.errors import CrewError
from agents.figures.prose import blank, find_figures
from agents.retries import retry
from agents.turn import Answer
from bot.core.history import Page, Posted
from bot.core.messages import Thread
from bot.core.platform import PlatformError, Refused, Throttled, Unavailable
from bot.features.grants import Grants, databases_of
from bot.storage import answers, threads
from bot.storage.database import digest
from bot.turn import TurnContext

# Of one read. The next one in the same turn goes on from there.
MAX_CHANNEL_PAGES = 10
MAX_THREAD_PAGES = 40  # What Slack lets us read in a minute. A thread is one page as a rule.
STAGE_SECONDS = 10  # For the channel's pages, and again for its threads.
THREADS_AT_ONCE = 4  # Hides the latency, and stays under Discord's 50 calls a second.
TRIES = 3  # For a call that fails. One that is throttled is retried for as long as there is time.
WITHHELD = "[An answer from a database that this channel does not have now.]"


class ChannelReader:
    """Keeps what one turn has read of one period, so that no page is fetched twice."""

    def __init__(self, context: TurnContext, days: float) -> None:
        self._context = context
        self._reached = time.time()
        self._since = self._reached - days * 86400
        self._cursor: str | None = ""  # None once there are no more pages. On Slack they go on past `_since`.
        self._posted: dict[str, Posted] = {}
        self._active: dict[Thread, float] = {}
        self._unread: dict[Thread, str] = {}  # With the cursor of each one's next page.
        self._lock = asyncio.Lock()

    async def read(self, query: str) -> ChannelHistory:
        """Read some more, and return all so far. Raises `CrewError` if nothing could be read."""
        async with self._lock:
            try:
                await self._list_channel()
            except (PlatformError, TimeoutError) as error:
                if self._cursor == "":
                    raise CrewError(str(error) or "The chat service did not answer in time.") from error
            with suppress(TimeoutError):
                await self._open_threads(query)
            messages, erased = await self._messages()
            more, past = self._cursor is not None, self._reached < self._since
            return ChannelHistory(
                messages,
                reached=self._time(max(self._reached, self._since) if more else self._since),
                complete=past or not more,
                unread_threads=len(self._unread),
                erased_threads=erased,
                unlisted_before=self._time(self._reached) if more and past else "",
            )

    async def _list_channel(self) -> None:
        context = self._context
        read = partial(context.platform.read_channel, context.thread, context.member.id, self._since)
        async with asyncio.timeout(STAGE_SECONDS) as timer:
            for _ in range(MAX_CHANNEL_PAGES):
                if self._cursor is None:
                    return
                page = await self._fetch(partial(read, self._cursor), timer)
                self._cursor, self._reached = page.cursor or None, page.reached
                self._unread |= {thread: "" for thread in page.threads if thread not in self._active}
                self._active |= page.threads

    async def _open_threads(self, query: str) -> None:
        """Those whose root matches the query come first, and then the latest."""
        roots = [self._posted[each.id].message.text if each.id in self._posted else "" for each in self._unread]
        scores = dict(zip(self._unread, relevance(roots, query_words(query)), strict=True))
        queue = sorted(self._unread, key=lambda thread: (scores[thread], self._active[thread]))
        allowance = iter(range(MAX_THREAD_PAGES))

        async def work() -> None:
            while queue and next(allowance, None) is not None:
                thread = queue.pop()
                read = partial(self._context.platform.read_thread, thread, self._since, self._unread[thread])
                try:
                    page = await self._fetch(read, timer)
                except Refused:  # Deleted since it was listed, or closed to us. It counts as unread.
                    continue
                except PlatformError:
                    return
                if page.cursor:
                    self._unread[thread] = page.cursor
                    queue.append(thread)
                else:
                    del self._unread[thread]

        async with asyncio.timeout(STAGE_SECONDS) as timer, asyncio.TaskGroup() as workers:
            for _ in range(THREADS_AT_ONCE):
                workers.create_task(work())

    async def _fetch(self, read: Callable[[], Awaitable[Page]], timer: asyncio.Timeout) -> Page:
        def stop(state: RetryCallState) -> bool:
            failed = state.outcome and isinstance(state.outcome.exception(), Unavailable)
            too_late = asyncio.get_running_loop().time() + state.upcoming_sleep > (timer.when() or 0)
            return too_late or bool(failed and state.attempt_number >= TRIES)

        page = await retry(read, (Throttled, Unavailable), stop)
        self._posted |= {posted.message.id: posted for posted in page.messages}
        return page

    async def _messages(self) -> tuple[list[ChannelMessage], int]:
        """With the number of threads whose messages had to be left out."""
        asking = self._context.turn.message.id
        found = [posted for id, posted in sorted(self._posted.items()) if id != asking]
        found.sort(key=lambda posted: posted.message.sent_at)  # Within a millisecond, Discord's ids give the order.
        kept, ours = await self._context.db.run(_remembered, found)
        # A later answer in the same thread may repeat what a query gave.
        answered = {each.message.thread.key for each in kept if each.message.id in ours}
        work = await self._context.db.run(answers.work_by_thread, answered)
        queried = {thread: databases_of(entries) for thread, entries in work.items()}
        granted = set((await Grants(self._context).current()).names if any(queried.values()) else ())
        ids = {posted.message.id for posted in kept}
        erased = {posted.message.thread.key for posted in found if posted.message.id not in ids}
        messages = []
        for posted in kept:
            said, answer = posted.message, ours.get(posted.message.id)
            if answer and not queried[said.thread.key] <= granted:
                answer = Answer(WITHHELD)
            text = answer.text if answer else "" if posted.ours else said.in_full
            author = "Threadcrew" if answer else said.author_name or "someone"
            thread = said.id if said.thread.id == said.thread.channel else said.thread.id  # A DM with no threads.
            if text:
                evidence = _traced(answer) if answer else None
                reply = thread != said.id
                messages.append(
                    ChannelMessage(thread, reply, author, self._time(said.sent_at), posted.url, text, evidence)
                )
        return messages, len(erased)

    def _time(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, self._context.timezone):%a %Y-%m-%d %H:%M}"


def _remembered(db: sa.Connection, found: Sequence[Posted]) -> tuple[list[Posted], dict[str, Answer]]:
    """The messages that were not forgotten with their thread, and our answers among them."""
    forgotten = {key: threads.forgotten_at(db, digest(key)) for key in {each.message.thread.key for each in found}}
    kept = [each for each in found if each.message.sent_at > forgotten[each.message.thread.key]]
    ours = [each.message for each in kept if each.ours]
    return kept, answers.by_message(db, {said.thread.key for said in ours}, [said.id for said in ours])


def _traced(answer: Answer) -> str:
    """A model wrote the answer, so only the figures that were traced at the time are evidence."""
    traced = {trace.figure for trace in answer.traces if trace.kind != "picture" and not trace.loose}
    return blank(answer.text, [figure for figure in find_figures(answer.text) if figure.text not in traced])
