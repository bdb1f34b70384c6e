import asyncio
from dataclasses import replace

import pytest
from cachetools import TTLCache
from structlog.testing import capture_logs

from agents.errors import TeamError
from agents.files import NewFile
from bot.core.dialogs import Choice, Command, Field, Form, Response
from bot.core.messages import Button, Outgoing
from bot.discord import dialogs, interactions
from tests.discord.conftest import Inbox

FORM = Form("Edit a team", "edit solo", (Field("name", "Name", "solo"), Field("toml", "Team file", multiline=True)))
DIAGRAM = NewFile("team.png", b"png", alt="The team's graph")


@pytest.fixture(params=["prompt", "slow"])
def respond(request, fake, bot, monkeypatch):
    """Sets the core's response. A slow core gives it only once the interaction has been deferred."""

    def respond(response):
        async def on_command(command):
            if request.param == "slow":
                await fake.until(lambda: fake.rest.calls["callback"])
            return response

        bot.inbox.on_command = on_command

    if request.param == "slow":
        monkeypatch.setattr(interactions, "DEFER_AFTER_SECONDS", 0.01)
    return respond


async def test_a_command_arrives_as_text_from_channels_threads_and_direct_messages(fake, bot):
    thread, direct = await bot.thread(), await bot.thread(dm=True)
    assert (await fake.command("set budget person 5")).text == "Ran set budget person 5"
    await fake.command("help", thread=thread.id)
    await fake.command("edit", dm=True)
    person = fake.user_id("member")
    assert len({command.id for command in bot.inbox.commands}) == 3
    assert [replace(command, id="") for command in bot.inbox.commands] == [
        Command(thread.workspace, fake.channel_id(), person, "set budget person 5"),
        Command(thread.workspace, fake.channel_id(), person, "help"),
        Command(thread.workspace, direct.channel, person, "edit"),
    ]


def test_options_are_read_in_their_declared_order():
    options = [{"name": "value", "value": "quiet"}, {"name": "setting", "value": "progress"}]
    data = {"options": [{"name": "set", "options": options}]}
    assert dialogs.command_text(data, Inbox.subcommands) == "set progress quiet"


async def test_restarts_do_not_spend_the_quota_of_new_commands(fake, start):
    fake.fail("commands", "500")
    await start()
    await start()
    await fake.until(lambda: fake.rest.calls["commands"] == 3)
    assert fake.interactions.creations == 1


async def test_suggestions_complete_the_last_word(fake, bot):
    bot.inbox.on_suggest = lambda command: {"set ": ["model"], "set budget person 1": ["10", "1" * 99]}[command.text]
    assert await fake.suggestions("set ") == ["model"]
    assert await fake.suggestions("set budget person 1") == ["person 10"]


async def test_a_long_response_arrives_whole_with_its_image_and_choices(fake, bot, respond):
    text = "@everyone https://example.org " + "word " * 1000
    respond(Response(text, DIAGRAM, (Choice("Solo", "use solo"), Choice("Math", "use math"))))
    private = await fake.command("help")
    await fake.until(lambda: private.choices)
    assert private.text.count("word") == 1000
    assert [(image.data, image.alt) for image in private.images] == [(DIAGRAM.data, DIAGRAM.alt)]
    bot.inbox.on_command = None
    assert (await fake.pick(private, "Math")).text == "Ran use math"


async def test_an_image_needs_no_text(fake, respond):
    respond(Response(image=DIAGRAM))
    assert len((await fake.command("help")).images) == 1


async def test_a_form_opens_and_its_values_come_back(fake, bot, respond):
    respond(Response(form=FORM))
    private = await fake.command("edit solo")
    assert private.form == {"name": "solo", "toml": ""}
    bot.inbox.on_command = None
    assert (await fake.submit(private, toml="a = 1")).text == "Ran edit solo"
    assert bot.inbox.commands[-1].values == {"name": "solo", "toml": "a = 1"}


async def test_a_refused_form_comes_back_with_what_was_typed(fake, bot):
    bot.inbox.on_command = lambda command: Response("Line 1 is wrong." if command.values else "", form=FORM)
    refused = await fake.submit(await fake.command("edit solo"), name="", toml="a =")
    assert (refused.text, refused.form) == ("Line 1 is wrong.", {"name": "", "toml": "a ="})


async def test_a_form_that_was_forgotten_says_to_start_again(fake, bot, monkeypatch):
    monkeypatch.setattr(bot.platform._interactions, "_forms", TTLCache(1, ttl=0))
    monkeypatch.setattr(interactions, "OTHER_REPLICA_SECONDS", 0)
    bot.inbox.on_command = lambda command: Response("Wrong.", form=FORM)
    refused = await fake.submit(await fake.command("edit solo"))
    assert refused.form is None and "Run the command again" in refused.text


@pytest.mark.parametrize(("error", "shown"), [(TeamError("No such team."), "No such team."), (KeyError("sk-1"), "Try")])
async def test_a_failure_in_the_core_gets_a_reply_without_its_secrets(fake, bot, error, shown):
    def fail(command):
        raise error

    bot.inbox.on_command = fail
    text = (await fake.command("help")).text
    assert shown in text and "sk-1" not in text


@pytest.mark.parametrize("dm", [False, True])
async def test_a_button_works_after_a_restart(fake, bot, start, dm):
    thread = await bot.thread(dm=dm)
    await bot.platform.post(thread, Outgoing("answer", "Four.", buttons=(Button("Show work", "work:12"),)))
    await bot.stop()
    inbox = (await start()).inbox
    inbox.on_click = lambda click: "Only the asker may."
    private = await fake.press(fake.replies(thread.id)[0], "Show work", user="colleague")
    assert await fake.until(lambda: private.text) == "Only the asker may."
    (click,) = inbox.clicks
    assert (click.thread, click.person, click.action) == (thread, fake.user_id("colleague"), "work:12")


async def test_a_press_is_acknowledged_while_the_core_is_still_busy(fake, bot, monkeypatch):
    monkeypatch.setattr(interactions, "DEFER_AFTER_SECONDS", 0.01)
    thread = await bot.thread()
    await bot.platform.post(thread, Outgoing("step", "Working", buttons=(Button("Stop", "stop"),), kind="progress"))
    assert (await fake.press(fake.replies(thread.id)[0], "Stop")).text == ""
    words = asyncio.Queue()
    bot.inbox.on_click = lambda click: words.get()
    private = await fake.press(fake.replies(thread.id)[0], "Stop")
    words.put_nowait("That run is over.")
    assert await fake.until(lambda: private.text) == "That run is over."


async def test_with_two_replicas_the_person_sees_one_response(fake, bot, start):
    replica, thread = await start(), await bot.thread()
    await bot.platform.post(thread, Outgoing("answer", "Four.", buttons=(Button("Forget", "forget"),)))
    bot.inbox.on_command = replica.inbox.on_command = lambda command: Response("word " * 500)
    bot.inbox.on_click = replica.inbox.on_click = lambda click: "Forgotten."
    with capture_logs() as logs:
        shown = await fake.command("help")
        pressed = await fake.press(fake.replies(thread.id)[0], "Forget")
        await fake.until(lambda: pressed.text and fake.rest.calls["callback"] == 4 and len(shown.messages) > 1)
    assert (shown.text.count("word"), pressed.text, logs) == (500, "Forgotten.", [])
    assert bot.inbox.clicks == replica.inbox.clicks
