"""Replicas on a real PostgreSQL. The fault-injection run covers kills, pauses and a database restart."""

import asyncio

import pytest

from bot.slack import SlackPlatform
from tests.fakes import script
from tests.fakes.model import Say
from tests.platforms import on_slack
from tests.world import Exchange, eventually

LISTENING = "datname = current_database() AND query LIKE 'LISTEN%'"


@pytest.fixture
async def replicas(postgres_url, stage):
    """Three that start together on an empty database."""
    await stage.start(replicas=3, THREADCREW_DATABASE_URL=postgres_url)
    return stage


async def test_threads_commands_and_files_hold_across_replicas(replicas):
    world = replicas
    first = await world.ask(script.total_of("n", "a.csv"), files=[("a.csv", b"n\n20\n22\n")])
    for number in range(6):
        last = await world.chat.say(script.echo(number), thread=first.thread)
        await asyncio.sleep(0.05)  # Slack hands each event to any one socket, and promises no order between them.
    await world.settled(last)
    assert [reply.text for reply in Exchange(last, world.chat.replies(first.thread)).messages][2:] == list("012345")
    assert len(world.model.requests) == 7

    for command in ("use math", "use solo", "use pipeline", "undo"):
        await world.chat.command(command, user="admin")
    await world.restart(THREADCREW_DATA_DIR=str(world.folder / "another machine"))
    later = await world.follow_up(first, script.total_of("n", "a.csv"))
    assert "42" in later.text
    assert later.answer.footer.startswith("solo")
    assert world.sql("SELECT count(*) FROM checkpoints") == [(1,)]


async def test_stop_reaches_whichever_replica_runs_the_turn(replicas):
    for _ in range(2):
        replicas.model.fail("hang")
        said = await replicas.chat.say("hello")
        await replicas.model.until(lambda: replicas.model.active)
        await replicas.chat.say("stop", thread=said.thread, mention=False)
        await replicas.settled(said)
        await replicas.model.until(lambda: not replicas.model.active)
        assert [reply.text[:8] for reply in replicas.chat.replies(said.thread)] == ["Stopped."]


@on_slack
async def test_a_replica_that_lost_its_turn_neither_writes_nor_posts(replicas):
    taken_over = asyncio.Event()

    def brain(request):
        if not taken_over.is_set():
            replicas.sql("UPDATE turns SET attempt = attempt + 1")
            taken_over.set()
            return Say("From the old holder.")
        return script.ideal(request)

    replicas.model.brain = brain
    exchange = await replicas.ask("echo From the new holder.")
    assert [reply.text for reply in exchange.replies] == ["From the new holder."]
    await replicas.follow_up(exchange, "hello")
    assert "old holder" not in str(replicas.model.requests[-1].messages)


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_queued_turn_waits_for_no_poll(postgres_url, stage, monkeypatch):
    monkeypatch.setattr("bot.engine.replicas.POLL_SECONDS", 3600)
    await stage.start(THREADCREW_DATABASE_URL=postgres_url)
    await eventually(lambda: stage.sql(f"SELECT 1 FROM pg_stat_activity WHERE {LISTENING}"))
    stage.model.fail("hang")
    first = await stage.chat.say("hello")
    await stage.model.until(lambda: stage.model.active)
    queued = await stage.chat.say("echo next", thread=first.thread)
    await eventually(lambda: len(stage.sql("SELECT 1 FROM procrastinate_jobs")) > 1)
    stage.sql("UPDATE turns SET stop_reason = 'Stopped.' WHERE state = 'running'")  # `stop` would wake the worker.
    await stage.settled(queued)
    assert stage.chat.replies(first.thread)[-1].text == "next"


@on_slack
async def test_every_replica_hears_of_a_changed_role(replicas, monkeypatch):
    dropped, person = [], replicas.chat.workspace.user("member")
    monkeypatch.setattr(SlackPlatform, "drop_member", lambda platform, id: dropped.append((platform, id)))
    await replicas.chat.emit({"type": "user_change", "user": person})
    await eventually(lambda: len(set(dropped)) == 3)
    assert {id for _, id in dropped} == {person["id"]}
