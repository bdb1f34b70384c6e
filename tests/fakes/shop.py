"""A small SQLite database of test data, declared in a data folder."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta

from agents.databases import add_database

FIRST_DAY = date(2026, 2, 16)
CUSTOMERS = [(n, FIRST_DAY + timedelta(int(n**0.8)), "gold" if n % 3 else "basic", 10.25 * n) for n in range(150)]
SINCE_MARCH = sum(day >= date(2026, 3, 1) for _, day, _, _ in CUSTOMERS)


def declare(folder, name="shop", description="Customers of the web shop", script=""):
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / f"{name}.db")) as db, db:
        db.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, signed_up DATE, tier TEXT, spent DECIMAL(10, 2))")
        db.executemany("INSERT INTO customers VALUES (?, ?, ?, ?)", [(n, str(d), *rest) for n, d, *rest in CUSTOMERS])
        db.executescript(script)
    add_database(folder / "databases.toml", name, f"sqlite:///{name}.db", description)
