"""Asking a database from chat: the grant, the answer, and its evidence."""

import asyncio
import json

import nbformat
import pytest
from nbclient import NotebookClient

from tests.databases.conftest import PASSWORD, open_shop
from tests.databases.test_running import ENDLESS, running
from tests.end_to_end.test_channel import Reading
from tests.end_to_end.test_schedules import fired, make_due
from tests.fakes import script, shop
from tests.fakes.model import Say
from tests.fakes.script.reading import Prompt
from tests.platforms import on_discord, on_slack
from tests.tables.test_notebook import WITHOUT_THREADCREW
from tests.world import plotted

COUNT = "answer(f'{sql(\"SELECT count(*) AS n FROM customers\").n[0]} people')"
JOIN = """\
spent = sql("SELECT tier, sum(spent) AS spent FROM customers GROUP BY tier").merge(load_table("rates.csv"))
answer(f"Rebates come to {(spent.spent * spent.rate).sum():.2f}.")"""
PRIVATE = ("shop", "customers", "signed_up", "payroll", "salaries")


@pytest.fixture
async def world(stage):
    shop.declare(stage.data)
    shop.declare(stage.data, "payroll", "Pay", "CREATE TABLE salaries (amount)")
    await stage.start()
    return stage


def coder_runs(world, code):
    """Whatever is asked. The coder passes on what the run gave, if that does not end its step."""

    def brain(request):
        prompt = Prompt(request)
        if prompt.role != "coder":
            return Say(calls=[("delegate", {"steps": [{"agent": "coder"}]})])
        return Say(prompt.calls[-1][2]) if prompt.calls else Say(calls=[("run_python", {"code": code})])

    world.model.brain = brain


async def grant(world, text="shop", **how):
    return (await world.chat.command(f"set databases {text}", **{"user": "admin"} | how)).text


async def counts(world, **how):
    """Whether a query works there. If not, the model must have been told of no database."""
    coder_runs(world, COUNT)
    world.model.requests.clear()
    if "150 people" in (await world.ask("How many?", **how)).text:
        return True
    assert not [word for word in PRIVATE if any(word in request.system for request in world.model.requests)]
    return False


def seen(world):
    return json.dumps([request.raw for request in world.model.requests])


@on_slack
async def test_a_channel_asks_gets_a_chart_from_one_program_and_sees_the_sql(world):
    assert "will be able to read the answers" in await grant(world)
    first = await world.ask(script.SIGNUPS)
    assert f"{shop.SINCE_MARCH} signups" in first.answer.text and "unverified" not in first.text
    assert sum(plotted(first.files[0].data)[0]["y"]) == shop.SINCE_MARCH
    supervisor, coder = world.model.requests
    assert "shop: Customers of the web shop" in supervisor.system and "signed_up" not in supervisor.system
    assert "tier TEXT ['basic', 'gold']" in coder.system and "find_tables" not in coder.tools
    assert "payroll" not in seen(world)
    work = (await world.follow_up(first, "show work")).text
    assert "SQL on" in work and "FROM customers WHERE" in work and "week | signups" in work


@on_slack
async def test_only_an_admin_grants_and_the_grant_has_history_and_undo(world):
    assert not await counts(world)
    assert "needs an admin" in await grant(world, user="member")
    assert "Did you mean `shop`" in await grant(world, "shopp")
    await grant(world, "SHOP, payroll")
    assert "shop payroll" in (await world.chat.command("history", user="admin")).text
    assert "shop, payroll (set for this channel)" in (await world.chat.command("show")).text
    assert "There are several databases" in (await world.ask("How many?")).text
    await world.chat.command("undo", user="admin")
    assert not await counts(world)
    picker = await world.chat.command("set databases", user="admin")
    await world.chat.pick(picker, "shop")
    assert await counts(world)
    assert not await counts(world, channel="random")
    assert not await counts(world, dm=True)
    coder_runs(world, 'sql("SELECT * FROM salaries", "payroll")')
    assert "no such database here" in (await world.ask("And pay?")).text


