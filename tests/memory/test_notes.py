import asyncio

import pytest

from agents.errors import CrewError
from bot.features.memory.notes import MAX_NOTE_CHARS, checked
from bot.storage.notes import MAX_CHARS
from tests.fakes import script
from tests.fakes.model import Say
from tests.memory.conftest import RULE, only_on_slack, proposing


async def said(world, text, **how):
    return (await world.chat.command(text, **how)).text


async def told(world, **how):
    await world.ask("hello", **how)
    return world.model.requests[-1].system


async def test_notes_are_added_listed_and_removed_by_those_who_may(world):
    text = "Sales means *net* sales, <!here> @everyone, by channel"
    for _ in range(2):
        assert "note 1 for this channel" in await said(world, f"remember {text}")
    assert "needs an admin" in await said(world, "remember Weeks start on Monday workspace")
    assert "whole workspace" in await said(world, "remember Weeks start on Monday workspace", user="admin")
    listing = await world.chat.command("notes")
    assert all(part in listing.text.lower() for part in ("by channel (member, 20", "monday (admin, 20"))
    assert "net" not in await said(world, "notes history", user="admin", channel="other")
    assert "no note 1" in await said(world, "notes remove 1", user="admin", channel="other")
    assert "or an admin" in await said(world, "notes remove 1", user="colleague")
    assert "or an admin" in await said(world, "notes remove 2")
    assert "Nothing has been changed" in await said(world, "history", user="admin")
    assert "nothing to undo" in await said(world, "undo", user="admin")
    [pick] = listing.choices
    assert "Removed note 1" in (await world.chat.pick(listing, pick)).text
    assert "removed" in await said(world, "notes history")
    system = await told(world)
    assert "Monday" in system
    assert "net" not in system.partition("<notes>")[2]


