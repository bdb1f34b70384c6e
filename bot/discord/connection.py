"""The login and the gateway socket, with reconnection and a liveness check."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import discord
import structlog
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import Route

from agents.retries import retry
from agents.settings import reveal
from bot.core.messages import Thread
from bot.core.platform import PlatformError, Refused, Throttled, Unavailable
from bot.discord.errors import BAD_TOKEN, NO_INTENT, NO_TOKEN, DiscordRefusal
from bot.discord.rest import Rest, time_limit
from bot.discord.threads import NO_SERVER
from bot.settings import Settings

log = structlog.get_logger()

INTENTS = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
HEARTBEAT_ANSWER_SECONDS = 5.0  # A socket silent for this much longer than the heartbeat interval is dead.
IDENTIFY_SECONDS = 5.0  # Discord allows one new session in this time.
# How long discord.py may try to resume before we start a new session. Its own pauses grow to a quarter of an hour.
RECONNECT_SECONDS = 45.0
BAD_TOKEN_CLOSE = 4004
NO_INTENT_CLOSE = 4014


class Connection(discord.Client):
    """Passes discord.py's events to `on_event`, at once and in order, with one more: "synced".

    That follows each new session, as soon as its servers are known, and means that events may have been lost.
    """

    http: Rest

    def __init__(self, settings: Settings, on_event: Callable[..., None] = lambda *event: None) -> None:
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # We have no use for voice.
        super().__init__(intents=INTENTS, max_messages=None, member_cache_flags=discord.MemberCacheFlags.none())
        self.http = self._connection.http = Rest(self.loop)
        self._settings = settings
        self._on_event = on_event
        self._identified_at = -IDENTIFY_SECONDS
        self._receiving = False
        self.logged_in = asyncio.Event()
        self.synced = asyncio.Event()

    @property
    def alive(self) -> bool:
        return self._receiving and self.synced.is_set() and self.ws.open

    @property
    def bot_id(self) -> int:
        return self._connection.self_id or 0

    def message(self, data: Any, server: str) -> discord.Message:
        """A message from the REST API, which does not say what server it is in."""
        channel, _ = self._connection._get_guild_channel(data, None if server == NO_SERVER else int(server))
        return discord.Message(state=self._connection, channel=channel, data=data)  # type: ignore[arg-type]

    async def wait_for_login(self) -> Rest:
        await _wait(self.logged_in)
        return self.http

    async def wait_for_servers(self) -> None:
        await _wait(self.synced)

    async def is_forum(self, channel: str) -> bool:
        await self.wait_for_servers()
        return isinstance(self.get_channel(int(channel)), discord.ForumChannel)

    async def channel_of(self, thread: Thread, message: str) -> str:
        """The channel that holds a message. A thread's opening one is in the parent, except in a forum."""
        if thread.id not in ("", message):
            return thread.id
        return message if await self.is_forum(thread.channel) else thread.channel

    async def log_in(self) -> None:
        token = (reveal(self._settings.discord_token) or "").removeprefix("Bot ")
        if not token or not token.isprintable():
            raise Refused(BAD_TOKEN if token else NO_TOKEN)
        # discord.py has no other way to be given these.
        if self._settings.discord_api_url:
            Route.BASE = self._settings.discord_api_url
        if self._settings.discord_gateway_url:
            DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(self._settings.discord_gateway_url)
        try:
            await self.login(token)
        except PlatformError as error:
            await self.http.close()
            if isinstance(error, DiscordRefusal) and error.status == 404:
                raise Refused("Discord's API is not at DISCORD_API_URL. Unset it, or end it with /api/v10.") from None
            raise
        self.logged_in.set()

    async def listen(self, *, reconnect: bool = True) -> None:
        try:
            async with asyncio.timeout(RECONNECT_SECONDS) as self._deadline:
                await self.connect(reconnect=reconnect)
        except (discord.PrivilegedIntentsRequired, discord.ConnectionClosed) as error:
            raise _closed(getattr(error, "code", NO_INTENT_CLOSE)) from None
        except Exception as error:
            # Our own time-out, or what discord.py does not catch: a failed first socket, or an unparsable event.
            self._receiving = False
            if self.ws:
                await self.ws.close()
            raise Unavailable(
                "Discord's gateway did not answer. Check the network, and DISCORD_GATEWAY_URL."
            ) from error

    async def stay_connected(self) -> None:
        """Ends only by cancellation or with `Refused`."""
        try:
            await retry(self._run_session, (Throttled, Unavailable))
        finally:
            await self.close()

    async def _run_session(self) -> None:
        try:
            if not self.logged_in.is_set():
                await self.log_in()
            await self.listen()
        except Unavailable as error:
            log.warning("discord_unreachable", error=type(error.__cause__).__name__)
            raise

    async def close(self) -> None:
        self._receiving = False
        self.logged_in.clear()
        if self._connection._ready_task:  # discord.py would leave it waiting for further servers.
            self._connection._ready_task.cancel()
        await super().close()

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        """Wait only for what is left of Discord's interval, where discord.py waits all of it."""
        await asyncio.sleep(self._identified_at + IDENTIFY_SECONDS - time.monotonic())
        self._identified_at = time.monotonic()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        self._watch_socket(event)
        if event == "connect":
            self.synced.clear()
        # discord.py says "ready" only after two seconds without a new server, which matters only in an outage.
        if not self.synced.is_set() and (
            event == "ready"
            or (event in ("connect", "guild_available") and not any(guild.unavailable for guild in self.guilds))
        ):
            self.synced.set()
            self._on_event("synced")
        self._on_event(event, *args)

    def _watch_socket(self, event: str) -> None:
        if event in ("connect", "resumed"):
            self._receiving = True
            self._set_deadline(None)
            if self.ws._keep_alive and self.ws._keep_alive.interval:
                self.ws._max_heartbeat_timeout = self.ws._keep_alive.interval + HEARTBEAT_ANSWER_SECONDS
        elif event == "disconnect" and self._receiving:
            self._receiving = False
            self._set_deadline(self.loop.time() + RECONNECT_SECONDS)

    def _set_deadline(self, until: float | None) -> None:
        if not self._deadline.expired():
            self._deadline.reschedule(until)


async def _wait(event: asyncio.Event) -> None:
    if not event.is_set():
        async with time_limit():
            await event.wait()


def _closed(code: int | None) -> Refused:
    reasons: dict[int | None, str] = {BAD_TOKEN_CLOSE: BAD_TOKEN, NO_INTENT_CLOSE: NO_INTENT}
    return Refused(reasons.get(code, f"Discord's gateway refused the connection with close code {code}."))
