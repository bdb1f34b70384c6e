import asyncio
import re

import pytest

from agents.files import NewFile
from bot.core.dialogs import Choice, Command, Field, Form, Response
from bot.core.messages import Button, Outgoing
from bot.core.platform import UNEXPECTED_FAILURE
from bot.slack import dialogs
from tests.fakes.chat import Upload
from tests.fakes.slack.workspace import TEAM
from tests.markdown.samples import table
from tests.slack.conftest import both_modes

pytestmark = pytest.mark.usefixtures("platform")

FORM = Form("Edit team", "edit solo", (Field("name", "Name", "solo"), Field("toml", "Team", "a < 1", multiline=True)))


def always(response):
    async def answer(_):
        return response

    return answer


async def editor(command):
    if command.values is None:
        return Response(form=FORM)
    return Response("Saved.") if command.values["name"] else Response("A team needs a name.", form=FORM)


@pytest.fixture
def hold(monkeypatch):
    """Makes a hook wait for an event, with Slack's patience shortened."""
    monkeypatch.setattr(dialogs, "ACK_SECONDS", 0.01)
    monkeypatch.setattr(dialogs, "UPDATE_DELAY_SECONDS", 0.01)
    release = asyncio.Event()

    def hold(hook):
        async def held(argument):
            await release.wait()
            return await hook(argument)

        return held, release

    return hold


@both_modes
async def test_a_command_is_answered_in_private(slack, inbox):
    private = await slack.command("use a&b", user="admin")
    assert private.text == "Ran use a&b"
    assert inbox.commands == [Command(f"slack:{TEAM}", slack.channel_id("general"), slack.user_id("admin"), "use a&b")]
    assert slack.channel_posts() == []


async def test_a_command_works_where_the_bot_is_not_a_member(slack, inbox):
    slack.workspace.channel("closed").joined = False
    assert (await slack.command("help", channel="closed")).text == "Ran help"


async def test_private_markdown_keeps_its_form_and_is_quiet(slack, inbox):
    text = "**Teams** for <!channel> <@U1>: `solo`, [docs](https://example.com)\n- one\n- two_a\n\n```\nx = '*'\n```"
    inbox.on_command = always(Response(text + "\n\n" + table(["team", "n"], [["solo", "1"]])))
    shown = (await slack.command("teams")).text
    assert shown.startswith(text.replace("- ", "• ").replace("\n\n", "\n"))
    assert re.search(r"solo +\|? *1", shown)


async def test_a_link_that_leads_nowhere_is_just_its_label(slack, inbox):
    inbox.on_command = always(Response("See [above](#top)."))
    assert (await slack.command("help")).text == "See above."


async def test_a_long_answer_outlasts_the_response_url(slack, inbox):
    paragraphs = [f"{number} " + "word " * 1500 + "end" for number in range(7)]
    inbox.on_command = always(Response("\n\n".join(paragraphs)))
    private = await slack.command("history")
    await slack.until(lambda: private.text == "\n\n".join(paragraphs))


async def test_a_private_image(slack, inbox):
    inbox.on_command = always(Response("The graph", NewFile("graph.png", b"\x89PNG", "Three agents")))
    assert (await slack.command("show")).images == [Upload("graph.png", b"\x89PNG", "Three agents")]
    slack.fail("upload", "500")
    private = await slack.command("show")
    assert private.text.startswith("The graph") and private.images == []
    assert slack.channel_posts() == []


@both_modes
async def test_a_pick_runs_its_command(slack, inbox):
    inbox.on_command = always(Response("Which?", choices=(Choice("Solo", "use solo"), Choice("Math", "use math"))))
    picker = await slack.command("use", channel="sales")
    del inbox.on_command
    assert (await slack.pick(picker, "Math")).text == "Ran use math"
    assert inbox.commands[-1].channel == slack.channel_id("sales")


@both_modes
async def test_a_refused_form_comes_back_with_what_was_typed(slack, inbox):
    inbox.on_command = editor
    form = await slack.command("edit solo", user="admin")
    assert form.form == {"name": "solo", "toml": "a < 1"}

    refused = await slack.submit(form, name="", toml="b & <@U1>")
    assert (refused.text, refused.form) == ("A team needs a name.", {"name": "", "toml": "b & <@U1>"})
    saved = await slack.submit(refused, name="duo")
    assert (saved.text, saved.form) == ("Saved.", None)
    assert inbox.commands[-1].values == {"name": "duo", "toml": "b & <@U1>"}
    assert inbox.commands[-1].text == "edit solo"


async def test_a_form_that_came_too_late_opens_from_a_button(slack, inbox):
    inbox.on_command, slack.trigger_seconds = editor, 0
    late = await slack.command("edit solo")
    slack.trigger_seconds = slack.ack_seconds
    assert (await slack.pick(late, "Open the form")).form == {"name": "solo", "toml": "a < 1"}


@both_modes
async def test_a_slow_command_is_acknowledged_first(slack, inbox, hold):
    inbox.on_command, release = hold(always(Response("At last")))
    asking = asyncio.create_task(slack.command("usage"))
    await slack.until(lambda: inbox.commands and not slack.events.unacknowledged)
    release.set()
    assert (await asking).text == "At last"


@pytest.mark.parametrize(("name", "outcome"), [("duo", "Saved."), ("", "A team needs a name.")])
async def test_a_slow_submission_ends_in_the_modal(slack, inbox, hold, name, outcome):
    inbox.on_command = editor
    form = await slack.command("edit solo")
    inbox.on_command, release = hold(editor)
    waiting = await slack.submit(form, name=name)
    release.set()
    await slack.until(lambda: waiting.text == outcome)
    assert (waiting.form is None) == bool(name)


async def test_a_crash_is_answered_without_its_details(slack, inbox):
    async def crash(command):
        raise ValueError("secret")

    inbox.on_command = crash
    assert (await slack.command("help")).text == UNEXPECTED_FAILURE


@both_modes
async def test_each_press_is_its_own_click(slack, inbox, platform, thread, hold):
    await platform.post(thread, Outgoing("a", "May I?", buttons=(Button("Yes", "yes:1"), Button("No", "no:1"))))
    (reply,) = slack.replies(thread.id)
    assert (await slack.press(reply, "No")).text == ""
    inbox.on_click, release = hold(always("Only the asker can."))
    private = await slack.press(reply, "No", user="colleague")
    release.set()
    await slack.until(lambda: private.text == "Only the asker can.")

    first, second = inbox.clicks
    assert (second.thread, second.person, second.action) == (thread, slack.user_id("colleague"), "no:1")
    assert first.id != second.id
