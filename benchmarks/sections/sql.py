"""Queries on Postgres, from `sql()` in the sandbox to its DataFrame, beside the driver alone."""

import asyncio
import os
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import psycopg
import sqlalchemy as sa

from agents.databases import Databases, add_database
from agents.sandbox import Sandbox
from benchmarks.report import MeasurementError, Report, Row, under, within

PAGE = "databases.md"
SERVER = os.environ.get("THREADCREW_TEST_POSTGRES")
ROWS, TABLES, ROUNDS, SMALL_ROUNDS = 1_000_000, 1000, 5, 40
PAUSE_SECONDS = 0.1  # For the last run's fork to end and the next to be made, which would be timed with the query.
ORDERS = f"""
    CREATE TABLE orders AS SELECT n::bigint AS id, n % 5000 AS customer, (n % 99991 / 100.0)::numeric(10, 2) AS total,
        TIMESTAMPTZ '2026-01-01' + n * INTERVAL '17 seconds' AS placed, 'region ' || n % 12 AS region, n % 7 = 0 AS gift
    FROM generate_series(1, {ROWS}) n;
    ALTER TABLE orders ADD PRIMARY KEY (id)"""
LARGE = "SELECT * FROM orders"
SMALL = "SELECT region, sum(total) FROM orders WHERE id <= 100 GROUP BY region"


async def measure():
    if not SERVER:
        raise MeasurementError(
            "Set THREADCREW_TEST_POSTGRES to the address of a server on which databases may be made."
        )
    with _shop() as url, tempfile.TemporaryDirectory() as folder, psycopg.connect(url, autocommit=True) as direct:
        add_database(path := Path(folder, "databases.toml"), "shop", url)
        databases, sandbox = Databases.load(path), Sandbox()

        async def query(sql, _):
            return (await databases.query("shop", sql, asker="benchmark")).data

        async def ours(sql, rows):
            if (await sandbox.run(f"len(sql({sql!r}))", sql=query)).output.strip() != str(rows):
                raise MeasurementError(f"{sql} did not give {rows} rows.")

        async def copy():
            with direct.cursor().copy(f"COPY ({LARGE}) TO STDOUT") as stream:
                for _ in stream:
                    pass

        async def fetch():
            direct.execute(SMALL).fetchall()
            await sandbox.run("12")

        try:
            large, copied = await _medians(ROUNDS, lambda: ours(LARGE, ROWS), copy)
            small, fetched = await _medians(SMALL_ROUNDS, lambda: ours(SMALL, 12), fetch)
            pause = await _longest_pause(ours(LARGE, ROWS))
            (described,) = await _medians(ROUNDS, lambda: databases.describe(["shop"], "orders by region", 20_000))
        finally:
            await sandbox.close()
            await databases.close()
    return Report(
        [
            Row("A million rows as a DataFrame in the code", "s", large, copied, "COPY to a null sink", within(4)),
            Row("What a small query adds, in ms", "", (small - fetched) * 1000, target=under(30)),
            Row("The event loop's longest pause during a million rows", "ms", pause),
            Row(f"Describing {TABLES:,} tables, once cached", "ms", described),
        ]
    )


async def _medians(rounds, *calls):
    """Taken in turns, after one round to warm up."""

    async def timed(call):
        await asyncio.sleep(PAUSE_SECONDS)
        began = time.perf_counter()
        await call()
        return time.perf_counter() - began

    times = [[await timed(call) for call in calls] for _ in range(1 + rounds)][1:]
    return map(median, zip(*times, strict=True))


async def _longest_pause(work):
    task, longest = asyncio.create_task(work), 0
    while not task.done():
        began = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - began)
    await task
    return longest


@contextmanager
def _shop():
    name = f"threadcrew_bench_{uuid.uuid4().hex}"
    with psycopg.connect(SERVER, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        server.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{name}'")
        try:
            with psycopg.connect(SERVER, dbname=name, autocommit=True) as owner:
                owner.execute(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {name}; {ORDERS}")
                for number in range(1, TABLES):
                    owner.execute(f"CREATE TABLE other_{number} (LIKE orders)")
                owner.execute("VACUUM ANALYZE")
            yield sa.make_url(SERVER).set(username=name, password=name, database=name).render_as_string(False)
        finally:
            server.execute(f"DROP DATABASE {name} WITH (FORCE)")
            server.execute(f"DROP ROLE {name}")
