"""LangGraph's SQLite saver, keeping only each thread's latest checkpoint."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from agents.crew import serializer
from bot.storage.database import SQLITE_PRAGMAS, private_file

FILE_NAME = "checkpoints.db"

# Every checkpoint holds the whole state, so older ones would make storage grow with the square of a thread's length.
KEEP_LATEST = """
CREATE TRIGGER IF NOT EXISTS keep_latest AFTER INSERT ON checkpoints WHEN NEW.checkpoint_ns = '' BEGIN
    DELETE FROM checkpoints WHERE thread_id = NEW.thread_id AND checkpoint_id != NEW.checkpoint_id;
    DELETE FROM writes WHERE thread_id = NEW.thread_id AND checkpoint_id != NEW.checkpoint_id;
END
"""


class Saver(AsyncSqliteSaver):
    async def adelete_thread(self, thread_id: str) -> None:
        await super().adelete_thread(thread_id)
        async with self.lock:
            await self.conn.executescript("PRAGMA wal_checkpoint(TRUNCATE)")  # The log still holds the old pages.


@asynccontextmanager
async def sqlite_saver(folder: Path) -> AsyncIterator[Saver]:
    # Autocommit: a turn that is stopped between a write and its commit must not leave the file locked.
    async with aiosqlite.connect(private_file(folder / FILE_NAME), isolation_level=None) as connection:
        await connection.executescript(";".join(SQLITE_PRAGMAS))
        saver = Saver(connection, serde=serializer())
        await saver.setup()
        await connection.executescript(KEEP_LATEST)
        yield saver
