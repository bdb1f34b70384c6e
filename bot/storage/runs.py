"""The threads that schedules opened. Each is forgotten with the thread in which its schedule was made."""

import sqlalchemy as sa

from bot.storage.database import upsert
from bot.storage.schema import runs


def add(db: sa.Connection, thread: str, home: str) -> None:
    if thread != home:
        db.execute(upsert(db, runs), {"thread": thread, "home": home})


def of_thread(db: sa.Connection, home: str) -> list[str]:
    """The threads to erase with this one: its schedules' runs, and the runs of any schedules made in those."""
    found, latest = list[str](), [home]
    while latest := list(db.scalars(sa.select(runs.c.thread).where(runs.c.home.in_(latest)))):
        found += latest
    return found
