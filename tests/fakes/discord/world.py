"""Discord's state: servers, channels and messages, and the events that changing them sends."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.fakes.discord import rules
from tests.fakes.discord.rules import Refusal

EPOCH_MS = 1420070400000
TEXT, DM, VOICE, THREAD, PRIVATE_THREAD, FORUM = 0, 1, 2, 11, 12, 15
MAX_ACTIVE_THREADS = 1000
PERMISSIONS = {
    "administrator": 1 << 3,
    "manage_guild": 1 << 5,
    "add_reactions": 1 << 6,
    "view_channel": 1 << 10,
    "send_messages": 1 << 11,
    "embed_links": 1 << 14,
    "attach_files": 1 << 15,
    "read_message_history": 1 << 16,
    "connect": 1 << 20,
    "create_public_threads": 1 << 35,
    "send_messages_in_threads": 1 << 38,
}
POWERS = ("administrator", "manage_guild")  # Each has a role of that name; everyone holds the other permissions.
LONG_AGO = "2020-01-01T00:00:00+00:00"


@dataclass
class Server:
    id: str
    name: str
    roles: dict  # Ids by name.
    members: dict = field(default_factory=dict)  # Role ids by user id.
    channels: dict = field(default_factory=dict)  # By name.
    active: dict = field(default_factory=dict)  # Threads by id, the least recently used first.


@dataclass
class Channel:
    id: str
    type: int
    name: str
    server: Server | None = None
    parent: "Channel | None" = None
    owner: str | None = None
    archived: bool = False
    archived_at: str = LONG_AGO
    locked: bool = False
    denied: set = field(default_factory=set)  # Permissions that the bot lacks here.
    denied_to: dict = field(default_factory=dict)  # The same for people, by user id.
    messages: dict = field(default_factory=dict)  # Payloads by id, oldest first.
    replies: dict = field(default_factory=dict)  # The bot's, as `Reply`, by id.
    last_message_id: str | None = None


class World:
    def __init__(self, dispatch):
        self.dispatch = dispatch
        self.url = ""
        self.seconds_ago = 0  # Of new ids.
        self._last_id = 0
        self.users = {}  # By name.
        self.users_by_id = {}
        self.servers = {}  # Those that the bot is in, by name.
        self.channels = {}  # By id, with threads and DMs.
        self.dms = {}  # By user id.
        self.homes = {}  # Each message's channel, by message id.
        self.files = {}  # Bytes by attachment id.
        self.signature = 0  # Attachment addresses signed with an earlier one have expired.
        self.bot = self.user("threadcrew", bot=True)

    def snowflake(self):
        self._last_id = max(self._last_id + 1, (int(time.time() * 1000) - EPOCH_MS) << 22)
        return str(self._last_id - (int(self.seconds_ago * 1000) << 22))

    def user(self, name, *, bot=False):
        if name not in self.users:
            user = {"id": self.snowflake(), "username": name, "discriminator": "0", "avatar": None, "bot": bot}
            self.users[name] = self.users_by_id[user["id"]] = user
        return self.users[name]

    def server(self, name):
        if name not in self.servers:
            server = Server(self.snowflake(), name, {role: self.snowflake() for role in ("bot", *POWERS)})
            server.members[self.bot["id"]] = [server.roles["bot"]]
            self.servers[name] = server
            self.dispatch("GUILD_CREATE", self.server_payload(server))
        return self.servers[name]

    def channel(self, server, name, type=TEXT):
        if name not in server.channels:
            channel = Channel(self.snowflake(), type, name, server)
            server.channels[name] = self.channels[channel.id] = channel
            self.dispatch("CHANNEL_CREATE", self.channel_payload(channel))
        return server.channels[name]

    def dm(self, user):
        if user["id"] not in self.dms:
            channel = Channel(self.snowflake(), DM, "", owner=user["id"])
            self.dms[user["id"]] = self.channels[channel.id] = channel
        return self.dms[user["id"]]

    def find(self, channel_id, *permissions):
        """The channel, if it exists and the bot may do this in it."""
        if not (channel := self.channels.get(channel_id)):
            raise Refusal(404, 10003, "Unknown Channel")
        denied = (channel.parent or channel).denied
        if "view_channel" in denied:
            raise Refusal(403, 50001, "Missing Access")
        if denied.intersection(permissions):
            raise Refusal(403, 50013, "Missing Permissions")
        return channel

    def start_thread(self, parent, thread_id, name, owner, type=THREAD):
        thread = self.channels[thread_id] = Channel(thread_id, type, name, parent.server, parent, owner["id"])
        self._keep_active(thread)
        self.dispatch("THREAD_CREATE", self.channel_payload(thread) | {"newly_created": True})
        if parent.type != FORUM and type != PRIVATE_THREAD:
            self.add_message(thread, owner, "", type=21, reply_to=parent.messages[thread_id])
        return thread

    def set_archived(self, thread, archived):
        thread.archived = archived
        thread.archived_at = datetime.fromtimestamp(time.time() - self.seconds_ago, UTC).isoformat()
        if archived:
            thread.server.active.pop(thread.id, None)
        else:
            self._keep_active(thread)
        self.dispatch("THREAD_UPDATE", self.channel_payload(thread))

    def _keep_active(self, thread):
        active = thread.server.active
        active[thread.id] = active.pop(thread.id, thread)
        if len(active) > MAX_ACTIVE_THREADS:
            self.set_archived(next(iter(active.values())), True)

    def add_message(self, channel, author, content, *, files=(), reply_to=None, nonce=None, **fields):
        message = self.new_message(channel, author, content, files) | fields
        if reply_to:
            message["type"] = fields.get("type", 19)
            message["message_reference"] = {"message_id": reply_to["id"], "channel_id": reply_to["channel_id"]}
            message["referenced_message"] = {k: v for k, v in reply_to.items() if k != "referenced_message"}
        if channel.archived:
            self.set_archived(channel, False)
        elif channel.parent:
            self._keep_active(channel)
        channel.messages[message["id"]] = message
        channel.last_message_id = message["id"]
        self.homes[message["id"]] = channel
        if not self.seconds_ago:
            self.announce("MESSAGE_CREATE", message, **({"nonce": nonce} if nonce else {}))
        return message

    def new_message(self, channel, author, content, files=()):
        return {
            "id": self.snowflake(),
            "channel_id": channel.id,
            "type": 0,
            "author": author,
            "content": content.strip(),
            "timestamp": datetime.now(UTC).isoformat(),
            "edited_timestamp": None,
            "tts": False,
            "pinned": False,
            "flags": 0,
            "mention_everyone": False,
            "mentions": [],
            "mention_roles": [],
            "embeds": [],
            "components": [],
            "attachments": [self._attach(file) for file in files],
        }

    def _attach(self, file):
        attachment = {"id": self.snowflake(), "filename": rules.stored_name(file.name), "size": len(file.data)}
        self.files[attachment["id"]] = file.data
        if attachment["filename"] != file.name:
            attachment["title"] = file.name.rpartition(".")[0]
        if file.alt:
            attachment["description"] = file.alt
        return attachment

    def signed(self, message):
        """The message as it is sent out, with fresh addresses for its files."""
        message = dict(message, attachments=[self._signed(file) for file in message["attachments"]])
        if message.get("referenced_message"):
            message["referenced_message"] = self.signed(message["referenced_message"])
        if snapshots := message.get("message_snapshots"):
            message["message_snapshots"] = [{"message": self.signed(snapshot["message"])} for snapshot in snapshots]
        return message

    def _signed(self, attachment):
        url = f"{self.url}/attachments/{attachment['id']}/{attachment['filename']}?hm={self.signature}"
        return attachment | {"url": url, "proxy_url": url}

    def announce(self, event, message, **extra):
        """Only the gateway says which server a message is in, and what roles its author has."""
        if server := self.homes[message["id"]].server:
            extra["guild_id"] = server.id
            if message["author"]["id"] in server.members:
                extra["member"] = self.member_payload(server, message["author"]["id"])
        self.dispatch(event, self.signed(message) | extra)

    def member_payload(self, server, user_id):
        return {"user": self.users_by_id[user_id], "roles": server.members[user_id], "joined_at": LONG_AGO, "flags": 0}

    def channel_payload(self, channel):
        payload = {"id": channel.id, "type": channel.type, "last_message_id": channel.last_message_id}
        if channel.type == DM:
            return payload | {"recipients": [self.users_by_id[channel.owner]]}
        payload |= {"guild_id": channel.server.id, "name": channel.name}
        if channel.parent:
            state = {"archived": channel.archived, "locked": channel.locked, "archive_timestamp": channel.archived_at}
            return payload | {
                "parent_id": channel.parent.id,
                "owner_id": channel.owner,
                "message_count": len(channel.messages),
                "member_count": 1,
                "thread_metadata": state | {"auto_archive_duration": 1440},
            }
        denials = [(channel.server.roles["bot"], 0, channel.denied)]
        denials += [(user, 1, names) for user, names in channel.denied_to.items()]
        overwrites = [
            {"id": id, "type": type, "allow": "0", "deny": str(sum(PERMISSIONS[name] for name in names))}
            for id, type, names in denials
        ]
        return payload | {"position": 0, "bitrate": 64000, "user_limit": 0, "permission_overwrites": overwrites}

    def server_payload(self, server):
        everyone = sum(bit for name, bit in PERMISSIONS.items() if name not in POWERS)
        return {
            "id": server.id,
            "name": server.name,
            "owner_id": self.user("owner")["id"],
            "roles": [
                {"id": server.id, "name": "@everyone", "permissions": str(everyone)},
                {"id": server.roles["bot"], "name": "Threadcrew", "managed": True, "tags": {"bot_id": self.bot["id"]}},
                *({"id": server.roles[name], "name": name, "permissions": str(PERMISSIONS[name])} for name in POWERS),
            ],
            "members": [self.member_payload(server, self.bot["id"])],
            "channels": [self.channel_payload(channel) for channel in server.channels.values()],
            "threads": [self.channel_payload(thread) for thread in server.active.values()],
        }
