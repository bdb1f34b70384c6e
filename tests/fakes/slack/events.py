"""The two ways in which Slack reaches an app: Socket Mode, and signed HTTP requests."""

import asyncio
import hashlib
import hmac
import itertools
import json
import socket
import time
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlencode

import aiohttp
from aiohttp import WSMsgType, web

from tests.fakes.slack.workspace import APP

RETRIES = 3
MAX_SOCKETS = 10


@dataclass
class Envelope:
    type: str  # "events_api", "slash_commands" or "interactive"
    payload: dict
    answer: asyncio.Future  # The acknowledgement's payload; None if Slack gave up.
    attempts: int = 0

    @property
    def may_retry(self):
        return self.type == "events_api" and self.attempts <= RETRIES

    def settle(self, answer):
        if not self.answer.done():
            self.answer.set_result(answer)


class Link:
    """One open socket. A queue keeps its frames in order without making the sender wait."""

    def __init__(self, ws, transport):
        self.ws, self.transport = ws, transport
        self.frames = asyncio.Queue()

    async def write(self):
        with suppress(ConnectionError):
            while True:
                await self.ws.send_str(await self.frames.get())


class SocketMode:
    """Slack retries after 0, 1 and 5 minutes. Here each retry follows at once, or as soon as a socket opens."""

    def __init__(self, slack):
        self.slack = slack
        self.links = deque()  # Those that get new events, in turn.
        self.opened = 0
        self._all = set()
        self._tickets = set()
        self._numbers = itertools.count(1)
        self._in_flight = {}  # (envelope, link, timer) by envelope id
        self._waiting = []

    @property
    def env(self):
        return {"SLACK_APP_TOKEN": self.slack.app_token}

    @property
    def unacknowledged(self):
        return len(self._in_flight) + len(self._waiting)

    async def connected(self, sessions):
        await self.slack.until(lambda: len(self.links) >= sessions)

    def new_url(self):
        ticket = str(next(self._numbers))
        self._tickets.add(ticket)
        return f"{self.slack.url.replace('http', 'ws')}/link?ticket={ticket}"

    def send(self, kind, payload, attempts=0):
        envelope = Envelope(kind, payload, asyncio.get_running_loop().create_future(), attempts)
        if self.links:
            self._transmit(envelope)
        else:
            envelope.settle(None)
        return envelope.answer

    def _transmit(self, envelope):
        self.links.rotate()
        link, envelope_id = self.links[0], f"envelope-{next(self._numbers)}"
        frame = {"type": envelope.type, "envelope_id": envelope_id, "payload": envelope.payload}
        frame["accepts_response_payload"] = envelope.type != "events_api"
        if envelope.type == "events_api":
            frame |= {"retry_attempt": envelope.attempts, "retry_reason": "timeout" if envelope.attempts else ""}
        envelope.attempts += 1
        timer = asyncio.get_running_loop().call_later(self.slack.ack_seconds, self._retry, envelope_id)
        self._in_flight[envelope_id] = (envelope, link, timer)
        link.frames.put_nowait(json.dumps(frame))

    def _retry(self, envelope_id):
        envelope, _, timer = self._in_flight.pop(envelope_id)
        timer.cancel()
        if not envelope.may_retry:
            envelope.settle(None)
        elif self.links:
            self._transmit(envelope)
        else:
            self._waiting.append(envelope)
        self.slack.changed()

    def _acknowledged(self, ack):
        if flight := self._in_flight.pop(ack.get("envelope_id"), None):
            envelope, _, timer = flight
            timer.cancel()
            envelope.settle(ack.get("payload") or {})
            self.slack.changed()

    async def serve(self, request):
        if request.query.get("ticket") not in self._tickets or len(self._all) >= MAX_SOCKETS:
            raise web.HTTPForbidden
        self._tickets.remove(request.query["ticket"])
        ws = web.WebSocketResponse(autoping=False, compress=False)
        await ws.prepare(request)
        link = Link(ws, request.transport)
        writer = asyncio.create_task(link.write())
        self.links.append(link)
        self._all.add(link)
        self.opened += 1
        hello = {"type": "hello", "num_connections": len(self._all), "connection_info": {"app_id": APP}}
        link.frames.put_nowait(json.dumps(hello))
        waiting, self._waiting = self._waiting, []
        for envelope in waiting:
            self._transmit(envelope)
        self.slack.changed()
        try:
            async for frame in ws:
                if frame.type == WSMsgType.TEXT:
                    self._acknowledged(json.loads(frame.data))
                elif frame.type == WSMsgType.PING and self.slack.answers_pings:
                    with suppress(ConnectionError):
                        await ws.pong(frame.data)
        finally:
            writer.cancel()
            self._all.discard(link)
            with suppress(ValueError):
                self.links.remove(link)
            for envelope_id in [key for key, flight in self._in_flight.items() if flight[1] is link]:
                self._retry(envelope_id)
            self.slack.changed()
        return ws

    def refresh(self):
        for link in self.links:
            link.frames.put_nowait(json.dumps({"type": "disconnect", "reason": "warning"}))

    def drop(self):
        self.links.clear()
        for link in self._all:
            link.transport.abort()

    async def close(self):
        self.drop()


