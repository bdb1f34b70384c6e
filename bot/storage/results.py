"""The results of a thread's queries, kept for `export`. They are rows of its files, and are forgotten with them."""

from collections.abc import Collection

import sqlalchemy as sa

from agents.files import NewFile
from bot.storage.files import RESULT, by_digest, insert
from bot.storage.schema import blobs, files

THREAD_BYTES = 50_000_000  # As much as one large upload. Past it, the oldest results go.


def add(db: sa.Connection, thread: str, data: bytes, blob: int | None = None) -> str:
    """Returns its key. A result that a thread gets twice is stored once."""
    ours, file = (files.c.thread == thread, files.c.origin == RESULT), NewFile(RESULT, data)
    room, dropped = THREAD_BYTES - len(data), []
    size = sa.func.coalesce(blobs.c.size, sa.func.length(files.c.data)).label("size")
    held = sa.select(files.c.id, files.c.digest, size).select_from(files.outerjoin(blobs)).where(*ours)
    for row in db.execute(held.order_by(files.c.id.desc())).all():
        if row.digest == file.digest or (room := room - row.size) < 0:
            dropped.append(row.id)
    db.execute(files.delete().where(files.c.id.in_(dropped)))
    return insert(db, thread, file, RESULT, blob).digest


def read(db: sa.Connection, thread: str, keys: Collection[str]) -> dict[str, bytes]:
    """Those that are still kept."""
    return {key: data for key in keys if (data := by_digest(db, thread, key)) is not None}
