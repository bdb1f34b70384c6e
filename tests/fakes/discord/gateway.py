"""The gateway: sessions that identify, beat, see every event and can be resumed."""

import asyncio
import contextlib
import json
import secrets
from collections import deque

from aiohttp import WSMsgType, web

GUILDS, MEMBERS, PRESENCES, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = (1 << n for n in (0, 1, 8, 9, 12, 15))
REPLAYABLE_EVENTS = 1000
RESUMABLE_SESSIONS = 5  # Killed bots leave theirs behind.


class Link:
    """One socket. Frames queue, so that events can be sent without awaiting."""

    def __init__(self, socket, transport):
        self.socket, self.transport = socket, transport
        self.frames = asyncio.Queue()
        self.silent = False
        self.session = None

    def send(self, op, data=None):
        self.frames.put_nowait(json.dumps({"op": op, "d": data}))

    async def write(self):
        with contextlib.suppress(ConnectionError):
            while frame := await self.frames.get():
                if not self.silent:
                    await self.socket.send_str(frame)


class Session:
    def __init__(self, intents):
        self.id = secrets.token_hex(8)
        self.intents = intents
        self.sequence = 0
        self.backlog = deque(maxlen=REPLAYABLE_EVENTS)
        self.link = None

    def send(self, event, encoded):
        self.sequence += 1
        frame = f'{{"op":0,"s":{self.sequence},"t":"{event}","d":{encoded}}}'
        self.backlog.append((self.sequence, frame))
        if self.link:
            self.link.frames.put_nowait(frame)


class Gateway:
    def __init__(self, fake):
        self._fake = fake
        self._links = set()
        self._sessions = {}
        self.heartbeat_seconds = 41.25
        self.message_content = True  # The switch in the developer portal.
        self.down = False  # Refuses new sockets.
        self.turned_away = 0
        self.identifies = 0
        self.resumes = 0

    @property
    def live(self):
        """How many sessions would hear an event now."""
        return sum(1 for link in self._links if link.session and not link.silent and not link.transport.is_closing())

    def go_silent(self):
        """The open sockets stay open and send nothing more, not even an answer to a heartbeat."""
        for link in self._links:
            link.silent = True

    def drop(self, *, resumable=True):
        """Cut every socket. Sessions that are not resumable lose what is said before the next identify."""
        if not resumable:
            self._sessions.clear()
        for link in self._links:
            link.transport.abort()

    def ask_to_reconnect(self):
        for link in self._links:
            link.send(7)

    async def close_with(self, code):
        await asyncio.gather(*(link.socket.close(code=code) for link in self._links))

    def dispatch(self, event, data):
        encoded = json.dumps(data) if self._sessions else ""
        for session in self._sessions.values():
            if not event.startswith("MESSAGE_"):
                if event == "INTERACTION_CREATE" or session.intents & GUILDS:
                    session.send(event, encoded)
            elif session.intents & (GUILD_MESSAGES if "guild_id" in data else DIRECT_MESSAGES):
                readable = session.intents & MESSAGE_CONTENT or self._always_readable(data)
                session.send(event, encoded if readable else json.dumps(data | {"content": "", "attachments": []}))

    def _always_readable(self, message):
        return "guild_id" not in message or self._fake.world.bot in (
            message.get("author"),
            *message.get("mentions", ()),
        )

    async def serve(self, request):
        if self.down:
            self.turned_away += 1
            self._fake.changed()
            return web.Response(status=503)
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        link = Link(socket, request.transport)
        self._links.add(link)
        writer = asyncio.create_task(link.write())
        link.send(10, {"heartbeat_interval": self.heartbeat_seconds * 1000})
        try:
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and (code := self._hear(link, **json.loads(frame.data))):
                    await socket.close(code=code)
                self._fake.changed()
        finally:
            writer.cancel()
            self._links.discard(link)
            self._detach(link)
            self._fake.changed()
        return socket

    def _detach(self, link):
        if link.session and link.session.link is link:
            link.session.link = None
            if link.socket.close_code in (1000, 1001):
                self._sessions.pop(link.session.id, None)
        for session in [session for session in self._sessions.values() if not session.link][:-RESUMABLE_SESSIONS]:
            del self._sessions[session.id]

    def _hear(self, link, op, d):
        """Returns the code to close with, if any."""
        if op == 1:
            return link.send(11)
        if op not in (2, 6):
            return None if link.session else 4003
        if link.session:
            return 4005
        if d["token"] != self._fake.token:
            return 4004
        return self._identify(link, d["intents"]) if op == 2 else self._resume(link, d["session_id"], d["seq"])

    def _identify(self, link, intents):
        if intents & (MEMBERS | PRESENCES) or (intents & MESSAGE_CONTENT and not self.message_content):
            return 4014
        self.identifies += 1
        world, session = self._fake.world, Session(intents)
        self._sessions[session.id] = link.session = session
        session.link = link
        ready = {
            "v": 10,
            "user": world.bot,
            "guilds": [{"id": server.id, "unavailable": True} for server in world.servers.values()],
            "session_id": session.id,
            "resume_gateway_url": self._fake.env["DISCORD_GATEWAY_URL"],
            "application": {"id": world.bot["id"], "flags": 0},
        }
        session.send("READY", json.dumps(ready))
        for server in world.servers.values():
            session.send("GUILD_CREATE", json.dumps(world.server_payload(server) | {"unavailable": False}))
        return None

    def _resume(self, link, session_id, seen):
        session = self._sessions.get(session_id)
        if not session or session.backlog[0][0] > (seen or 0) + 1:
            return link.send(9, False)
        self.resumes += 1
        link.session, session.link = session, link
        for sequence, frame in session.backlog:
            if sequence > (seen or 0):
                link.frames.put_nowait(frame)
        return session.send("RESUMED", "{}")
