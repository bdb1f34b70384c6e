"""An alert speaks when its condition begins and ends, or when it cannot be checked."""

import pytest

from agents.databases import Databases
from agents.databases.errors import EngineError, TimedOut
from agents.prompts.briefing import SCHEDULE_PROPOSED
from tests.fakes import shop
from tests.fakes.model import Say
from tests.memory.conftest import proposing
from tests.schedules.conftest import COUNT, change, coder, only_slack, run, scheduled
from tests.team.casting import call, cast, plan, python, seen_by, step
from tests.world import World, eventually

ASKED = "Tell me if we have under 130 customers"
CHECK = (
    COUNT
    + """\
if n < 130:
    alert(f"Only {n} customers, under 130")
else:
    answer(f"{n} customers")"""
)
CHART = "\nimport matplotlib.pyplot as plt\nplt.bar(['now'], [n])"
LOSE = "DELETE FROM customers WHERE id >= 120"
GAIN = "INSERT INTO customers (id) SELECT id + 1000 FROM customers"


@pytest.mark.parametrize("platform", ["discord"])
async def test_it_posts_as_the_condition_begins_and_ends_and_never_calls_a_model(world):
    both = Say(calls=[*call("propose_schedule", cron="0 * * * *").calls, *plan(step("coder")).calls])
    world.model.brain = cast(supervisor=both, coder=python(CHECK + CHART))
    first = await world.ask(ASKED)
    assert first.answer.text.startswith("150 customers") and "alert" in first.text
    assert SCHEDULE_PROPOSED in seen_by(world.model, "coder")
    await world.press(first, first.answer, "Confirm")
    said = len(world.chat.replies(first.thread))

    async def is_silent():
        return not (await run(world) or world.model.requests) and len(world.chat.replies(first.thread)) == said

    assert await is_silent()
    assert "all quiet" in (await world.chat.command("schedules")).text
    assert not world.sql("SELECT id FROM files WHERE thread LIKE '%schedule%'")
    change(world, LOSE)
    begun = await run(world)
    assert "Only 120 customers, under 130" in begun.replies[0].text and "unverified" not in begun.text
    assert len(begun.files) == 1 and not world.model.requests
    assert await is_silent()

    coder(world, Say("Some left."))
    assert (await world.follow_up(begun, "why?", user="colleague")).text == "Some left."
    assert all(part in seen_by(world.model, "coder") for part in ("Only 120 customers", "if n < 130"))
    change(world, GAIN)
    [ended] = (await run(world)).replies
    assert "is over" in ended.text and "240 customers" in ended.text and not world.model.requests
    assert await is_silent()
    assert len(world.sql("SELECT id FROM turns WHERE kind = 'fire'")) == 3


@only_slack
async def test_a_check_that_cannot_run_says_so_once_and_a_mended_one_waits_for_its_owner(world):
    first, _ = await scheduled(world, ASKED, CHECK)
    assert "not watching" in first.text
    await world.chat.command("set databases none", user="admin")
    [told] = (await run(world)).replies
    assert "member, your alert 1" in told.text and "No database has been given" in told.text
    assert not await run(world) and not world.model.requests
    assert "could not run" in (await world.chat.command("schedules")).text

    await world.chat.command("set databases shop", user="admin")
    change(world, LOSE)
    change(world, "ALTER TABLE customers RENAME TO clients")
    coder(world, CHECK.replace("FROM customers", "FROM clients"))
    mended = await run(world)
    assert "needs your yes" in mended.text and "FROM clients" in mended.answer.text
    assert not await run(world) and not world.model.requests
    assert "Only the person" in (await world.press(mended, mended.answer, "Confirm", user="admin")).text
    assert not await run(world)
    assert "now uses" in (await world.press(mended, mended.answer, "Confirm")).text
    assert "Only 120" in (await run(world)).replies[0].text and not world.model.requests


@only_slack
async def test_a_check_without_its_data_is_neither_taken_for_quiet_nor_mended(world, monkeypatch):
    spent = "s = sql('SELECT spent FROM customers').spent.astype(float).mean()\n"
    await scheduled(world, ASKED, spent + "alert('Low') if s < 5 else answer(s)")
    await scheduled(
        world, ASKED, f"try:\n    {COUNT}except SQLError:\n    n = 99\nalert('Low') if n < 5 else answer(n)"
    )
    query, errors = Databases.query, []

    async def failing(*arguments, **named):
        if errors:
            raise errors.pop()
        return await query(*arguments, **named)

    async def cannot_run(number, cause):
        told = (await run(world, number)).text
        return "could not be checked" in told and cause in told and not world.model.requests

    monkeypatch.setattr(Databases, "query", failing)
    errors += [TimedOut("It was stopped.")]
    assert await cannot_run(1, "was stopped")
    errors += [EngineError("The connection was lost.")]
    assert not await run(world) and not world.model.requests
    errors += [EngineError("No such table.")]
    assert await cannot_run(2, "No such table") and not await run(world, 2)
    change(world, "UPDATE customers SET spent = NULL")
    assert await cannot_run(1, "a value is missing")
    (world.data / "shop.db").unlink()
    assert await cannot_run(2, "shop")


