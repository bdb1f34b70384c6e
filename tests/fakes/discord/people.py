"""What people do on Discord, and what they see."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime

from aiohttp import web

from tests.fakes.chat import FakeChat, Said, Upload
from tests.fakes.discord import rules
from tests.fakes.discord.gateway import Gateway
from tests.fakes.discord.interactions import AUTOCOMPLETE, COMMAND, COMPONENT, SUBMISSION, Interactions
from tests.fakes.discord.rest import Rest
from tests.fakes.discord.world import FORUM, PRIVATE_THREAD, TEXT, VOICE, World

HOME, ELSEWHERE = "home", "elsewhere"
BUTTON, SELECT = 2, 3


class FakeDiscord(FakeChat):
    """The bot starts in the server "home". It joins "elsewhere" when the outsider first speaks there.

    "admin" has Manage Server and "owner" owns every server; Discord has no guests, so "guest" is a member.
    `gateway` has the ways to break the socket, and `rest.calls` counts requests by operation. `fail` also takes
    "thread", "react", "delete", "download", "login", "commands", "callback" and "followup".
    """

    def __init__(self, servers=(HOME,)):
        super().__init__()
        self.token = "discord-test-token"
        self.rate_limits = False
        self.gateway = Gateway(self)
        self.world = World(self.gateway.dispatch)
        self.interactions = Interactions(self)
        self.rest = Rest(self)
        for name in servers:
            self.join(name)

    async def start(self):
        app = web.Application(client_max_size=25 * 1024 * 1024)
        app.add_routes([web.get("/gateway", self.gateway.serve), *self.rest.routes()])
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.world.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def close(self):
        self.gateway.drop()
        await self._runner.cleanup()

    @property
    def env(self):
        return {
            "DISCORD_TOKEN": self.token,
            "DISCORD_API_URL": f"{self.world.url}/api/v10",
            "DISCORD_GATEWAY_URL": f"{self.world.url.replace('http', 'ws')}/gateway",
        }

    async def connected(self, sessions=1):
        await self.until(lambda: self.gateway.live >= sessions)

    def fail(self, operation, how, times=1):
        assert how in ("429", "500", "hang", "forbidden", "lost")
        self.failures[operation].extend([how] * times)

    # Who and where

    def user_id(self, name):
        return self._person(name)["id"]

    def channel_id(self, name="general", *, server=HOME):
        return self._channel(name, server).id

    def at(self, name):
        return f"<@{self.user_id(name)}>"

    def at_bot(self):
        return f"<@{self.world.bot['id']}>"

    def at_bot_role(self, server=HOME):
        return f"<@&{self.world.server(server).roles['bot']}>"

    def join(self, server):
        """Add the bot to a server, if it is not there yet. Returns the server's id."""
        return self.world.server(server).id

    def add_channel(self, name, kind):
        return self.world.channel(
            self.world.server(HOME), name, {"text": TEXT, "voice": VOICE, "forum": FORUM}[kind]
        ).id

    def set_roles(self, user, *roles, server=HOME):
        """Roles are "manage_guild" and "administrator". Without the members intent no event tells the bot."""
        found = self.world.server(server)
        found.members[self.user_id(user)] = [found.roles[role] for role in roles]

    def remove_member(self, user, *, server=HOME):
        del self.world.server(server).members[self.user_id(user)]

    def deny(self, *permissions, channel="general", user=None):
        """Take these permissions from the bot, or from a person, in a channel, and give back any others."""
        found = self._channel(channel, HOME)
        if user:
            found.denied_to[self.user_id(user)] = set(permissions)
        else:
            found.denied = set(permissions)
        self.world.dispatch("CHANNEL_UPDATE", self.world.channel_payload(found))

    def _person(self, name, *, bot=False):
        known = name in self.world.users and name != "owner"
        user = self.world.user(name, bot=bot)
        if not known and name != "outsider" and (home := self.world.servers.get(HOME)):
            home.members.setdefault(user["id"], [home.roles["manage_guild"]] if name == "admin" else [])
        return user

    def _channel(self, name, server):
        return self.world.channel(self.world.server(server), name)

    def _place(self, user, channel, thread, dm, server):
        """Where this person is about to act. Acting in a server makes them a member of it."""
        if thread in self.world.channels:
            place = self.world.channels[thread]
        elif dm:
            place = self.world.dm(user)
        elif thread:
            place = self.world.start_thread(self.world.homes[thread], thread, "A person's thread", user)
        else:
            place = self._channel(channel, server or (ELSEWHERE if user["username"] == "outsider" else HOME))
        if place.server:
            if user["username"] == "outsider" and place.server.name == HOME:
                raise ValueError("Discord has no shared channels: the outsider cannot act in the home server")
            place.server.members.setdefault(user["id"], [])
        return place

    # Messages

    async def say(
        self,
        text,
        *,
        user="member",
        mention=True,
        thread=None,
        channel="general",
        dm=False,
        files=(),
        server=None,
        reply_to=None,
        bot=False,
        title="A post",
        **fields,
    ):
        """`reply_to` is a message's id, `bot` makes a new `user` a bot, and `title` names a post in a forum.

        `fields` go into the message as they are, such as `type`, `webhook_id` or `embeds`.
        """
        author = self._person(user, bot=bot)
        place = self._place(author, channel, thread, dm, server)
        if place.type == FORUM:
            place = self.world.start_thread(place, self.world.snowflake(), title, author)
            fields["id"] = place.id
        content = f"{self.at_bot()} {text}" if mention and place.server else text
        named = re.findall(r"<@!?(\d+)>", content)
        message = self.world.add_message(
            place,
            author,
            content,
            files=[Upload(name, data) for name, data in files],
            reply_to=place.messages[reply_to] if reply_to else None,
            mentions=[self.world.users_by_id[id] for id in dict.fromkeys(named) if id in self.world.users_by_id],
            mention_roles=re.findall(r"<@&(\d+)>", content),
            mention_everyone=bool(re.search("@everyone|@here", content)),
            **fields,
        )
        self.changed()
        return Said(message["id"], message["id"] if place.type in (TEXT, VOICE) else place.id)

    async def forward(self, said, **where):
        original = self.world.homes[said.id].messages[said.id]
        reference = {"type": 1, "message_id": said.id, "channel_id": original["channel_id"]}
        snapshots = [{"message": original}]
        return await self.say("", mention=False, message_reference=reference, message_snapshots=snapshots, **where)

    @contextmanager
    def earlier(self, days):
        """What is said within this was said that long ago, and is not sent on. Go from the oldest to the newest."""
        self.world.seconds_ago = days * 86400
        yield
        self.world.seconds_ago = 0
        for server in self.world.servers.values():
            for thread in server.active.values():  # As a new session would list them, with their last messages.
                self.world.dispatch("THREAD_CREATE", self.world.channel_payload(thread))

    def private_thread(self, channel="general"):
        """One that the bot has been added to. Returns its id."""
        parent, owner = self._channel(channel, HOME), self._person("member")
        return self.world.start_thread(parent, self.world.snowflake(), "Private", owner, PRIVATE_THREAD).id

    def redeliver(self, said):
        self.world.announce("MESSAGE_CREATE", self.world.homes[said.id].messages[said.id])

    def replies(self, thread):
        channel = self.world.channels.get(thread)
        return list(channel.replies.values()) if channel else []

    def channel_posts(self, channel="general"):
        return self.replies(self.channel_id(channel))

    def thread_name(self, thread):
        return self.world.channels[thread].name

    def edit(self, said, text):
        """Change a person's message, keeping its mention of the bot."""
        message = self.world.homes[said.id].messages[said.id]
        mention = f"{self.at_bot()} " if self.at_bot() in message["content"] else ""
        message.update(content=mention + text, edited_timestamp=datetime.now(UTC).isoformat())
        self.world.announce("MESSAGE_UPDATE", message)

    def link(self, said):
        channel = self.world.homes[said.id]
        return f"https://discord.com/channels/{channel.server.id if channel.server else '@me'}/{channel.id}/{said.id}"

    def delete_message(self, message_id):
        channel = self.world.homes.pop(message_id)
        channel.replies.pop(message_id, None)
        for attachment in channel.messages.pop(message_id)["attachments"]:
            del self.world.files[attachment["id"]]
        where = {"guild_id": channel.server.id} if channel.server else {}
        self.world.dispatch("MESSAGE_DELETE", {"id": message_id, "channel_id": channel.id} | where)

    def delete_thread(self, thread):
        """The message that it hung from goes too, so that the bot cannot make the thread again."""
        if found := self.world.channels.pop(thread, None):
            found.server.active.pop(thread, None)
            self.world.dispatch("THREAD_DELETE", self.world.channel_payload(found))
        if thread in self.world.homes:
            self.delete_message(thread)
        self.changed()

    def archive(self, thread, *, locked=False):
        self.world.channels[thread].locked = locked
        self.world.set_archived(self.world.channels[thread], True)

    def expire_links(self):
        """As a day later: the attachment addresses given out so far stop working."""
        self.world.signature += 1

    # Interactions

    async def command(self, text, *, user="member", channel="general", thread=None, dm=False, server=None):
        return await self._shown(await self._type(COMMAND, text, user, channel, thread, dm, server))

    async def suggestions(self, text, *, user="member", channel="general"):
        """What is offered for the option being typed at the end of `text`."""
        exchange = await self._type(AUTOCOMPLETE, text, user, channel, None, False, None)
        await self.until(lambda: exchange.answer)
        return exchange.suggestions

    async def pick(self, private, label):
        return await self._shown(await self._use(private, SELECT, values=[private.choices[label]]))

    async def submit(self, private, **values):
        assert values.keys() <= private.form.keys(), f"the form has only {list(private.form)}"
        inputs = [{"type": 4, "custom_id": name, "value": value} for name, value in (private.form | values).items()]
        data = {"custom_id": private.modal_id, "components": [{"type": 18, "component": field} for field in inputs]}
        await self.connected()
        return await self._shown(self.interactions.begin(SUBMISSION, private.user, private.channel, data))

    async def press(self, reply, label, *, user="member"):
        person, channel = self._person(user), self.world.homes[reply.id]
        data = {"component_type": BUTTON, "custom_id": reply.buttons[label]}
        place, message = self._place(person, None, channel.id, False, None), channel.messages[reply.id]
        await self.connected()
        exchange = self.interactions.begin(COMPONENT, person, place, data, message)
        await self.until(lambda: exchange.answer)
        return exchange

    async def _type(self, kind, text, user, channel, thread, dm, server):
        await self.until(lambda: self.gateway.live and self.interactions.commands)
        person = self._person(user)
        data = self.interactions.typed(text, focused=kind == AUTOCOMPLETE)
        return self.interactions.begin(kind, person, self._place(person, channel, thread, dm, server), data)

    def _component(self, exchange, kind):
        found = ((m, c) for m in exchange.messages for c in rules.components(m) if c["type"] == kind)
        return next(found, None)

    async def _use(self, exchange, kind, **data):
        message, component = self._component(exchange, kind)
        data |= {"component_type": kind, "custom_id": component["custom_id"]}
        await self.connected()
        return self.interactions.begin(COMPONENT, exchange.user, exchange.channel, data, message)

    async def _shown(self, exchange):
        """A form that Discord lets open only from a button is opened, as the person would."""
        await self.until(lambda: exchange.messages or exchange.form is not None)
        if self._component(exchange, BUTTON):
            opened = await self._shown(await self._use(exchange, BUTTON))
            exchange.form, exchange.modal_id = opened.form, opened.modal_id
            exchange.text = "\n".join(filter(None, [exchange.text, opened.text]))
        return exchange
