"""A large CSV from its upload to the answer, beside pandas reading and describing it."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from agents.files import LocalFile
from agents.sandbox import Sandbox
from benchmarks.cases import Case
from benchmarks.report import MeasurementError, Report, Row, within
from benchmarks.stage import OURS, staged
from tests.fakes import script

PAGE = "files.md"
ROUNDS = 15  # On a virtual machine, what fresh memory costs varies from one round to the next.
MEGABYTES = 43
PAUSE_SECONDS = 1  # Before each step, so that none pays for what the last one left to do.
NAME = "orders.csv"
EUROPEAN = {"sep": ";", "encoding": "cp1252", "decimal": ",", "thousands": "."}


def orders(european):
    """Seven columns. The European file has semicolons, Windows-1252, day-first times and amounts like 1.234,50 €."""
    rows, chance = 800_000, np.random.default_rng(1)
    moments = pd.Timestamp("2025-01-01") + pd.to_timedelta(chance.integers(10**6, size=rows), "min")
    amounts = chance.integers(10**7, size=rows) / 100
    swap = str.maketrans(",.", ".,")
    table = {
        "id": np.arange(1, rows + 1),
        "date": moments.strftime("%d/%m/%Y %H:%M" if european else "%Y-%m-%d"),
        "region": chance.choice(["North", "South", "Málaga"], rows),
        "zip": [f"{code:05}" for code in chance.integers(10**5, size=rows)],
        "customer": [f"customer {number}" for number in chance.integers(10**6, size=rows)],
        "units": chance.integers(1, 41, rows),
        "amount": [f"{amount:,.2f} €".translate(swap) for amount in amounts] if european else amounts,
    }
    data = pd.DataFrame(table).to_csv(sep=";,"[not european], index=False).encode("cp1252" if european else "utf-8")
    data = data[: data.rindex(b"\n", 0, MEGABYTES * 10**6) + 1]
    return data, round(amounts[: data.count(10) - 1].sum(), 6)


async def measure():
    sandbox, rows = Sandbox(), []
    try:
        async with staged(OURS) as stage:
            for name, european, times in (("Clean", False, 2.5), ("European", True, 5)):
                data, total = orders(european)
                rounds = [await _round(stage, sandbox, data, total, european) for _ in range(1 + ROUNDS)][1:]
                whole, reading, running, every, numeric = map(median, zip(*rounds, strict=True))
                peers = (every, "pandas, every column"), (numeric, "pandas, numbers only")
                rows += [
                    Row(f"{name}: upload to answer", "s", whole, *peers[0], within(times)),
                    Row(f"{name}: upload to answer", "s", whole, *peers[1]),
                    Row(f"{name}: the sandbox's part", "s", reading + running, *peers[1]),
                    Row(f"{name}: each later run", "s", running),
                ]
    finally:
        await sandbox.close()
    return Report(rows)


async def _round(stage, sandbox, data, total, european):
    await asyncio.sleep(PAUSE_SECONDS)
    whole = await stage.time(Case(script.total_of("amount", NAME), (f"is {total}.",)), files=[(NAME, data)])
    with tempfile.TemporaryDirectory() as folder:
        file = LocalFile(NAME, Path(folder, NAME))

        async def take_in():
            file.path.write_bytes(data)
            await sandbox.inspect(file)

        async def run():
            outcome = await sandbox.run(f"answer(round(load_table({NAME!r})['amount'].sum(), 6))", [file])
            if outcome.error or outcome.answer != str(total) or outcome.hinted_warnings:
                raise MeasurementError(f"The answer is {total}, but the run gave {outcome}.")

        async def peer(include):
            """As a person would run it: outside the sandbox, already imported, and on all cores."""
            pd.read_csv(file.path, **EUROPEAN if european else {}).describe(include=include)

        steps = take_in, run, lambda: peer("all"), lambda: peer(None)
        return [whole.seconds, *[await _timed(step) for step in steps]]


async def _timed(step):
    await asyncio.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    await step()
    return time.perf_counter() - began
