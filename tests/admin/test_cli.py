import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agents.errors import CrewError
from bot import cli
from tests import demo
from tests.fakes import script
from tests.forked import fork
from tests.world import ROOT, eventually, plotted

HEAVY = {"aiohttp", "discord", "langchain_core", "langgraph", "openai", "pydantic", "slack_sdk", "sqlalchemy"}


def test_help_lists_every_command_and_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bot", "--help"], cwd=ROOT, capture_output=True, text=True
    )
    assert {"run", "ask", "chat", "setup", "doctor", "eval", "backup", "move-to-postgres"} <= set(done.stdout.split())
    assert HEAVY & set(done.stderr.split()) == set()


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (CrewError("Set this."), "Set this."),
        (ExceptionGroup("tasks", [CrewError("Set this.")]), "Set this."),
        (PermissionError(13, "Permission denied", ".env"), ".env: Permission denied."),
        (KeyError("hunter2"), "Something unexpected went wrong (KeyError). THREADCREW_LOG_LEVEL=debug shows where."),
    ],
)
def test_a_failure_is_one_message(monkeypatch, error, words):
    def fail():
        raise error

    monkeypatch.setattr(cli, "app", fail)
    with pytest.raises(SystemExit) as ending:
        cli.main()
    assert ending.value.code == words


@pytest.mark.slow_to_start
async def test_ctrl_c_at_a_question_leaves_without_a_trace(tmp_path):
    keys, out, err = streams = [tmp_path / name for name in ("keys", "out", "err")]
    os.mkfifo(keys)
    out.touch()
    err.touch()
    with keys.open("r+b", buffering=0):
        process = await fork(["setup"], dict(os.environ), tmp_path, streams)
        await eventually(lambda: "Choose" in out.read_text())
        process.send_signal(signal.SIGINT)
        await eventually(err.read_text)
    assert await process.wait() == 130
    assert err.read_text().strip() == "Interrupted."


async def test_eval_takes_several_teams(fakes, threadcrew):
    os.environ |= fakes.model.env
    Path("cases.jsonl").write_text(json.dumps({"question": script.echo("yes"), "expect": "yes"}))
    result = await threadcrew("eval", "cases.jsonl", "--team", "solo", "--team", "analysts", "--json")
    assert [(team["team"], team["right"]) for team in json.loads(result.out)["teams"]] == [("solo", 1), ("analysts", 1)]


async def test_backup_and_the_move_need_no_model(fakes, threadcrew):
    await threadcrew("doctor")  # It creates the databases.
    assert "Backed up to copy" in (await threadcrew("backup", "copy")).out
    assert Path("copy/threadcrew.db").is_file()
    with pytest.raises(CrewError, match="THREADCREW_DATABASE_URL"):
        await threadcrew("move-to-postgres")


async def test_the_demo_says_what_is_scripted_and_saves_its_charts(tmp_path, shared_sandbox, capsys):
    charts = await demo.play("discord", tmp_path, tmp_path / "charts")
    out = capsys.readouterr().out
    assert all(words in out for words in ("SCRIPTED", "6.4807", "Paris", "2.515", "FROM customers", *map(str, charts)))
    assert len(charts) == 4
    assert "1725.16" in str(plotted(charts[0].read_bytes()))
