"""One suite for both databases."""

import asyncio
import math
import sqlite3
from contextlib import closing
from datetime import date

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from agents.errors import LimitReached
from agents.files import NewFile
from agents.turn import Approval, Summary, Usage
from bot.core.bill import Bill
from bot.core.messages import Incoming, Thread
from bot.core.options import Options
from bot.engine.addressing import admit
from bot.features import budgets
from bot.features.schedules.queueing import follow_clock, queue_due
from bot.settings import Settings
from bot.storage import files, links, marks, options, posts, results, schedules, schema, spending, threads, turns
from bot.storage.database import Database, StorageError
from bot.storage.file_cache import FileCache
from bot.storage.records import Reply

THREAD = Thread("slack:T:C:1", "slack:T", "C", "1")


async def say(db, number, text="hello"):
    message = Incoming(THREAD, str(number), "member", text, number, mentions_bot=True, starts_thread=number == 1)
    return await db.run(admit, Settings(), message, None)


async def claim(db, suspects=True):
    return await db.run(turns.claim, THREAD.key, None, suspects)


async def test_the_migrations_lead_to_the_schema(db):
    assert await db.run(lambda c: compare_metadata(MigrationContext.configure(c), schema.metadata)) == []


async def test_several_processes_may_create_it_at_once(url, tmp_path):
    for database in await asyncio.gather(*(Database.open(tmp_path, url) for _ in range(3))):
        assert await database.run(threads.find, "none") is None
        await database.close()


async def test_opening_waits_for_another_process_that_is_still_creating_it(tmp_path):
    await (await Database.open(tmp_path)).close()
    with closing(sqlite3.connect(tmp_path / "threadcrew.db")) as other:
        other.executescript("PRAGMA journal_mode = DELETE; BEGIN IMMEDIATE")
        asyncio.get_running_loop().call_later(0.1, other.commit)
        await (await Database.open(tmp_path)).close()


async def test_a_newer_database_is_refused_untouched(db, url, tmp_path):
    await db.run(lambda c: c.execute(sa.text("UPDATE alembic_version SET version_num = '9999'")))
    await db.scrub()
    before = {path: path.read_bytes() for path in tmp_path.glob("*.db")}
    with pytest.raises(StorageError, match="newer Threadcrew"):
        await Database.open(tmp_path, url)
    assert {path: path.read_bytes() for path in before} == before


async def test_a_message_is_stored_once_and_run_in_the_order_sent(db):
    assert sum(bool(admitted) for admitted in await asyncio.gather(*(say(db, 1) for _ in range(6)))) == 1
    await say(db, 3, "'; DROP TABLE turns; -- \0 ไทย")
    await say(db, 2)
    seen = []
    while turn := await claim(db):
        seen.append(turn.message)
        await db.run(turns.finish, turn, False)
    assert [message.id for message in seen] == ["1", "2", "3"]
    assert seen[-1].text.endswith("\0 ไทย")


async def test_missed_messages_take_their_place_before_one_that_came_in_live(db):
    await say(db, 3)
    assert await db.run(turns.claim, THREAD.key, lambda turn, heard: heard.opened_at == 3, True) == "held"
    await say(db, 1)
    assert await db.run(admit, Settings(), Incoming(THREAD, "2", "member", "and this", 2), None)
    assert (await claim(db)).message.id == "1"


async def test_a_turn_that_was_taken_over_keeps_its_markers_and_shuts_out_its_old_holder(db):
    await say(db, 1)
    old = await claim(db)
    await db.run(turns.mark, old, "call", "a\0b")
    new = await claim(db)
    assert (new.markers, new.crashes, new.resumed) == ({"call": "a\0b"}, 1, True)
    with pytest.raises(turns.LeaseLost):
        await db.run(turns.mark, old, "late", "")
    assert await claim(db, suspects=False) == "suspect"
    assert (await claim(db)).crashes == 2


async def test_an_approval_is_decided_once_even_before_its_turn_waits(db):
    await say(db, 1)
    turn = await claim(db)
    await db.run(turns.update, turn, approvals=(Approval("a", "agent", "tool"), Approval("b", "agent", "tool")))
    assert sum(await asyncio.gather(*(db.run(turns.decide, turn, "a", True) for _ in range(4)))) == 1
    await db.run(turns.park, turn, math.inf)
    assert await claim(db) is None
    await db.run(turns.decide, turn, "b", False)
    assert (await claim(db)).decisions == {"a": True, "b": False}


async def test_a_call_that_is_made_again_after_a_crash_is_charged_once(db):
    charged = [await db.run(spending.log_call, 1, Usage("model", 10, 5), key) for key in ("task", "task", None, None)]
    assert charged == [True, False, True, True]
    assert (await db.run(spending.of_turn, 1)).tokens == 45


async def test_no_file_hides_an_upload(db):
    await say(db, 1)
    for content, origin in enumerate(["upload", "upload", "team", "team"]):
        await db.run(files.add, THREAD.key, NewFile("A.csv" if content else "a.csv", bytes([content])), origin)
    held = await db.run(files.listing, THREAD.key)
    read = await db.run(files.read, THREAD.key, [file.id for file in held])
    assert {file.name: file.data[0] for file in read} == {"a.csv": 0, "A (2).csv": 1, "A (3).csv": 3}
    assert await db.run(files.read, "slack:T:C:2", [held[0].id]) == []


