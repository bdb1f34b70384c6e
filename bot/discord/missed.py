"""Reading what was said while we were disconnected. Every call here waits out the rate limit."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import discord
from discord.http import Route

from agents.retries import retry
from bot.core.messages import Deletion, Incoming, Thread
from bot.core.platform import Gone, ReadPlace, Refused, Throttled
from bot.discord import inbound, threads
from bot.discord.arrivals import Arrivals
from bot.discord.connection import Connection
from bot.discord.errors import Code, DiscordRefusal
from bot.discord.history import PAGE, listing, snowflake
from bot.discord.people import People

_Chat = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread


class Missed:
    def __init__(self, connection: Connection, people: People, arrivals: Arrivals) -> None:
        self._connection, self._people, self._arrivals = connection, people, arrivals

    async def places(self, since: float, known: Sequence[Thread]) -> dict[str, ReadPlace]:
        """The gateway rules out the channels and threads that it lists. Archived threads it does not list."""
        served, after, ours = await self._people.served(), snowflake(since), {thread.id for thread in known}
        # Discord lists neither a bot's direct messages nor, without Manage Threads, archived private threads.
        active = {
            int(each.id): threads.server_in_key(each) for each in known if each.private or threads.is_direct(each)
        }
        active |= dict.fromkeys(self._arrivals.direct_channels, threads.NO_SERVER)
        archives: dict[str, ReadPlace] = {}
        for server in self._connection.guilds:
            chats: list[_Chat] = [
                *server.text_channels,
                *server.voice_channels,
                *server.stage_channels,
                *server.threads,
            ]
            parents: list[discord.abc.GuildChannel] = [*server.text_channels, *server.forums]
            for channel in chats:
                if (channel.last_message_id or 0) <= after:
                    active.pop(channel.id, None)
                elif (str(server.id) in served or str(channel.id) in ours) and _readable(channel):
                    active[channel.id] = str(server.id)
            for parent in parents if str(server.id) in served else []:
                if _readable(parent):
                    archives[f"{parent.id} archived"] = partial(self._in_archive, parent.id, str(server.id))
        return {str(id): partial(self._in_channel, id, server) for id, server in active.items()} | archives

    async def in_thread(self, thread: Thread, since: float, *, posted: bool) -> list[Incoming]:
        await self._connection.wait_for_servers()
        server, exists = threads.server_in_key(thread), True
        try:
            found = self._parsed(await listing(self._connection, thread.id, snowflake(since - 0.001)), server)
        except DiscordRefusal as refusal:
            if refusal.code != Code.UNKNOWN_CHANNEL:
                raise
            found, exists = [], False  # It may not have been opened yet.
        opening = [] if threads.is_direct(thread) or (posted and not exists) else await self._opening(thread, since)
        if not (exists or opening):
            raise Gone("That Discord thread no longer exists.")
        parent = self._connection.get_channel(int(thread.channel))
        if not (threads.is_direct(thread) or (isinstance(parent, discord.abc.GuildChannel) and _readable(parent))):
            raise Refused("I may not read this channel's history.")  # Discord would list nothing, as for an empty one.
        bot = self._connection.bot_id
        return [
            Incoming(thread, str(message.id), str(bot), "", message.created_at.timestamp(), by_app=True)
            if message.author.id == bot
            else await retry(partial(inbound.translate, message, thread, bot, self._people), Throttled)
            for _, message in sorted({message.id: message for message in (*opening, *found)}.items())
            if message.author.id == bot or inbound.is_chat_message(message)
        ]

    async def was_deleted(self, missing: Incoming) -> bool:
        """A thread lists all that was said in it. What came before it stands in the channel."""
        return int(missing.id) > int(missing.thread.id) or not await self._beside(missing.thread, missing.id)

    async def change_at(self, url: str) -> Deletion | None:
        if not (thread := threads.under_link(url)):
            return None
        if not (message := await self._beside(thread, thread.id)):
            return Deletion(threads.PLATFORM, reference=url)
        return Deletion.by_edit(await self._arrivals.translate(message), url) if message.edited_at else None

    async def _opening(self, thread: Thread, since: float) -> list[discord.Message]:
        """The message in the channel that the thread hangs from, and the one that it replies to."""
        opening = int(thread.id) > snowflake(since - 0.001) and await self._beside(thread, thread.id)
        return [*filter(None, [inbound.replied_to(opening)]), opening] if opening else []

    async def _beside(self, thread: Thread, message: str) -> discord.Message | None:
        """From the channel that holds the thread's opening message."""
        channel = await self._connection.channel_of(thread, thread.id)
        try:
            data = await retry(partial(self._connection.http.get_message, channel, message), Throttled)
        except DiscordRefusal as refusal:
            if refusal.code not in (Code.UNKNOWN_MESSAGE, Code.UNKNOWN_CHANNEL):
                raise
            return None
        return self._connection.message(data, threads.server_in_key(thread))

    async def _in_channel(self, channel: int, server: str, since: float) -> list[Incoming]:
        try:
            found = self._parsed(await listing(self._connection, channel, snowflake(since)), server)
            people = filter(inbound.from_person, found)
            return [await retry(partial(self._arrivals.translate, message), Throttled) for message in people]
        except Refused:  # Deleted, or closed to us.
            return []

    async def _in_archive(self, channel: int, server: str, since: float) -> list[Incoming]:
        """In the threads that have been archived since then. The latest to be archived is listed first."""
        route = Route("GET", "/channels/{channel_id}/threads/archived/public", channel_id=channel)
        found, params = list[Incoming](), dict[str, Any](limit=PAGE)
        with suppress(Refused):
            while True:
                listed = await retry(partial(self._connection.http.call, route, params=params), Throttled)
                for thread in listed["threads"]:
                    params["before"] = thread["thread_metadata"]["archive_timestamp"]
                    if datetime.fromisoformat(params["before"]).timestamp() < since:
                        return found
                    if int(thread.get("last_message_id") or 0) > snowflake(since):
                        found += await self._in_channel(int(thread["id"]), server, since)
                if not (listed["has_more"] and listed["threads"]):
                    break
        return found

    def _parsed(self, listed: Iterable[Any], server: str) -> list[discord.Message]:
        return [self._connection.message(data, server) for data in listed]


def _readable(channel: _Chat | discord.abc.GuildChannel) -> bool:
    parent = channel.parent if isinstance(channel, discord.Thread) else channel
    return parent is not None and parent.permissions_for(parent.guild.me).read_message_history
