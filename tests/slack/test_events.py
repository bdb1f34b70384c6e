import asyncio
import json

import pytest

from bot.slack import socket_mode
from tests.fakes.slack.workspace import BOT_USER, TEAM
from tests.slack.conftest import both_modes, running
from tests.world import eventually


@both_modes
async def test_both_events_of_a_mention_are_the_same_message(slack, inbox, platform):
    said = await slack.say("sum this", files=[("sales.csv", b"a\n1\n")])
    await slack.acknowledged()

    first, second = inbox.messages
    assert first == second
    assert first.thread.key == f"slack:{TEAM}:{slack.channel_id('general')}:{said.id}"
    assert (first.text, first.author) == ("sum this", slack.user_id("member"))
    assert first.mentions_bot and first.starts_thread and not first.direct and not first.mentions_others
    assert [(file.name, file.size) for file in first.attachments] == [("sales.csv", 4)]


@pytest.mark.parametrize("typed", ["is a < b && c > d?", "write &lt; for it", "see https://example.com/?a=1&b=2."])
async def test_text_arrives_as_typed(hear, typed):
    assert (await hear(typed)).text == typed


@pytest.mark.parametrize(
    ("wire", "typed"),
    [
        (f"<@{BOT_USER}>: stop", "stop"),
        (f"please <@{BOT_USER}|threadcrew> add", "please add"),
        ("call <http://df.info|df.info>", "call df.info"),
        ("<https://example.com/a|the report>", "the report (https://example.com/a)"),
        ("<mailto:team@example.com|team@example.com>", "team@example.com"),
        ("<#C1|general> <!here> <!subteam^S1|@analysts> <@U1>", "#general @here @analysts @U1"),
    ],
)
async def test_slacks_markup_is_undone(slack, inbox, platform, wire, typed):
    await slack.emit({"type": "message", "channel": "C1", "user": "U2", "ts": "1.000001", "text": wire})
    assert [message.text for message in inbox.messages] == [typed]


async def test_a_follow_up_to_a_colleague_is_passed_on_as_such(slack, hear, thread):
    message = await hear(f"{slack.at('colleague')} can you check?", mention=False, thread=thread.id)
    assert message.thread == thread
    assert message.mentions_others and not message.mentions_bot and not message.starts_thread


async def test_each_top_level_dm_starts_its_own_thread(hear):
    first, second = await hear("x=1", dm=True, mention=False), await hear("x=2", dm=True, mention=False)
    assert first.direct and first.starts_thread and second.starts_thread
    assert first.thread.key != second.thread.key


async def test_a_group_dm_is_not_direct(slack, hear):
    slack.workspace.channel("huddle", "mpim")
    assert not (await hear(channel="huddle", mention=False)).direct


async def test_an_outsiders_message_belongs_to_our_workspace(hear):
    assert (await hear(user="outsider")).thread.workspace == f"slack:{TEAM}"


@both_modes
async def test_everything_else_is_acknowledged_and_dropped(slack, inbox, hear):
    said = await hear()
    inbox.messages.clear()
    slack.edit(said, "changed")
    await slack.say_as_bot("beep")
    await slack.say("has joined", subtype="channel_join", mention=False)
    slack.delete_message(said.id)

    assert await slack.emit({"type": "reaction_added", "user": "U1"}) == {}
    assert await slack.emit({"type": "app_uninstalled"}) == {}
    await slack.acknowledged()
    assert (inbox.messages, len(inbox.deletions), [edit.text for edit in inbox.edits]) == ([], 1, ["changed"])


@both_modes
async def test_a_message_is_stored_before_it_is_acknowledged(slack, inbox, platform):
    entered, stored = asyncio.Event(), asyncio.Event()

    async def store(message):
        entered.set()
        await stored.wait()

    inbox.on_message = store
    await slack.say("hi", mention=False)
    await entered.wait()
    await slack.emit({"type": "reaction_added"})  # A later event has been there and back.
    assert slack.events.unacknowledged and not inbox.messages
    stored.set()
    await slack.acknowledged()
    assert len(inbox.messages) == 1


@both_modes
async def test_a_message_that_could_not_be_stored_comes_again(slack, inbox, platform):
    slack.ack_seconds, attempts = 0.2, []

    async def fail_once(message):
        attempts.append(message)
        if len(attempts) == 1:
            raise OSError("disk full")

    inbox.on_message = fail_once
    await slack.say("hi", mention=False)
    await slack.until(lambda: inbox.messages)
    assert attempts[0] == attempts[1]


async def test_a_threads_messages_keep_their_order_and_hold_up_no_other(slack, inbox, thread):
    inbox.messages.clear()

    async def slow_first(message):
        if message.text == "1":
            await slack.until(lambda: inbox.messages)

    inbox.on_message = slow_first
    for text in "123":
        await slack.say(text, mention=False, thread=thread.id)
    await slack.say("elsewhere", mention=False)
    await slack.acknowledged()
    assert [message.text for message in inbox.messages] == ["elsewhere", "1", "2", "3"]


async def test_what_a_stopped_bot_had_not_stored_reaches_the_next(slack, inbox):
    entered = asyncio.Event()

    async def never(message):
        entered.set()
        await asyncio.Event().wait()

    inbox.on_message = never
    async with running(slack, inbox):
        await slack.say("in flight", mention=False)
        await entered.wait()
    await slack.until(lambda: not slack.events.links)
    await slack.say("while away", mention=False)
    del inbox.on_message
    async with running(slack, inbox):
        await slack.acknowledged()
    assert [message.text for message in inbox.messages] == ["in flight"]


async def test_each_event_reaches_one_of_several_replicas(slack, inbox, platform):
    async with running(slack, inbox):
        for number in range(6):
            await slack.say(str(number), mention=False)
        await slack.acknowledged()
    assert sorted(message.text for message in inbox.messages) == list("012345")


async def test_unanswered_pings_fail_readiness_until_a_new_socket_answers(slack, inbox, monkeypatch):
    monkeypatch.setattr(socket_mode, "PING_SECONDS", 0.2)
    async with running(slack, inbox) as platform:
        assert platform.ready
        slack.answers_pings, opened = False, slack.events.opened
        await slack.until(lambda: slack.events.opened > opened)
        assert not platform.ready
        slack.answers_pings, connections = True, len(inbox.connections)
        await slack.until(lambda: len(inbox.connections) > connections)
        assert platform.ready


async def test_it_reconnects_through_slacks_failures(slack, inbox, hear):
    slack.fail("apps.connections.open", "500")
    slack.drop_sockets()
    await slack.until(lambda: inbox.connections == ["slack", "slack"])
    assert (await hear("again")).text == "again"


async def test_a_refresh_leaves_no_gap(slack, inbox, platform):
    slack.refresh_sockets()
    await slack.say("meanwhile", mention=False)
    await eventually(lambda: len(platform._transport._live) == 2 and inbox.messages)
    assert len(inbox.connections) == 1  # So nothing is caught up on, and no question waits.


@pytest.mark.parametrize("mode", ["http"])
async def test_http_requests_need_a_fresh_signature(slack, inbox, platform):
    await slack.connected()
    event = {"type": "message", "channel": "C1", "user": "U2", "ts": "1.000001", "text": "hi"}
    body = json.dumps({"type": "event_callback", "team_id": TEAM, "event": event})

    assert (await slack.events.post(body, secret="another-secret"))[0] == 401
    assert (await slack.events.post(body, age=600))[0] == 401
    assert (await slack.events.post("{not json"))[0] == 400
    assert inbox.messages == []
    assert (await slack.events.post(body))[0] == 200
    assert platform.ready and len(inbox.messages) == 1
