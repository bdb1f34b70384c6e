"""Today's bot starts on what the first release left when it was killed. `in-flight-0001/` must never be rewritten."""

import json
import shutil
from pathlib import Path

import pytest

from tests.fakes import script
from tests.fakes.chat import Reply, Said
from tests.fakes.slack.workspace import Message
from tests.storage.fill_in_flight import brain
from tests.world import Exchange, eventually, plotted

STORED = Path(__file__).parent / "in-flight-0001"


def restore(world, url):
    """Returns the ids of the Slack threads, by what was going on in them."""
    folder = STORED / ("postgres" if url else "sqlite")
    if url:
        with pytest.importorskip("psycopg").connect(url) as db:
            db.execute((folder / "dump.sql").read_text())
        world.sql("UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 minute'")
    else:
        shutil.copytree(folder, world.data, dirs_exist_ok=True)
    world.sql("UPDATE schedules SET next_run = 1")
    slack, workspace = json.loads((folder / "slack.json").read_text()), world.chat.workspace
    for name in ("general", "billing"):
        workspace.channel(name)
    for name in ("member", "admin"):
        workspace.user(name)
    for fields in slack["messages"]:
        message = Message(**fields | {"reply": fields["reply"] and Reply(**fields["reply"])})
        replies = workspace.threads.setdefault(message.thread, {})
        (workspace.channels[message.channel].top if message.thread == message.ts else replies)[message.ts] = message
        workspace.messages[message.ts] = message
    workspace._microseconds = int(message.ts.replace(".", ""))  # Whatever today's clock says, new messages are later.
    return slack["threads"]


@pytest.fixture
async def upgraded(office, url):
    office.threads = restore(office, url)
    office.shown = lambda name: Exchange(Said("", office.threads[name]), office.chat.replies(office.threads[name]))
    office.dead_request = office.shown("waiting").answer
    office.model.brain = brain
    await office.start()
    await eventually(office.chat.channel_posts)
    await office.idle()
    return office


async def test_nothing_is_lost_and_nothing_is_done_twice(upgraded):
    await assert_turns_in_flight_are_answered_once(upgraded)
    await assert_a_waiting_call_is_asked_for_again(upgraded)
    await assert_the_rest_opens(upgraded)

    await eventually(lambda: not upgraded.sql("SELECT 1 FROM posts WHERE provisional"))
    for name in upgraded.threads:
        for reply in upgraded.shown(name).replies:
            assert not reply.buttons.keys() & {"Stop", "Approve"}, name
            assert not reply.text.startswith(("🔄", "⏳")), name
    assert upgraded.effects.read_text() == "invoice waiting 12\n"
    assert not upgraded.runs()


async def assert_turns_in_flight_are_answered_once(world):
    research = world.shown("research")
    average, queued = research.messages
    assert ("2.515" in average.text, queued.text, len(research.progress)) == (True, "queued", 2)
    for name, verdict, told in [
        ("unsent", "Approved", "Sent unsent an invoice"),
        ("finished", "Approved", "Sent finished an invoice"),
        ("written", "Approved", "Sent written an invoice"),
        ("under-way", "Approved", "unknown"),
        ("denied", "Denied", "not approved"),
    ]:
        request, answer = world.shown(name).messages
        assert request.footer.startswith(verdict), name
        assert told in answer.text, name
    assert not world.effects.read_text()


async def assert_a_waiting_call_is_asked_for_again(world):
    [request] = world.shown("waiting").messages
    assert request.id != world.dead_request.id
    assert request.text == world.dead_request.text
    assert "Sent waiting" in (await world.press(world.shown("waiting"), request, "Approve")).answer.text


async def assert_the_rest_opens(world):
    [fired] = world.chat.channel_posts()
    assert world.chat.replies(fired.id)[-1].text == "yearly"
    conversation = world.shown("conversation")
    assert "plt.plot" in (await world.follow_up(conversation, "show work")).text
    world.model.requests.clear()
    [chart] = [file for file in (await world.follow_up(conversation, script.BAR_CHART)).files if file.alt]
    assert 3839.18 in plotted(chart.data)[0]["y"]
    assert "<summary>" in (prompt := str(world.model.requests[0].messages))
    assert "Paris" in prompt
    assert "is 4" in (await world.follow_up(conversation, script.total_of("b", "sales.csv"))).text
    assert "**billing** (in use here)" in (await world.chat.command("teams", channel="billing")).text
