"""`threadcrew move-to-postgres`: copies a SQLite installation whole, and deletes nothing."""

from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from agents.crew import run_id
from agents.settings import reveal
from bot.settings import Settings
from bot.storage import schema
from bot.storage.backup import require_databases
from bot.storage.checkpoints import sqlite_saver
from bot.storage.database import FILE_NAME, Database, StorageError, lock, only_bot

BATCH_ROWS = 500
BATCH_FILES = 2  # Each may be 50 MB.


async def move_to_postgres(settings: Settings) -> str:
    folder, url = settings.threadcrew_data_dir, reveal(settings.threadcrew_database_url)
    if not url:
        raise StorageError("Set THREADCREW_DATABASE_URL to the empty Postgres database to move to.")
    require_databases(folder)
    async with AsyncExitStack() as stack:
        stack.callback(only_bot(folder).release)
        source, target = await Database.open(folder), await Database.open(folder, url)
        stack.push_async_callback(source.close)
        stack.push_async_callback(target.close)
        await target.run(_require_empty)
        from bot.storage.postgres import postgres_saver

        old = await stack.enter_async_context(sqlite_saver(folder))
        new = await stack.enter_async_context(postgres_saver(url, target))
        threads = await source.run(lambda db: list(db.scalars(sa.select(schema.threads.c.key))))
        unfinished = sa.select(schema.turns.c.thread, schema.turns.c.id).where(schema.turns.c.state != "done")
        runs = [run_id(*row) for row in await source.run(lambda db: db.execute(unfinished).all())]
        for thread in (*threads, *runs):
            checkpoints: list[CheckpointTuple] = await old.run(list, old.list({"configurable": {"thread_id": thread}}))
            for saved in reversed(checkpoints):
                await _copy_checkpoint(saved, new)
        await target.run(_copy_tables, folder)  # Last and in one transaction, so that a broken move can be repeated.
    return f"Moved {len(threads):,} threads to Postgres. The SQLite files in {folder} still hold everything."


def _require_empty(db: sa.Connection) -> None:
    tables = schema.threads, schema.changes, schema.notes, schema.pins
    if any(db.scalar(sa.select(sa.exists().select_from(table))) for table in tables):
        raise StorageError("The Postgres database already holds Threadcrew data. Nothing was moved; use an empty one.")


async def _copy_checkpoint(saved: CheckpointTuple, saver: BaseCheckpointSaver[Any]) -> None:
    where = saved.config["configurable"]
    config = await saver.aput(
        {"configurable": {"thread_id": where["thread_id"], "checkpoint_ns": where["checkpoint_ns"]}},
        saved.checkpoint,
        saved.metadata,
        saved.checkpoint["channel_versions"],
    )
    writes: defaultdict[str, list[tuple[str, Any]]] = defaultdict(list)
    for task, channel, value in saved.pending_writes or ():
        writes[task].append((channel, value))
    for task, values in writes.items():
        await saver.aput_writes(config, values, task)


def _copy_tables(db: sa.Connection, folder: Path) -> None:
    lock(db, "migrations")
    _require_empty(db)
    engine = sa.create_engine(sa.URL.create("sqlite", database=str(folder / FILE_NAME)), poolclass=sa.NullPool)
    with engine.connect() as source:
        last_ids: dict[str, int] = dict(source.execute(sa.text("SELECT name, seq FROM sqlite_sequence")).all())
        for table in schema.metadata.sorted_tables:
            db.execute(table.delete())  # A bot that was only started has left marks.
            rows = source.execute(table.select()).mappings()
            for batch in rows.partitions(BATCH_FILES if "data" in table.c else BATCH_ROWS):
                db.execute(table.insert(), [dict(row) for row in batch])
            if "id" in table.c:
                last = max(db.scalar(sa.select(sa.func.max(table.c.id))) or 1, last_ids.get(table.name, 1))
                db.execute(sa.select(sa.func.setval(sa.func.pg_get_serial_sequence(table.name, "id"), last)))
