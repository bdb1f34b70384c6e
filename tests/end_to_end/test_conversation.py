"""Asking back, and manners."""

import asyncio
import json

import pytest

from bot.app import open_services
from bot.terminal import conversation
from bot.terminal.platform import TerminalPlatform
from tests.end_to_end.test_schedules import fired, make_due
from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.script.reading import Prompt
from tests.platforms import on_slack
from tests.team.casting import call
from tests.world import eventually

WHICH = "Gross or net?"
CHOICES = ["Gross", "the square root of 1764", "example.com"]


def polite(world):
    """Asks back about revenue, and stays silent at a "ta", if it may. A "hold" waits for the event."""
    release = asyncio.Event()

    async def brain(request):
        said = Prompt(request).last("question")
        if said == "hold":
            await release.wait()
        if said == "revenue?" and "ask_person" in request.tools:
            return call("ask_person", question=WHICH, choices=CHOICES)
        if said == "ta":
            return call("stay_silent") if "stay_silent" in request.tools else Say("Welcome.")
        return script.ideal(request)

    world.model.brain = brain
    return release


async def test_a_question_back_is_no_failure_and_one_press_answers_it_after_a_restart(world, platform):
    polite(world)
    asked = await world.ask("revenue?")
    [question] = asked.replies
    assert (question.text, list(question.buttons)) == (WHICH, CHOICES)
    assert "Choose, or type a reply" in question.footer and "not looked up" not in question.footer
    offered = dict(question.buttons)
    if platform == "slack":
        await world.restart()
    assert "42" in (await world.press(asked, question, CHOICES[1])).text
    await world.chat.until(lambda: question.footer == f"member chose: {CHOICES[1]}" and not question.buttons)
    question.buttons = offered  # As in a client that has not heard of the edit.
    late = await world.chat.press(question, "Gross", user="colleague")
    await world.chat.until(lambda: "has been answered" in late.text)
    assert "ask_person" not in world.model.requests[1].tools  # One question, and no more.
    assert f"revenue? {CHOICES[1]}" in (await world.follow_up(asked, 'schedule "0 9 * * 1"')).text


@on_slack
async def test_a_typed_reply_needs_no_mention_and_is_never_passed_over(world):
    polite(world)
    await world.chat.command("set followups mention", user="admin")
    asked = await world.ask("revenue?")
    assert not (await world.follow_up(asked, "ta", user="colleague")).replies
    assert (await world.follow_up(asked, "ta")).text == "Welcome."
    assert "2. the square root" in world.model.requests[-1].messages[1]["content"]
    assert not (await world.follow_up(asked, "hello")).replies


@on_slack
@pytest.mark.parametrize("pressed", [False, True])
async def test_a_reply_finds_its_question_past_a_colleague_s(world, pressed):
    polite(world)
    await world.chat.command("set followups mention", user="admin")
    asked = await world.ask("revenue?")
    question = asked.answer
    await world.follow_up(asked, "the square root of 81", user="colleague", mention=True)
    before = len(world.model.requests)
    reply = world.press(asked, question, CHOICES[1], user="admin") if pressed else world.follow_up(asked, CHOICES[1])
    assert "42" in (await reply).text
    assert not {"ask_person", "stay_silent"} & set(world.model.requests[before].tools)
    await world.follow_up(asked, "retry", mention=True, user="colleague")
    stored = [json.loads(reply)["asked"] for (reply,) in world.sql("SELECT reply FROM turns ORDER BY id")]
    assert stored[1:] == ["the square root of 81", *[f"revenue?\n{CHOICES[1]}"] * 2]
    assert not (await world.follow_up(asked, "hello")).replies


@on_slack
async def test_a_scheduled_run_cannot_ask_back(world):
    await world.follow_up(await world.ask("hello"), 'schedule "0 9 * * 1" echo revenue')
    make_due(world)
    await fired(world)
    assert ["ask_person" in request.tools for request in world.model.requests] == [True, False]


