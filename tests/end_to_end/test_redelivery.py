"""What cannot be sent now is sent later, and holds up nobody. A wait for the sandbox is shown."""

import pytest

from tests.end_to_end.test_control import held, offering
from tests.fakes import script
from tests.platforms import on_discord
from tests.world import Exchange, eventually


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr("bot.delivery.outbox.REDELIVERY_PAUSE", 3600)
    monkeypatch.setattr("bot.delivery.replies.UPLOAD_SECONDS", 0)
    monkeypatch.setattr("bot.delivery.replies.POLL_SECONDS", 0.1)


async def try_again(world):
    assert world.sql("UPDATE turns SET redeliver_at = 0 WHERE redeliver_at > 0 RETURNING id")
    await eventually(lambda: not world.sql("SELECT 1 FROM turns WHERE redeliver_at = 0 OR state != 'done'"))


def set_membership(world, platform, joined):
    if platform == "slack":
        world.chat.workspace.channel("general").joined = joined
    else:
        world.chat.deny(*[] if joined else ["view_channel"])


async def test_a_bot_that_is_invited_again_answers_and_tidies_up(world, platform):
    release = held(world)
    ideal = world.model.brain

    async def brain(request):
        if script.role(request) == "researcher":
            await release.wait()
        return await ideal(request)

    world.model.brain = brain
    said = await world.chat.say(script.CAPITAL)
    await offering(world, said, "Stop")
    set_membership(world, platform, False)
    release.set()
    await world.settled(said)
    await try_again(world)
    set_membership(world, platform, True)
    await try_again(world)
    await world.chat.until(lambda: not any("Stop" in reply.buttons for reply in world.chat.replies(said.thread)))
    assert sum("Paris" in reply.text for reply in world.chat.replies(said.thread)) == 1


async def test_a_failing_or_hanging_upload_holds_up_no_follow_up_and_arrives_later(world, monkeypatch):
    first = await world.ask("hello")
    for how in ("500", "hang"):
        world.chat.fail("upload", how)
    assert "keep trying" in (await world.follow_up(first, "export")).text
    await world.chat.say("export", thread=first.thread)
    await eventually(lambda: not world.chat.failures["upload"])  # It hangs.
    assert (await world.follow_up(first, "echo next")).answer.text == "next"
    assert not Exchange(first.said, world.chat.replies(first.thread)).files
    monkeypatch.setattr("bot.delivery.replies.POLL_SECONDS", 3600)  # Neither upload gives way to the other now.
    await try_again(world)
    assert len(Exchange(first.said, world.chat.replies(first.thread)).files) == 2
    assert not world.sql("SELECT 1 FROM files")


@on_discord
async def test_a_wait_for_the_sandbox_is_shown_while_it_lasts(world, shared_sandbox, quick_updates, monkeypatch):
    monkeypatch.setattr("bot.delivery.progress.WAIT_SECONDS", 0)
    monkeypatch.setattr("agents.sandbox.capacity.MAX_JOBS_PER_PERSON", 1)
    async with shared_sandbox._capacity.claim(world.chat.user_id("member"), 1):
        said = await world.chat.say("", files=[("a.csv", b"a,b\n1,2\n")])
        assert "Waiting for other programs" in (await offering(world, said, "Stop")).text
    await world.settled(said)
    await world.chat.until(lambda: [reply.text[0] for reply in world.chat.replies(said.thread)] == ["📎"])
