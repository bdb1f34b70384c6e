"""A turn's checkpoints last exactly as long as the turn, and travel with it."""

import asyncio
import shutil

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from bot.storage import turns
from bot.storage.backup import back_up
from bot.storage.move import move_to_postgres
from tests.fakes import script
from tests.storage.fill_in_flight import TEAM, brain
from tests.storage.test_storage import claim, say
from tests.world import eventually

NESTED = 'description = "Office"\npattern = "pipeline"\n[agents.accounts]\nteam = "billing"\n'


@pytest.fixture
async def world(office):
    """The team in #billing asks for approval from inside a nested team."""
    (office.data / "teams").mkdir()
    (office.data / "teams" / "billing.toml").write_text(TEAM)
    (office.data / "teams" / "office.toml").write_text(NESTED)
    office.model.brain = brain
    await office.start()
    await office.chat.command("use office", user="admin", channel="billing")
    return office


async def waiting(world):
    exchange = await world.ask("invoice! customer", channel="billing")
    assert world.runs()
    return exchange


async def test_a_turn_leaves_no_checkpoints_however_it_ends(world):
    await world.ask(script.CAPITAL)
    assert not world.runs()

    world.model.fail("401")
    assert "OPENAI_API_KEY" in (await world.ask(script.CAPITAL)).text
    assert not world.runs()

    world.search.fail("hang", 3)
    said = await world.chat.say(script.THREE_LOOKUPS)
    await world.search.until(lambda: world.search.active)
    await world.chat.say("stop", thread=said.thread)
    await world.settled(said)
    assert not world.runs()

    expiring = await waiting(world)
    world.sql("UPDATE turns SET expires_at = 1")
    await world.chat.until(lambda: "expired" in world.chat.replies(expiring.thread)[-1].text)
    await world.idle()
    assert not world.runs()

    forgotten = await waiting(world)
    await world.press(forgotten, (await world.follow_up(forgotten, "forget")).answer, "Forget")
    await eventually(lambda: not [thread for thread in world.checkpointed() if forgotten.thread in thread])
    assert not [reply for reply in world.chat.replies(forgotten.thread) if "Approve" in reply.buttons]

    kept = await waiting(world)
    world.sql("UPDATE threads SET active_at = 1")
    await world.restart(THREADCREW_RETENTION_DAYS="1")
    await eventually(lambda: world.sql("SELECT count(*) FROM threads") == [(1,)])
    await eventually(lambda: all(kept.thread in thread for thread in world.checkpointed()))
    assert world.runs()
    assert not world.effects.read_text()


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("way", ["backup", "move"])
async def test_a_waiting_approval_survives(world, way, tmp_path, request):
    first = await waiting(world)
    if way == "backup":
        await back_up(world.settings, tmp_path / "copy")
        await world.stop()
        shutil.rmtree(world.data)
        shutil.copytree(tmp_path / "copy", world.data)
    else:
        await world.stop()
        world.env["THREADCREW_DATABASE_URL"] = request.getfixturevalue("postgres_url")
        await move_to_postgres(world.settings)
    await world.start()
    assert "Sent customer" in (await world.press(first, first.answer, "Approve")).answer.text
    assert world.effects.read_text() == "invoice customer 12\n"
    assert len(world.model.requests) == 2
    assert not world.runs()
    await world.stop()  # Before its database is dropped.


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
async def test_a_replica_that_lost_its_lease_writes_no_checkpoint(db, url):
    from bot.storage.postgres import postgres_saver

    await say(db, 1)
    old, new = await claim(db), await claim(db)
    config = {"configurable": {"thread_id": "run", "checkpoint_ns": ""}}

    async def as_holder(turn, write):
        turns.current_turn.set(turn)
        return await write

    async with postgres_saver(url, db) as saver:
        saved = await asyncio.create_task(as_holder(new, saver.aput(config, empty_checkpoint(), {}, {})))
        for write in (saver.aput(config, empty_checkpoint(), {}, {}), saver.aput_writes(saved, [("a", 1)], "task")):
            with pytest.raises(turns.LeaseLost):
                await asyncio.create_task(as_holder(old, write))
        latest = await saver.aget_tuple(config)
    assert (latest.config, latest.pending_writes) == (saved, [])
