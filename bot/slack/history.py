"""Reading history: a thread's context, and our own posts."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.core.messages import Incoming, Sent, Thread
from bot.slack import tags
from bot.slack.api import Api, Json, pages
from bot.slack.incoming import is_chat_message, translate
from bot.slack.names import Names

Method = Callable[..., Awaitable[AsyncSlackResponse]]

CONTEXT_MESSAGES = 100
MAX_PAGES = 20  # Of any one listing, so that a huge thread or channel cannot use up the rate limit.


def starting_at(moment: float) -> Json:
    return {"oldest": f"{max(moment, 0):.6f}", "inclusive": True}


async def each_message(method: Method, max_pages: int = MAX_PAGES, /, **arguments: Any) -> AsyncIterator[Json]:
    """Each message once, although Slack repeats a thread's root on every page."""
    seen = set()
    async for page in pages(method, "messages", max_pages, **arguments):
        for message in page:
            if message["ts"] not in seen:
                seen.add(message["ts"])
                yield message


async def context(api: Api, names: Names, thread: Thread) -> list[Incoming]:
    me = await api.identity()
    root: list[Json] = []
    latest: deque[Json] = deque(maxlen=CONTEXT_MESSAGES)
    if thread.id:
        async for message in each_message(api.conversations_replies, channel=thread.channel, ts=thread.id):
            if is_chat_message(message, me):
                (root if message["ts"] == thread.id else latest).append(message)
    return await asyncio.gather(*(translate(m, thread.channel, me, names, as_context=True) for m in (*root, *latest)))


async def sent(api: Api, thread: Thread, since: float) -> list[Sent]:
    me = await api.identity()
    method, where = (api.conversations_replies, {"ts": thread.id}) if thread.id else (api.conversations_history, {})
    listing = each_message(method, channel=thread.channel, include_all_metadata=True, **where, **starting_at(since))
    ours = [message async for message in listing if me.wrote(message) and float(message["ts"]) >= since]
    # The root belongs to the channel, and notices such as "joined the channel" are Slack's.
    ours = [m for m in ours if m["ts"] != thread.id and m.get("subtype") in (None, "bot_message", "file_share")]
    return [each for message in sorted(ours, key=lambda m: float(m["ts"])) for each in tags.recognise(message)]
