"""The asynchronous side of Postgres: a pool, and LangGraph's saver on it. Needs the `postgres` extra."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from agents.crew import RUN_MARK, serializer
from bot.storage import turns
from bot.storage.checkpoints import SkipNeedless
from bot.storage.database import OUTAGE_SECONDS, Database

T = TypeVar("T")
Pool = AsyncConnectionPool[Any]

SETUP_LOCK = 0x7468_6372
KEEP_LATEST = """
WITH old AS (DELETE FROM checkpoints WHERE thread_id = %(thread)s AND checkpoint_id != %(kept)s),
     writes AS (DELETE FROM checkpoint_writes WHERE thread_id = %(thread)s AND checkpoint_id != %(kept)s
                AND EXISTS (SELECT FROM checkpoints WHERE thread_id = %(thread)s AND checkpoint_id = %(kept)s))
DELETE FROM checkpoint_blobs AS blob USING checkpoints AS kept
WHERE blob.thread_id = %(thread)s AND kept.thread_id = %(thread)s AND kept.checkpoint_id = %(kept)s
  AND kept.checkpoint -> 'channel_versions' ->> blob.channel IS DISTINCT FROM blob.version
"""


class _FencedSaver(AsyncPostgresSaver):
    """Keeps only the latest checkpoint of a conversation, and takes no write from a turn that was taken over."""

    def __init__(self, pool: Pool, db: Database) -> None:
        super().__init__(pool, serde=serializer())
        self.pool = pool
        self._db = db

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await _reconnecting(partial(super().aget_tuple, config))

    async def aput(self, config: RunnableConfig, *checkpoint: Any, **named: Any) -> RunnableConfig:
        saved = await self._write(partial(super().aput, config, *checkpoint, **named))
        where = saved["configurable"]
        if RUN_MARK not in where["thread_id"]:  # A turn's checkpoints all go when it is delivered.
            with suppress(psycopg.OperationalError):  # The next turn prunes what this one could not.
                async with self.pool.connection() as connection:
                    await connection.execute(
                        KEEP_LATEST, {"thread": where["thread_id"], "kept": where["checkpoint_id"]}
                    )
        return saved

    async def aput_writes(self, config: RunnableConfig, writes: Any, task_id: str, task_path: str = "") -> None:
        await self._write(partial(super().aput_writes, config, writes, task_id, task_path))

    async def adelete_thread(self, thread_id: str) -> None:
        await _reconnecting(partial(super().adelete_thread, thread_id))

    async def _write(self, call: Callable[[], Awaitable[T]]) -> T:
        if turn := turns.current_turn.get(None):
            await self._db.run(turns.confirm, turn)
        return await _reconnecting(call)


class Saver(SkipNeedless, _FencedSaver):
    pass


async def _reconnecting(call: Callable[[], Awaitable[T]]) -> T:
    """The pool waits for a database that is restarting, but cannot help the call that was under way."""
    with suppress(psycopg.OperationalError):
        return await call()
    return await call()


@asynccontextmanager
async def postgres_saver(url: str, db: Database) -> AsyncIterator[Saver]:
    pool: Pool = AsyncConnectionPool(
        url,
        kwargs={"row_factory": dict_row, "connect_timeout": 5},
        configure=lambda connection: connection.set_autocommit(True),
        check=Pool.check_connection,
        min_size=2,
        max_size=6,
        timeout=OUTAGE_SECONDS,
        open=False,
    )
    async with pool:
        saver = Saver(pool, db)
        async with await psycopg.AsyncConnection.connect(url, autocommit=True) as guard:
            # Polled: the saver builds its indexes concurrently, which would wait for ever on a blocked statement.
            while await (await guard.execute("SELECT pg_try_advisory_lock(%s)", [SETUP_LOCK])).fetchone() != (True,):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            await saver.setup()
        yield saver
