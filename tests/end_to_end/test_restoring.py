"""The bot goes on from an earlier state: a backup, or what a power cut has left."""

import asyncio
import errno
import os
import shutil
import sqlite3
from contextlib import closing
from unittest.mock import Mock

import pytest

from bot.features.forget import FORGOTTEN
from bot.storage import restores
from bot.storage.backup import back_up, mark_restored
from bot.storage.database import Database
from tests.world import eventually


def texts(world, exchange):
    return [reply.text for reply in world.chat.replies(exchange.thread) if "Stop" not in reply.buttons]


def holds(world, words):
    return any(words in str(row) for row in world.sql("SELECT message, reply FROM turns"))


async def forget(world, exchange):
    await world.press(exchange, (await world.follow_up(exchange, "forget")).answer, "Forget")


async def test_nothing_is_done_twice_and_nothing_forgotten_returns_though_the_machine_was_lost(
    world, tmp_path, monkeypatch
):
    monkeypatch.setattr("bot.features.restoring.PAUSE_SECONDS", 0)
    kept, secret = await world.ask("echo kept"), await world.ask("echo hunter2")
    linked = await world.ask("echo swordfish")
    await world.follow_up(kept, 'schedule "0 9 * * 1" echo weekly')
    world.sql("UPDATE schedules SET next_run = NULL")
    await back_up(world.settings, tmp_path / "backup")
    restored = shutil.copytree(tmp_path / "backup", tmp_path / "restored")
    later = await world.ask("echo later")
    await world.follow_up(kept, f"echo {FORGOTTEN}")
    await forget(world, secret)
    await world.chat.command(f"forget {world.chat.link(linked.said)}")
    await world.chat.until(lambda: FORGOTTEN in texts(world, linked))
    released, ideal = asyncio.Event(), world.model.brain

    async def brain(request):
        await (asyncio.Event() if "echo open" in str(request.messages) else released).wait()
        return ideal(request)

    world.model.brain = brain
    await world.chat.say("echo again", thread=kept.thread)
    await world.chat.say("echo open", thread=kept.thread)  # The reply that follows it is not its answer.
    released.set()
    await world.chat.until(lambda: "again" in texts(world, kept))
    await world.stop()
    world.model.brain = ideal
    for folder in (world.data, tmp_path / "backup"):
        shutil.rmtree(folder)

    missed = await world.chat.say("echo missed", thread=kept.thread)
    world.env["THREADCREW_DATA_DIR"] = str(restored)
    world.sql("UPDATE schedules SET next_run = 1")
    before, posts = [texts(world, each) for each in (kept, secret, later)], len(world.chat.channel_posts())
    await world.start()
    for said in (missed, later.said):
        await world.settled(said)
    await eventually(lambda: not holds(world, "hunter2") and not holds(world, "swordfish"))
    await world.idle()
    assert [texts(world, each) for each in (kept, secret, later)] == [[*before[0], "open", "missed"], *before[1:]]
    assert len(world.chat.channel_posts()) == posts
    assert world.sql("SELECT next_run > 1 FROM schedules") == [(1,)]
    assert world.sql("SELECT id FROM turns WHERE message_id = :id", id=missed.id)[0][0] > 1000


@pytest.mark.parametrize("platform", ["slack"])
async def test_the_log_erases_again_what_the_history_does_not_show(world, tmp_path):
    first, second = await world.ask("echo hunter2"), await world.ask("hello")
    doomed = await world.follow_up(second, "echo swordfish")
    await world.chat.command("set access everyone workspace", user="admin")
    await back_up(world.settings, tmp_path / "backup")
    await world.chat.command("set access guests workspace", user="admin")
    await forget(world, first)
    world.chat.delete_message(doomed.said.id)
    await eventually(lambda: not holds(world, "swordfish"))
    await world.stop()
    shutil.rmtree(world.data)
    shutil.copytree(tmp_path / "backup", world.data)
    world.chat.fail("history", "forbidden", times=100)
    await world.start()
    assert not holds(world, "hunter2")
    await eventually(lambda: not holds(world, "swordfish"))
    assert world.sql("SELECT value FROM options WHERE name = 'access'") == [("guests",)]


async def test_a_power_cut_undoes_nothing_that_was_acknowledged_or_said(stage, tmp_path, monkeypatch):
    (disk := tmp_path / "disk").mkdir()

    def flush(descriptor):
        for name in ("threadcrew.db", "checkpoints.db"):
            if os.path.samestat(os.fstat(descriptor), (stage.data / f"{name}-wal").stat()):
                with closing(sqlite3.connect(stage.data / name)) as live, closing(sqlite3.connect(disk / name)) as kept:
                    live.backup(kept)

    async def cut():
        await stage.stop()
        shutil.rmtree(stage.data)
        shutil.copytree(disk, stage.data)
        await stage.start()
        await stage.idle()

    monkeypatch.setattr("bot.storage.flushing.sync", flush)
    await stage.start()
    first = await stage.ask("echo plover")
    await cut()
    assert (texts(stage, first), len(stage.model.requests)) == (["plover"], 1)
    assert "note 1" in (await stage.chat.command("remember Exclude test accounts")).text
    await cut()
    await stage.follow_up(first, "hello")
    request = stage.model.requests[-1]
    assert ("plover" in str(request.messages), "Exclude test accounts" in request.system) == (True, True)

    monkeypatch.setattr("bot.storage.flushing.sync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    assert texts(stage, await stage.ask("echo heron")) == ["heron"]
    assert "Exclude" in (await stage.chat.command("notes")).text


@pytest.mark.skipif(not shutil.which("pg_dump"), reason="needs PostgreSQL's client programs")
@pytest.mark.parametrize("platform", ["slack"])
async def test_a_loaded_dump_is_known_for_a_copy(postgres_url, stage, tmp_path):
    async def run(*command):
        assert not await (await asyncio.create_subprocess_exec(*command, "--dbname", postgres_url)).wait()

    await stage.start(THREADCREW_DATABASE_URL=postgres_url)
    secret = await stage.ask("echo hunter2")
    await run("pg_dump", "--format=custom", f"--file={tmp_path / 'dump'}")
    later = await stage.ask("echo later")
    await forget(stage, secret)
    await stage.stop()
    stage.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    await run("pg_restore", str(tmp_path / "dump"))
    await stage.start()
    await stage.settled(later.said)
    assert (texts(stage, later), holds(stage, "hunter2")) == (["later"], False)
    await stage.stop()

    db = await Database.open(stage.data, postgres_url)
    assert not await db.run(restores.is_copy)
    await mark_restored(stage.settings)
    assert await db.run(restores.is_copy)
    await db.close()
