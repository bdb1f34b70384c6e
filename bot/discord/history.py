"""Reading history: a thread's context, and our own posts."""

from datetime import UTC, datetime
from functools import partial
from typing import Any

import discord

from agents.retries import retry
from bot.core.messages import Incoming, Sent, Thread
from bot.core.platform import Refused, Throttled
from bot.discord import inbound, render, threads
from bot.discord.connection import Connection
from bot.discord.errors import DiscordRefusal
from bot.discord.people import People

PAGE = 100  # The most that Discord returns.


class History:
    def __init__(self, connection: Connection, people: People) -> None:
        self._connection = connection
        self._people = people

    async def of(self, thread: Thread) -> list[Incoming]:
        await self._connection.wait_for_servers()
        found = {message.id: message for message in [*await self._opening(thread), *await self._latest(thread)]}
        bot = self._connection.bot_id
        return [
            await inbound.translate(message, thread, bot, self._people)
            for _, message in sorted(found.items())
            if message.author.id != bot and inbound.is_chat_message(message)
        ]

    async def _opening(self, thread: Thread) -> list[discord.Message]:
        """The thread's root message, preceded by the one that it replies to, if any."""
        if threads.is_direct(thread):
            return []
        channel_id = await self._connection.channel_of(thread, thread.id)
        try:
            data = await self._connection.http.get_message(channel_id, thread.id)
        except Refused:  # It was deleted, or the thread has no root message.
            return []
        opening = self._connection.message(data, threads.server_in_key(thread))
        return [earlier, opening] if (earlier := inbound.replied_to(opening)) else [opening]

    async def _latest(self, thread: Thread) -> list[discord.Message]:
        try:
            page = await self._connection.http.logs_from(thread.id, PAGE)
        except DiscordRefusal as rejection:
            if rejection.status != 404:  # The thread may not have been opened yet.
                raise
            return []
        return [self._connection.message(data, threads.server_in_key(thread)) for data in page]

    async def sent(self, thread: Thread, since: float) -> list[Sent]:
        rest, after = await self._connection.wait_for_login(), snowflake(since)
        messages: list[Any]
        if not thread.id and await self._connection.is_forum(thread.channel):
            posts = getattr(self._connection.get_channel(int(thread.channel)), "threads", ())
            ours = sorted(post.id for post in posts if post.owner_id == self._connection.bot_id and post.id > after)
            messages = [await rest.get_message(post, post) for post in ours]
        else:
            messages = await listing(self._connection, thread.id or thread.channel, after)
        return [
            render.sent(data)
            for data in messages
            if int(data["author"]["id"]) == self._connection.bot_id
            and data["type"] in (discord.MessageType.default.value, discord.MessageType.reply.value)
        ]


async def listing(connection: Connection, channel: int | str, after: int) -> list[Any]:
    """Oldest first. Rate limits are waited out, since starting again might never reach the end."""
    messages: list[Any] = []
    while True:
        page = await retry(partial(connection.http.logs_from, channel, PAGE, after=after), Throttled)
        messages += reversed(page)
        if len(page) < PAGE:
            return messages
        after = int(page[0]["id"])


def snowflake(seconds: float) -> int:
    """Just below every id made at or after this time."""
    return max(discord.utils.time_snowflake(datetime.fromtimestamp(seconds, UTC)) - 1, 0)
