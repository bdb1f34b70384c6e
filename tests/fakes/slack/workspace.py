"""What a workspace holds: people, channels, messages and files."""

import mimetypes
import time
import zlib
from dataclasses import dataclass, field

from tests.fakes.chat import Reply

TEAM, OTHER_TEAM = "T0HOME", "T0ELSEWHERE"
APP, BOT, BOT_USER = "A0CREW", "B0CREW", "U0CREW"


class SlackError(Exception):
    """Becomes `{"ok": false, "error": code}`."""

    def __init__(self, code, detail=""):
        super().__init__(f"{code}: {detail}" if detail else code)
        self.code = code


class Invalid(SlackError):
    """A request that no state of the workspace could have made right."""


@dataclass
class Message:
    channel: str
    wire: dict  # As the history methods return it.
    reply: Reply | None = None  # Set for the bot's own.
    stream: str | None = None  # While it streams, the mode that it began in: "text" or "chunks".

    @property
    def ts(self):
        return self.wire["ts"]

    @property
    def thread(self):
        return self.wire.get("thread_ts", self.ts)


@dataclass
class File:
    id: str
    name: str
    url: str
    data: bytes | None = None
    alt: str | None = None
    title: str = ""
    completed: bool = False
    message: Message | None = None

    @property
    def wire(self):
        return {
            "id": self.id,
            "name": self.name,
            "title": self.title or self.name,
            "size": len(self.data or b""),
            "mimetype": mimetypes.guess_type(self.name)[0] or "application/octet-stream",
            "mode": "hosted",
            "url_private": self.url,
            "url_private_download": self.url + "?download=1",
        }


@dataclass
class Channel:
    id: str
    kind: str  # "channel", "group" (a private channel), "im" or "mpim"
    name: str
    joined: bool = True
    people: list = field(default_factory=list)  # Of a DM or a group DM, without the bot.
    flags: dict = field(default_factory=dict)  # What `conversations.info` gives otherwise than for a plain one.
    top: dict = field(default_factory=dict)  # Top-level messages by ts, oldest first.


def _id(prefix, name):
    return f"{prefix}{zlib.crc32(name.encode()):08X}"


class Workspace:
    def __init__(self):
        self.users = {}
        self.channels = {}
        self.messages = {}  # By ts, which here is unique across channels.
        self.threads = {}  # By root ts: the replies by ts, oldest first.
        self.files = {}
        self.seconds_ago = 0  # Of new messages.
        self._microseconds = 0

    def user(self, name):
        user_id = _id("U", name)
        if user_id not in self.users:
            self.users[user_id] = {
                "id": user_id,
                "team_id": OTHER_TEAM if name == "outsider" else TEAM,
                "name": name,
                "real_name": name,
                "profile": {"display_name": name, "real_name": name},
                "tz": "UTC",
                "deleted": False,
                "is_bot": False,
                "is_admin": name in ("admin", "outsider"),  # The outsider is an admin of their own workspace.
                "is_owner": False,
                "is_restricted": name == "guest",
                "is_ultra_restricted": False,
            }
        return self.users[user_id]

    def channel(self, name, kind="channel"):
        channel_id = _id("D" if kind == "im" else "C", name)
        if channel_id not in self.channels:
            self.channels[channel_id] = Channel(channel_id, kind, name)
            if kind == "im":
                self.channels[channel_id].people = [self.user(name)["id"]]
        return self.channels[channel_id]

    def joined(self, channel_id):
        if channel_id not in self.channels:
            raise SlackError("channel_not_found")
        if not self.channels[channel_id].joined:
            raise SlackError("not_in_channel")
        return self.channels[channel_id]

    def find(self, channel_id, ts, missing="message_not_found"):
        self.joined(channel_id)
        message = self.messages.get(ts)
        if message is None or message.channel != channel_id:
            raise SlackError(missing)
        return message

    def new_ts(self):
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return f"{self._microseconds // 10**6 - int(self.seconds_ago)}.{self._microseconds % 10**6:06}"

    def add(self, channel_id, thread_ts, **fields):
        message = Message(channel_id, {"type": "message", "ts": self.new_ts(), **fields})
        if thread_ts:
            root = self.find(channel_id, thread_ts, "thread_not_found")
            root = self.messages[root.thread]
            replies = self.threads.setdefault(root.ts, {})
            replies[message.ts] = message
            message.wire["thread_ts"] = root.ts
            root.wire.update(thread_ts=root.ts, reply_count=len(replies), latest_reply=message.ts)
        else:
            self.channels[channel_id].top[message.ts] = message
        self.messages[message.ts] = message
        return message

    def remove(self, message):
        """A root takes its thread with it."""
        del self.messages[message.ts]
        if message.thread != message.ts:
            del self.threads[message.thread][message.ts]
            return
        del self.channels[message.channel].top[message.ts]
        for ts in self.threads.pop(message.ts, ()):
            del self.messages[ts]

    def add_file(self, server, name, **fields):
        file_id = f"F{len(self.files) + 1:08}"
        self.files[file_id] = File(file_id, name, f"{server}/files/{file_id}", **fields)
        return self.files[file_id]
