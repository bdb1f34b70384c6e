import pytest

from bot.features.schedules.making import MAX_PER_PERSON
from tests.fakes import script
from tests.world import eventually


def make_due(world, seconds_ago=1):
    world.sql("UPDATE schedules SET next_run = strftime('%s') - :ago WHERE next_run IS NOT NULL", ago=seconds_ago)


async def fired(world):
    await eventually(lambda: not world.sql("SELECT 1 FROM schedules WHERE next_run < strftime('%s') + 0"))
    await world.idle()
    return world.chat.channel_posts()


async def test_a_thread_s_analysis_repeats_once_in_a_new_thread_however_long_the_downtime(world):
    first = await world.ask(script.total_of("n", "a.csv"), files=[("a.csv", b"n\n20\n22\n")])
    made = (await world.follow_up(first, "Schedule “0 9 * * 1”")).text
    assert all(word in made for word in ("Monday", "09:00", "time)", "Next run"))
    await world.stop()
    make_due(world, 30 * 86400)
    await world.start()
    [root] = await fired(world)
    assert "total of n" in root.text
    assert "42" in world.chat.replies(root.id)[-1].text
    assert "2 model calls," in (await world.chat.command("usage")).text
    await world.restart()
    assert "Hello" in (await world.ask("hello", thread=root.id, mention=False)).text
    assert len(world.chat.channel_posts()) == 1
    await world.press(first, (await world.follow_up(first, "forget")).answer, "Forget")
    assert not world.sql("SELECT id FROM files UNION SELECT id FROM schedules")


async def test_the_owner_or_an_admin_pauses_and_removes(world):
    await world.ask('schedule "0 9 * * 1" echo weekly')
    listing = await world.chat.command("schedules")
    assert "Monday" in listing.text
    assert "owner or an admin" in (await world.chat.command("schedules pause 1", user="colleague")).text
    assert "weekly" not in (await world.chat.command("schedules", user="admin", channel="other")).text
    assert "Paused" in (await world.chat.pick(listing, "Pause 1")).text
    assert world.sql("SELECT next_run FROM schedules") == [(None,)]
    assert "Next run" in (await world.chat.command("schedules resume 1")).text
    await world.chat.command("schedules remove 1", user="admin")
    assert "no schedules" in (await world.chat.command("schedules")).text


async def test_a_schedule_stops_when_its_owner_loses_access(world):
    await world.ask('schedule "0 9 * * 1" echo weekly')
    await world.chat.command("set access admins", user="admin")
    make_due(world)
    [notice] = await fired(world)
    assert "paused" in notice.text
    assert not world.model.requests


@pytest.mark.parametrize("platform", ["slack"])
async def test_limits_and_mistakes_are_named(world):
    first = await world.ask('schedule "0 9 * * 1"')
    assert "no question" in first.text
    assert "hour" in (await world.follow_up(first, 'schedule "* * * * *" hello')).text
    assert "five fields" in (await world.follow_up(first, 'schedule "0 9 *" hello')).text
    for hour in range(MAX_PER_PERSON + 1):
        last = await world.follow_up(first, f'schedule "0 {hour} * * *" hello')
    assert "The limit is" in last.text
