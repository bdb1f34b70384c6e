"""The results of a thread's queries, kept for `export`. They are rows of its files, and are forgotten with them."""

from collections.abc import Collection

import sqlalchemy as sa

from bot.storage.database import digest
from bot.storage.disk import require_room
from bot.storage.files import RESULT
from bot.storage.schema import files

THREAD_BYTES = 50_000_000  # As much as one large upload. Past it, the oldest results go.


def add(db: sa.Connection, thread: str, data: bytes) -> str:
    """Returns its key. A result that a thread gets twice is stored once."""
    ours, key = (files.c.thread == thread, files.c.origin == RESULT), digest(data)
    room, dropped = THREAD_BYTES - len(data), []
    held = sa.select(files.c.id, files.c.digest, sa.func.length(files.c.data).label("size")).where(*ours)
    for row in db.execute(held.order_by(files.c.id.desc())).all():
        if row.digest == key or (room := room - row.size) < 0:
            dropped.append(row.id)
    db.execute(files.delete().where(files.c.id.in_(dropped)))
    require_room(db, len(data))
    db.execute(files.insert(), {"thread": thread, "name": key, "origin": RESULT, "digest": key, "data": data})
    return key


def read(db: sa.Connection, thread: str, keys: Collection[str]) -> dict[str, bytes]:
    """Those that are still kept."""
    rows = db.execute(sa.select(files.c.digest, files.c.data).where(files.c.thread == thread, files.c.origin == RESULT))
    return {row.digest: row.data for row in rows if row.digest in keys}
