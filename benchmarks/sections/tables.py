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
from benchmarks.report import MeasurementError, Report, Row, within

PAGE = "files.md"
ROUNDS = 5
MEGABYTES = 43
PAUSE_SECONDS = 1  # Stands for the model's call between reading and running, and is not counted.
CODE = "answer(f\"{load_table('orders.csv')['amount'].sum():.2f}\")"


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
    return data, f"{amounts[: data.count(10) - 1].sum():.2f}"


async def measure():
    sandbox, rows = Sandbox(), []
    try:
        for name, european, times in (("clean", False, 2.5), ("European", True, 5)):
            data, total = orders(european)
            rounds = [await _round(sandbox, data, total, european) for _ in range(1 + ROUNDS)][1:]
            reading, running, peer = map(median, zip(*rounds, strict=True))
            measure = f"A {name} CSV of {MEGABYTES} MB"
            rows += [
                Row(measure, "s", reading + running, peer, "pandas", within(times)),
                Row("Each later run on it", "s", running),
            ]
    finally:
        await sandbox.close()
    return Report(rows)


async def _round(sandbox, data, total, european):
    options = {"sep": ";", "encoding": "cp1252", "decimal": ",", "thousands": "."} if european else {}
    with tempfile.TemporaryDirectory() as folder:
        file = LocalFile("orders.csv", Path(folder, "orders.csv"))

        async def take_in():
            file.path.write_bytes(data)
            await sandbox.inspect(file)

        async def run():
            outcome = await sandbox.run(CODE, [file])
            if outcome.error or outcome.answer != total or outcome.hinted_warnings:
                raise MeasurementError(f"The answer is {total}, but the run gave {outcome}.")

        async def peer():
            """As a person would run it: outside the sandbox, already imported, and on all cores."""
            pd.read_csv(file.path, **options).describe()

        return [await _timed(step) for step in (take_in, run, peer)]


async def _timed(step):
    await asyncio.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    await step()
    return time.perf_counter() - began
