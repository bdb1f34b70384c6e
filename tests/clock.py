"""No test's result may depend on how fast the machine is."""

import asyncio

import pytest

from tests.fakes.chat import PATIENCE

# After each of these waits of a few seconds the bot goes on without something, or a platform gives up on the bot.
# A test of what happens then shortens the one that it needs.
SHORT_WAITS = [
    "agents.databases.database.FIRST_SAMPLES_SECONDS",
    "agents.databases.database.SAMPLE_SECONDS",
    "agents.databases.service.NAMES_WAIT_SECONDS",
    "agents.models.stream.USAGE_SECONDS",
    "bot.delivery.progress.IN_FLIGHT_SECONDS",
    "bot.delivery.progress.WAIT_SECONDS",
    "bot.delivery.replies.UPLOAD_SECONDS",
    "bot.discord.connection.HEARTBEAT_ANSWER_SECONDS",
    "bot.discord.interactions.DEFER_AFTER_SECONDS",
    "bot.discord.people.NAMES_SECONDS",
    "bot.engine.health.DATABASE_SECONDS",
    "bot.features.commands.forgetting.WAIT_SECONDS",
    "bot.features.deleting.purge.TELLING_SECONDS",
    "bot.slack.dialogs.ACK_SECONDS",
    "bot.slack.mentions.LOOK_UP_SECONDS",
    "bot.slack.names.LOOK_UP_SECONDS",
    "bot.slack.socket_mode.PING_SECONDS",
    "bot.turn.HISTORY_SECONDS",
    "tests.fakes.discord.interactions.ANSWER_SECONDS",
    "tests.fakes.slack.fake.ACK_SECONDS",
]


@pytest.fixture(scope="session", autouse=True)
def _long_waits():
    """Longer than a test waits, so one that relies on a time-out fails at once rather than now and then."""
    with pytest.MonkeyPatch.context() as patch:
        for name in SHORT_WAITS:
            patch.setattr(name, 2 * PATIENCE)
        yield


def skip(seconds):
    """Put the event loop's clock forward, for good. Every time-out that falls due then fires."""
    loop = asyncio.get_running_loop()
    clock = loop.time
    loop.time = lambda: clock() + seconds
