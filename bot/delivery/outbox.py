"""Posts each of a turn's messages once, across time-outs, retries and restarts."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from tenacity import stop_before_delay

from agents.retries import retry
from bot.core.messages import ANSWER_PARTS, CLOCK_MARGIN, Outgoing, Sent, Thread
from bot.core.platform import PlatformError, Refused, Unavailable
from bot.services import Services
from bot.storage import posts, redelivery, turns
from bot.storage.database import StorageError
from bot.storage.posts import Post
from bot.storage.records import Turn

T = TypeVar("T")

OUTAGE_SECONDS = 12 * 3600  # How long an answer waits for its platform to come back.
REDELIVERY_SECONDS = 3 * 24 * 3600  # How long it waits to be let back into its channel: a weekend.
REDELIVERY_PAUSE = 2  # Seconds. Later a tenth of the turn's age, which makes about a hundred tries in all.


def bucket_of(thread: Thread, operation: str) -> Hashable:
    """A call's rate-limit bucket. Slack limits posts by channel and the rest by workspace; Discord, by thread."""
    if thread.platform != "slack":
        return thread.key, operation
    return thread.workspace, operation, thread.channel if operation == "post" else None


class Outbox:
    """A message's `key` names its part of the turn, such as "receipt" or "answer 0"."""

    def __init__(self, services: Services, turn: Turn, posted: Iterable[Post] = ()) -> None:
        self.services = services
        self._turn = turn
        self.thread = turn.message.thread
        self.platform = services.platform(self.thread.key)
        self._posts = {post.part: post for post in posted}
        self._opened = not self.thread.id
        self._open_error: Refused | None = None
        self._failed_writes: set[Post] = set()
        self._uncertain_edits: set[str] = set()  # Parts with a timed-out edit, which could overwrite a later one.
        self._opening = asyncio.Lock()
        # A post may have arrived without being recorded.
        self._outcome_unknown = turn.resumed or any(post.message_id == posts.INTENDED for post in self._posts.values())
        self._unrecorded_posts: list[Sent] | None = None if self._outcome_unknown else []  # None until it is read.

    @property
    def unrecorded(self) -> list[Post]:
        """Records that failed to save. They must be saved with the turn, or its answer could be deleted as a draft."""
        return [post for post in self._posts.values() if post in self._failed_writes]

    def id_of(self, part: str) -> str | None:
        return self._posts[part].message_id if part in self._posts else None

    async def call_with_retries(
        self, operation: str, call: Callable[[], Awaitable[T]], seconds: float = OUTAGE_SECONDS
    ) -> T:
        """Retry an idempotent call through rate limits, and through outages of up to `seconds`."""
        required = partial(
            self.services.rate_limiter.call_required, bucket_of(self.thread, operation), self._turn.message.author
        )
        return await retry(lambda: required(call), Unavailable, stop_before_delay(seconds))

    async def open(self) -> None:
        async with self._opening:
            if self._open_error:
                raise self._open_error
            if not self._opened:
                try:
                    await self.platform.open_thread(self._turn.message)
                except Refused as refusal:
                    self._open_error = refusal
                    raise
                self._opened = True

    async def send(self, message: Outgoing, *, over: str | None = None, seconds: float = OUTAGE_SECONDS) -> str:
        """Post the message, idempotently. If possible, it replaces the part named `over` by an edit."""
        part = message.key
        if part not in self._posts:
            keyed = self._keyed(message)
            operation = "upload" if message.file else "post"
            message_id = await self._find(keyed, seconds) or await self._replace(over, keyed, seconds)
            message_id = message_id or await self.call_with_retries(
                operation, lambda: self._post(keyed, seconds), seconds
            )
            await self._record(Post(self._turn.id, part, message_id, provisional=False))
        return self._posts[part].message_id

    async def try_send(self, message: Outgoing, *, permanent: bool = False) -> bool:
        """Post or update progress, if that can be done now. Unless `permanent`, it is deleted when the turn ends."""
        part, keyed = message.key, self._keyed(message)
        known = self._posts.get(part)

        async def show() -> None:
            await self._before_posting()
            await self.open()
            if known:
                try:
                    await self.platform.edit(self.thread, known.message_id, keyed)
                except (Unavailable, asyncio.CancelledError):
                    self._uncertain_edits.add(part)
                    raise
            message_id = (
                known.message_id if known else await self._track_outcome(self.platform.post(self.thread, keyed))
            )
            await self._record(Post(self._turn.id, part, message_id, provisional=not permanent))

        operation = "draft" if message.kind == "draft" else "edit" if known else "post"
        return await self.services.rate_limiter.call_optional(bucket_of(self.thread, operation), show)

    async def withdraw(self, part: str) -> None:
        if post := self._posts.pop(part, None):
            await remove(self.services, self.thread, post)

    async def withdraw_others(self, part: str) -> None:
        """Take down all else that the turn has posted."""
        for post in [post for post in self._posts.values() if post.part != part]:
            await self._record(replace(post, provisional=True))
            await self.withdraw(post.part)

    async def delete_provisional(self) -> None:
        """Delete the provisional messages. Any that fail stay recorded, and housekeeping retries them."""
        for part in [part for part, post in self._posts.items() if post.provisional]:
            await self.withdraw(part)
        if self._outcome_unknown:
            with contextlib.suppress(PlatformError):
                if self._unrecorded_posts is None:
                    self._unrecorded_posts = await self._read_unrecorded_posts(seconds=0)
            for sent in self._unrecorded_posts or ():
                if sent.unfinished and sent.id not in {post.message_id for post in self._posts.values()}:
                    await self._record(Post(self._turn.id, sent.id, sent.id, provisional=True))
                    await self.withdraw(sent.id)

    async def postpone(self, within: float = REDELIVERY_SECONDS) -> bool:
        """Have the turn's stored reply delivered again later. False once the turn is older than `within` seconds."""
        now = time.time()
        age = now - self._turn.created_at
        if age > within or (self._open_error and not self._posts):  # With no thread, the person has been told so.
            return False
        await self.services.db.run(turns.update, self._turn, redeliver_at=now + max(age / 10, REDELIVERY_PAUSE))
        return True

    async def is_holding_up(self) -> bool:
        """Whether another message waits in the thread for this turn to end."""
        return await self.services.db.run(redelivery.has_waiting, self.thread.key)

    async def _post(self, message: Outgoing, seconds: float) -> str:
        if found := await self._find(message, seconds):
            return found
        await self.open()
        await self._before_posting()
        return await self._track_outcome(self.platform.post(self.thread, message))

    async def _replace(self, part: str | None, message: Outgoing, seconds: float) -> str | None:
        draft = self._posts.get(part or "")
        if not draft:
            return None
        await self._before_posting()
        if draft.part not in self._uncertain_edits:
            with contextlib.suppress(PlatformError):
                await self._track_outcome(self.platform.edit(self.thread, draft.message_id, message))
                return draft.message_id
        if found := await self._find(message, seconds):
            return found
        await self.withdraw(draft.part)
        return None

    async def _track_outcome(self, call: Awaitable[T]) -> T:
        """A call that times out may still have taken effect, so the history must be checked before a retry."""
        try:
            return await call
        except (Unavailable, asyncio.CancelledError):
            self._outcome_unknown, self._unrecorded_posts = True, None
            raise

    async def _find(self, message: Outgoing, seconds: float) -> str | None:
        if self._unrecorded_posts is None:
            self._unrecorded_posts = await self._read_unrecorded_posts(seconds)
        for sent in self._unrecorded_posts:
            if not sent.unfinished and sent.tag == self.platform.tag(message):
                self._unrecorded_posts.remove(sent)
                return sent.id
        return None

    async def _read_unrecorded_posts(self, seconds: float) -> list[Sent]:
        since = self._turn.message.sent_at - CLOCK_MARGIN
        try:
            found = await self.call_with_retries("history", lambda: self.platform.sent(self.thread, since), seconds)
        except Refused:
            return []  # Without history, a duplicate reply is better than none.
        known = await self.services.db.run(posts.of_others, self.thread.key, self._turn.id)
        known |= {post.message_id for post in self._posts.values() if not post.provisional}
        return [sent for sent in found if sent.id not in known]

    async def _before_posting(self) -> None:
        """What a post rests on must be on disk, and a replica that was paused must still hold the turn's lease."""
        await self.services.flush()
        if self.services.db.shared and self._turn.attempt:
            await self.services.db.run(turns.confirm, self._turn)

    async def _record(self, post: Post) -> None:
        if self._posts.get(post.part) != post:
            self._posts = {part: old for part, old in self._posts.items() if old.message_id != post.message_id}
            self._posts[post.part] = post
            try:
                await self.services.db.run(posts.put, post)
            except StorageError:  # The rest of the reply must still go out.
                self._failed_writes.add(post)

    def _keyed(self, message: Outgoing) -> Outgoing:
        asked, begins = self._turn.message.id, message.kind == "draft" or message.key in ANSWER_PARTS
        return replace(message, key=f"{asked}/{message.key}", answers=asked if begins else "")


async def remove(services: Services, thread: Thread, post: Post) -> None:
    """Delete a provisional message and its record."""

    async def delete() -> None:
        with contextlib.suppress(Refused):
            await services.platform(thread.key).delete(thread, post.message_id)

    if post.message_id == posts.INTENDED or await services.rate_limiter.call_optional(
        bucket_of(thread, "delete"), delete
    ):
        await services.db.run(posts.remove, post)
