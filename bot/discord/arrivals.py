"""Messages on their way from the gateway to the core, in order within each thread."""

import asyncio
from weakref import WeakValueDictionary

import discord
import structlog

from bot.core.messages import Incoming, Thread
from bot.core.platform import Inbox, Refused
from bot.discord import inbound, threads
from bot.discord.connection import Connection
from bot.discord.people import People

log = structlog.get_logger()

# Discord never sends a message twice, so one that cannot be stored is offered again after each of these pauses.
RETRY_SECONDS = (0.1, 0.5, 2.0, 5.0, 15.0, 30.0)
MAX_DIRECT_CHANNELS = 200  # Discord does not list a bot's, and each costs a call when catching up.


class Arrivals:
    def __init__(self, connection: Connection, people: People) -> None:
        self._connection = connection
        self._people = people
        self._lines: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self.direct_channels: dict[int, None] = {}  # The most recently used last.

    async def deliver(self, message: discord.Message, inbox: Inbox) -> None:
        """Calls must start in the order of arrival."""
        self._people.notice(message.author)
        in_channel = isinstance(message.channel, discord.abc.GuildChannel)
        async with self._lines.setdefault(message.id if in_channel else message.channel.id, asyncio.Lock()):
            if await self._offer(message, inbox):
                return
            for pause in RETRY_SECONDS:
                await asyncio.sleep(pause)
                if await self._offer(message, inbox):
                    break
            await inbox.connected(threads.PLATFORM)

    async def _offer(self, message: discord.Message, inbox: Inbox) -> bool:
        try:
            await inbox.receive(await self.translate(message))
        except Exception as error:
            log.warning("discord_message_not_taken", message=message.id, error=type(error).__name__)
            return isinstance(error, Refused)
        return True

    async def translate(self, message: discord.Message) -> Incoming:
        return inbound.translate(message, await self._thread(message), self._connection.bot_id)

    async def _thread(self, message: discord.Message) -> Thread:
        channel: object = message.channel
        if isinstance(channel, discord.PartialMessageable) and channel.guild_id:
            channel = await self._connection.fetch_channel(channel.id)
        if isinstance(channel, discord.abc.GuildChannel | discord.Thread):
            return threads.of_message(channel, message.id)
        self.direct_channels[message.channel.id] = self.direct_channels.pop(message.channel.id, None)
        if len(self.direct_channels) > MAX_DIRECT_CHANNELS:
            del self.direct_channels[next(iter(self.direct_channels))]
        return threads.direct(await self._people.workspace(str(message.author.id)), message.channel.id)