class HttpEvents:
    def __init__(self, slack):
        self.slack = slack
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}/slack/events"
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        self._deliveries = set()
        self._order = defaultdict(asyncio.Lock)

    @property
    def env(self):
        return {"SLACK_SIGNING_SECRET": self.slack.signing_secret, "THREADCREW_SLACK_PORT": str(self.port)}

    @property
    def unacknowledged(self):
        return len(self._deliveries)

    async def connected(self, sessions):
        """Verify the request URL, as saving it on the app's page does."""
        body = json.dumps({"type": "url_verification", "challenge": "echo-this"})
        async with asyncio.timeout(30):
            while "echo-this" not in (await self.post(body))[1]:
                await asyncio.sleep(0.02)

    async def post(self, body, content_type="application/json", *, secret=None, age=0, retry=0):
        """One signed request. Returns the status, 0 if none came in time, and the text."""
        timestamp = str(int(time.time() - age))
        key = (secret or self.slack.signing_secret).encode()
        headers = {
            "Content-Type": content_type,
            "X-Slack-Request-Timestamp": timestamp,
            "X-Slack-Signature": "v0=" + hmac.new(key, f"v0:{timestamp}:{body}".encode(), hashlib.sha256).hexdigest(),
        }
        if retry:
            headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_error"}
        try:
            async with (
                asyncio.timeout(self.slack.ack_seconds),
                self._session.post(self.url, data=body, headers=headers) as response,
            ):
                return response.status, await response.text()
        except (aiohttp.ClientError, TimeoutError):
            return 0, ""

    def send(self, kind, payload, attempts=0):
        if kind == "events_api":
            event = payload["event"]
            work = self._event(json.dumps(payload), event.get("thread_ts") or event.get("ts"), attempts)
        else:
            work = self._interaction(payload if kind == "slash_commands" else {"payload": json.dumps(payload)})
        delivery = asyncio.create_task(work)
        self._deliveries.add(delivery)
        delivery.add_done_callback(self._deliveries.discard)
        delivery.add_done_callback(lambda _: self.slack.changed())
        return delivery

    async def _event(self, body, thread, attempts):
        for attempt in range(attempts, RETRIES + 1):
            async with self._order[thread]:
                status, _ = await self.post(body, retry=attempt)
            if status == 200:
                return {}
            await asyncio.sleep(self.slack.ack_seconds if attempt else 0)
        return None

    async def _interaction(self, form):
        status, text = await self.post(urlencode(form), "application/x-www-form-urlencoded")
        return json.loads(text or "{}") if status == 200 else None

    async def close(self):
        for delivery in self._deliveries:
            delivery.cancel()
        await self._session.close()