@on_slack
async def test_a_choice_holds_no_link_that_the_thread_was_not_given(world):
    choices = ["Use `https://example.org/z?d=1`", "https://example.org/a#41.5"]
    world.model.brain = lambda request: call("ask_person", question=WHICH, choices=choices)
    asked = await world.ask("revenue, as in https://example.org/a ?")
    assert list(asked.answer.buttons) == ["Use `(link removed)`", "https://example.org/a"]


@on_slack
async def test_an_address_on_a_button_is_not_one_that_a_person_wrote(world):
    polite(world)
    asked = await world.ask("revenue?")
    chosen = await world.press(asked, asked.answer, CHOICES[2])
    assert len(chosen.replies) == 1 and not world.sql("SELECT 1 FROM links")


@on_slack
async def test_the_terminal_lists_the_choices_and_takes_a_number(stage, capsys):
    polite(stage)
    async with open_services(stage.settings, [TerminalPlatform(stage.folder)]) as services:
        assert await conversation.ask(services, "revenue?", [], None, "q3", False) == 0
        out, err = capsys.readouterr()
        assert f"{WHICH}\n1. Gross\n2. the square root of 1764\n" in out and "--thread q3" in err
        await conversation.ask(services, "2", [], None, "q3", False)
        assert "42" in capsys.readouterr().out
        await conversation.ask(services, "revenue?", [], None, "q4", True)
        assert json.loads(capsys.readouterr().out.splitlines()[-1])["choices"] == CHOICES
    assert not any({"read_channel", "stay_silent"} & set(request.tools) for request in stage.model.requests)


async def test_thanks_gets_no_reply_and_no_notice_unless_it_mentions_us(world):
    release = polite(world)
    first = await world.ask("echo one")
    assert not (await world.follow_up(first, "ta")).replies
    assert (await world.follow_up(first, "retry")).text == "one"
    assert (await world.follow_up(first, "ta", mention=True)).text == "Welcome."
    await world.chat.say("hold", thread=first.thread)
    for text in ("ta", "echo two"):
        last = await world.chat.say(text, thread=first.thread, mention=False)
    await world.chat.until(lambda: any("Queued behind 2" in r.text for r in world.chat.replies(first.thread)))
    await eventually(lambda: sum(script.role(request) == "receptionist" for request in world.model.requests) == 2)
    assert sum("Queued" in reply.text for reply in world.chat.replies(first.thread)) == 1
    release.set()
    await world.settled(last)
    texts = [reply.text for reply in world.chat.replies(first.thread)]
    assert len(texts) == 5 and texts[-1] == "two"


@on_slack
async def test_slack_shows_that_we_are_thinking_until_the_turn_ends(world, monkeypatch):
    monkeypatch.setattr("bot.slack.status.DELAY_SECONDS", 0.01)
    slack, release = world.chat, polite(world)
    said = await slack.say("hold")
    await slack.until(lambda: slack.statuses.get(said.thread) == "is thinking…")
    await slack.say("echo next", thread=said.thread)  # Its notice is a post, which removes the status.
    await slack.until(lambda: slack.replies(said.thread) and slack.statuses.get(said.thread))
    await slack.say("stop", thread=said.thread)
    await slack.until(lambda: slack.replies(said.thread)[-1].text == "next")
    await slack.until(lambda: not slack.statuses.get(said.thread))
    await world.idle()
    slack.fail("assistant.threads.setStatus", "forbidden")
    await slack.say("hold", thread=said.thread)
    await eventually(lambda: not slack.failures["assistant.threads.setStatus"])
    release.set()
    assert (await world.follow_up(said, "echo still", mention=True)).answer.text == "still"
    await world.idle()
    calls = slack.calls["assistant.threads.setStatus"]
    await world.follow_up(said, "ta")
    assert slack.calls["assistant.threads.setStatus"] == calls
