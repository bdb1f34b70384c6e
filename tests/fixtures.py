"""What tests in any folder may ask for."""

import os
import sys
import uuid

import pytest
import sqlalchemy as sa
import structlog

from agents.sandbox import Sandbox, forkserver
from bot.settings import Settings

COLD_SPARES = "import gc; gc.disable(); from agents.sandbox.inside import child; child.IDLE_SECONDS = None; "
POSTGRES = os.environ.get("THREADCREW_TEST_POSTGRES")


@pytest.fixture(autouse=True)
def _no_real_settings(monkeypatch):
    """A developer's own keys must never reach a test."""
    for name in list(os.environ):
        if name.lower() in Settings.model_fields or name.startswith(("LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def _logs_off_standard_output():
    plain = [structlog.processors.format_exc_info, structlog.dev.ConsoleRenderer(colors=False)]
    structlog.configure(plain, logger_factory=lambda *_: structlog.PrintLogger(sys.stderr))


@pytest.fixture
def postgres_url(monkeypatch):
    """An empty database of its own, on the server that THREADCREW_TEST_POSTGRES names."""
    if not POSTGRES:
        pytest.skip("needs PostgreSQL: set THREADCREW_TEST_POSTGRES to a server's address")
    monkeypatch.setattr("bot.engine.replicas.POLL_SECONDS", 0.2)  # A turn that was queued behind another waits for it.
    monkeypatch.setattr("bot.engine.housekeeping.OFTEN_SECONDS", 1)  # Several replicas' rounds would starve the turns.
    url, name = sa.make_url(POSTGRES), f"threadcrew_{uuid.uuid4().hex}"
    server = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
    )
    with server.connect() as db:
        db.exec_driver_sql(f"CREATE DATABASE {name}")
    yield url.set(database=name).render_as_string(hide_password=False)
    with server.connect() as db:
        db.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
async def _warm_sandbox():
    """Its spare forks do not draw a chart while they wait, which costs more than most runs. Those of `box` do."""
    sandbox = Sandbox()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(forkserver, "BOOT", forkserver.BOOT.replace("main(setup)", COLD_SPARES + "main(setup)"))
        await sandbox.problem()
    yield sandbox
    await Sandbox.close(sandbox)


@pytest.fixture
def shared_sandbox(_warm_sandbox, monkeypatch):
    """Bots that start in this process share one fork server, since starting it takes longer than most tests."""

    async def stay_open():
        pass

    monkeypatch.setattr(_warm_sandbox, "close", stay_open)
    monkeypatch.setattr("agents.clients.make_sandbox", lambda settings: _warm_sandbox)
    return _warm_sandbox