async def test_a_workspace_grant_reaches_channels_and_members_dms_unless_a_channel_opts_out(world):
    assert "any channel or DM" in await grant(world, "shop workspace")
    await grant(world, "none", channel="social")
    assert await counts(world, channel="random") and await counts(world, dm=True)
    assert not await counts(world, channel="social")
    assert "follows the workspace" in await grant(world, "default", channel="social")
    assert await counts(world, channel="social")


@on_discord
async def test_discord_completes_names_and_says_who_can_read(world):
    assert list(await world.chat.suggestions("set databases pay", user="admin")) == ["payroll"]
    assert "or joins it" in await grant(world)
    assert "people in this DM" in await grant(world, dm=True)
    assert await counts(world, user="admin", dm=True) and not await counts(world, dm=True)


@on_slack
async def test_a_workspace_grant_reaches_no_guests_dm_and_no_shared_channel(world):
    channel, person = world.chat.workspace.channel, world.chat.user_id
    await world.chat.command("set access everyone workspace", user="admin")
    await grant(world, "shop workspace")
    channel("huddle", "mpim").people = [person("member"), person("guest")]
    channel("pair", "mpim").people = [person("member"), person("colleague")]
    channel("den", "group")
    channel("partners").flags = {"is_shared": True, "is_ext_shared": True}
    channel("member", "im").flags = {"is_org_shared": True}  # As on Enterprise Grid.
    for how in ({"user": "guest"}, {"channel": "pair"}, {"channel": "den"}, {"dm": True}):
        assert await counts(world, **how), how
    assert not await counts(world, channel="huddle")
    assert not await counts(world, channel="partners")
    assert not await counts(world, user="guest", dm=True)
    assert not await counts(world, user="guest", channel="den")
    assert not await counts(world, user="outsider", dm=True)
    assert "Nothing was changed" in await grant(world, channel="partners")


@on_slack
async def test_a_grant_is_suspended_once_outsiders_are_invited_or_when_slack_will_not_say(world):
    await grant(world)
    general = world.chat.workspace.channel("general")
    general.flags = {"is_pending_ext_shared": True}
    assert not await counts(world)
    assert "suspended" in world.model.requests[0].system
    assert "suspended" in (await world.chat.command("show")).text
    general.flags = {}
    assert await counts(world)
    world.chat.scopes.remove("channels:read")
    assert not await counts(world)
    assert "channels:read" in await grant(world, "payroll")


@on_slack
@pytest.mark.parametrize("how", ["taken back", "shared"])
async def test_the_grant_is_checked_at_the_query_and_not_only_at_the_question(world, how):
    await grant(world)
    coder_runs(world, COUNT)
    brain = world.model.brain

    async def meanwhile(request):
        if script.role(request) == "coder" and how == "shared":
            world.chat.workspace.channel("general").flags = {"is_ext_shared": True}
        elif script.role(request) == "coder":
            await grant(world, "none")
        return brain(request)

    world.model.brain = meanwhile
    assert "SQLError" in (await world.ask("How many?")).text


@on_discord
async def test_after_a_grant_ends_the_threads_code_and_results_go_nowhere(world):
    await grant(world)
    coder_runs(world, JOIN)
    first = await world.ask("Join that with this", files=[("rates.csv", b"tier,rate\ngold,0\nbasic,2\n")])
    assert "Rebates come to 75337.50" in first.text
    newer = await world.follow_up(first, "", files=[("new.csv", b"tier,rate\ngold,0\nbasic,1\n")])
    assert "37668.75" in (await world.press(first, newer.answer, "Run again on this file")).text
    assert "SQL on" in (await world.follow_up(first, "show work")).text

    await grant(world, "none")
    world.model.requests.clear()
    refused = [await world.press(first, newer.answer, "Run again on this file")]
    refused += [await world.follow_up(first, word) for word in ("show work", "export")]
    assert all("does not have now" in each.text and not each.files for each in refused)
    world.model.brain = script.ideal
    await world.follow_up(first, script.SQUARE_ROOT)
    assert not [word for word in PRIVATE if word in seen(world)]
    await world.press(first, (await world.follow_up(first, "forget")).answer, "Forget")
    assert not world.sql("SELECT id FROM files")


