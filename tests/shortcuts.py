"""Start-up work that a bot does once, and the tests would repeat hundreds of times."""

import dis
import functools
import gc
import os
import sqlite3
from pathlib import Path

import certifi
import pytest
import sqlalchemy as sa
from pydantic_settings import EnvSettingsSource

from agents import crew
from bot.storage import database


@pytest.fixture(scope="session", autouse=True)
def _one_certificate(tmp_path_factory):
    """Each HTTP client would parse every authority's certificate, and only a real model needs them."""
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("THREADCREW_TEST_MODEL"):
            first, end, _ = certifi.contents().partition("-----END CERTIFICATE-----\n")
            path = Path(tmp_path_factory.mktemp("authorities"), "one.pem")
            path.write_text(first + end)
            patch.setenv("SSL_CERT_FILE", str(path))
        yield


@pytest.fixture(scope="session", autouse=True)
def _disassembled_once():
    """LangGraph reads the bytecode of each node whenever it compiles a graph."""
    read = dis.get_instructions
    kept = functools.cache(lambda code, **options: tuple(read(code, **options)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dis, "get_instructions", lambda code, **options: iter(kept(code, **options)))
        yield


@pytest.fixture(scope="session", autouse=True)
def _graphs_compiled_once():
    """Each bot gets a copy with its own checkpointer. Only an operator's graph depends on the tools folder."""
    compile_team, kept = crew.compile_team, {}

    def copy(team, plugins, checkpointer):
        if any(agent.graph for agent in team.everyone()):
            return compile_team(team, plugins, checkpointer)
        if team not in kept:
            kept[team] = compile_team(team, plugins)
        return kept[team].copy({"checkpointer": checkpointer})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crew, "compile_team", copy)
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_search_for_unset_settings():
    """pydantic-settings studies the type of every setting for each source, even one that has none of them."""
    read = EnvSettingsSource.__call__

    def read_if_any(source):
        return {} if source.settings_cls.model_fields.keys().isdisjoint(source.env_vars) else read(source)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EnvSettingsSource, "__call__", read_if_any)
        yield


@pytest.fixture(scope="session", autouse=True)
def _seldom_collected():
    """A bot collects garbage often, to stay small. A worker keeps the suite's own pace."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bot.app.COLLECTIONS", gc.get_threshold())
        yield


class _Statements(dict):
    """SQLAlchemy's key begins with an engine's own dialect object. Its name lets the next engine find the entry."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, compiled):
        super().__setitem__((key[0].name, *key[1:]), compiled)


@pytest.fixture(scope="session", autouse=True)
def _statements_compiled_once():
    """For the bot's own database."""
    create, statements = database.Database.__init__, _Statements()

    def sharing(self, engine, *rest):
        engine.update_execution_options(compiled_cache=statements)
        create(self, engine, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database.Database, "__init__", sharing)
        yield


@pytest.fixture(scope="session")
def _migrated():
    with sa.create_engine("sqlite://").connect() as db:
        database._migrate(db)
        template = sqlite3.connect(":memory:", check_same_thread=False)
        db.connection.driver_connection.backup(template)
    yield template
    template.close()


@pytest.fixture(autouse=True)
def template_database(_migrated, monkeypatch):
    """A new SQLite database is a copy of one that the migrations made. The tests of storage turn this off."""
    migrate = database._migrate

    def copy_if_new(db):
        if db.dialect.name == "sqlite" and not sa.inspect(db).get_table_names():
            _migrated.backup(db.connection.driver_connection)
        else:
            migrate(db)

    monkeypatch.setattr(database, "_migrate", copy_if_new)
