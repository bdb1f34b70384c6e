"""Reading a channel and its threads a page at a time, leaving some of the rate limit for answering."""

import asyncio
import time
from dataclasses import replace

from bot.core.history import Page, Posted
from bot.core.messages import Incoming, Thread
from bot.core.platform import Throttled
from bot.slack.api import Api, Json, next_cursor
from bot.slack.incoming import is_chat_message, thread_at, translate
from bot.slack.links import link_to
from bot.slack.members import Members
from bot.slack.names import Names

PAGE_SIZE = 500
CALLS_PER_MINUTE = 40  # Of each method's 50. The rest is for a thread's context, and for finding our own posts.


class _Allowance:
    """A token bucket that starts full."""

    def __init__(self) -> None:
        self._left, self._at = float(CALLS_PER_MINUTE), time.monotonic()

    def take(self) -> None:
        now, per_second = time.monotonic(), CALLS_PER_MINUTE / 60
        self._left, self._at = min(CALLS_PER_MINUTE, self._left + (now - self._at) * per_second), now
        if self._left < 1:
            raise Throttled((1 - self._left) / per_second)
        self._left -= 1


class Reader:
    def __init__(self, api: Api, members: Members, names: Names) -> None:
        self._api, self._members, self._names = api, members, names
        self._history, self._replies = _Allowance(), _Allowance()

    async def channel(self, asked_in: Thread, since: float, cursor: str) -> Page:
        """Slack lists a thread under its root, however old. So the pages go on past `since`, for those roots."""
        self._history.take()
        listed = await self._api.conversations_history(channel=asked_in.channel, limit=PAGE_SIZE, cursor=cursor or None)
        messages: list[Json] = listed.get("messages") or []
        threads = {
            thread_at(asked_in.workspace, asked_in.channel, message["ts"]): latest
            for message in messages
            if (latest := float(message.get("latest_reply", "-inf"))) >= since
        }
        roots = {thread.id for thread in threads}
        wanted = [message for message in messages if float(message["ts"]) >= since or message["ts"] in roots]
        reached = float(messages[-1]["ts"]) if messages else time.time()
        return Page(await self._translate(wanted, asked_in.channel), threads, next_cursor(listed), reached)

    async def thread(self, thread: Thread, since: float, cursor: str) -> Page:
        self._replies.take()
        listed = await self._api.conversations_replies(
            channel=thread.channel, ts=thread.id, oldest=f"{since:.6f}", limit=PAGE_SIZE, cursor=cursor or None
        )
        return Page(await self._translate(listed.get("messages") or [], thread.channel), {}, next_cursor(listed))

    async def _translate(self, messages: list[Json], channel: str) -> list[Posted]:
        me = await self._api.identity()

        async def posted(message: Json) -> Posted:
            url = link_to(me, channel, message)
            if me.wrote(message):
                thread = thread_at(me.workspace, channel, message.get("thread_ts") or message["ts"])
                return Posted(Incoming(thread, message["ts"], me.user, "", float(message["ts"])), url, ours=True)
            said = await translate(message, channel, me, self._names, as_context=True)
            names = await self._names.of([] if said.author_name else [f"@{said.author}"], channel)
            return Posted(replace(said, author_name=names.get(f"@{said.author}", said.author_name)), url)

        await self._members.preload({message["user"] for message in messages if "user" in message})
        return await asyncio.gather(*(posted(m) for m in messages if me.wrote(m) or is_chat_message(m, me)))
