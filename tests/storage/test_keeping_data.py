"""Stored data through upgrades, backups and the move to Postgres.

`format-0001/` was written by `tests.storage.fill` and must never be rewritten: every later release has to open it.
"""

import shutil
from pathlib import Path

import pytest

from bot.storage.backup import back_up
from bot.storage.database import Database, StorageError
from bot.storage.move import move_to_postgres
from tests.fakes import script
from tests.storage.fill import terminal
from tests.world import World, plotted

STORED = Path(__file__).parent / "format-0001"


@pytest.fixture
async def world(tmp_path, shared_sandbox):
    async with World(tmp_path) as world:
        shutil.copytree(STORED, world.data)
        yield world


async def assert_whole(world):
    async with terminal(world) as session:
        assert "load_table" in (await session.say("show work")).answer.text
        await session.say(script.BAR_CHART)
        assert plotted(session.platform.saved[-1].read_bytes())[0]["y"] == [1.5, 2.5]
        assert "3839.18" in str(world.model.requests[0].messages)
        assert "4" in (await session.say(script.total_of("b", "sales.csv"))).answer.text
        assert "compact" in (await session.command("history")).text
    assert world.sql("SELECT count(*) FROM calls")[0][0] > len(world.model.requests)


async def test_a_database_of_the_first_format_opens_whole(world):
    await assert_whole(world)


async def test_a_backup_taken_while_running_restores(world, tmp_path):
    async with terminal(world) as session:
        await session.command("set followups starter")
        await back_up(world.settings, tmp_path / "copy")
    with pytest.raises(StorageError, match="not empty"):
        await back_up(world.settings, tmp_path / "copy")
    shutil.rmtree(world.data)
    shutil.copytree(tmp_path / "copy", world.data)
    assert world.sql("SELECT value FROM options WHERE name = 'followups'") == [("starter",)]
    await assert_whole(world)


async def test_an_installation_moves_to_postgres_whole(world, postgres_url):
    await (await Database.open(world.data)).close()
    tables = [
        name
        for (name,) in world.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'sqlite_sequence'")
    ]
    counts = {name: world.sql(f"SELECT count(*) FROM {name}") for name in tables}
    world.env["THREADCREW_DATABASE_URL"] = postgres_url
    assert "Moved" in await move_to_postgres(world.settings)
    assert {name: world.sql(f"SELECT count(*) FROM {name}") for name in tables} == counts
    with pytest.raises(StorageError, match="already holds"):
        await move_to_postgres(world.settings)
    shutil.rmtree(world.data)
    await assert_whole(world)
    assert world.sql("SELECT count(*) FROM checkpoints") == [(2,)]  # One for each thread.
