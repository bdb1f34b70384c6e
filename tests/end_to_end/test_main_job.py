from functools import partial

from agents.models import DEFAULT_MODEL, Models
from bot.delivery.citations import UNCONFIRMED
from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.slack import FakeSlack
from tests.platforms import on_discord, on_slack
from tests.world import World, plotted


def roles(world):
    return [script.role(request) for request in world.model.requests]


def prompt(request):
    return "\n".join(message["content"] for message in request.messages)


async def test_a_chart_and_its_follow_up_after_a_restart(world):
    first = await world.ask(script.UK_CHART)
    assert [reply.text.split("**")[1] for reply in first.progress] == ["researcher", "coder"]
    assert all(reply.text.startswith("✅") and not reply.buttons for reply in first.progress)
    assert first.replies.index(first.progress[-1]) < first.replies.index(first.answer)
    assert "https://example.org/uk-gdp" in first.text.partition("Sources:")[2]
    assert "2025 is an estimate" in first.text
    assert "researcher → coder" in first.answer.footer
    assert "cost unknown" in first.answer.footer
    [line] = first.files
    assert line.alt
    assert plotted(line.data)[0]["y"] == list(script.UK_GDP.values())

    await world.restart()
    [bars] = (await world.follow_up(first, script.BAR_CHART)).files
    assert [(series["kind"], series["y"]) for series in plotted(bars.data)] == [("bar", list(script.UK_GDP.values()))]
    assert len(world.search.queries) == 1
    assert (first.said.id, "eyes") in world.chat.reactions or (first.said.id, "👀") in world.chat.reactions


@on_slack
async def test_the_proof_questions(world):
    assert "Hello" in (await world.ask(script.HELLO)).text
    assert roles(world) == ["supervisor"]
    assert "Paris" in (await world.ask(script.CAPITAL)).text
    assert "coder" not in roles(world)
    assert "6.4807" in (await world.ask(script.SQUARE_ROOT)).text
    assert "2.515" in (await world.ask(script.AVERAGE)).text
    searches = len(world.search.queries)
    [chart] = (await world.ask(script.KOREA_CHART)).files
    assert len(world.search.queries) == searches + 2
    [line] = plotted(chart.data)
    assert dict(zip(line["x"], line["y"], strict=True)) == script.KOREA_GDP


async def test_a_repeated_mention_is_answered_once(world):
    first = await world.ask("hello")
    world.chat.redeliver(first.said)
    await world.restart()
    world.chat.redeliver(first.said)
    await world.follow_up(first, "echo again")
    assert len(world.chat.replies(first.thread)) == len(world.model.requests) == 2


async def test_talk_between_colleagues_is_context_and_gets_no_reply(world):
    first = await world.ask("hello")
    aside = await world.follow_up(first, f"{world.chat.at('colleague')} can you check?")
    response = await world.follow_up(first, "Looks right to me", user="colleague")
    thanks = await world.follow_up(first, "Thanks")
    assert not aside.replies + response.replies + thanks.replies
    assert len(world.model.requests) == 1
    await world.follow_up(first, "echo so?", mention=True)
    assert "can you check?" in prompt(world.model.requests[-1])
    assert "Looks right to me" in prompt(world.model.requests[-1])
    assert (await world.follow_up(first, "echo back to us")).text == "back to us"


async def test_a_mention_inside_a_thread_reads_it_first(world):
    parent = await world.chat.say("Q3 was 42", mention=False, user="colleague")
    asked = await world.ask("double that", thread=parent.thread)
    assert "Q3 was 42" in prompt(world.model.requests[0])
    assert not (await world.follow_up(asked, "nice", user="colleague")).replies


async def test_other_talk_and_bots_are_ignored(world, platform):
    await world.chat.say("Lunch?", mention=False)
    await (world.chat.say_as_bot("hello") if platform == "slack" else world.chat.say("hello", bot=True, user="app"))
    await world.ask("hello")
    assert len(world.model.requests) == len(world.sql("SELECT id FROM turns")) == 1


async def test_direct_messages_need_no_mention(world, platform):
    await world.ask("echo x=1", dm=True, mention=False)
    assert (await world.ask("echo x=2", dm=True, mention=False)).answer.text == "x=2"
    assert ("x=1" in prompt(world.model.requests[-1])) == (platform == "discord")  # Only Slack's DMs have threads.


async def test_a_bare_mention_gets_help(world):
    assert "show work" in (await world.ask("")).text
    assert not world.model.requests


