"""LangGraph's SQLite saver, keeping only the latest checkpoint of each conversation and of each turn."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.constants import START

from agents.crew import RUN_MARK, serializer
from agents.state import TRANSIENT
from bot.storage.database import SQLITE_PRAGMAS, private_file
from bot.storage.flushing import Flusher

T = TypeVar("T")

FILE_NAME = "checkpoints.db"

# Every checkpoint holds the whole state, so older ones would make storage grow with the square of a thread's length.
# Once the outermost graph has a new checkpoint, those of its subgraphs are finished with too. An operator's graph with
# a `DeltaChannel` reads its earlier checkpoints, and says so in its metadata.
KEEP_LATEST = """
CREATE TRIGGER IF NOT EXISTS keep_latest AFTER INSERT ON checkpoints WHEN NEW.checkpoint_ns = '' BEGIN
    DELETE FROM checkpoints WHERE thread_id = NEW.thread_id AND checkpoint_id != NEW.checkpoint_id;
    DELETE FROM writes WHERE thread_id = NEW.thread_id AND checkpoint_id != NEW.checkpoint_id;
END;
CREATE TRIGGER IF NOT EXISTS keep_latest_of_subgraph AFTER INSERT ON checkpoints
WHEN NEW.checkpoint_ns != '' AND NOT instr(NEW.metadata, 'counters_since_delta_snapshot') BEGIN
    DELETE FROM checkpoints
    WHERE thread_id = NEW.thread_id AND checkpoint_ns = NEW.checkpoint_ns AND checkpoint_id != NEW.checkpoint_id;
    DELETE FROM writes
    WHERE thread_id = NEW.thread_id AND checkpoint_ns = NEW.checkpoint_ns AND checkpoint_id != NEW.checkpoint_id;
END
"""


class SkipNeedless(BaseCheckpointSaver[str]):
    """Stores nothing of a transient subgraph, or before a graph has read its input. A crash there loses nothing."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return None if _is_transient(config) else await super().aget_tuple(config)

    async def aput(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any) -> Any:
        if metadata.get("source") == "input" or _is_transient(config):
            return config
        return await super().aput(config, checkpoint, metadata, new_versions)

    async def aput_writes(self, config: RunnableConfig, writes: Any, task_id: str, task_path: str = "") -> None:
        if not (task_path.endswith(f" {START}") or _is_transient(config)):
            await super().aput_writes(config, writes, task_id, task_path)


def _is_transient(config: RunnableConfig) -> bool:
    return TRANSIENT in config.get("tags", ())


class _ThreadedSaver(SqliteSaver):
    """The synchronous saver on a thread of its own: each write is one hop from the event loop, not four."""

    def __init__(self, connection: sqlite3.Connection, thread: ThreadPoolExecutor, flusher: Flusher) -> None:
        super().__init__(connection, serde=serializer())
        self._thread, self.flusher = thread, flusher

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self.run(self.get_tuple, config)

    async def aput(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: Any, new_versions: Any) -> Any:
        saved = await self.run(self.put, config, checkpoint, metadata, new_versions)
        if RUN_MARK not in config["configurable"]["thread_id"]:  # A conversation is saved just before its answer.
            self.flusher.begin()
        return saved

    async def aput_writes(self, config: RunnableConfig, writes: Any, task_id: str, task_path: str = "") -> None:
        await self.run(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await self.run(self.delete_thread, thread_id)
        if RUN_MARK not in thread_id:  # A conversation is being forgotten, and the log still holds its pages.
            await self.scrub()

    async def scrub(self) -> None:
        await self.run(self.conn.executescript, "PRAGMA wal_checkpoint(TRUNCATE)")

    async def run(self, call: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        def counted() -> T:
            result = call(*args, **kwargs)
            self.flusher.note_commit(self.conn.total_changes)
            return result

        return await asyncio.get_running_loop().run_in_executor(self._thread, counted)


class Saver(SkipNeedless, _ThreadedSaver):
    pass


@asynccontextmanager
async def sqlite_saver(folder: Path) -> AsyncIterator[Saver]:
    connection = sqlite3.connect(private_file(folder / FILE_NAME), check_same_thread=False, isolation_level="IMMEDIATE")
    with closing(connection), ThreadPoolExecutor(1, "checkpoints") as thread:
        saver = Saver(connection, thread, Flusher(folder / FILE_NAME))
        await saver.run(connection.executescript, ";".join(SQLITE_PRAGMAS))
        await saver.run(saver.setup)
        await saver.run(connection.executescript, KEEP_LATEST)
        yield saver
