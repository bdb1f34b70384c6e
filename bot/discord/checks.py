"""What `threadcrew setup` and `threadcrew doctor` ask of Discord."""

import asyncio

import discord

from agents.tasks import cancel_and_wait
from bot.core.platform import PlatformError, Refused
from bot.discord.connection import Connection
from bot.discord.errors import PORTAL
from bot.discord.people import listed_servers
from bot.settings import Settings

PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    create_public_threads=True,
    read_message_history=True,
    attach_files=True,
    embed_links=True,
    add_reactions=True,
)
GATEWAY_SECONDS = 15.0

_UNREACHABLE = "Discord did not answer, so DISCORD_TOKEN was not checked. Check the network, and any DISCORD_*_URL."
_ENDPOINT = (
    "The application of DISCORD_TOKEN has an Interactions Endpoint URL, so /crew and buttons never reach the bot. "
    f"Open it at {PORTAL} and clear that field under General Information."
)


async def invite_link(settings: Settings) -> str:
    """The address at which an admin adds the bot to a server. Raises `PlatformError`."""
    async with Connection(settings) as connection:
        await connection.log_in()
        return discord.utils.oauth_url(str(connection.application_id), permissions=PERMISSIONS)


async def check(settings: Settings) -> list[str]:
    """What would keep the bot from working, found by connecting as `run` does."""
    try:
        listed_servers(settings)
        async with Connection(settings) as connection:
            await connection.log_in()
            await _open_session(connection)
            return [_ENDPOINT] if connection.application and connection.application.interactions_endpoint_url else []
    except Refused as error:
        return [str(error)]
    except (PlatformError, TimeoutError):
        return [_UNREACHABLE]


async def _open_session(connection: Connection) -> None:
    tasks = [asyncio.create_task(connection.listen(reconnect=False)), asyncio.create_task(connection.synced.wait())]
    try:
        await next(asyncio.as_completed(tasks, timeout=GATEWAY_SECONDS))
    finally:
        await cancel_and_wait(*tasks)
