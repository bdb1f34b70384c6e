import asyncio
import os
from contextlib import asynccontextmanager, suppress

import pytest

from bot.core.dialogs import Response
from bot.settings import Settings
from bot.slack import SlackPlatform
from tests.fakes.slack import FakeSlack


class RecordingInbox:
    """Records what a platform passes on. Tests replace the `on_…` hooks to make it slow or fail."""

    subcommands = ()

    def __init__(self, slack):
        self._slack = slack
        self.messages, self.clicks, self.commands, self.connections = [], [], [], []
        self.deletions, self.edits = [], []

    async def on_message(self, message):
        pass

    async def on_click(self, click):
        return None

    async def on_command(self, command):
        return Response(f"Ran {command.text}")

    def _record(self, log, entry):
        log.append(entry)
        self._slack.changed()

    async def receive(self, message):
        await self.on_message(message)
        self._record(self.messages, message)

    async def click(self, click):
        self._record(self.clicks, click)
        return await self.on_click(click)

    async def command(self, command):
        self._record(self.commands, command)
        return await self.on_command(command)

    async def deleted(self, deletion):
        self._record(self.deletions, deletion)

    async def edited(self, message, link=""):
        self._record(self.edits, message)

    async def connected(self, platform):
        self._record(self.connections, platform)


def settings_for(slack, **overrides):
    return Settings(**{name.lower(): value for name, value in slack.env.items()} | overrides)


@asynccontextmanager
async def running(slack, inbox):
    platform, connections = SlackPlatform(settings_for(slack)), len(inbox.connections)
    task = asyncio.create_task(platform.run(inbox))
    task.add_done_callback(lambda _: slack.changed())
    try:
        await slack.until(lambda: task.done() or len(inbox.connections) > connections)
        yield platform
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


@pytest.fixture(autouse=True)
def no_real_slack(monkeypatch):
    for name in [name for name in os.environ if name.startswith("SLACK_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def mode():
    """Parametrise this to run a test over HTTP as well."""
    return "socket"


both_modes = pytest.mark.parametrize("mode", ["socket", "http"])


@pytest.fixture
async def slack(mode):
    slack = FakeSlack(http=mode == "http")
    await slack.start()
    yield slack
    await slack.close()
    assert (slack.pings, slack.unfurls, slack.rejected) == ([], [], [])


@pytest.fixture
def inbox(slack):
    return RecordingInbox(slack)


@pytest.fixture
async def platform(slack, inbox):
    async with running(slack, inbox) as platform:
        yield platform


@pytest.fixture
def hear(slack, inbox, platform):
    """Say something, and return it as the core received it."""

    async def hear(text="hello", **how):
        said = await slack.say(text, **how)
        await slack.acknowledged()
        return next(message for message in inbox.messages if message.id == said.id)

    return hear


@pytest.fixture
async def thread(platform, hear):
    question = await hear()
    await platform.open_thread(question)
    return question.thread