@only_slack
async def test_a_check_tries_a_database_that_was_down_a_moment_ago(world):
    await scheduled(world, ASKED, COUNT + "alert('Low') if n < 0 else answer(n)")
    await scheduled(world, ASKED, COUNT + "alert('High') if n >= 0 else answer(n)")
    moved = (world.data / "shop.db").rename(world.data / "shop.away")
    assert "could not be checked" in (await run(world, 1)).text
    moved.rename(world.data / "shop.db")
    assert "High" in (await run(world, 2)).replies[0].text


@only_slack
async def test_a_follow_up_gets_the_alerts_link_as_it_is_now(stage, site):
    check = "n = load_table(%r).n[0]\nalert(f'Only {n}') if n < 30 else answer(f'{n} left')"
    await stage.start(THREADCREW_LINK_HOSTS="127.0.0.1")
    link = site.put("/stock.csv", b"item,n\ntea,12\n")
    await scheduled(stage, f"Tell me if {link} runs low", check % "stock.csv")
    begun = await run(stage)
    site.put("/stock.csv", b"item,n\ntea,45\n")
    coder(stage, check % "stock (2).csv")
    assert (await stage.follow_up(begun, "How do things stand now?")).answer.text == "45 left"
    assert "fetched just now, as stock (2).csv" in seen_by(stage.model, "coder")
    assert "fetched from its link" in (await stage.follow_up(begun, 'schedule "0 8 * * *"')).text
    site.pages.clear()
    await stage.follow_up(begun, "And now?")
    assert "cannot be fetched now" in seen_by(stage.model, "coder")


@only_slack
async def test_a_stop_between_check_and_post_neither_loses_nor_repeats_the_alert(world):
    await scheduled(world, ASKED, CHECK)
    change(world, LOSE)
    world.chat.fail("post", "hang")
    await world.chat.command("schedules run 1")
    await eventually(lambda: world.sql("SELECT key FROM markers"))
    await world.stop()
    change(world, GAIN)
    await world.start()
    await world.idle()
    [root] = world.chat.channel_posts()
    assert "Only 120" in root.text and len(world.chat.replies(root.id)) == 1
    assert "is over" in (await run(world)).text  # So its state outlasted the restart.


async def test_replicas_share_an_alerts_state(tmp_path, postgres_url, shared_sandbox):
    async with World(tmp_path, "slack", THREADCREW_DATABASE_URL=postgres_url) as world:
        shop.declare(world.data)
        await world.start(replicas=2)
        await world.chat.command("set databases shop", user="admin")
        await scheduled(world, ASKED, CHECK)
        change(world, LOSE)
        for due in (1, 2):
            world.sql("UPDATE schedules SET next_run = :due", due=due)
            await eventually(lambda: not world.sql("SELECT 1 FROM schedules WHERE next_run < 3"))
            await world.idle()
        [root] = world.chat.channel_posts()
        assert "Only 120" in root.text and len(world.chat.replies(root.id)) == 1


@only_slack
async def test_its_titles_are_read_when_it_is_written_and_it_names_newer_notes(world):
    titled = CHECK + CHART + "\nplt.title('%s')"
    await scheduled(world, ASKED, titled % "All is well", titled % "Customers")
    assert "nobody reads it first" in seen_by(world.model, "coder")
    await world.chat.command("remember Count only gold customers")
    change(world, LOSE)
    begun = await run(world)
    assert [file.name for file in begun.files] == ["customers.png"]
    assert "older than note 1" in begun.text and not world.model.requests


@only_slack
async def test_whoever_changes_a_note_is_told_which_alerts_keep_their_code(world):
    await scheduled(world, ASKED, python(CHECK))
    told = "This does not change the code of alert 1."
    assert told in (await world.chat.command("remember Count only gold customers")).text
    assert told in (await world.chat.command("notes remove 1")).text
    assert "alert" not in (await world.chat.command("remember Use euros", channel="other")).text
    assert told in (await world.chat.command("remember Use euros workspace", user="admin", channel="other")).text
    world.model.brain = proposing({"text": "Leave out staff"})
    offer = await world.ask("Remember to leave out staff")
    assert told in (await world.press(offer, offer.answer, "Remember")).text
