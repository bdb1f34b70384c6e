"""Reading a channel and its public threads a page at a time. Private threads are never listed."""

import time
from datetime import UTC, datetime
from typing import Any

import discord
from discord.http import Route

from bot.core.history import Page, Posted
from bot.core.messages import Thread
from bot.core.platform import Refused
from bot.discord import inbound, threads
from bot.discord.connection import Connection
from bot.discord.history import PAGE
from bot.discord.people import People

RESERVED_CALLS = 1  # Of a channel's rate limit, for finding our own posts.
DONE = "-"  # In a cursor, for a listing that has ended.


class Reader:
    def __init__(self, connection: Connection, people: People) -> None:
        self._connection, self._people = connection, people

    async def channel(self, asked_in: Thread, person: str, since: float, cursor: str) -> Page:
        """The cursor holds a place in each of two listings: the messages, and the archived threads."""
        if threads.is_direct(asked_in):
            return await self.thread(asked_in, since, cursor)
        await self._connection.wait_for_servers()
        channel = self._connection.get_channel(int(asked_in.channel))
        if not isinstance(channel, discord.TextChannel | discord.ForumChannel):
            raise Refused("I cannot see this thread's channel.")
        latest = {}  # Each thread's last message, by their ids.
        if not cursor:
            await _require_history(channel, person)
            latest = {each.id: each.last_message_id for each in channel.threads if not each.is_private()}
        before, _, archived_before = cursor.partition(" ")
        top, archived = Page(), []
        if before != DONE and isinstance(channel, discord.TextChannel):
            top = await self._messages(asked_in, asked_in.channel, since, before)
        reached = top.reached if top.cursor else since
        if archived_before != DONE:
            listed = await self._get(asked_in.channel, "threads/archived/public", archived_before)
            archived, archived_before = listed["threads"], DONE
            last = archived[-1]["thread_metadata"]["archive_timestamp"] if listed["has_more"] and archived else None
            if last and (archived_at := datetime.fromisoformat(last).timestamp()) >= since:
                archived_before, reached = last, max(reached, archived_at)
        latest |= {int(each["id"]): int(each.get("last_message_id") or 0) for each in archived}
        active = {
            threads.in_server(asked_in.workspace, asked_in.channel, thread): moment
            for thread, message in latest.items()
            if (moment := discord.utils.snowflake_time(message or thread).timestamp()) >= since
        }
        more = top.cursor or archived_before != DONE
        return Page(top.messages, active, f"{top.cursor or DONE} {archived_before}" if more else "", reached)

    async def thread(self, thread: Thread, since: float, cursor: str) -> Page:
        return await self._messages(thread, thread.id, since, cursor)

    async def _messages(self, place: Thread, channel: str, since: float, before: str) -> Page:
        listed = await self._get(channel, "messages", before)
        messages = [self._connection.message(data, threads.server_in_key(place)) for data in listed]
        start = datetime.fromtimestamp(since, UTC)
        wanted = [message for message in messages if message.created_at >= start]
        reached = messages[-1].created_at.timestamp() if messages else time.time()
        more = len(wanted) == PAGE
        # A thread's first entry stands for its root, which is in the channel and may be older.
        for data in listed:
            if data["type"] == discord.MessageType.thread_starter_message.value and data.get("referenced_message"):
                wanted.append(self._connection.message(data["referenced_message"], threads.server_in_key(place)))
        found = [await self._posted(place, message) for message in wanted if inbound.is_chat_message(message)]
        return Page(found, {}, listed[-1]["id"] if more else "", reached)

    async def _posted(self, place: Thread, message: discord.Message) -> Posted:
        bot, thread = self._connection.bot_id, place
        if str(message.channel.id) == place.channel and not threads.is_direct(place):
            thread = threads.in_server(place.workspace, place.channel, message.id)
        url = threads.link_to(threads.server_in_key(place), message.channel.id, message.id)
        return Posted(await inbound.translate(message, thread, bot, self._people), url, message.author.id == bot)

    async def _get(self, channel: str, listing: str, before: str) -> Any:
        rest = await self._connection.wait_for_login()
        params = {"limit": PAGE, **({"before": before} if before else {})}
        route = Route("GET", "/channels/{channel_id}/" + listing, channel_id=channel)
        return await rest.call(route, params=params, reserve=RESERVED_CALLS)


async def _require_history(channel: discord.TextChannel | discord.ForumChannel, person: str) -> None:
    """Without the permission Discord lists nothing, as for an empty channel. And nobody gains it by asking us."""
    if not channel.permissions_for(channel.guild.me).read_message_history:
        raise Refused("I may not read this channel's history. Ask an admin to give me Read Message History.")
    if not channel.permissions_for(await channel.guild.fetch_member(int(person))).read_message_history:
        raise Refused("You lack Read Message History in this channel, so I do not read it for you.")
