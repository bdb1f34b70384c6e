"""Lookups a second, with an instant model: one process on SQLite, then one, two and three on Postgres."""

import os
import time
import uuid
from contextlib import contextmanager
from itertools import count

import sqlalchemy as sa

from benchmarks import cases, machine
from benchmarks.report import MeasurementError, Report, shown, table
from benchmarks.stage import OURS, staged

PAGE = "deployment.md"
SERVER = os.environ.get("THREADCREW_TEST_POSTGRES")
CROWD, CHANNELS, WAVES = 100, 10, 5


async def measure():
    if not SERVER:
        raise MeasurementError(
            "Set THREADCREW_TEST_POSTGRES to the address of a server on which databases may be made."
        )
    rows = [["One, on SQLite", *await _throughput(1)]]
    for replicas, name in enumerate(("One", "Two", "Three"), 1):
        with _database() as url:
            rows.append([f"{name}, on Postgres", *await _throughput(replicas, THREADCREW_DATABASE_URL=url)])
    header = ["Processes", "Turns", "Bots' processor time a turn", "Busiest bot's share", "Machine busy"]
    return Report(details=[table(header, rows)])


async def _throughput(replicas, **env):
    numbers, turns = count(), CROWD * WAVES
    async with staged(OURS, **env) as stage:

        async def wave():
            await stage.time_crowd([cases.district(next(numbers)) for _ in range(CROWD)], CHANNELS)

        def used():
            return [machine.processor_seconds(process.pid) for process in stage.processes]

        for _ in range(replicas - 1):
            await stage.launch()
        await wave()  # To warm every replica.
        before, busy, began = used(), machine.Busy(), time.perf_counter()
        for _ in range(WAVES):
            await wave()
        seconds, spent = time.perf_counter() - began, [b - a for a, b in zip(before, used(), strict=True)]
        return [
            shown(turns / seconds, "/s"),
            shown(sum(spent) / turns, "ms"),
            shown(100 * max(spent) / sum(spent), "%"),
            shown(busy.percent, "%"),
        ]


@contextmanager
def _database():
    url, name = sa.make_url(SERVER), f"threadcrew_bench_{uuid.uuid4().hex}"
    server = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
    )
    with server.connect() as db:
        db.exec_driver_sql(f"CREATE DATABASE {name}")
    try:
        yield url.set(database=name).render_as_string(hide_password=False)
    finally:
        with server.connect() as db:
            db.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
