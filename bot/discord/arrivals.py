"""Passes messages from the gateway to the inbox, in order within each thread."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

import discord
import structlog
from cachetools import LRUCache
from tenacity import stop_after_attempt

from agents.retries import retry
from bot.core.messages import Incoming, Thread
from bot.core.platform import Inbox, Refused
from bot.discord import inbound, threads
from bot.discord.connection import Connection
from bot.discord.people import People

log = structlog.get_logger()

STORE_TRIES = 8  # Most of a minute with back-off. Discord never resends a message, so we retry storing it.
MAX_DIRECT_CHANNELS = 200  # Discord does not list a bot's, and each costs a call when catching up.


async def keep_trying(store: Callable[[], Awaitable[None]], inbox: Inbox) -> None:
    failed = False

    async def attempt() -> None:
        nonlocal failed
        try:
            await store()
        except Exception as error:
            log.warning("discord_event_not_taken", error=type(error).__name__)
            if not isinstance(error, Refused):
                failed = True
                raise

    with suppress(Exception):  # Each failure has been logged.
        await retry(attempt, Exception, stop_after_attempt(STORE_TRIES))
    if failed:
        await inbox.connected(threads.PLATFORM)  # Starts a catch-up, which reads what could not be stored.


class Arrivals:
    def __init__(self, connection: Connection, people: People) -> None:
        self._connection = connection
        self._people = people
        self._thread_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self.direct_channels = LRUCache[int, None](MAX_DIRECT_CHANNELS)

    async def deliver(self, message: discord.Message, inbox: Inbox, *, edit: bool = False) -> None:
        """Calls must start in the order of arrival."""

        async def store() -> None:
            said = await self.translate(message)
            await (inbox.edited(said, message.jump_url) if edit else inbox.receive(said))

        (self._people.remember_author if message.guild else self._people.recheck)(message.author)
        in_channel = isinstance(message.channel, discord.abc.GuildChannel)
        async with self._thread_locks.setdefault(message.id if in_channel else message.channel.id, asyncio.Lock()):
            await keep_trying(store, inbox)

    async def translate(self, message: discord.Message) -> Incoming:
        return await inbound.translate(message, await self._thread(message), self._connection.bot_id, self._people)

    async def _thread(self, message: discord.Message) -> Thread:
        channel: object = message.channel
        if isinstance(channel, discord.PartialMessageable) and channel.guild_id:
            channel = await self._connection.fetch_channel(channel.id)
        if isinstance(channel, discord.abc.GuildChannel | discord.Thread):
            return threads.of_message(channel, message.id)
        self.direct_channels[message.channel.id] = None
        return threads.direct(await self._people.workspace(str(message.author.id)), message.channel.id)
