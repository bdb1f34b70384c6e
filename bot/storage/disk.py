"""Free space. Large writes leave some, so that a file which does not fit stops nobody else."""

import shutil
from pathlib import Path

import sqlalchemy as sa

from agents.errors import FileError

FULL_BYTES = 2**20  # With less free than this, even a plain turn may fail.
RESERVE_BYTES = 4 * 2**20  # What files leave free: room for some hundreds of turns.
SMALL_BYTES = 2**16  # No more than a turn's own records.


class NoRoom(FileError):
    def __init__(self) -> None:
        super().__init__("My disk has no room for that file. Send a smaller one, or ask the operator to make room.")


def free_bytes(folder: Path) -> int:
    """On the disk where the folder is, or would be."""
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def require_room(db: sa.Connection, size: int) -> None:
    """SQLite writes data to its log, and then again to its file. A log that cannot be copied over is never emptied."""
    if size > SMALL_BYTES and db.dialect.name == "sqlite":
        file = Path(db.engine.url.database or "")
        log = file.with_name(f"{file.name}-wal")
        unused = db.scalar(sa.text("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"))
        growth = max((log.stat().st_size if log.exists() else 0) + size - unused, 0)
        if free_bytes(file.parent) < size + growth + RESERVE_BYTES:
            raise NoRoom