@on_slack
async def test_a_schedule_has_what_its_channel_has_on_the_day(world):
    await grant(world)
    coder_runs(world, COUNT)
    await world.follow_up(await world.ask("How many?"), "schedule 0 9 * * 1")
    for expected in ("150 people", "No database has been given"):
        make_due(world, len(expected))
        assert expected in world.chat.replies((await fired(world))[-1].id)[-1].text
        await grant(world, "none")


@on_slack
async def test_an_export_gives_the_same_results_without_the_database(world, tmp_path, monkeypatch):
    await grant(world)
    dated = 'import time\nprint(len(sql(f"SELECT id FROM customers WHERE id < {time.time()}")))'
    caught = 'try:\n    sql("SELECT totl FROM customers")\nexcept SQLError as error:\n    print(error)\n' + COUNT
    coder_runs(world, caught)
    first = await world.ask("How many?")
    coder_runs(world, dated)
    await world.follow_up(first, "And today?")
    monkeypatch.setattr("agents.tools.sql.KEPT_BYTES", 0)
    coder_runs(world, COUNT)
    await world.follow_up(first, "Again?")
    exported = await world.follow_up(first, "export")
    assert "too large" in exported.text
    (world.data / "shop.db").unlink()

    book = nbformat.reads(exported.files[0].data.decode(), 4)
    edited = nbformat.v4.new_code_cell(
        "new_run()\nuse_results(1)\nsql('SELECT 2')", metadata={"tags": ["raises-exception"]}
    )
    book.cells = [nbformat.v4.new_code_cell(WITHOUT_THREADCREW), *book.cells, edited]
    await asyncio.to_thread(NotebookClient(book, resources={"metadata": {"path": tmp_path}}).execute)
    counted, today, large, changed = [str(cell.outputs) for cell in book.cells if "\nuse_results(" in cell.source]
    assert "no such column: totl" in counted and "150 people" in counted
    assert "as it first ran" in today and "150" in today
    assert "for lack of room" in large and "as they were first written" in changed


@on_discord
async def test_stop_cancels_the_query_on_the_server_which_knows_who_asked(stage, tmp_path):
    with open_shop("postgres", tmp_path) as postgres:
        stage.data.mkdir()
        (stage.data / "databases.toml").write_text(f"[databases.shop]\nurl = '{postgres.url}'")
        await stage.start()
        await grant(stage)
        coder_runs(stage, f"sql({ENDLESS!r})")
        said = await stage.chat.say("Count for ever")
        [query] = await running(postgres, 1)
        assert f"asked by member ({stage.chat.user_id('member')})" in query
        await stage.chat.say("stop", thread=said.thread, mention=False)
        await running(postgres, 0)
        assert "shop: tables big_orders, customers" in stage.model.requests[0].system
        assert PASSWORD not in seen(stage) and PASSWORD in stage.settings.secrets
        await stage.stop()


@on_slack
async def test_reading_the_channel_gives_a_databases_answers_only_while_it_is_granted(world):
    await grant(world)
    coder_runs(world, COUNT)
    first = await world.ask("How many?")
    world.model.brain = lambda _: Say("As I said, 150 people.")
    await world.follow_up(first, "Again?")
    world.sql(f"DELETE FROM posts WHERE message_id = '{first.answer.id}'")  # As if it were before the period.
    for given, shown in (("shop", True), ("none", False)):
        await grant(world, given)
        reading = Reading(world)
        await world.ask("catch me up")
        assert any("150 people" in text for text in reading.texts) == shown
