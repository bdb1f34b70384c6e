"""Reading what was said while we were disconnected. Calls wait out the rate limit, unless told not to."""

import asyncio
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

import structlog

from agents.retries import retry
from bot.core.messages import Deletion, Incoming, Thread
from bot.core.platform import Gone, ReadPlace, Refused, Throttled
from bot.slack import links
from bot.slack.api import Api, Json, SlackRefusal, pages
from bot.slack.deletions import file_ids
from bot.slack.history import MAX_PAGES, Method, each_message, starting_at
from bot.slack.incoming import by_person, is_chat_message, translate
from bot.slack.names import Names

log = structlog.get_logger()

EVERY_PAGE = sys.maxsize
FAR_THREADS = 50  # Of ours in one channel that its pages did not reach, the latest. Each takes a call.
SHORTEST_RETENTION_SECONDS = 24 * 3600  # The least that a workspace can keep its messages for.


async def places(api: Api, names: Names, threads: Sequence[Thread]) -> dict[str, ReadPlace]:
    """Slack does not say which conversations have news, so all are read, those with our latest threads first."""
    roots: dict[str, list[str]] = {}
    for thread in threads:
        roots.setdefault(thread.channel, []).append(thread.id)
    kinds = "public_channel,private_channel,im,mpim"
    try:
        listing = pages(_patient(api.users_conversations), "channels", EVERY_PAGE, types=kinds, exclude_archived=True)
        roots |= {each["id"]: [] async for page in listing for each in page if each["id"] not in roots}
    except SlackRefusal as refusal:
        log.warning("slack.conversations_not_listed", code=refusal.code)
    return {channel: partial(_in_channel, api, names, channel, ours) for channel, ours in roots.items()}


async def in_thread(api: Api, names: Names, thread: Thread, since: float, *, patient: bool) -> list[Incoming]:
    replies = _patient(api.conversations_replies) if patient else api.conversations_replies
    try:
        found = await _replies(replies, thread.channel, thread.id, since)
    except SlackRefusal as refusal:
        if refusal.code == "thread_not_found" and await _is_unexpired(api, thread.channel, float(thread.id)):
            raise Gone(str(refusal)) from None
        raise
    me = await api.identity()
    ours = (
        Incoming(thread, id, me.user, "", float(each["ts"]), by_app=True)
        for each in filter(me.wrote, found)
        for id in (each["ts"], *file_ids(each))
    )
    return sorted([*await _translated(api, names, thread.channel, found, since), *ours], key=lambda said: said.sent_at)


async def change_at(api: Api, names: Names, url: str) -> Deletion | None:
    if not (linked := url.startswith((await api.identity()).url) and links.message_at(url)):
        return None
    channel, ts, _ = linked
    if message := await _find(api, channel, ts):
        said = await translate(message, channel, await api.identity(), names, as_context=True)
        return Deletion.by_edit(said, url)
    return Deletion("slack", reference=url) if await _is_unexpired(api, channel, float(ts)) else None


async def was_deleted(api: Api, channel: str, ts: str) -> bool:
    return not await _find(api, channel, ts) and await _is_unexpired(api, channel, float(ts))


async def _find(api: Api, channel: str, ts: str) -> Json | None:
    """Asked for by its own timestamp, a reply is found too, though a link or a listing may not show its thread."""
    try:
        page = await _patient(api.conversations_replies)(channel=channel, ts=ts, limit=1)
    except SlackRefusal as refusal:
        if refusal.code != "thread_not_found":
            raise
        return None
    return next((each for each in page["messages"] if each["ts"] == ts and each.get("subtype") != "tombstone"), None)


async def file_was_deleted(api: Api, upload: Incoming) -> bool:
    """Slack may be slow to list an upload in its thread."""
    try:
        await _patient(api.files_info)(file=upload.id)
    except SlackRefusal as refusal:
        if refusal.code in ("file_deleted", "file_not_found"):
            return await _is_unexpired(api, upload.thread.channel, upload.sent_at)
    return False


async def _is_unexpired(api: Api, channel: str, at: float) -> bool:
    """Retention and the free plan's limit take the oldest messages first, so one that is older still rules them out."""
    if at > time.time() - SHORTEST_RETENTION_SECONDS:
        return True
    page = await _patient(api.conversations_history)(channel=channel, latest=f"{at:.6f}")
    return any(message.get("subtype") != "tombstone" for message in page["messages"])


async def _in_channel(api: Api, names: Names, channel: str, roots: Sequence[str], since: float) -> list[Incoming]:
    """A channel's history gives each thread's latest reply, so only threads with new replies are read."""
    found, active, unseen, old_pages = list[Json](), list[str](), dict.fromkeys(roots), 0
    try:
        async for page in pages(_patient(api.conversations_history), "messages", EVERY_PAGE, channel=channel):
            found += (message for message in page if float(message["ts"]) >= since)
            active += (message["ts"] for message in page if float(message.get("latest_reply", "-inf")) >= since)
            for message in page:
                unseen.pop(message["ts"], None)
            # Past `since`, another page is worth its call only if it may save reading several threads.
            old_pages += bool(page and float(page[-1]["ts"]) < since)
            if old_pages and (len(unseen) <= 1 or old_pages >= MAX_PAGES):
                active += list(unseen)[:FAR_THREADS]
                break
    except Refused:  # We have been removed from it.
        return []
    for root in active:
        with suppress(Refused):  # A deleted thread.
            found += await _replies(_patient(api.conversations_replies), channel, root, since)
    return await _translated(api, names, channel, filter(by_person, found), since)


async def _replies(replies: Method, channel: str, root: str, since: float) -> list[Json]:
    # A time that has been through a float may have gained a microsecond.
    listing = each_message(replies, EVERY_PAGE, channel=channel, ts=root, **starting_at(since - 0.001))
    return [message async for message in listing]


async def _translated(api: Api, names: Names, channel: str, found: Iterable[Json], since: float) -> list[Incoming]:
    me = await api.identity()
    wanted = {each["ts"]: each for each in found if is_chat_message(each, me) and float(each["ts"]) >= since}
    return await asyncio.gather(*(translate(wanted[ts], channel, me, names) for ts in sorted(wanted, key=float)))


def _patient(method: Method) -> Method:
    return lambda **arguments: retry(partial(method, **arguments), Throttled)
