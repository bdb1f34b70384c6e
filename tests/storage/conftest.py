import sqlite3
from contextlib import closing

import pytest

from agents.crew import RUN_MARK
from bot.storage.database import Database
from tests.fakes import mcp_server
from tests.world import World


@pytest.fixture(autouse=True)
def template_database():
    """Here every database is made by the migrations."""


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


@pytest.fixture
async def db(url, tmp_path):
    database = await Database.open(tmp_path, url)
    yield database
    await database.close()


@pytest.fixture(scope="package")
async def _company(tmp_path_factory):
    effects = tmp_path_factory.mktemp("company") / "effects"
    async with mcp_server.over_http(EFFECTS=str(effects)) as address:
        yield address, effects


@pytest.fixture
async def office(url, _company, tmp_path, shared_sandbox, monkeypatch):
    """Slack and an MCP server, with no bot yet. `effects` lists the server's calls.

    `checkpointed()` gives the LangGraph threads that have anything stored, and `runs()` those that are turns.
    """
    monkeypatch.setattr("bot.engine.housekeeping.OFTEN_SECONDS", 0.25)
    async with World(tmp_path, "slack", **({"THREADCREW_DATABASE_URL": url} if url else {})) as world:
        address, world.effects = _company
        world.effects.write_text("")
        world.data.mkdir()
        (world.data / "mcp.toml").write_text(mcp_server.declaration(url=address))
        world.runs = lambda: {thread for thread in _checkpointed(world) if RUN_MARK in thread}
        world.checkpointed = lambda: _checkpointed(world)
        yield world
    assert not world.chat.rejected


def _checkpointed(world):
    if "THREADCREW_DATABASE_URL" in world.env:
        tables = "checkpoints", "checkpoint_writes", "checkpoint_blobs"
        return [row[0] for table in tables for row in world.sql(f"SELECT thread_id FROM {table}")]
    with closing(sqlite3.connect(world.data / "checkpoints.db")) as db:
        return [row[0] for row in db.execute("SELECT thread_id FROM checkpoints UNION SELECT thread_id FROM writes")]
