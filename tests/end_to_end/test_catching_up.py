"""What was said while the bot was off."""

import asyncio

import pytest

from bot.engine import catch_up
from bot.engine.inbox import ChatInbox
from tests.fakes.slack import limits
from tests.platforms import on_discord, on_slack
from tests.world import Exchange, eventually


def texts(world, said):
    return [reply.text for reply in Exchange(said, world.chat.replies(said.thread)).messages]


async def test_what_was_said_while_offline_is_answered_in_order(world):
    first = await world.ask("echo before")
    await world.stop()
    await world.chat.say("echo missed", thread=first.thread, mention=False)
    fresh = await world.chat.say("echo new thread", channel="general")
    world.chat.fail("history", "500")
    await world.start()
    await world.follow_up(first, "echo after")
    await world.settled(fresh)
    assert texts(world, first.said) == ["before", "missed", "after"]
    assert texts(world, fresh) == ["new thread"]


@pytest.mark.parametrize("days", [2, 45])
async def test_a_mention_that_is_too_old_is_told_so_once_and_can_be_retried(world, days):
    await world.caught_up()
    await world.stop()
    world.sql("UPDATE marks SET value = value - :off WHERE key LIKE 'heard:%'", off=(days + 1) * 86400)
    with world.chat.earlier(days):
        old = await world.chat.say("echo at last")
        chatter = await world.chat.say("lunch?", mention=False)
    await world.start()
    await world.settled(old)
    assert not world.model.requests
    await world.restart()
    await world.ask("retry", thread=old.thread, mention=False)
    notice, answer = texts(world, old)
    assert ("12 hours" in notice, answer, texts(world, chatter)) == (True, "at last", [])


@on_slack
async def test_200_direct_conversations_are_all_read_across_a_restart_and_hold_up_no_thread(world, monkeypatch):
    """Slack's allowance for history is spent after 60 conversations, and then given back by hand."""
    chat, people = world.chat, [f"person{number}" for number in range(200)]
    for person in people:
        chat.workspace.channel(person, "im")
    await world.caught_up()
    await world.stop()
    writers = people[::10]
    missed = [await chat.say("echo 1", user=person, dm=True, mention=False) for person in writers]
    for person, said in zip(writers, missed, strict=True):
        await chat.say("echo 2", user=person, thread=said.thread, mention=False)
    allowance = [60]

    def wait(self, method, channel):
        if method == "conversations.history":
            allowance[0] -= 1
        return int(method == "conversations.history" and allowance[0] < 0)

    monkeypatch.setattr(limits.Limits, "wait", wait)
    monkeypatch.setattr(catch_up, "SWEEP_BURST", 0)
    chat.rate_limits = True
    await world.start()
    await eventually(lambda: chat.throttled["conversations.history"])
    assert "Hello" in (await world.ask("hello")).text
    await world.ask("echo 3", user=writers[-1], thread=missed[-1].thread, mention=True)
    assert texts(world, missed[-1]) == ["1", "2", "3"]
    assert not texts(world, missed[-2])

    await world.stop()
    allowance[0] = 145  # Enough only if it goes on where it was.
    await world.start()
    await eventually(lambda: all(len(texts(world, said)) >= 2 for said in missed))
    assert [texts(world, said) for said in missed[:-1]] == [["1", "2"]] * 19


@on_slack
async def test_a_platform_that_never_says_it_is_connected_is_answered_at_once(stage, monkeypatch):
    monkeypatch.setattr(catch_up.CatchUp, "note_gap", lambda self: None)
    monkeypatch.setattr(catch_up.CatchUp, "check", None)
    await stage.start()
    first = await stage.ask("echo one")
    assert (await stage.follow_up(first, "echo two")).text == "two"
    assert not stage.chat.calls["conversations.history"]


@on_slack
async def test_replicas_keep_the_order_when_an_event_is_late_but_wait_for_no_rate_limit(
    postgres_url, stage, monkeypatch
):
    reconsider = ChatInbox._reconsider

    async def once_the_root_is_stored(*arguments):
        await eventually(lambda: stage.sql("SELECT 1 FROM turns"))
        await reconsider(*arguments)

    monkeypatch.setattr("bot.engine.inbox.LATE_EVENT_SECONDS", 0)
    monkeypatch.setattr(ChatInbox, "_reconsider", once_the_root_is_stored)
    await stage.start(replicas=2, THREADCREW_DATABASE_URL=postgres_url)
    chat = stage.chat

    async def unannounced(text, **how):
        with monkeypatch.context() as patch:
            patch.setattr(chat, "announce", lambda message: None)
            return await chat.say(text, **how)

    root = await unannounced("echo 1")
    follow_up = await chat.say("echo 2", thread=root.thread, mention=False)
    await chat.acknowledged()
    chat.redeliver(root)
    await stage.settled(follow_up)
    late = await unannounced("echo 3", thread=root.thread, mention=False)
    await stage.ask("echo 4", thread=root.thread, mention=False)
    chat.redeliver(late)
    await asyncio.gather(chat.acknowledged(), stage.idle())
    assert texts(stage, root) == ["1", "2", "3", "4"]

    monkeypatch.setattr(catch_up, "LATE_EVENT_SECONDS", 600)
    monkeypatch.setattr(limits.Limits, "wait", lambda self, method, channel: 60 * (method == "conversations.replies"))
    chat.rate_limits = True
    assert (await stage.ask("echo 5", thread=root.thread, mention=False)).text == "5"
    assert chat.throttled["conversations.replies"] == 1


@on_discord
async def test_a_mention_is_found_in_a_thread_that_was_closed_since(world):
    root = await world.chat.say("a topic", mention=False)
    await world.caught_up()
    await world.stop()
    said = await world.chat.say("echo found", thread=root.thread)
    world.chat.archive(root.thread)
    await world.start()
    await world.settled(said)
    assert texts(world, said) == ["found"]


@on_slack
async def test_a_refusal_that_a_stop_cut_off_is_sent_later(world, monkeypatch):
    monkeypatch.setattr("bot.engine.addressing.MAX_OPEN_IN_THREAD", 0)
    world.chat.fail("post", "hang")
    said = await world.chat.say("hello")
    await eventually(lambda: world.chat.calls["chat.postMessage"])
    await world.stop()
    world.sql("UPDATE turns SET redeliver_at = 0")
    await world.start()
    [reply] = await world.chat.until(lambda: world.chat.replies(said.thread))
    assert "queue is full" in reply.text


@on_slack
async def test_a_queue_notice_that_a_stop_left_unrecorded_is_removed(world, monkeypatch):
    first = await world.ask("hello")
    with monkeypatch.context() as patch:
        patch.setattr(catch_up.CatchUp, "holds", lambda *_: True)
        patch.setattr(catch_up.CatchUp, "check", lambda *_: asyncio.Event().wait())
        patch.setattr("bot.delivery.outbox.Outbox._record", lambda *_: asyncio.Event().wait())
        for text in ("echo 1", "echo 2"):
            last = await world.chat.say(text, thread=first.thread)
        await world.chat.until(lambda: "Queued" in world.chat.replies(first.thread)[-1].text)
        await world.stop()
    await world.start()
    await world.settled(last)
    assert [reply.text for reply in world.chat.replies(first.thread)][1:] == ["1", "2"]
