"""Telling that the database is a restored copy, which lacks whatever happened after it was made."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from bot.storage import marks, schema
from bot.storage.database import digest, lock

# A backup sets it. On Postgres it is the id of the transaction that wrote it, which a loaded dump's row does not have.
ORIGIN, COPY = "origin", "copy"
LATEST = "restored"
UNCHECKED = "unchecked:"


@dataclass
class Restore:
    """The latest one. All that the database lacks happened between `since` and `at`."""

    since: float = 0
    at: float = 0
    unchecked: set[str] = field(default_factory=set)  # Threads that may have been forgotten in that time.


def is_copy(db: sa.Connection) -> bool:
    if db.dialect.name == "sqlite":
        return marks.get(db, ORIGIN) is not None
    lock(db, ORIGIN)
    row = db.execute(sa.select(schema.marks.c.value, sa.text("xmin::text")).filter_by(key=ORIGIN)).first()
    if not row:
        _make_original(db)
    return bool(row and row[0] != row[1])


def record(db: sa.Connection, now: float) -> None:
    """From here on the copy is the original."""
    if not is_copy(db):  # Another replica was first.
        return
    marks.put(db, LATEST, [db.scalar(sa.select(sa.func.max(schema.turns.c.created_at))) or 0, now])
    for key in db.scalars(sa.select(schema.threads.c.key).where(schema.threads.c.platform != "terminal")).all():
        marks.put(db, UNCHECKED + digest(key), now)
    # Buttons that were posted after the backup carry turn ids. No bot averages a turn a second, so the clock is unused.
    last = max(int(now), db.scalar(sa.select(sa.func.max(schema.turns.c.id))) or 0)
    if db.dialect.name == "sqlite":
        db.execute(sa.text("UPDATE sqlite_sequence SET seq = max(seq, :last) WHERE name = 'turns'"), {"last": last})
        marks.remove(db, ORIGIN)
    else:
        db.execute(sa.select(sa.func.setval(sa.func.pg_get_serial_sequence("turns", "id"), last)))
        _make_original(db)


def latest(db: sa.Connection) -> Restore:
    since, at = marks.get(db, LATEST) or (0, 0)
    pending = marks.starting(db, UNCHECKED) if at else {}
    keys = db.scalars(sa.select(schema.threads.c.key)) if pending else ()
    return Restore(since, at, {key for key in keys if UNCHECKED + digest(key) in pending})


def note_checked(db: sa.Connection, key: str) -> None:
    marks.remove(db, UNCHECKED + digest(key))


def _make_original(db: sa.Connection) -> None:
    marks.put(db, ORIGIN, db.scalar(sa.text("SELECT pg_current_xact_id()::xid::text")))
