"""Copies of threads' files on this machine's disk, for the sandbox. Safe to delete while the bot is stopped."""

import asyncio
import shutil
import tempfile
import time
from pathlib import Path, PurePath

from agents.files import LocalFile, NewFile
from bot.storage import files, threads
from bot.storage.database import Database, digest

IDLE_SECONDS = 7 * 24 * 3600  # After this a thread's files are copied out, and parsed, again when it is next used.


class FileCache:
    def __init__(self, folder: Path, db: Database) -> None:
        self._folder = folder
        self._db = db

    async def put(self, thread: str, file: NewFile) -> LocalFile:
        local = self._place(thread, file.name, await asyncio.to_thread(digest, file.data))
        await asyncio.to_thread(_write, local.path, file.data)
        return local

    async def get(self, thread: str, stored: files.Stored) -> LocalFile:
        local = self._place(stored.home or thread, stored.name, stored.digest)
        if local.path.exists():
            local.path.parent.touch()
        else:
            await asyncio.to_thread(_write, local.path, await self._db.run(files.content, thread, stored))
        return local

    async def drop(self, thread: str) -> None:
        await asyncio.to_thread(shutil.rmtree, self._folder / digest(thread), ignore_errors=True)

    async def sweep(self) -> None:
        """Drop idle threads, and those that were forgotten through another replica."""
        used = await asyncio.to_thread(lambda: {path: path.stat().st_mtime for path in self._folder.glob("*")})
        for folder, used_at in used.items():
            if used_at < max(time.time() - IDLE_SECONDS, await self._db.run(threads.erased_at, folder.name)):
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    def _place(self, thread: str, name: str, content: str) -> LocalFile:
        return LocalFile(name, self._folder / digest(thread) / f"{content}{PurePath(name).suffix.lower()[:12]}")


def keep_parsed(file: LocalFile, reading: bytes) -> None:
    _write(file.parsed, reading)


def _write(path: Path, data: bytes) -> None:
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
        partial.write(data)
    Path(partial.name).replace(path)
