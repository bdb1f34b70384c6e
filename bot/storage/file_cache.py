"""Copies of threads' files on this machine's disk, for the sandbox. Safe to delete while the bot is stopped."""

import asyncio
import errno
import math
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from agents.files import LocalFile, NewFile, write_atomically
from bot.storage import disk, files, pins, threads
from bot.storage.database import Database, digest

IDLE_SECONDS = 7 * 24 * 3600  # After this a thread's files are copied out, and parsed, again when it is next used.
IN_USE_SECONDS = 600  # A run may still be about to open copies that were used this recently.
NEW_FILE_COPIES = 4  # Here, its parsed form, and twice in SQLite while it is being stored.


class FileCache:
    def __init__(self, folder: Path, db: Database) -> None:
        self._folder = folder
        self._db = db

    async def put(self, thread: str, file: NewFile) -> LocalFile:
        def copy() -> LocalFile:
            self._copy(local := self._place(thread, file.name, file.digest), file.data, NEW_FILE_COPIES)
            return local

        return await asyncio.to_thread(copy)

    async def get(self, thread: str, stored: files.Stored) -> LocalFile:
        local = self._place(stored.home or thread, stored.name, stored.digest)
        if local.path.exists():
            local.path.parent.touch()
        else:
            await asyncio.to_thread(self._copy, local, await self._db.run(files.content, thread, stored), 1)
        return local

    async def drop(self, thread: str) -> None:
        await asyncio.to_thread(shutil.rmtree, self._folder / digest(thread), ignore_errors=True)

    async def prune(self, thread: str, before: float = math.inf) -> None:
        """Drop the copies, made before then, of files that the thread no longer holds."""
        kept = {file.digest for file in await self._db.run(files.everything, thread)}
        kept |= {pin.digest for _, pin in await self._db.run(pins.of_thread, thread)}

        def remove() -> None:
            for path in (self._folder / digest(thread)).glob("*"):
                with suppress(FileNotFoundError):
                    if path.name.partition(".")[0] not in kept and path.stat().st_mtime < before:
                        path.unlink()

        await asyncio.to_thread(remove)

    async def discard(self, copies: Iterable[LocalFile]) -> None:
        for path in [path for copy in copies for path in (copy.path, copy.parsed)]:
            await asyncio.to_thread(path.unlink, missing_ok=True)

    async def free_full_disk(self) -> None:
        """Give up all that can be made again, as far as turns need the room."""
        if disk.free_bytes(self._folder) < disk.FULL_BYTES:
            await asyncio.to_thread(self._evict, disk.RESERVE_BYTES, time.time())
            await self._db.scrub()

    async def sweep(self) -> None:
        """Drop idle threads, and what was erased through another replica."""
        for used_at, folder in await asyncio.to_thread(self._oldest_first):
            if used_at < max(time.time() - IDLE_SECONDS, await self._db.run(threads.erased_at, folder.name)):
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
            elif self._db.shared and (revised := await self._db.run(threads.revision, folder.name)):
                await self.prune(revised[1], revised[0])

    def _copy(self, local: LocalFile, data: bytes, copies: int) -> None:
        wanted = copies * len(data) + disk.RESERVE_BYTES
        if self._evict(wanted, time.time() - IN_USE_SECONDS) < len(data) + disk.RESERVE_BYTES:
            raise disk.NoRoom
        _write(local.path, data)

    def _evict(self, wanted: int, used_before: float) -> int:
        """Drop threads until `wanted` bytes are free. Returns how many are."""
        if disk.free_bytes(self._folder) < wanted:
            for used_at, folder in self._oldest_first():
                if used_at <= used_before and disk.free_bytes(self._folder) < wanted:
                    shutil.rmtree(folder, ignore_errors=True)
        return disk.free_bytes(self._folder)

    def _oldest_first(self) -> list[tuple[float, Path]]:
        found = []
        for folder in self._folder.glob("*"):
            with suppress(FileNotFoundError):
                found.append((folder.stat().st_mtime, folder))
        return sorted(found)

    def _place(self, thread: str, name: str, content: str) -> LocalFile:
        return LocalFile(name, self._folder / digest(thread) / f"{content}{PurePath(name).suffix.lower()[:12]}")


def keep_parsed(file: LocalFile, reading: bytes) -> None:
    _write(file.parsed, reading)


def _write(path: Path, data: bytes) -> None:
    try:
        path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        write_atomically(path, data)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise disk.NoRoom from error
        raise
