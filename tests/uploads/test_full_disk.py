"""The disk is a quota on the data folder: its free space is what the files there leave."""

import errno
import io
import os
import socket
from pathlib import Path

import aiohttp
import pytest

from agents.files import NewFile
from bot.storage import disk
from bot.storage.file_cache import FileCache
from tests.fakes import script
from tests.platforms import on_slack
from tests.world import eventually

MB = 2**20
LARGE = b"a,b\n" + b"1000001,2\n" * 100_000


def used(folder):
    return sum(Path(root, name).stat().st_size for root, _, names in os.walk(folder) for name in names)


def quota(monkeypatch, folder, free):
    total = used(folder) + free

    def free_bytes(_):
        try:
            return total - used(folder)
        except FileNotFoundError:
            return free_bytes(_)

    monkeypatch.setattr(disk, "free_bytes", free_bytes)


@on_slack
async def test_an_upload_that_does_not_fit_or_cannot_be_read_leaves_nothing_and_stops_nobody(world, monkeypatch):
    def left():
        return used(world.data / "cache"), world.sql("SELECT id FROM files UNION SELECT id FROM blobs")

    for spare, piece in ((MB // 2, MB), (2 * MB, MB), (2 * MB, MB // 8)):  # No room for its copy, its row, its blob.
        monkeypatch.setattr("bot.storage.blobs.PIECE_BYTES", piece)
        quota(monkeypatch, world.data, disk.RESERVE_BYTES + spare)
        assert "no room" in (await world.ask("Sum b", files=[("large.csv", LARGE)])).text
        assert left() == (0, [])
    monkeypatch.setattr("bot.storage.blobs.PIECE_BYTES", 8)
    assert "could not read" in (await world.ask("Sum b", files=[("bad.xlsx", b"PK\x03\x04 swordfish")])).text
    assert left() == (0, [])
    small = await world.ask(script.total_of("b", "small.csv"), files=[("small.csv", b"a,b\n1,2\n3,40\n")])
    assert "42" in small.answer.text


@on_slack
async def test_a_full_disk_is_not_ready_until_the_cache_has_been_given_up(stage, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    await stage.start(THREADCREW_HEALTH_PORT=str(port))

    async def readiness():
        async with aiohttp.ClientSession() as session, session.get(f"http://127.0.0.1:{port}/readyz") as response:
            return response.status, (await response.json())["disk"]

    (kept := stage.data / "kept").mkdir()  # Out of housekeeping's reach, until the disk has been seen to be full.
    (kept / "copy").write_bytes(bytes(2 * MB))
    quota(monkeypatch, stage.data, 0)
    assert await readiness() == (503, False)
    (stage.data / "cache").mkdir(exist_ok=True)
    folder = kept.rename(stage.data / "cache" / "thread")
    await eventually(lambda: not folder.exists())
    assert await readiness() == (200, True)


async def test_idle_copies_make_way_for_a_new_file_and_those_in_use_stay(tmp_path, monkeypatch):
    cache = FileCache(tmp_path, None)
    idle, busy = [await cache.put(thread, NewFile("a.csv", LARGE)) for thread in ("idle", "busy")]
    os.utime(idle.path.parent, (0, 0))
    quota(monkeypatch, tmp_path, disk.RESERVE_BYTES + 1000)
    await cache.put("new", NewFile("a.csv", LARGE))
    assert (idle.path.exists(), busy.path.exists()) == (False, True)


async def test_a_write_that_fails_halfway_leaves_nothing(tmp_path, monkeypatch):
    class Half(io.FileIO):
        def write(self, data):
            super().write(data[:100])
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.open", lambda path, mode: Half(path, mode))
    with pytest.raises(disk.NoRoom):
        await FileCache(tmp_path, None).put("thread", NewFile("a.csv", LARGE))
    assert used(tmp_path) == 0