async def test_a_long_answer_arrives_whole(world):
    code = [f"value_{n} = compute({n}, 'some argument')" for n in range(330)]
    rows = [f"| row {n} | {'wide ' * 30}| {n * 7} |" for n in range(18)]
    text = "\n".join(["Start.", "", "```python", *code, "```", "", "| Name | Note | Size |", "|---|---|---|", *rows])
    world.model.brain = lambda request: Say(f"{text}\n\nEnd.")
    exchange = await world.ask("q" * 150)
    assert len(text) > 15_000
    assert len(exchange.messages) > 1
    assert all(line in exchange.text for line in [*code, "Start.", "End."])
    assert all(f"row {n}" in exchange.text for n in range(18))
    assert all(part.text.count("```") % 2 == 0 for part in exchange.messages)
    assert [bool(part.footer) for part in exchange.messages] == [False] * (len(exchange.messages) - 1) + [True]


async def test_a_slow_answer_streams_and_pings_nobody(world, quick_updates):
    hostile = "@everyone <!channel> <@U1> ![x](https://example.org/leak.png) "
    world.model.brain = lambda request: Say(hostile + "More words follow here. " * 30 + "The end.")
    [answer] = (await world.ask("tell me", drafts=2)).replies
    assert len(answer.versions) > 2
    assert answer.text.endswith(f"The end.\n\n{UNCONFIRMED}")
    assert answer.footer
    assert not answer.streaming
    assert "Stop" not in answer.buttons


async def test_a_failure_says_what_to_do_and_holds_no_secret(world):
    world.model.fail("401")
    failed = await world.ask("hello")
    assert "OPENAI_API_KEY" in failed.text
    assert world.model.key not in failed.text
    assert "Hello" in (await world.press(failed, failed.answer, "Retry")).text


@on_slack
async def test_an_unexpected_failure_shows_no_trace(world, monkeypatch):
    monkeypatch.setattr("bot.features.questions.present", None)
    assert (await world.ask("hello")).text.startswith("Something went wrong on my side. Try again")


@on_discord
async def test_without_a_key_search_is_off_and_says_so(stage):
    await stage.start(TAVILY_API_KEY="")
    assert "TAVILY_API_KEY" in (await stage.ask(script.CAPITAL)).text
    assert not stage.search.queries


async def test_outsiders_are_told_that_they_are_not_allowed(world):
    assert "not allowed" in (await world.ask("hello", user="outsider")).text
    assert not world.model.requests


@on_slack
async def test_guests_get_in_only_when_allowed(world):
    assert "Guests are not allowed" in (await world.ask("hello", user="guest")).text
    await world.chat.command("set access guests", user="admin")
    assert "Hello" in (await world.ask("hello", user="guest")).text
    assert "not allowed" in (await world.ask("hello", user="outsider")).text


@on_discord
async def test_a_stranger_s_server_stays_out_after_a_restart(world):
    await world.ask("hello")
    await world.ask("hello", user="outsider")
    await world.restart()
    assert "THREADCREW_DISCORD_SERVERS" in (await world.ask("hello", user="outsider")).text
    assert "not allowed" in (await world.chat.command("set access everyone", user="outsider")).text
    assert "Hello" in (await world.ask(f"{world.chat.at_bot_role()} hello", mention=False)).text


@on_slack
async def test_openai_itself_is_asked_through_the_responses_api(stage, monkeypatch):
    monkeypatch.setattr("agents.clients.Models", partial(Models, openai_url=stage.model.url))
    await stage.start(OPENAI_BASE_URL="", THREADCREW_MODEL="")
    exchange = await stage.ask(script.KOREA_CHART)
    assert plotted(exchange.files[0].data)[0]["y"] == list(script.KOREA_GDP.values())
    assert {(request.api, request.model) for request in stage.model.requests} == {("responses", DEFAULT_MODEL)}
    assert "$0.0" in exchange.answer.footer


async def test_slack_over_the_http_events_api(tmp_path, shared_sandbox):
    world = World(tmp_path)
    world.chats["slack"] = FakeSlack(http=True)
    async with world:
        await world.start()
        await world.chat.command("use solo", user="admin")
        exchange = await world.ask(script.SQUARE_ROOT)
        assert "6.4807" in exchange.text
        assert "answer(" in (await world.press(exchange, exchange.answer, "Show work")).text


async def test_one_process_serves_both_and_keeps_its_files_private(tmp_path, shared_sandbox):
    async with World(tmp_path, "slack", "discord") as world:
        await world.start()
        await world.chat.command("use solo workspace", user="admin")
        for chat, team in zip(world.chats.values(), ("solo", "analysts"), strict=True):
            said = await chat.say(script.total_of("a", "t.csv"), files=[("t.csv", b"a\n1\n2\n")])
            await world.settled(said)
            assert team in (await chat.command("show")).text
        assert {oct(path.stat().st_mode)[-2:] for path in [world.data, *world.data.rglob("*")]} == {"00"}