async def test_reservations_made_at_once_cannot_pass_a_budget(db):
    account = spending.Account("slack:T", "C", "member", "solo", date(2027, 1, 1))
    limits = Options(Settings(), {}, {"budget person": "250"})
    tries = [db.run(budgets.reserve, account, limits, 100) for _ in range(10)]
    refused = [isinstance(result, LimitReached) for result in await asyncio.gather(*tries, return_exceptions=True)]
    assert refused.count(False) == 3
    assert await db.run(spending.totals, "slack:T", "team", account.day) == {"solo": Bill(tokens=300)}


async def test_a_command_that_every_replica_sees_acts_once(db):
    for team in ("solo", "math"):
        await asyncio.gather(*(db.run(options.change, "slack:T", {("C", "team"): team}, "admin") for _ in range(3)))
    await asyncio.gather(*(db.run(options.undo, "slack:T", "admin", "command 1") for _ in range(3)))
    assert await db.run(options.in_force, "slack:T", "C") == ({"team": "solo"}, {})
    assert await db.run(options.in_force, "slack:OTHER", "C") == ({}, {})
    assert len(await db.run(options.history, "slack:T", 10)) == 3


async def test_replicas_share_one_pace(db):
    waits = await asyncio.gather(*(db.run(marks.next_slot, "paced", 3600) for _ in range(3)))
    assert sorted(round(wait / 3600) for wait in waits) == [1, 2, 3]


async def test_a_due_schedule_is_queued_once(db):
    await say(db, 1)
    channel = Thread(THREAD.key, "slack:T", "C", "")
    await db.run(
        schedules.add, schedules.Schedule(THREAD.key, "slack:T", channel, "member", "0 9 * * 1", "UTC", "?", 1)
    )
    await asyncio.gather(*(db.run(queue_due, ["slack"], 1e9) for _ in range(4)))
    assert await db.run(turns.unfinished, ["slack"]) == [THREAD.key, "slack:T:schedule-1"]


async def test_a_schedule_follows_a_clock_that_is_set_back_but_not_one_that_lags(db):
    await say(db, 1)
    channel, nine, day = Thread(THREAD.key, "slack:T", "C", ""), 9 * 3600, 24 * 3600
    await db.run(
        schedules.add, schedules.Schedule(THREAD.key, "slack:T", channel, "member", "0 9 * * *", "UTC", "?", 1)
    )
    await db.run(queue_due, ["slack"], 365 * day + nine)
    for now, next_run in [(365 * day + nine - 5, 366 * day + nine), (day, day + nine)]:
        await db.run(follow_clock, now)
        assert (await db.run(schedules.get, 1)).next_run == next_run


async def test_another_replica_drops_its_copies_of_an_erased_thread(db, tmp_path):
    await say(db, 1)
    cache = FileCache(tmp_path / "cache", db)
    copies = [await cache.put(key, NewFile("a.csv", b"a")) for key in (THREAD.key, "slack:T:C:2")]
    await db.run(threads.erase, THREAD.key, 5)
    await cache.sweep()
    assert [copy.path.exists() for copy in copies] == [False, True]


async def test_erasing_leaves_no_row_and_the_messages_do_not_come_back(db):
    await say(db, 1)
    turn = await claim(db)
    await db.run(links.add, THREAD.key, ["https://example.org/" + "long" * 2000])
    await db.run(files.add, THREAD.key, NewFile("a.csv", b"a"), "upload")
    await db.run(posts.put, posts.Post(turn.id, "answer 0", "9", provisional=False))
    await db.run(turns.update, turn, reply=Reply.plain("Hello"))
    await db.run(turns.finish, turn, False)
    await db.run(threads.erase, THREAD.key, 5)
    await db.run(threads.keep_summary, THREAD.key, Summary("late", turn.id))
    assert await say(db, 1) is None
    filled = await db.run(lambda c: [t.name for t in schema.metadata.sorted_tables if c.execute(t.select()).first()])
    assert filled == ["marks"]
    assert await say(db, 6)


async def test_a_thread_keeps_its_latest_query_results_once_each_and_lists_none_as_a_file(db, monkeypatch):
    monkeypatch.setattr(results, "THREAD_BYTES", 10)
    await say(db, 1)
    keys = [await db.run(results.add, THREAD.key, data) for data in (b"aaaa", b"bbbb", b"aaaa", b"cccc")]
    assert sorted((await db.run(results.read, THREAD.key, keys)).values()) == [b"aaaa", b"cccc"]
    assert not await db.run(files.listing, THREAD.key) and not await db.run(results.read, "another", keys)


async def test_callers_share_a_flush_and_reading_needs_none(tmp_path, monkeypatch):
    db, flushes = await Database.open(tmp_path), []
    monkeypatch.setattr("bot.storage.flushing.sync", flushes.append)
    await db.run(marks.put, "a", 1)
    assert not flushes
    await asyncio.gather(*(db.flush() for _ in range(10)))
    await db.run_durably(lambda db: marks.get(db, "a"))
    assert len(flushes) == 1
    await db.run_durably(lambda db: marks.put(db, "a", 2))
    assert len(flushes) == 2
    await db.close()
