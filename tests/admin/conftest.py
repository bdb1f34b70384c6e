import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest
from structlog.testing import capture_logs

from bot import cli
from tests.world import World

ADDRESSES = ("TAVILY_BASE_URL", "SLACK_API_URL", "DISCORD_API_URL", "DISCORD_GATEWAY_URL")


@dataclass
class Result:
    status: int
    out: str
    err: str


class Keyboard(io.StringIO):
    def __init__(self, lines, terminal):
        super().__init__("".join(f"{line}\n" for line in lines))
        self.isatty = lambda: terminal
        self.hidden = []

    def getpass(self, prompt):
        print(prompt)
        self.hidden.append(self.readline().strip())
        return self.hidden[-1]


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


@pytest.fixture
def threadcrew(monkeypatch, capsys):
    """Runs a command in this process. A `CrewError` comes out as an exception, before `main` would print it."""

    async def run(*arguments, answers=(), terminal=False):
        run.keyboard = Keyboard(answers, terminal)
        command, bound, _ = cli.app.parse_args(arguments)
        with monkeypatch.context() as patch, mock.patch.dict(os.environ):
            patch.setattr(sys, "stdin", run.keyboard)
            patch.setattr(sys.stderr, "isatty", run.keyboard.isatty)
            patch.setattr("getpass.getpass", run.keyboard.getpass)
            status = await command(*bound.args, **bound.kwargs)
        return Result(status, *capsys.readouterr())

    return run
