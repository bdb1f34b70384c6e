"""One database, SQLite or Postgres. The other modules here are plain functions that run inside its transactions."""

import asyncio
import hashlib
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import filelock
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError
from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_random

from agents.errors import CrewError
from bot.storage.flushing import Flusher
from bot.storage.schema import VERSION

P = ParamSpec("P")
T = TypeVar("T")

FILE_NAME = "threadcrew.db"
POSTGRES_CONNECTIONS = 4
OUTAGE_SECONDS = 30  # Long enough to sit out a Postgres restart.
LOG_PAGES, BULK_LOG_PAGES = 200, 3_000  # Of 4 KB.
SQLITE_PRAGMAS = (
    "PRAGMA busy_timeout = 30000",  # `ask` and `chat` write beside a running bot.
    "PRAGMA foreign_keys = ON",
    "PRAGMA synchronous = NORMAL",  # Commits wait for no disk. See `Database.flush`.
    "PRAGMA secure_delete = ON",  # What is forgotten must not linger in free pages.
    f"PRAGMA wal_autocheckpoint = {LOG_PAGES}",
    "PRAGMA journal_size_limit = 900000",
)


class StorageError(CrewError):
    """The database cannot be opened, read or written."""


class Database:
    """Runs each transaction whole on a worker thread: one hop from the event loop, however many statements."""

    def __init__(self, engine: sa.Engine, threads: int) -> None:
        self._engine = engine
        self._threads = ThreadPoolExecutor(threads, "database")
        self.shared = engine.dialect.name == "postgresql"
        self._bulk = asyncio.Lock()
        self._closing = False
        self._flusher = None if self.shared else Flusher(Path(engine.url.database or ""))

    @classmethod
    async def open(cls, folder: Path, url: str | None = None) -> Self:
        """Creates or upgrades the database. One from a newer release is refused before anything is written."""
        try:
            database = cls(_postgres(url), POSTGRES_CONNECTIONS) if url else cls(_sqlite(folder / FILE_NAME), 1)
            await asyncio.get_running_loop().run_in_executor(database._threads, database._upgrade)
        except (DBAPIError, OSError) as error:
            setting = "THREADCREW_DATABASE_URL" if url else f"THREADCREW_DATA_DIR ({folder})"
            raise StorageError(f"The database cannot be opened: {_cause(error)}. Check {setting}.") from error
        return database

    async def run(self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        transaction = partial(self._transact, lambda db: work(db, *args, **kwargs))
        return await asyncio.get_running_loop().run_in_executor(self._threads, transaction)

    async def run_durably(self, work: Callable[[sa.Connection], T]) -> T:
        result = await self.run(work)
        if not await self.flush():
            raise StorageError("My database cannot be written to its disk. Ask the operator to look at it.")
        return result

    async def flush(self) -> bool:
        """Make every commit so far outlive a power cut, as Postgres does by itself. False if the disk fails."""
        return not self._flusher or await self._flusher.flush()

    async def run_bulk(self, work: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """As `run`, for one step of a long job. Steps queue apart, so that other work waits for one at most."""
        async with self._bulk:
            step = partial(self._transact_in_bulk, lambda db: work(db, *args, **kwargs))
            return await asyncio.get_running_loop().run_in_executor(self._threads, step)

    async def scrub(self) -> None:
        """Empty SQLite's log, which still holds the pages of deleted rows."""
        if not self.shared:
            await self.run(lambda db: db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close())

    async def close(self) -> None:
        """Returns once every transaction has ended, also those whose callers were cancelled."""
        self._closing = True
        self._threads.submit(self._engine.dispose)
        await asyncio.to_thread(self._threads.shutdown)

    def _transact_in_bulk(self, work: Callable[[sa.Connection], T]) -> T:
        """Each time that SQLite copies its log to its file, it waits for the disk twice. So the log may grow longer."""
        if self.shared:
            return self._transact(work)
        self._transact(lambda db: db.exec_driver_sql(f"PRAGMA wal_autocheckpoint = {BULK_LOG_PAGES}").close())
        try:
            return self._transact(work)
        finally:
            self._transact(lambda db: db.exec_driver_sql(f"PRAGMA wal_autocheckpoint = {LOG_PAGES}").close())

    def _transact(self, work: Callable[[sa.Connection], T]) -> T:
        deadline = time.monotonic() + (OUTAGE_SECONDS if self.shared else 0)
        while True:
            try:
                with self._engine.begin() as db:
                    result, connection = work(db), db.connection.driver_connection
                if self._flusher and connection:
                    self._flusher.note_commit(connection.total_changes)
                return result
            except DBAPIError as error:
                if not (isinstance(error, OperationalError) or error.connection_invalidated):
                    raise
                full = "disk" in _cause(error).lower() or "no space" in _cause(error).lower()
                if full or self._closing or time.monotonic() >= deadline:
                    problem = "has no room left on its disk" if full else "cannot be reached"
                    raise StorageError(f"My database {problem}. Ask the operator to look at it.") from error
                time.sleep(0.5)

    def _upgrade(self) -> None:
        with self._engine.connect() as db:
            if _version(db) != VERSION:
                _migrate(db)
            if not self.shared:
                _write_ahead(db)


@retry(
    retry=retry_if_exception_message(match=".*database is locked"),
    stop=stop_after_delay(OUTAGE_SECONDS),
    wait=wait_random(0, 0.05),
    reraise=True,
)
def _write_ahead(db: sa.Connection) -> None:
    """This change ignores `busy_timeout` while another process is creating the same database."""
    db.exec_driver_sql("PRAGMA journal_mode = WAL")


def _version(db: sa.Connection) -> str:
    found = sa.inspect(db).has_table("alembic_version") and db.scalar(sa.text("SELECT * FROM alembic_version"))
    if found and found > VERSION:
        raise StorageError(
            f"The database was written by a newer Threadcrew (format {found}; this one reads up to {VERSION}). "
            "Upgrade Threadcrew or restore a backup. Nothing was changed."
        )
    return found or ""


def _migrate(db: sa.Connection) -> None:
    from alembic import command, config

    if db.dialect.name == "sqlite":
        db.exec_driver_sql("BEGIN IMMEDIATE")
    lock(db, "migrations")
    settings = config.Config(attributes={"connection": db})
    settings.set_main_option("script_location", "bot.storage:migrations")
    command.upgrade(settings, "head")
    db.commit()


def private_file(path: Path) -> Path:
    """Creates the file, and its folder, for the owner alone. SQLite gives its side files the same mode."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    path.chmod(0o600)
    return path


def only_bot(folder: Path) -> filelock.FileLock:
    """Two bots on one SQLite folder would each take the other's running turns for crashed ones."""
    lock = filelock.FileLock(private_file(folder / "bot.lock"), mode=0o600)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise StorageError(
            f"Another Threadcrew bot is already running on {folder}. Stop it, give this one "
            "its own THREADCREW_DATA_DIR, or share a Postgres database through THREADCREW_DATABASE_URL."
        ) from None
    return lock


def _sqlite(path: Path) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(private_file(path))),
        connect_args={"isolation_level": "IMMEDIATE"},
        poolclass=sa.StaticPool,
        pool_reset_on_return=None,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.executescript(";".join(SQLITE_PRAGMAS))

    return engine


def _postgres(url: str) -> sa.Engine:
    if not url.startswith(("postgresql://", "postgres://")):
        raise StorageError("THREADCREW_DATABASE_URL must start with postgresql://. Leave it out to use SQLite.")
    try:
        return sa.create_engine(
            sa.make_url(url).set(drivername="postgresql+psycopg"),
            # A frozen replica must not hold its locks against the one that takes over.
            connect_args={"connect_timeout": 5, "options": "-c idle_in_transaction_session_timeout=10s"},
            pool_size=POSTGRES_CONNECTIONS,
            hide_parameters=True,
        )
    except ImportError:
        raise StorageError('THREADCREW_DATABASE_URL needs the postgres extra: pip install ".[postgres]"') from None
    except (ArgumentError, ValueError):
        raise StorageError("THREADCREW_DATABASE_URL is not of the form postgresql://USER:PASSWORD@HOST/NAME.") from None


def _cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]


