"""Start-up work that a bot does once, and the tests would repeat hundreds of times."""

import dis
import functools
import os
import sqlite3
from pathlib import Path

import certifi
import pytest
import sqlalchemy as sa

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
