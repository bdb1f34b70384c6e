"""Time and memory of reading large tables, for docs/files.md: `python -m tests.tables.measure`, on Linux."""

import itertools
import multiprocessing
import random
import resource
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from agents import tables
from tests.tables.samples import ENCODINGS


def write(path, megabytes, european):
    chance, separator = random.Random(1), ";" if european else ","
    with path.open("wb") as file:
        file.write("id,date,region,zip,customer,units,amount\n".replace(",", separator).encode())
        for number in itertools.takewhile(lambda _: file.tell() < megabytes * 1e6, itertools.count(1)):
            moment = datetime(2025, 1, 1) + timedelta(seconds=chance.randrange(60_000_000))
            amount = chance.randrange(10**7) / 100
            row = [
                number,
                f"{moment:%d/%m/%Y %H:%M}" if european else moment.date(),
                chance.choice(["North", "South", "Málaga"]),
                f"{chance.randrange(10**5):05}",
                f"customer {chance.randrange(10**6)}",
                chance.randint(1, 40),
                f"{amount:,.2f} €".translate(str.maketrans(",.", ".,")) if european else amount,
            ]
            file.write(f"{separator.join(map(str, row))}\n".encode("cp1252" if european else "utf-8"))


def first_reading(path):
    report, cache = tables.inspect(path, path.name, ENCODINGS)
    path.with_suffix(".parsed").write_bytes(cache)
    print(report.receipt)


def follow_up(path):
    tables.table_loader({path.name: path.with_suffix(".parsed")}, ENCODINGS, print)(path.name)


def measured(step, path):
    step(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"  {step.__name__}: {time.process_time():.2f} s of processor time, peak {peak:.0f} MB")


if __name__ == "__main__":
    tables.preload()
    with tempfile.TemporaryDirectory() as folder:
        for european, megabytes in itertools.product((False, True), (5, 50)):
            write(table := Path(folder) / "table.csv", megabytes, european)
            print(f"{megabytes} MB: ", end="", flush=True)
            for step in (first_reading, follow_up):
                fork = multiprocessing.get_context("fork").Process(target=measured, args=(step, table))
                fork.start()
                fork.join()