def upsert(db: sa.Connection, table: sa.Table, *, replace: tuple[str, ...] = (), add: tuple[str, ...] = ()) -> Any:
    """An insert that, if the row is there, replaces or adds to these columns. Naming none leaves it alone."""
    return _upsert(db.dialect.name, table, replace, add)


@cache
def _upsert(dialect: str, table: sa.Table, replace: tuple[str, ...], add: tuple[str, ...]) -> Any:
    insert: Any = (sqlite if dialect == "sqlite" else postgresql).insert(table)
    changes = {name: insert.excluded[name] for name in replace}
    changes |= {name: table.c[name] + insert.excluded[name] for name in add}
    if not changes:
        return insert.on_conflict_do_nothing()
    key = next((c for c in table.constraints if isinstance(c, sa.UniqueConstraint)), table.primary_key)
    return insert.on_conflict_do_update(index_elements=key.columns, set_=changes)


def lock(db: sa.Connection, name: str) -> None:
    """Keep other replicas' transactions on `name` waiting until this one ends. SQLite runs them singly anyway."""
    if db.dialect.name == "postgresql":
        db.execute(sa.text("SELECT pg_advisory_xact_lock(hashtextextended(:name, 0))"), {"name": name})


def digest(value: str | bytes) -> str:
    return hashlib.sha256(value.encode() if isinstance(value, str) else value).hexdigest()[:32]
