"""Reading history: a thread's context, our own posts, and messages missed while disconnected."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import structlog
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from tenacity import RetryCallState

from agents.retries import MAX_WAIT, retry
from bot.core.messages import Incoming, Sent, Thread
from bot.core.platform import PlatformError, Refused, Throttled, Unavailable
from bot.slack import tags
from bot.slack.api import Api, Identity, Json, pages
from bot.slack.incoming import by_person, is_chat_message, translate
from bot.slack.names import Names

log = structlog.get_logger()
Method = Callable[..., Awaitable[AsyncSlackResponse]]

CONTEXT_MESSAGES = 100
MAX_PAGES = 20  # Of any one listing, so that a huge thread or channel cannot use up the rate limit.
CHANNEL_PAGE_SIZE = 200  # The latest messages of a channel, whose threads are checked for new replies.
CHANNELS_AT_ONCE = 4  # Enough to hide the latency; the rate limit is the real bound.
TRIES = 5
OTHER_CHANNELS_SECONDS = 60  # For channels without a thread of ours. Messages already found wait this long.


def _since(moment: float) -> Json:
    return {"oldest": f"{max(moment, 0):.6f}", "inclusive": True}


async def _messages(method: Method, **arguments: Any) -> AsyncIterator[Json]:
    """Each message once, although Slack repeats a thread's root on every page."""
    seen = set()
    async for page in pages(method, "messages", MAX_PAGES, **arguments):
        for message in page:
            if message["ts"] not in seen:
                seen.add(message["ts"])
                yield message


async def context(api: Api, names: Names, thread: Thread) -> list[Incoming]:
    me = await api.identity()
    root: list[Json] = []
    latest: deque[Json] = deque(maxlen=CONTEXT_MESSAGES)
    if thread.id:
        async for message in _messages(api.conversations_replies, channel=thread.channel, ts=thread.id):
            if is_chat_message(message, me):
                (root if message["ts"] == thread.id else latest).append(message)
    return await asyncio.gather(*(translate(m, thread.channel, me, names, as_context=True) for m in (*root, *latest)))


async def sent(api: Api, thread: Thread, since: float) -> list[Sent]:
    me = await api.identity()
    method, where = (api.conversations_replies, {"ts": thread.id}) if thread.id else (api.conversations_history, {})
    listing = _messages(method, channel=thread.channel, include_all_metadata=True, **where, **_since(since))
    ours = [message async for message in listing if me.wrote(message) and float(message["ts"]) >= since]
    # The root belongs to the channel, and notices such as "joined the channel" are Slack's.
    ours = [m for m in ours if m["ts"] != thread.id and m.get("subtype") in (None, "bot_message", "file_share")]
    return [each for message in sorted(ours, key=lambda m: float(m["ts"])) for each in tags.recognise(message)]


def _with_retries(method: Method) -> Method:
    """A catch-up makes many calls. If one failure restarted all of them, it might never finish."""

    def stop(state: RetryCallState) -> bool:
        return state.attempt_number >= TRIES or state.upcoming_sleep > MAX_WAIT

    return lambda **arguments: retry(partial(method, **arguments), (Throttled, Unavailable), stop)


class _CatchUp:
    def __init__(self, api: Api, me: Identity, since: float) -> None:
        self._api, self._me, self._since = api, me, since
        self._concurrency = asyncio.Semaphore(CHANNELS_AT_ONCE)
        self.found: dict[tuple[str, str], Json] = {}

    def _keep(self, channel: str, message: Json) -> None:
        if by_person(message) and is_chat_message(message, self._me) and float(message["ts"]) >= self._since:
            self.found[channel, message["ts"]] = message

    async def channel(self, channel: str, roots: Collection[str]) -> None:
        """A channel's history gives each thread's latest reply, so only threads with new replies are read."""
        unseen, active = set(roots), []
        with suppress(Refused):
            history = _with_retries(self._api.conversations_history)
            async for page in pages(history, "messages", MAX_PAGES, channel=channel, limit=CHANNEL_PAGE_SIZE):
                for message in page:
                    self._keep(channel, message)
                    unseen.discard(message["ts"])
                    if "latest_reply" in message and float(message["latest_reply"]) >= self._since:
                        active.append(message["ts"])
                # Past `since`, another page is worth its call only if it may save reading several threads.
                if page and float(page[-1]["ts"]) < self._since and len(unseen) <= 1:
                    break
        replies = _with_retries(self._api.conversations_replies)
        for root in [*active, *unseen]:
            with suppress(Refused):  # A deleted thread.
                async for message in _messages(replies, channel=channel, ts=root, **_since(self._since)):
                    self._keep(channel, message)

    async def channels(self, roots: dict[str, set[str]]) -> None:
        """Reads them all, then raises the first failure, if any."""

        async def read(channel: str) -> None:
            async with self._concurrency:
                await self.channel(channel, roots[channel])

        for failure in filter(None, await asyncio.gather(*map(read, roots), return_exceptions=True)):
            raise failure

    async def other_channels(self, done: Collection[str]) -> None:
        kinds = "public_channel,private_channel,im,mpim"
        listing = pages(
            _with_retries(self._api.users_conversations), "channels", MAX_PAGES, types=kinds, exclude_archived=True
        )
        await self.channels({each["id"]: set() async for page in listing for each in page if each["id"] not in done})


async def missed(api: Api, names: Names, since: float, threads: Sequence[Thread]) -> list[Incoming]:
    me = await api.identity()
    catch_up = _CatchUp(api, me, since)
    roots: dict[str, set[str]] = defaultdict(set)
    for thread in threads:
        roots[thread.channel].update([thread.id] if thread.id else [])
    await catch_up.channels(roots)
    try:
        async with asyncio.timeout(OTHER_CHANNELS_SECONDS):
            await catch_up.other_channels(roots)
    except (PlatformError, TimeoutError) as error:
        log.warning("slack.catch_up_incomplete", error=type(error).__name__)
    found = (translate(message, channel, me, names) for (channel, _), message in catch_up.found.items())
    return sorted(await asyncio.gather(*found), key=lambda incoming: incoming.sent_at)
