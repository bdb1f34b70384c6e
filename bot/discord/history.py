"""Reading history: a thread's context, our own posts, and messages missed while disconnected."""

import asyncio
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import discord

from agents.retries import retry
from bot.core.messages import Incoming, Sent, Thread
from bot.core.platform import Refused, Throttled
from bot.discord import inbound, render, threads
from bot.discord.arrivals import Arrivals
from bot.discord.connection import Connection
from bot.discord.errors import DiscordRefusal
from bot.discord.people import People

PAGE = 100  # The most that Discord returns.
SHORTEST_ARCHIVE_SECONDS = 3600  # Discord archives no thread sooner after its last message.
CHANNELS_AT_ONCE = 5  # Catching up shares fifty calls a second with the answers.

_Chat = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread


class History:
    def __init__(self, connection: Connection, people: People, arrivals: Arrivals) -> None:
        self._connection = connection
        self._people = people
        self._arrivals = arrivals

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
        rest, after = await self._connection.wait_for_login(), _snowflake(since)
        messages: list[Any]
        if not thread.id and await self._connection.is_forum(thread.channel):
            posts = getattr(self._connection.get_channel(int(thread.channel)), "threads", ())
            ours = sorted(post.id for post in posts if post.owner_id == self._connection.bot_id and post.id > after)
            messages = [await rest.get_message(post, post) for post in ours]
        else:
            messages = await self._after(thread.id or thread.channel, after)
        return [
            render.sent(data)
            for data in messages
            if int(data["author"]["id"]) == self._connection.bot_id
            and data["type"] == discord.MessageType.default.value
        ]

    async def missed(self, since: float, known: Sequence[Thread]) -> list[Incoming]:
        after = _snowflake(since)
        concurrency = asyncio.Semaphore(CHANNELS_AT_ONCE)

        async def read(channel: int, server: str) -> list[Incoming]:
            async with concurrency:
                try:
                    messages = [self._connection.message(data, server) for data in await self._after(channel, after)]
                    from_people = filter(inbound.from_person, messages)
                    return [
                        await retry(partial(self._arrivals.translate, message), Throttled) for message in from_people
                    ]
                except Refused:  # Deleted, or closed to us.
                    return []

        reads = [asyncio.create_task(read(*channel)) for channel in (await self._active_channels(after, known)).items()]
        try:
            found = await asyncio.gather(*reads)
        finally:
            for task in reads:
                task.cancel()
        return sorted((message for messages in found for message in messages), key=lambda message: int(message.id))

    async def _active_channels(self, after: int, known: Sequence[Thread]) -> dict[int, str]:
        """The channels that may have new messages, with their servers. The gateway rules out those it can."""
        served, ids = await self._people.served(), {thread.id for thread in known}
        active = dict.fromkeys(self._arrivals.direct_channels, threads.NO_SERVER)
        # A thread that the gateway does not list is archived, which after a short gap means no new messages.
        long_gap = after < _snowflake(time.time() - SHORTEST_ARCHIVE_SECONDS)
        for thread in known:
            if thread.id and (long_gap or threads.is_direct(thread)):
                active[int(thread.id)] = threads.server_in_key(thread)
        for server in self._connection.guilds:
            for channel in _with_messages(server):
                if (channel.last_message_id or 0) <= after:
                    active.pop(channel.id, None)
                elif (str(server.id) in served or str(channel.id) in ids) and _readable(channel):
                    active[channel.id] = str(server.id)
        return active

    async def _after(self, channel: int | str, after: int) -> list[Any]:
        """Oldest first. Rate limits are waited out, since starting again might never reach the end."""
        messages: list[Any] = []
        while True:
            page = await retry(partial(self._connection.http.logs_from, channel, PAGE, after=after), Throttled)
            messages += reversed(page)
            if len(page) < PAGE:
                return messages
            after = int(page[0]["id"])


def _with_messages(server: discord.Guild) -> list[_Chat]:
    return [*server.text_channels, *server.voice_channels, *server.stage_channels, *server.threads]


def _readable(channel: _Chat) -> bool:
    parent = channel.parent if isinstance(channel, discord.Thread) else channel
    return parent is not None and parent.permissions_for(parent.guild.me).read_message_history


def _snowflake(seconds: float) -> int:
    """Just below every id made at or after this time."""
    return max(discord.utils.time_snowflake(datetime.fromtimestamp(seconds, UTC)) - 1, 0)
