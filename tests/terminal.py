"""The `threadcrew` command, in this process."""

import io
import os
import sys
from dataclasses import dataclass
from unittest import mock

import pytest

from bot import cli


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


@pytest.fixture
def threadcrew(monkeypatch, capsys):
    """Runs a command in this process. A `CrewError` comes out as an exception, before `main` would print it."""

    async def run(*arguments, answers=(), terminal=False, env=()):
        run.keyboard = Keyboard(answers, terminal)
        command, bound, _ = cli.app.parse_args(arguments)
        with monkeypatch.context() as patch, mock.patch.dict(os.environ, env):
            patch.setattr("bot.core.logs.configure", lambda settings, quiet: None)
            patch.setattr(sys, "stdin", run.keyboard)
            patch.setattr(sys.stderr, "isatty", run.keyboard.isatty)
            patch.setattr("getpass.getpass", run.keyboard.getpass)
            status = await command(*bound.args, **bound.kwargs)
        return Result(status, *capsys.readouterr())

    return run
