import asyncio

import pytest

from tests.fakes import script
from tests.platforms import on_discord, on_slack


async def admin(world, text, **how):
    return await world.chat.command(text, user="admin", **how)


async def team_of(world, **how):
    return (await world.ask("hello", **how)).answer.footer.split()[0].rstrip(":")


@on_discord
async def test_an_admin_switches_the_team_and_it_lasts(world):
    assert "needs an admin" in (await world.chat.command("use solo")).text
    assert "solo" in (await admin(world, "use   SOLO ")).text
    await world.restart()
    assert await team_of(world) == "solo"
    assert await team_of(world, channel="other") == "analysts"
    assert "keeps its own" in (await admin(world, "use math workspace")).text
    assert await team_of(world, channel="other") == "math"
    assert "admin" in (history := (await admin(world, "history")).text)
    assert history.index("math") < history.index("solo")
    await admin(world, "undo")
    assert await team_of(world, channel="other") == "analysts"
    await admin(world, "undo")
    assert await team_of(world) == "analysts"
    assert "nothing to undo" in (await admin(world, "undo")).text


@pytest.mark.parametrize(
    ("team", "question", "expected", "route", "charts"),
    [
        ("network", script.UK_CHART, "GDP", "researcher", 1),
        ("hierarchy", script.AVERAGE, "2.515", "research › ", 0),
        ("newsroom", script.ARTICLE, "3839.18", "reviewer", 0),
        ("math", script.EXPRESSION, "684202.1428571428", "multiplier", 0),
        ("pipeline", script.CAPITAL, "Paris", "format", 0),
        ("solo", script.UK_CHART, "GDP", "", 1),
    ],
)
@on_discord
async def test_every_team_answers_and_keeps_the_conversation(world, team, question, expected, route, charts):
    first = await world.ask("echo the code word is heron")
    await admin(world, f"use {team}")
    exchange = await world.follow_up(first, question)
    assert expected in exchange.text
    assert any(route in reply.text for reply in exchange.progress)
    assert len(exchange.files) == charts
    assert "heron" in str(world.model.requests[1].messages)


@on_slack
async def test_a_running_turn_ends_on_its_own_team_even_across_a_restart(world):
    world.search.fail("hang")
    said = await world.chat.say(script.CAPITAL)
    await world.search.until(lambda: world.search.active)
    await admin(world, "use math")
    await world.restart()
    await world.settled(said)
    assert "Paris" in world.chat.replies(said.thread)[-1].text


async def test_anyone_can_look(world):
    assert "/crew use" in (await world.chat.command("help")).text
    assert "newsroom" in (await world.chat.command("teams")).text
    await admin(world, "use network")
    shown = await world.chat.command("show")
    await world.chat.until(lambda: shown.images)
    assert "set for this channel" in shown.text
    assert shown.images[0].data.startswith(b"\x89PNG")


@on_slack
async def test_typos_get_suggestions_and_change_nothing(world):
    assert "analysts" in (await admin(world, "use analists")).text
    assert "Did you mean" in (await admin(world, "set progress compcat")).text
    assert "scripted" in (await admin(world, "set model https://example.org/v1")).text
    assert "Nothing has been changed" in (await admin(world, "history")).text


async def test_pickers_fill_in_what_is_missing(world):
    teams = await admin(world, "use")
    await world.chat.pick(teams, "solo")
    assert await team_of(world) == "solo"
    values = await world.chat.pick(await admin(world, "set"), "followups")
    await world.chat.pick(values, "mention")
    assert not (await world.follow_up(await world.ask("hello"), "hello")).replies


async def test_a_team_is_copied_in_a_form_and_a_bad_edit_changes_nothing(world):
    editor = await admin(world, "edit analysts")
    toml = editor.form["toml"]
    refused = await world.chat.submit(editor, name="mine", toml=toml.replace("web_search", "shell"))
    assert "shell" in refused.text
    assert "mine" not in (await admin(world, "teams")).text
    edited = toml.replace("review = false", "review = true")
    await world.chat.submit(await admin(world, "edit analysts"), name=" Mine", toml=edited)
    await admin(world, "use mine")
    assert "2.515" in (await world.ask(script.AVERAGE)).text
    assert [script.role(request) for request in world.model.requests].count("supervisor") == 3


