import os
from pathlib import Path
from unittest import mock

import pytest
from structlog.testing import capture_logs

from tests.world import World

ADDRESSES = ("TAVILY_BASE_URL", "SLACK_API_URL", "DISCORD_API_URL", "DISCORD_GATEWAY_URL")


@pytest.fixture(autouse=True)
def env(tmp_path, monkeypatch):
    """The `.env` of an empty working folder. What the commands change for the whole process is undone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bot.core.logs.configure", lambda settings, quiet: None)
    monkeypatch.setattr("agents.retries.FIRST_PAUSE", 0)
    with mock.patch.dict(os.environ, THREADCREW_DATA_DIR=str(tmp_path / "data")), capture_logs():
        yield Path(".env")


@pytest.fixture
async def fakes(env, tmp_path, shared_sandbox):
    """Every service's address leads to its fake, and no key is set."""
    async with World(tmp_path, "slack", "discord") as world:
        os.environ.update({name: world.env[name] for name in ADDRESSES})
        yield world
