"""What kind of conversation a Discord channel is. Discord has no guests, and shares no channel between servers."""

import discord

from bot.core.messages import ChannelKind
from bot.core.platform import Refused
from bot.discord.connection import Connection


async def kind_of(connection: Connection, channel: str) -> ChannelKind:
    """The gateway keeps a server's channels up to date, but does not list DMs."""
    await connection.wait_for_servers()
    found = connection.get_channel(int(channel)) or await connection.fetch_channel(int(channel))
    if isinstance(found, discord.DMChannel):
        return "direct"
    if isinstance(found, discord.abc.GuildChannel):
        return "public" if found.permissions_for(found.guild.default_role).view_channel else "private"
    raise Refused("This is neither a server's channel nor a DM with me.")


async def is_private_thread(connection: Connection, thread: str) -> bool:
    await connection.wait_for_servers()
    found = connection.get_channel(int(thread)) or await connection.fetch_channel(int(thread))
    return isinstance(found, discord.Thread) and found.is_private()
