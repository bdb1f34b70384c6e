"""The HTTP Events API: events, commands and interactions at one address. Bolt checks each signature."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog
from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp

from bot.core.platform import Refused

log = structlog.get_logger()

PATH = "/slack/events"
SHUTDOWN_SECONDS = 3  # Slack has given up on an older request.


class HttpMode:
    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self.ready = False

    async def run(self, app: AsyncApp, connected: Callable[[], Awaitable[None]]) -> None:
        async def handle(request: web.Request) -> web.Response:
            try:
                parsed = await to_bolt_request(request)  # Bolt reads the body before it checks the signature.
            except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
                raise web.HTTPBadRequest from None
            response = await app.async_dispatch(parsed)
            if response.status == 401:
                log.warning(
                    "slack.bad_signature", fix="If this came from Slack, check SLACK_SIGNING_SECRET and the clock."
                )
            # Slack turns off an app's events when too many fail, so those that nothing handles are acknowledged too.
            return web.Response() if response.status == 404 else await to_aiohttp_response(response)

        server = web.Application()
        server.router.add_post(PATH, handle)
        runner = web.AppRunner(server, access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
        await runner.setup()
        try:
            await self._listen(runner)
            self.ready = True
            await connected()
            await asyncio.Event().wait()
        finally:
            self.ready = False
            await runner.cleanup()

    async def _listen(self, runner: web.AppRunner) -> None:
        try:
            await web.TCPSite(runner, self._host, self._port).start()
        except OSError as error:
            raise Refused(
                f"Cannot listen for Slack's events on {self._host}:{self._port} ({error.strerror}). "
                "Change THREADCREW_SLACK_HOST or THREADCREW_SLACK_PORT."
            ) from None
        log.info("slack.listening", host=self._host, port=runner.addresses[0][1], path=PATH)
