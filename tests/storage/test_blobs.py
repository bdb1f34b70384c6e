"""Large files, in pieces of four bytes."""

import pytest
import sqlalchemy as sa

from agents.files import NewFile
from bot.storage import blobs, disk, files, pins, results, schema, threads, turns
from bot.storage.database import StorageError
from bot.storage.records import Pin, Scope
from tests.storage.test_storage import THREAD, claim, say

FILE = NewFile("a.csv", b"a,b\n1,2\n3,40\n")


@pytest.fixture
async def turn(db, monkeypatch):
    monkeypatch.setattr(blobs, "PIECE_BYTES", 4)
    await say(db, 1)
    return await claim(db)


async def left(db):
    return await db.run(lambda c: [len(c.execute(sa.select(table)).all()) for table in (schema.blobs, schema.pieces)])


async def test_a_file_is_whole_or_gone_with_its_row_and_a_pin_takes_it_over(db, turn, monkeypatch):
    async with blobs.Writer(db, turn) as writer:
        kept, _, result = await writer.write([FILE.data, b"refused", b"12345"])
        stored = await db.run(files.add, THREAD.key, FILE, "upload", kept)
        key = await db.run(results.add, THREAD.key, b"12345", result)
    assert await left(db) == [2, 6]
    assert await db.run(files.read, THREAD.key, [stored.id]) == [FILE]
    assert await db.run(results.read, THREAD.key, [key]) == {key: b"12345"}
    monkeypatch.setattr(results, "THREAD_BYTES", 6)
    await db.run(results.add, THREAD.key, b"67")
    assert await left(db) == [1, 4]

    pin = await db.run(pins.add, Scope("T", "C"), Pin(FILE.name, FILE.digest, THREAD.key, 1, "member", ""))
    await db.run(threads.erase, THREAD.key, 2)
    assert await left(db) == [0, 0]
    assert await db.run(files.content, "another", pins.as_file(pin)) == FILE.data


async def test_what_a_crashed_turn_was_writing_is_swept_and_can_no_longer_be_attached(db, turn):
    [blob] = await blobs.Writer(db, turn).write([FILE.data])
    await blobs.sweep(db)
    assert await left(db) == [1, 4]
    await claim(db)
    with pytest.raises(turns.LeaseLost):
        await blobs.Writer(db, turn).write([FILE.data])
    await blobs.sweep(db)
    with pytest.raises(StorageError):
        await db.run(files.add, THREAD.key, FILE, "upload", blob)
    assert (await left(db), await db.run(files.everything, THREAD.key)) == ([0, 0], [])


@pytest.mark.parametrize("url", [None])
async def test_a_disk_that_fills_halfway_keeps_no_piece(db, turn, monkeypatch):
    room = iter([2**30, 2**30, 2**30, 0])
    monkeypatch.setattr(disk, "SMALL_BYTES", 0)
    monkeypatch.setattr(disk, "free_bytes", lambda _: next(room))
    with pytest.raises(disk.NoRoom):
        async with blobs.Writer(db, turn) as writer:
            await writer.write([FILE.data])
    assert await left(db) == [0, 0]
