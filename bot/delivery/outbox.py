"""One turn's messages, each arriving once: across time-outs, retries and restarts."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import replace
from typing import TypeVar

from bot.core.messages import Outgoing, Sent, Thread
from bot.core.platform import PlatformError, Refused, Unavailable
from bot.services import Services
from bot.storage import posts, turns
from bot.storage.database import StorageError
from bot.storage.posts import Post
from bot.storage.records import Turn

T = TypeVar("T")

OUTAGE_SECONDS = 12 * 3600  # How long an answer waits for its platform to come back.
LONGEST_PAUSE = 30
CLOCK_MARGIN = 60  # A button press is timed by our clock, history by the platform's.


def lane(thread: Thread, operation: str) -> Hashable:
    """Slack limits posts by channel and everything else by workspace; Discord limits each thread apart."""
    if thread.platform != "slack":
        return thread.key, operation
    return thread.workspace, operation, thread.channel if operation == "post" else None


class Outbox:
    """Messages come here with their part's name as the key, such as "receipt" or "answer 0"."""

    def __init__(self, services: Services, turn: Turn, posted: Iterable[Post] = ()) -> None:
        self.services = services
        self._turn = turn
        self.thread = turn.message.thread
        self.platform = services.platform(self.thread.key)
        self._posts = {post.part: post for post in posted}
        self._opened = not self.thread.id
        self._unopenable: Refused | None = None
        self._failed_records: set[Post] = set()
        self._shaky: set[str] = set()  # Parts with an edit that may yet arrive, over anything written since.
        self._opening = asyncio.Lock()
        self._doubtful = turn.resumed  # Something may have arrived that is not on record.
        self._strays: list[Sent] | None = None if turn.resumed else []

    @property
    def unrecorded(self) -> list[Post]:
        """The turn may not end without these: an answer on record as a draft would be removed."""
        return [post for post in self._posts.values() if post in self._failed_records]

    def id_of(self, part: str) -> str | None:
        return self._posts[part].message_id if part in self._posts else None

    async def patiently(self, operation: str, call: Callable[[], Awaitable[T]], seconds: float = OUTAGE_SECONDS) -> T:
        """Make a call that is safe to repeat, sitting out rate limits, and outages of up to `seconds`."""
        deadline = time.monotonic() + seconds
        pause = 0.25
        while True:
            try:
                return await self.services.traffic.insist(lane(self.thread, operation), self._turn.message.author, call)
            except Unavailable:
                if time.monotonic() + pause > deadline:
                    raise
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE)

    async def open(self) -> None:
        async with self._opening:
            if self._unopenable:
                raise self._unopenable
            if not self._opened:
                try:
                    await self.platform.open_thread(self._turn.message)
                except Refused as refusal:
                    self._unopenable = refusal
                    raise
                self._opened = True

    async def send(self, message: Outgoing, *, over: str | None = None, seconds: float = OUTAGE_SECONDS) -> str:
        """See to it that the message is in the thread, once. It takes the place of part `over` if it can."""
        part = message.key
        if part not in self._posts:
            keyed = self._keyed(message)
            operation = "upload" if message.file else "post"
            message_id = await self._find(keyed, seconds) or await self._replace(over, keyed, seconds)
            message_id = message_id or await self.patiently(operation, lambda: self._post(keyed, seconds), seconds)
            await self._record(Post(self._turn.id, part, message_id, provisional=False))
        return self._posts[part].message_id

    async def offer(self, message: Outgoing, *, lasting: bool = False) -> bool:
        """Post or update progress, if that can be done now. Unless `lasting`, it goes when the turn ends."""
        part, keyed = message.key, self._keyed(message)
        known = self._posts.get(part)

        async def show() -> None:
            await self._confirm()
            await self.open()
            if known:
                try:
                    await self.platform.edit(self.thread, known.message_id, keyed)
                except (Unavailable, asyncio.CancelledError):
                    self._shaky.add(part)
                    raise
            message_id = known.message_id if known else await self._risk(self.platform.post(self.thread, keyed))
            await self._record(Post(self._turn.id, part, message_id, provisional=not lasting))

        operation = "draft" if message.kind == "draft" else "edit" if known else "post"
        return await self.services.traffic.attempt(lane(self.thread, operation), show)

    async def withdraw(self, part: str) -> None:
        if post := self._posts.pop(part, None):
            await remove(self.services, self.thread, post)

    async def tidy(self) -> None:
        """Remove what was provisional. What cannot go now stays on record, and housekeeping tries again."""
        for part in [part for part, post in self._posts.items() if post.provisional]:
            await self.withdraw(part)
        if self._doubtful:
            with contextlib.suppress(PlatformError):
                self._strays = await self._read_strays(seconds=0) if self._strays is None else self._strays
            for stray in self._strays or ():
                if stray.unfinished and stray.id not in {post.message_id for post in self._posts.values()}:
                    await self._record(Post(self._turn.id, stray.id, stray.id, provisional=True))
                    await self.withdraw(stray.id)

    async def _post(self, message: Outgoing, seconds: float) -> str:
        if found := await self._find(message, seconds):
            return found
        await self.open()
        await self._confirm()
        return await self._risk(self.platform.post(self.thread, message))

    async def _replace(self, part: str | None, message: Outgoing, seconds: float) -> str | None:
        draft = self._posts.get(part or "")
        if not draft:
            return None
        await self._confirm()
        if draft.part not in self._shaky:
            with contextlib.suppress(PlatformError):
                await self._risk(self.platform.edit(self.thread, draft.message_id, message))
                return draft.message_id
        if found := await self._find(message, seconds):
            return found
        await self.withdraw(draft.part)
        return None

    async def _risk(self, call: Awaitable[T]) -> T:
        """Make a call that may take effect without our hearing of it."""
        try:
            return await call
        except (Unavailable, asyncio.CancelledError):
            self._doubtful, self._strays = True, None
            raise

    async def _find(self, message: Outgoing, seconds: float) -> str | None:
        if self._strays is None:
            self._strays = await self._read_strays(seconds)
        for stray in self._strays:
            if not stray.unfinished and stray.tag == self.platform.tag(message):
                self._strays.remove(stray)
                return stray.id
        return None

    async def _read_strays(self, seconds: float) -> list[Sent]:
        since = self._turn.message.sent_at - CLOCK_MARGIN
        try:
            found = await self.patiently("history", lambda: self.platform.sent(self.thread, since), seconds)
        except Refused:
            return []  # Without history, a reply twice is better than none.
        known = await self.services.db.run(posts.of_others, self.thread.key, self._turn.id)
        known |= {post.message_id for post in self._posts.values() if not post.provisional}
        return [sent for sent in found if sent.id not in known]

    async def _confirm(self) -> None:
        """A replica that was only paused must not post for a turn that another has taken over."""
        if self.services.db.shared and self._turn.attempt:
            await self.services.db.run(turns.confirm, self._turn)

    async def _record(self, post: Post) -> None:
        if self._posts.get(post.part) != post:
            self._posts = {part: old for part, old in self._posts.items() if old.message_id != post.message_id}
            self._posts[post.part] = post
            try:
                await self.services.db.run(posts.put, post)
            except StorageError:  # The rest of the reply must still go out.
                self._failed_records.add(post)

    def _keyed(self, message: Outgoing) -> Outgoing:
        return replace(message, key=f"{self._turn.message.id}/{message.key}")


async def remove(services: Services, thread: Thread, post: Post) -> None:
    """Delete a provisional message and its record."""

    async def delete() -> None:
        with contextlib.suppress(Refused):
            await services.platform(thread.key).delete(thread, post.message_id)

    if await services.traffic.attempt(lane(thread, "delete"), delete):
        await services.db.run(posts.remove, post)
