"""Finding what was deleted or edited unheard, by comparing what we hold with a platform's history."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from tenacity import stop_before_delay

from agents.retries import retry
from bot.core.messages import Deletion, Incoming, Thread
from bot.core.platform import Gone, Inbox, Platform, Refused, Unavailable
from bot.storage import deletions

FAILING_SECONDS = 30  # How long a thread waits while its history fails. After a gap, a rate limit is waited out.

T = TypeVar("T")
Read = Callable[[], Awaitable[Sequence[Incoming]]]


async def compare(
    platform: Platform, inbox: Inbox, thread: Thread, held: Sequence[Incoming], read: Read
) -> list[Incoming]:
    """Tell the inbox what became of the `held` messages, which come oldest first. Returns the others that were read."""
    try:
        found = {said.id: said for said in await _despite_failures(read)}
    except Refused as refusal:
        if held and isinstance(refusal, Gone):
            await inbox.deleted(Deletion(thread.platform, thread=thread.key))
        return []
    for said in (said for said in reversed(held) if said.id not in found):
        if await _despite_failures(partial(platform.was_deleted, said)):
            await inbox.deleted(Deletion(thread.platform, said.id, thread.channel))
        elif said.author:
            break  # Nor can we be sure of an older one.
    for said in held:
        if (now := found.pop(said.id, None)) and deletions.as_edited(said, now) != said:
            await inbox.edited(now)
    return list(found.values())


async def compare_cited(platform: Platform, inbox: Inbox, url: str) -> None:
    if change := await _despite_failures(partial(platform.change_at, url)):
        await inbox.deleted(change)


async def _despite_failures(read: Callable[[], Awaitable[T]]) -> T:
    return await retry(read, Unavailable, stop_before_delay(FAILING_SECONDS))
