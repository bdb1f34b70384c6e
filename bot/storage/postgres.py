"""The asynchronous side of Postgres: a pool, and LangGraph's saver on it. Needs the `postgres` extra."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from agents.crew import serializer
from bot.storage import turns
from bot.storage.database import OUTAGE_SECONDS, Database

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


class Saver(AsyncPostgresSaver):
    """Keeps each thread's latest checkpoint alone, and takes none from a turn that was taken over."""

    def __init__(self, pool: Pool, db: Database) -> None:
        super().__init__(pool, serde=serializer())
        self.pool = pool
        self._db = db

    async def aput(self, config: RunnableConfig, *checkpoint: Any, **named: Any) -> RunnableConfig:
        if turn := turns.current_turn.get(None):
            await self._db.run(turns.confirm, turn)
        saved = await super().aput(config, *checkpoint, **named)
        where = saved["configurable"]
        async with self.pool.connection() as connection:
            await connection.execute(KEEP_LATEST, {"thread": where["thread_id"], "kept": where["checkpoint_id"]})
        return saved


@asynccontextmanager
async def postgres_saver(url: str, db: Database) -> AsyncIterator[Saver]:
    options = {"autocommit": True, "row_factory": dict_row, "connect_timeout": 5}
    pool: Pool = AsyncConnectionPool(
        url, kwargs=options, min_size=2, max_size=6, open=False, timeout=OUTAGE_SECONDS, check=Pool.check_connection
    )
    async with pool:
        saver = Saver(pool, db)
        async with await psycopg.AsyncConnection.connect(url, autocommit=True) as guard:
            # Polled: the saver builds its indexes concurrently, which would wait for ever on a blocked statement.
            while await (await guard.execute("SELECT pg_try_advisory_lock(%s)", [SETUP_LOCK])).fetchone() != (True,):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
            await saver.setup()
        yield saver
