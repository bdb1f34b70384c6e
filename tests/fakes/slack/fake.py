"""Slack as a test drives it."""

import html
import itertools
import json
import re
from collections import Counter
from contextlib import contextmanager
from importlib.resources import files as package_files

from aiohttp import web

from tests.fakes.chat import FakeChat, Said
from tests.fakes.slack.events import HttpEvents, SocketMode
from tests.fakes.slack.interactions import Interactions
from tests.fakes.slack.server import Server
from tests.fakes.slack.workspace import APP, BOT_USER, TEAM, Workspace

ACK_SECONDS = 3
_MARKUP = re.compile(r"(<[@#!][^<>\s]+>)|(https?://[^\s<>]*[^\s<>.,;:!?)])|[&<>]")


def _as_sent(text):
    """What Slack makes of typed text. The markup of mentions passes through."""

    def encode(match):
        escaped = html.escape(match[0], quote=False)
        return match[1] or (f"<{escaped}>" if match[2] else escaped)

    return _MARKUP.sub(encode, text)


class FakeSlack(FakeChat):
    """A workspace with the app installed from our manifest. With `http`, events go by signed requests."""

    bot_token, app_token, signing_secret = "xoxb-fake-bot", "xapp-fake-app", "fake-signing-secret"

    def __init__(self, *, http=False):
        super().__init__()
        manifest = json.loads((package_files("bot") / "slack/manifest.json").read_text(encoding="utf-8"))
        self.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        self.escapes_commands = manifest["features"]["slash_commands"][0]["should_escape"]
        self.enterprise = None
        self.rate_limits = False
        self.answers_pings = True
        self.native_streams = True
        self.mention_events = None  # Such as ["app_mention", "message"]: these, in this order.
        self.ack_seconds = self.trigger_seconds = ACK_SECONDS
        self.page_size = 1000
        self.redirects = {}  # Where a download is sent on to, by file name.
        self.statuses = {}  # Such as "is thinking…", by thread.
        self.calls = Counter()  # Web API requests by method.
        self.throttled = Counter()  # Those of them that got a 429.
        self.workspace = Workspace()
        self.interactions = Interactions(self)
        self._server = Server(self)
        self._http = http
        self._event_numbers = itertools.count(1)

    async def start(self):
        self.events = HttpEvents(self) if self._http else SocketMode(self)
        app = web.Application(client_max_size=2**30)
        app.router.add_route("*", "/api/{method}", self._server.call)
        app.router.add_post("/upload/{file}", self._server.upload)
        app.router.add_get("/files/{file}", self._server.download)
        app.router.add_post("/hooks/{hook}", self.interactions.respond)
        if not self._http:
            app.router.add_get("/link", self.events.serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def close(self):
        await self.events.close()
        await self._runner.cleanup()

    @property
    def env(self):
        return {"SLACK_BOT_TOKEN": self.bot_token, "SLACK_API_URL": f"{self.url}/api/", **self.events.env}

    async def connected(self, sessions=1):
        await self.events.connected(sessions)

    async def acknowledged(self):
        """Wait until no event is outstanding."""
        await self.until(lambda: not self.events.unacknowledged)

    def user_id(self, name):
        return self.workspace.user(name)["id"]

    def channel_id(self, name):
        return self.workspace.channel(name).id

    def at(self, name):
        return f"<@{self.user_id(name)}>"

    # What people do

    async def say(
        self, text, *, user="member", mention=True, thread=None, channel="general", dm=False, files=(), **more
    ):
        """`more` goes into the message as it is, such as a `subtype`."""
        author = self.workspace.user(user)
        fields = {"user": author["id"], "team": author["team_id"], **more}
        if author["team_id"] != TEAM:
            fields["user_team"] = author["team_id"]
        if files:
            shared = [self.workspace.add_file(self.url, name, data=data, completed=True) for name, data in files]
            fields |= {"subtype": "file_share", "files": [file.wire for file in shared]}
        return self._enter(text, mention, thread, self.workspace.channel(*((user, "im") if dm else (channel,))), fields)

    async def paste_cells(self, text, rows, **how):
        """Cells from a spreadsheet, which the composer turns into a table block."""

        def cell(value, bold):
            if value == "":
                return None
            if not isinstance(value, str):
                return {"type": "raw_number", "value": value}
            span = {"type": "text", "text": value, "style": {"bold": True}}
            rich = {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [span]}]}
            return rich if bold else {"type": "raw_text", "text": value}

        table = {"type": "table", "rows": [[cell(value, not n) for value in row] for n, row in enumerate(rows)]}
        card = {"id": 1, "blocks": [table], "fallback": "[no preview available]"}
        return await self.say(text, attachments=[card], **how)

    async def forward(self, said, text="", **how):
        original = self.workspace.messages[said.id]
        wire, place = original.wire, {"team": TEAM, "channel": original.channel, "ts": original.ts}
        author = self.workspace.users[wire["user"]]["name"] if "bot_id" not in wire else wire["bot_profile"]["name"]
        card = {
            "is_share": True,
            "is_msg_unfurl": True,
            "from_url": f"https://home.slack.com/archives/{original.channel}/p{original.ts.replace('.', '')}",
            "author_name": author,
            "fallback": f"[October 12th, 2026 4:04 PM] {author}: {wire['text']}",
            "message_blocks": [place | {"message": {"blocks": wire.get("blocks", [])}}],
            **{name: wire[name] for name in ("text", "files", "attachments") if name in wire},
        }
        return await self.say(text, **{"mention": bool(text), "attachments": [card]} | how)

    async def say_as_bot(self, text, *, mention=True, thread=None, channel="general", **more):
        fields = {"user": "U0OTHERBOT", "bot_id": "B0OTHERBOT", "bot_profile": {"name": "another bot"}, **more}
        return self._enter(text, mention, thread, self.workspace.channel(channel), fields)

    def _enter(self, text, mention, thread, channel, fields):
        text = f"<@{BOT_USER}> {_as_sent(text)}".strip() if mention else _as_sent(text)
        channel_id = self.workspace.messages[thread].channel if thread else channel.id
        message = self.workspace.add(channel_id, thread, text=text, **fields)
        self.announce(message)
        self.changed()
        return Said(message.ts, message.thread)

    @contextmanager
    def earlier(self, days):
        """What is said within this was said that long ago, and sends no events. Go from the oldest to the newest."""
        self.workspace.seconds_ago = days * 86400
        yield
        self.workspace.seconds_ago = 0

    def redeliver(self, said):
        """Send a message's events again, as after an acknowledgement that came too late."""
        self.announce(self.workspace.messages[said.id], attempts=1)

    def edit(self, said, text):
        """Change a person's message, keeping its mention of the bot."""
        message = self.workspace.messages[said.id]
        previous, mention = dict(message.wire), f"<@{BOT_USER}> " if BOT_USER in message.wire["text"] else ""
        edited = {"user": previous["user"], "ts": self.workspace.new_ts()}
        message.wire.update(text=mention + _as_sent(text), edited=edited)
        self.announce_edit(message, previous)
        if mention:
            self.emit(message.wire | {"type": "app_mention", "channel": message.channel})

    def link(self, said):
        channel = self.workspace.messages[said.id].channel
        reply = f"?thread_ts={said.thread}&cid={channel}" * (said.id != said.thread)
        return f"https://home.slack.com/archives/{channel}/p{said.id.replace('.', '')}{reply}"

    def delete_message(self, ts):
        """A root with replies leaves a tombstone."""
        message = self.workspace.messages[ts]
        if not self.workspace.threads.get(ts):
            return self.delete_thread(ts)
        previous = message.wire
        kept = {name: previous[name] for name in ("type", "ts", "thread_ts", "reply_count", "latest_reply")}
        message.wire = kept | {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}
        return self.announce_edit(message, previous)

    def delete_thread(self, ts):
        """Slack would tell of each reply first. Here one event stands for all."""
        message = self.workspace.messages[ts]
        self.workspace.remove(message)
        self._announce_change(message, subtype="message_deleted", deleted_ts=ts, previous_message=message.wire)
        self.changed()

    async def command(self, text, *, user="member", channel="general"):
        def mention(match):
            name = self.workspace.users[match[1]]["name"]
            return f"<@{match[1]}|{name}>" if self.escapes_commands else f"@{name}"

        text = re.sub(r"<@(\w+)>", mention, text)
        sent = _as_sent(text) if self.escapes_commands else html.escape(text, False)
        return await self.interactions.command(sent, self.user_id(user), self.channel_id(channel))

    async def pick(self, private, label):
        return await self.interactions.pick(private, label)

    async def submit(self, private, /, **values):
        return await self.interactions.submit(private, values)

    async def press(self, reply, label, *, user="member"):
        return await self.interactions.press(
            self.workspace.messages[reply.id], reply.buttons[label], self.user_id(user)
        )

    # What people see

    def replies(self, thread):
        return [message.reply for message in self.workspace.threads.get(thread, {}).values() if message.reply]

    def channel_posts(self, channel="general"):
        return [message.reply for message in self.workspace.channel(channel).top.values() if message.reply]

    # What Slack does

    def fail(self, operation, how, times=1):
        """`operation` may also be the name of any Web API method."""
        assert how in ("429", "500", "hang", "forbidden", "lost")
        self.failures[operation].extend([how] * times)

    def end_stream(self, reply_id):
        """As Slack does after about five minutes."""
        message = self.workspace.messages[reply_id]
        message.stream, message.reply.streaming = None, False
        self.changed()

    def drop_sockets(self):
        self.events.drop()

    def refresh_sockets(self):
        """Warn that the sockets will close, as Slack does every few hours."""
        self.events.refresh()

    def emit(self, event, attempts=0):
        """Send any event. Returns a future of its acknowledgement, which is None if Slack gave up."""
        channel = self.workspace.channels.get(event.get("channel"))
        payload = {
            "type": "event_callback",
            "team_id": event.get("user_team", TEAM),
            "api_app_id": APP,
            "event_id": f"Ev{next(self._event_numbers):08}",
            "is_ext_shared_channel": "user_team" in event or bool(channel and channel.flags.get("is_ext_shared")),
            "authorizations": [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}],
            "event": event,
        }
        return self.events.send("events_api", payload, attempts)

    def announce(self, message, attempts=0):
        """A mention outside a DM makes two events, in either order, and `app_mention` has no files.

        The bot hears its own messages too.
        """
        channel = self.workspace.channels[message.channel]
        event = message.wire | {"channel": channel.id, "event_ts": message.ts}
        events = [event | {"channel_type": channel.kind}]
        if f"<@{BOT_USER}>" in event["text"] and channel.kind != "im":
            bare = {name: value for name, value in event.items() if name not in ("subtype", "files")}
            events.insert(len(self.workspace.messages) % 2, bare | {"type": "app_mention"})
            if self.mention_events:
                events = [each for kind in self.mention_events for each in events if each["type"] == kind]
        for event in events if channel.joined and not self.workspace.seconds_ago else ():
            self.emit(event, attempts)

    def announce_edit(self, message, previous):
        self._announce_change(message, subtype="message_changed", message=dict(message.wire), previous_message=previous)

    def _announce_change(self, changed, **fields):
        channel = self.workspace.channels[changed.channel]
        place = {"channel": channel.id, "channel_type": channel.kind, "ts": self.workspace.new_ts()}
        self.emit({"type": "message", "hidden": True, **place, **fields})

    def notice(self, seen, *, unfurl):
        self.pings += seen.pings
        self.unfurls += seen.fetched + (seen.links if unfurl else [])
