"""Making SQLite's commits outlive a power cut, many at a time and without holding up the next."""

import asyncio
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import structlog

sync = getattr(os, "fdatasync", os.fsync)  # macOS has only the second.
log = structlog.get_logger()


class Flusher:
    """In WAL mode a commit is durable once the log is. SQLite itself flushes whatever it copies from there."""

    def __init__(self, database: Path) -> None:
        self._log = Path(f"{database}-wal")  # It carries none of SQLite's locks, which closing a file would drop.
        self._thread = ThreadPoolExecutor(1, "flushing")
        self._changes = self._committed = self._flushed = 0

    def note_commit(self, total_changes: int) -> None:
        """Call after each transaction, with the connection's count. One that only read needs no flush."""
        self._committed += total_changes != self._changes
        self._changes = total_changes

    def begin(self) -> None:
        """Have the disk work now, for a `flush` that is soon to come."""
        self._thread.submit(self._flush, self._committed)

    async def flush(self) -> bool:
        """Whether all that is committed now has reached the disk. Callers that wait together share one flush."""
        if self._flushed < (wanted := self._committed):
            await asyncio.get_running_loop().run_in_executor(self._thread, self._flush, wanted)
        return self._flushed >= wanted

    def _flush(self, wanted: int) -> None:
        if self._flushed < wanted:
            committed = self._committed
            try:
                with contextlib.suppress(FileNotFoundError), self._log.open("r+b", buffering=0) as file:
                    sync(file.fileno())
                self._flushed = committed
            except OSError as error:
                log.warning("the database was not flushed", reason=error.strerror)
