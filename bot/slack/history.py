"""Reading back: a thread's context, what we have sent, and what was said while we were away."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import Any

import structlog
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.core.messages import Incoming, Sent, Thread
from bot.core.platform import PlatformError, Refused, Throttled, Unavailable
from bot.slack import tags
from bot.slack.api import Api, Identity, Json, backoff, pages
from bot.slack.incoming import by_person, translate

log = structlog.get_logger()
Method = Callable[..., Awaitable[AsyncSlackResponse]]

CONTEXT_MESSAGES = 100
MAX_PAGES = 20  # Of any one listing, so that a huge thread or channel cannot use up the rate limit.
CHANNEL_PAGE_SIZE = 200  # The latest messages of a channel, whose threads are checked for new replies.
CHANNELS_AT_ONCE = 4  # Enough to hide the latency; the rate limit is the real bound.
TRIES = 5
LONGEST_WAIT_SECONDS = 60  # Slack's limits are per minute.
ELSEWHERE_SECONDS = 60  # For channels without a thread of ours. What was found is held up meanwhile.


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


async def context(api: Api, thread: Thread) -> list[Incoming]:
    me = await api.identity()
    root: list[Incoming] = []
    latest: deque[Incoming] = deque(maxlen=CONTEXT_MESSAGES)
    if thread.id:
        async for message in _messages(api.conversations_replies, channel=thread.channel, ts=thread.id):
            if said := translate(message, thread.channel, me):
                (root if said.id == thread.id else latest).append(said)
    return [*root, *latest]


async def sent(api: Api, thread: Thread, since: float) -> list[Sent]:
    me = await api.identity()
    method, where = (api.conversations_replies, {"ts": thread.id}) if thread.id else (api.conversations_history, {})
    listing = _messages(method, channel=thread.channel, include_all_metadata=True, **where, **_since(since))
    ours = [message async for message in listing if me.wrote(message) and float(message["ts"]) >= since]
    # The root belongs to the channel, and notices such as "joined the channel" are Slack's.
    ours = [m for m in ours if m["ts"] != thread.id and m.get("subtype") in (None, "bot_message", "file_share")]
    return [each for message in sorted(ours, key=lambda m: float(m["ts"])) for each in tags.recognise(message)]


def _patiently(method: Method) -> Method:
    """A catch-up makes many calls, so starting it again for one failure would never end."""

    async def call(**arguments: Any) -> AsyncSlackResponse:
        for failures in range(TRIES - 1):
            try:
                return await method(**arguments)
            except Throttled as limit:
                if limit.seconds > LONGEST_WAIT_SECONDS:
                    raise
                await asyncio.sleep(limit.seconds)
            except Unavailable:
                await asyncio.sleep(backoff(failures))
        return await method(**arguments)

    return call


class _CatchUp:
    def __init__(self, api: Api, me: Identity, since: float) -> None:
        self._api, self._me, self._since = api, me, since
        self.found: dict[tuple[str, str], Incoming] = {}

    def _keep(self, channel: str, message: Json) -> None:
        if (
            by_person(message)
            and float(message["ts"]) >= self._since
            and (said := translate(message, channel, self._me))
        ):
            self.found[channel, said.id] = said

    async def channel(self, channel: str, roots: Collection[str]) -> None:
        """A channel's history gives each thread's latest reply, so only threads with news are read."""
        unseen, active = set(roots), []
        with suppress(Refused):
            history = _patiently(self._api.conversations_history)
            async for page in pages(history, "messages", MAX_PAGES, channel=channel, limit=CHANNEL_PAGE_SIZE):
                for message in page:
                    self._keep(channel, message)
                    unseen.discard(message["ts"])
                    if "latest_reply" in message and float(message["latest_reply"]) >= self._since:
                        active.append(message["ts"])
                # Past `since`, another page is worth its call only if it may settle several threads.
                if page and float(page[-1]["ts"]) < self._since and len(unseen) <= 1:
                    break
        replies = _patiently(self._api.conversations_replies)
        for root in [*active, *unseen]:
            with suppress(Refused):  # A deleted thread.
                async for message in _messages(replies, channel=channel, ts=root, **_since(self._since)):
                    self._keep(channel, message)

    async def channels(self, roots: dict[str, set[str]]) -> None:
        """Reads them all, then raises the first failure, if any."""
        queue, failures = deque(roots.items()), []

        async def work() -> None:
            while queue:
                try:
                    await self.channel(*queue.popleft())
                except PlatformError as error:
                    failures.append(error)

        await asyncio.gather(*(work() for _ in range(CHANNELS_AT_ONCE)))
        if failures:
            raise failures[0]

    async def elsewhere(self, done: Collection[str]) -> None:
        kinds = "public_channel,private_channel,im,mpim"
        listing = pages(
            _patiently(self._api.users_conversations), "channels", MAX_PAGES, types=kinds, exclude_archived=True
        )
        await self.channels({each["id"]: set() async for page in listing for each in page if each["id"] not in done})


async def missed(api: Api, since: float, threads: Sequence[Thread]) -> list[Incoming]:
    catch_up = _CatchUp(api, await api.identity(), since)
    roots: dict[str, set[str]] = defaultdict(set)
    for thread in threads:
        roots[thread.channel].update([thread.id] if thread.id else [])
    await catch_up.channels(roots)
    try:
        async with asyncio.timeout(ELSEWHERE_SECONDS):
            await catch_up.elsewhere(roots)
    except (PlatformError, TimeoutError) as error:
        log.warning("slack.catch_up_incomplete", error=type(error).__name__)
    return sorted(catch_up.found.values(), key=lambda said: said.sent_at)
