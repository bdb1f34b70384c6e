import asyncio
import contextlib

import pytest

from bot.core.dialogs import Response, Subcommand
from bot.discord import DiscordPlatform, connection
from bot.settings import Settings
from tests.fakes.discord import FakeDiscord


class Inbox:
    """Records what reaches the core, and answers as the test says."""

    subcommands = (
        Subcommand("help", "What I can do"),
        Subcommand("edit", "Change a team", {"team": "Its name"}),
        Subcommand("set", "Change a setting", {"setting": "Which one", "value": "Its new value"}),
    )

    def __init__(self, fake):
        self._fake = fake
        self.messages, self.clicks, self.commands, self.connections = [], [], [], []
        self.deletions, self.edits = [], []
        self.home_servers = []
        self.on_message = self.on_click = self.on_command = self.on_suggest = None

    async def _ask(self, hook, value):
        result = hook(value) if hook else None
        return await result if asyncio.iscoroutine(result) else result

    def _record(self, where, value):
        where.append(value)
        self._fake.changed()

    async def receive(self, message):
        await self._ask(self.on_message, message)
        self._record(self.messages, message)

    async def click(self, click):
        self._record(self.clicks, click)
        return await self._ask(self.on_click, click)

    async def command(self, command):
        self._record(self.commands, command)
        return await self._ask(self.on_command, command) or Response(f"Ran {command.text}")

    async def suggest(self, command):
        return await self._ask(self.on_suggest, command)

    async def deleted(self, deletion):
        self._record(self.deletions, deletion)

    async def edited(self, message, link=""):
        self._record(self.edits, message)

    async def connected(self, platform):
        self._record(self.connections, platform)

    async def homes(self, platform, present):
        self.home_servers = self.home_servers or list(present)
        self._fake.changed()
        return self.home_servers


def settings_for(fake, **changes):
    return Settings(**{name.lower(): value for name, value in fake.env.items()} | changes)


class Bot:
    """A running `DiscordPlatform` and its inbox."""

    def __init__(self, fake, **settings):
        self.fake = fake
        self.inbox = Inbox(fake)
        self.platform = DiscordPlatform(settings_for(fake, **settings))
        self.task = asyncio.create_task(self.platform.run(self.inbox))

    async def hear(self, text, **how):
        """Say something, and return it as the core gets it."""
        return await self.heard(await self.fake.say(text, **how))

    async def heard(self, said):
        return await self.fake.until(lambda: next((m for m in self.inbox.messages if m.id == said.id), None))

    async def thread(self, text="A question", **how):
        message = await self.hear(text, **how)
        await self.platform.open_thread(message)
        return message.thread

    async def stop(self):
        self.task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self.task


async def eventually(condition):
    """For state that changes inside the bot, where the fake cannot see it."""
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.002)


@pytest.fixture
async def fake(monkeypatch):
    monkeypatch.setattr(connection, "IDENTIFY_SECONDS", 0)
    monkeypatch.setattr("agents.retries.FIRST_PAUSE", 0.01)
    fake = await FakeDiscord().start()
    yield fake
    await fake.close()
    assert (fake.rejected, fake.pings, fake.unfurls) == ([], [], [])


@pytest.fixture
async def start(fake):
    bots = []

    async def start(*, wait=True, **settings):
        bots.append(bot := Bot(fake, **settings))
        if wait:
            await fake.until(lambda: bot.inbox.connections)
        return bot

    yield start
    for bot in bots:
        if not bot.task.done():
            await bot.stop()


@pytest.fixture
async def bot(start):
    return await start()
