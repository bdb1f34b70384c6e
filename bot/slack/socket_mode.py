"""Socket Mode. The SDK's own client retries a bad token for ever and does not tell when it has reconnected."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable

import aiohttp
import structlog
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest

from agents.retries import backoff, retry
from bot.core.platform import Refused, Throttled, Unavailable
from bot.slack.api import Api, Json, SlackRefusal, network_errors

log = structlog.get_logger()

PING_SECONDS = 5.0  # After this much silence we ping, and close the socket if no pong comes in half this time.
STABLE_SECONDS = 10.0  # A socket that lasted this long is replaced at once; a flapping one with back-off.
HANDOVER_SECONDS = 15.0  # Slack closes a socket about ten seconds after its warning.


class SocketMode:
    def __init__(self, api: Api, app_token: str) -> None:
        self._api, self._token = api, app_token
        self._live: set[aiohttp.ClientWebSocketResponse] = set()

    @property
    def ready(self) -> bool:
        return any(not socket.closed for socket in self._live)

    async def run(self, app: AsyncApp, connected: Callable[[], Awaitable[None]]) -> None:
        self._app, self._connected = app, connected
        try:
            async with asyncio.TaskGroup() as self._tasks:
                await self._stay_connected()
        except* Refused as refusals:
            raise refusals.exceptions[0] from None

    async def _stay_connected(self) -> None:
        failures = 0
        while True:
            try:
                socket = await retry(self._open, Throttled)
            except Unavailable as error:
                log.warning("slack.cannot_connect", reason=str(error))
            else:
                opened, ending = time.monotonic(), asyncio.Event()
                self._tasks.create_task(self._listen(socket, ending))
                await ending.wait()
                failures = 0 if time.monotonic() - opened > STABLE_SECONDS else failures
            await asyncio.sleep(backoff(failures) if failures else 0)
            failures += 1

    async def _open(self) -> aiohttp.ClientWebSocketResponse:
        try:
            url = (await self._api.apps_connections_open(app_token=self._token))["url"]
        except SlackRefusal as refusal:
            if refusal.code.startswith("http_"):  # From a proxy or the like; the token may be fine.
                raise Unavailable(str(refusal)) from None
            raise
        with network_errors():
            closing = aiohttp.ClientWSTimeout(ws_close=1)
            return await self._api.session.ws_connect(url, autoping=False, heartbeat=PING_SECONDS, timeout=closing)

    async def _listen(self, socket: aiohttp.ClientWebSocketResponse, ending: asyncio.Event) -> None:
        """Sets `ending` when another socket is needed. After Slack's warning the two overlap, so nothing is lost."""
        try:
            async with socket, asyncio.timeout(None) as deadline:
                await socket.ping()
                async for frame in socket:
                    if frame.type == aiohttp.WSMsgType.PING:
                        await socket.pong(frame.data)
                    elif frame.type == aiohttp.WSMsgType.PONG and socket not in self._live:
                        handed_over = self.ready  # The old socket is still open, so there was no gap.
                        self._live.add(socket)
                        log.info("slack.connected")
                        if not handed_over:
                            await self._connected()
                    elif frame.type == aiohttp.WSMsgType.TEXT:
                        envelope = frame.json()
                        if "envelope_id" in envelope:
                            self._tasks.create_task(self._deliver(socket, envelope))
                        elif envelope.get("type") == "disconnect":
                            deadline.reschedule(asyncio.get_running_loop().time() + HANDOVER_SECONDS)
                            ending.set()
        except Exception as error:  # The caller reconnects, whatever the cause.
            log.info("slack.socket_failed", error=type(error).__name__)
        finally:
            self._live.discard(socket)
            ending.set()

    async def _deliver(self, socket: aiohttp.ClientWebSocketResponse, envelope: Json) -> None:
        try:
            response = await self._app.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=envelope["payload"]))
            if response.status < 500:
                answer = {"payload": json.loads(response.body)} if response.status == 200 and response.body else {}
                await socket.send_json({"envelope_id": envelope["envelope_id"], **answer})
        except Exception as error:  # Slack sends it again, and the other envelopes must not be cancelled.
            log.warning("slack.not_acknowledged", error=type(error).__name__)