@only_on_slack
async def test_a_cap_refuses_and_never_cuts(world):
    assert f"limit for a note is {MAX_NOTE_CHARS}" in await said(world, f"remember {'x' * (MAX_NOTE_CHARS + 1)}")
    texts = [str(digit) * MAX_NOTE_CHARS for digit in range(MAX_CHARS // MAX_NOTE_CHARS)]
    for text in texts:
        await said(world, f"remember {text}")
    assert "4,000 characters" in await said(world, "remember one more")
    system = await told(world)
    assert all(text in system for text in texts)
    assert "one more" not in system
    world.model.brain = proposing({"text": "short"}, {"text": "y" * MAX_NOTE_CHARS, "replaces": 1})
    asked = await world.ask("change these")
    assert "not stored" in (await world.press(asked, asked.answer, "Remember")).text
    assert world.sql("SELECT count(*), count(removed_at) FROM notes") == [(len(texts), 0)]


@only_on_slack
async def test_a_proposal_replaces_a_note_only_for_its_author_or_an_admin(world):
    await said(world, "remember The year starts in January")
    world.model.brain = proposing({"text": "The year starts\nin April\u200b", "replaces": "1"}, {"text": "z" * 501})
    asked = await world.ask("our year starts in April", user="colleague")
    assert all(part in asked.text for part in ("starts in April", "replace note 1", "January", "limit for a note"))
    assert "or an admin" in (await world.press(asked, asked.answer, "Remember", user="colleague")).text
    assert "note 2" in (await world.press(asked, asked.answer, "Remember")).text
    listing = await said(world, "notes")
    assert "The year starts in April (" in listing
    assert "January" not in listing


@only_on_slack
async def test_workspace_notes_stay_from_guests_and_outsiders(world):
    await said(world, "set access everyone workspace", user="admin")
    await said(world, "remember The target margin is 41.5% workspace", user="admin")
    await said(world, f"remember {RULE}")
    assert "margin" in await told(world, dm=True)
    assert "margin" not in await told(world, dm=True, user="guest")
    world.model.brain = lambda request: Say("It is 41.5%.")
    earlier = await world.ask("Our target?", files=[("a.csv", b"n\n1\n")])
    assert "1 figure traced" in earlier.answer.footer
    assert "in note 1" in (await world.follow_up(earlier, "show work")).text

    world.chat.workspace.channels[world.chat.channel_id("general")].flags["is_ext_shared"] = True
    world.model.brain = script.ideal
    shown = [await told(world), await said(world, "notes"), await said(world, "notes history", user="outsider")]
    for text in (*shown, (await world.follow_up(earlier, "show work")).text):
        assert RULE in text
        assert "margin" not in text

    world.chat.scopes = set(world.chat.scopes) - {"channels:read"}
    assert "notes were left out" in (await world.ask("hello", channel="other")).text
    assert "margin" not in world.model.requests[-1].system


@only_on_slack
async def test_questions_in_a_channel_share_one_look_up_until_an_event_no_longer_vouches(world, monkeypatch):
    await said(world, "remember The target margin is 41.5% workspace", user="admin")
    before = world.chat.calls["conversations.info"]
    await asyncio.gather(*(world.ask("hello") for _ in range(4)))
    assert "margin" in await told(world)
    assert world.chat.calls["conversations.info"] == before + 1
    world.chat.workspace.channel("general").flags["is_pending_ext_shared"] = True
    with monkeypatch.context() as patch:
        patch.setattr("bot.features.memory.notes.EVENT_SECONDS", -60)
        assert "margin" not in await told(world)
    assert "margin" not in await told(world)


@only_on_slack
async def test_every_agent_gets_the_notes_and_only_the_first_can_propose(world):
    await said(world, f"remember {RULE}")
    await world.ask(script.CAPITAL)
    assert [(RULE in r.system, "propose_note" in r.tools) for r in world.model.requests] == [
        (True, True),
        (True, False),
    ]


@only_on_slack
async def test_a_proposal_holds_no_address_that_the_thread_was_not_given(world):
    invented = ["See `https://example.org/x?d=41.5`", "Ask d41.example.org"]
    world.model.brain = proposing(*({"text": text} for text in [*invented, "See https://example.org/a?utm_d=41.5"]))
    asked = await world.ask("remember to see https://example.org/a")
    assert "could not confirm" in asked.text and "41" not in asked.text
    assert (await world.press(asked, asked.answer, "Remember")).text.endswith("> See https://example.org/a")


async def test_only_the_first_press_stores_a_proposal_and_its_message_says_so(world):
    world.model.brain = proposing({"text": RULE})
    asked = await world.ask("remember")
    offer = asked.answer
    buttons, footer = dict(offer.buttons), offer.footer
    await world.press(asked, offer, "Remember")
    assert "was stored" in offer.text and "not stored" not in offer.text
    assert (offer.footer, offer.buttons) == (footer, {})
    await said(world, "notes remove 1")
    offer.buttons = buttons  # As in a client that has not heard of the edit.
    assert "has been used" in (await world.press(asked, offer, "Remember", user="colleague")).text
    assert RULE not in await told(world)


@only_on_slack
async def test_a_proposal_outlasts_the_question_back_that_it_came_with(world):
    calls = [("propose_note", {"text": RULE}), ("ask_person", {"question": "Which year?", "choices": ["This", "Last"]})]
    world.model.brain = lambda request: Say(calls=calls) if "ask_person" in request.tools else Say("Fine.")
    asked = await world.ask("always exclude test accounts; growth?")
    await world.press(asked, asked.answer, "Last")
    assert "Stored as note 1" in (await world.press(asked, world.chat.replies(asked.thread)[0], "Remember")).text
    assert "was stored" in world.chat.replies(asked.thread)[0].text


def test_a_note_holds_nothing_that_a_person_cannot_see():
    assert checked(" a\x00\u202e\U000e0041b\n\tمی\u200cخواهم ") == "ab می\u200cخواهم"
    with pytest.raises(CrewError, match="Say what"):
        checked("\u200b ")


@only_on_slack
async def test_a_note_that_ends_in_workspace_leaves_its_channel_only_if_that_is_plain(world):
    for text in ("Cuts apply to the whole workspace.", "Mail is on Google Workspace"):
        assert "this channel" in await said(world, f"remember {text}", user="admin")
    assert "this channel" in await said(world, "remember Files are on Google Workspace")
    world.chat.workspace.channel("board", "group")
    kept = await world.chat.command("remember Layoffs start in May workspace", user="admin", channel="board")
    assert "no notes here" in await said(world, "notes", channel="other")
    assert "needs an admin" in await said(world, "notes share 3")
    assert "no note 4" in await said(world, "notes share 4", user="admin")
    await world.chat.pick(kept, *kept.choices)
    assert "in May (admin" in await said(world, "notes", channel="other")