@on_discord
async def test_rights_are_checked_again_on_submission(world):
    assert await world.chat.suggestions("use so", user="admin") == ["solo"]
    editor = await admin(world, "edit solo")
    world.chat.set_roles("admin")
    assert "needs an admin" in (await world.chat.submit(editor, name="mine")).text


@on_discord
async def test_a_vanished_team_file_is_named(world):
    file = world.data / "teams" / "ours.toml"
    file.parent.mkdir()
    file.write_text((await admin(world, "edit solo")).form["toml"])
    await admin(world, "use ours")
    assert await team_of(world) == "ours"
    file.unlink()
    assert "missing" in (await world.ask("hello")).text


async def test_the_operator_names_further_admins_and_models(stage):
    await stage.start(THREADCREW_ADMINS=stage.chat.user_id("member"), THREADCREW_MODELS="scripted-large")
    await stage.chat.command("set model Scripted-Large")
    await stage.ask("hello")
    assert stage.model.requests[0].model == "scripted-large"


async def test_access_can_be_limited_to_named_people(world):
    await admin(world, f"set access {world.chat.at('colleague')}")
    assert "not allowed" in (await world.ask("hello")).text
    assert "Hello" in (await world.ask("hello", user="colleague")).text


@on_slack
async def test_access_takes_people_as_either_manifest_has_slack_send_them(world):
    chat = world.chat
    alice, walter = chat.user_id("alice"), chat.user_id("walter")
    chat.workspace.user("walter")["profile"]["display_name"] = "Walter van Dam"

    async def allowed(people):
        await admin(world, f"set access {people}")
        return world.sql("SELECT value FROM options WHERE name = 'access'")[0][0].split()

    assert await allowed(f"{chat.at('alice')}, {chat.at('walter')}") == [alice, walter]
    assert not chat.calls["users.list"]
    chat.escapes_commands = False
    assert await allowed(chat.at("alice")) == [alice]
    assert await allowed("@Walter van Dam and @Alice here") == [walter, alice]
    assert await allowed("@WALTER") == [walter]
    chat.workspace.user("impostor")["profile"]["display_name"] = "alice"
    assert "Several people" in (await chat.command("set access @alice", user="admin")).text
    assert "nobody called" in (await chat.command("set access @bob @walter", user="admin")).text


@pytest.mark.parametrize(("style", "messages"), [("compact", 1), ("quiet", 0)])
async def test_progress_styles(world, style, messages):
    await admin(world, f"set progress {style}")
    progress = (await world.ask(script.AVERAGE)).progress
    assert [reply.text.count("✅") for reply in progress] == [2] * messages
    assert not any(reply.buttons for reply in progress)


@on_slack
async def test_a_spent_budget_stops_model_calls_and_says_when_it_resets(world):
    await admin(world, "set budget person 10")
    await world.ask("hello")
    assert "resets at 00:00 UTC" in (await world.ask("hello", channel="other")).text
    assert len(world.model.requests) == 1
    assert "Hello" in (await world.ask("hello", user="colleague")).text
    await world.chat.submit(await admin(world, "set budget"), person="1m", turn="100")
    assert "cap of 100 tokens" in (await world.ask(script.AVERAGE)).text


@on_slack
async def test_turns_that_run_at_once_share_a_budget(world):
    await admin(world, "set budget channel 100")
    world.model.first_token = 0.2
    await asyncio.gather(*(world.ask("hello", user=f"member{n}") for n in range(8)))
    assert len(world.model.requests) == 1


async def test_usage_is_one_s_own_unless_one_is_an_admin(world):
    await world.ask("hello")
    await world.ask(script.CAPITAL, user="colleague")
    used = [request.input_tokens + request.output_tokens for request in world.model.requests]
    own = (await world.chat.command("usage")).text
    assert f"{used[0]:,} tokens in 1 model call, cost unknown" in own
    assert "colleague" not in own.lower()
    report = await admin(world, "usage")
    await world.chat.until(lambda: report.images)
    assert f"<#{world.chat.channel_id('general')}>" in report.text
    assert all(word in report.text.lower() for word in ("colleague", "analysts", f"{sum(used):,} tokens in 3"))
