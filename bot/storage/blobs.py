"""Large files' bytes, stored in pieces, since SQLite runs nothing else during a transaction.

A blob is written for a turn, and nothing reads it until one short transaction attaches it to its row of `files`.
It is deleted with that row. One that is never attached is deleted by its writer, or after a crash by `sweep`.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Self

import sqlalchemy as sa

from bot.storage.database import Database, StorageError
from bot.storage.disk import require_room
from bot.storage.records import Turn
from bot.storage.schema import blobs, pieces, turns
from bot.storage.turns import confirm

PIECE_BYTES = 2 * 2**20  # SQLite takes some 20 ms to store this much. Files that are no larger together need no blob.


class Writer:
    """Leaving the context deletes what was written and not attached."""

    def __init__(self, db: Database, turn: Turn) -> None:
        self._db, self._turn = db, turn
        self._ids: list[int] = []

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._ids:
            with suppress(StorageError):  # Then `sweep` does it.
                await _drop(self._db, blobs.c.id.in_(self._ids))

    async def write(self, contents: Sequence[bytes]) -> Sequence[int | None]:
        """A blob for each, or None for each if they are small. Raises `NoRoom`."""
        if sum(map(len, contents)) <= PIECE_BYTES:
            return [None] * len(contents)
        ids = await self._db.run(_create, self._turn, [len(data) for data in contents])
        self._ids += ids
        for blob, data in zip(ids, contents, strict=True):
            for start in range(0, len(data), PIECE_BYTES):
                await self._db.run_bulk(_add_piece, self._turn, blob, start, data)
        await self._db.run(confirm, self._turn)  # The next ordinary write has SQLite copy its log. Let this be it.
        return ids


async def sweep(db: Database) -> None:
    """Delete what crashed turns were writing."""
    writing = sa.exists().where(turns.c.id == blobs.c.turn, turns.c.attempt == blobs.c.attempt)
    await _drop(db, ~writing.where(turns.c.state == "running"))


async def _drop(db: Database, which: sa.ColumnElement[bool]) -> None:
    """They are marked first, so that a transaction which is still under way cannot attach what is left of one."""
    mark = blobs.update().where(blobs.c.file.is_(None), which).values(attempt=None).returning(blobs.c.id)
    if ids := await db.run(lambda db: db.scalars(mark).all()):
        for blob in ids:
            while await db.run_bulk(_drop_piece, blob):
                pass
        await db.scrub()


def _create(db: sa.Connection, turn: Turn, sizes: Sequence[int]) -> list[int]:
    confirm(db, turn)
    require_room(db, sum(sizes))
    insert = blobs.insert().values(turn=turn.id, attempt=turn.attempt).returning(blobs.c.id)
    return [db.execute(insert, {"size": size}).scalar_one() for size in sizes]


def _add_piece(db: sa.Connection, turn: Turn, blob: int, start: int, whole: bytes) -> None:
    confirm(db, turn)
    data = memoryview(whole)[start : start + PIECE_BYTES]
    require_room(db, len(data))  # Other files may have taken it since.
    db.execute(pieces.insert(), {"blob": blob, "start": start, "data": data})


def _drop_piece(db: sa.Connection, blob: int) -> bool:
    """False once the blob is gone. Deleting takes as long as writing, since the pages are overwritten."""
    start = db.scalar(sa.select(sa.func.max(pieces.c.start)).filter_by(blob=blob))
    if start is None:
        db.execute(blobs.delete().filter_by(id=blob))
    else:
        db.execute(pieces.delete().filter_by(blob=blob, start=start))
    return start is not None
