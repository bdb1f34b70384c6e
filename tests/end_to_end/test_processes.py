"""What only real processes can show: signals, crashes, the terminal, the log."""

import asyncio
import json
import os
import signal
from pathlib import Path

import aiohttp
import pytest

from bot.engine.runner import MAX_CRASHES
from tests import chaos
from tests.fakes import script
from tests.fakes.chat import PATIENCE
from tests.platforms import on_slack
from tests.world import Exchange, World, eventually, plotted

pytestmark = pytest.mark.slow_to_start


@pytest.fixture(autouse=True)
def _forking(monkeypatch):
    monkeypatch.setattr(World, "forking", True)


async def test_a_killed_bot_resumes_unasked_and_repeats_no_finished_call(tmp_path):
    coding = asyncio.Event()

    async def brain(request):
        if script.role(request) == "coder":
            await coding.wait()
        return script.ideal(request)

    async def when_draining(request):
        await eventually(lambda: '"draining"' in bot.log())
        return script.ideal(request)

    async with World(tmp_path, "slack", "discord") as world:
        world.model.brain = brain
        bot = await world.spawn()
        asked = {chat: await chat.say(script.UK_CHART) for chat in world.chats.values()}
        await world.model.until(lambda: len(world.model.requests) == 6)
        await world.kill(bot)
        coding.set()
        world.forking = False  # This one starts as an operator's does.
        bot = await world.spawn()
        world.forking = True
        for chat, said in asked.items():
            await world.settled(said)
            exchange = Exchange(said, chat.replies(said.thread))
            assert (len(exchange.messages), len(exchange.files)) == (1, 1)
            assert [reply.text[0] for reply in exchange.progress] == ["✅", "✅"]
        assert [script.role(request) for request in world.model.requests[6:]] == ["coder", "coder"]
        assert len(world.search.queries) == 2

        (status, _, refusal), (_, answer, _) = await asyncio.gather(world.cli("run"), world.cli("ask", "hello"))
        assert status == 1
        assert "already running" in refusal
        assert "Hello" in answer

        world.model.brain = when_draining
        last = await world.chat.say("echo drained")
        await world.model.until(lambda: world.model.active)
        assert await world.kill(bot, signal.SIGTERM) == 0
        assert world.chat.replies(last.thread)[-1].text == "drained"

        lines = [json.loads(line) for line in world.log.splitlines()]
        assert all({"thread", "turn"} <= line.keys() for line in lines if line["event"] == "turn finished")
        assert not any(text in world.log for text in ("GDP", "drained", *world.settings.secrets))


@on_slack
async def test_a_turn_that_keeps_crashing_is_given_up_with_a_reply(world):
    world.model.fail("hang")
    said = await world.chat.say("hello")
    await world.model.until(lambda: world.model.active)
    await world.stop()
    world.sql("UPDATE turns SET state = 'running', crashes = :n", n=MAX_CRASHES - 1)
    await world.start()
    await world.settled(said)
    assert "gave up" in world.chat.replies(said.thread)[-1].text
    assert len(world.model.requests) == 1


async def test_a_few_rounds_of_faults_lose_nothing(tmp_path):
    tally = await chaos.run(tmp_path, kills=2, turns=12, seed=7)
    assert (tally.turns >= 12, tally.deleted, tally.failed, tally.faults, tally.notes) == (True, 1, 0, 0, [])


async def test_three_replicas_lose_one_and_their_connections(tmp_path, postgres_url):
    async def cut_connections():
        others = "datname = current_database() AND pid != pg_backend_pid()"
        World(tmp_path, THREADCREW_DATABASE_URL=postgres_url).sql(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"
        )

    tally = await chaos.run(
        tmp_path, kills=1, turns=8, seed=3, database_url=postgres_url, replicas=3, restart_database=cut_connections
    )
    assert (tally.turns >= 12, tally.deleted, tally.failed, tally.faults, tally.notes) == (True, 1, 0, 0, [])


async def test_the_terminal_draws_a_chart_and_follows_up_in_a_later_process(tmp_path):
    async with World(tmp_path / ("a long folder name " * 5)) as world:
        world.folder.mkdir()
        questions = [
            script.HELLO,
            script.CAPITAL,
            script.SQUARE_ROOT,
            script.AVERAGE,
            script.KOREA_CHART,
            script.UK_CHART,
        ]
        status, out, err = await world.cli("chat", "--thread", "gdp", stdin="\r\n".join(questions))
        assert status == 0
        places = [out.index(text) for text in ("Hello", "Paris", "6.4807", "2.515", "Saved", "2025 is an estimate")]
        assert places == sorted(places)
        assert "researcher" in err
        korea, _ = (Path(line.removeprefix("Saved ")) for line in out.splitlines() if line.startswith("Saved"))
        assert plotted(korea.read_bytes())[0]["y"] == list(script.KOREA_GDP.values())

        (world.folder / "note.csv").write_text("a\n1\n")
        _, out, _ = await world.cli("ask", script.BAR_CHART, "--thread", "gdp", "--json", "--file", "note.csv")
        result = json.loads(out)
        assert (result["outcome"], result["model_calls"], result["cost"]) == ("answered", 1, None)
        [bars] = plotted(Path(result["files"][0]).read_bytes())
        assert (bars["kind"], bars["y"]) == ("bar", list(script.UK_GDP.values()))


async def test_ctrl_c_stops_the_run_and_the_chat_goes_on(tmp_path):
    async with World(tmp_path) as world:
        world.model.fail("hang")
        os.mkfifo(keys := tmp_path / "keys")
        (screen := tmp_path / "screen").touch()
        with keys.open("r+b", buffering=0) as keyboard:
            chat = await world.launch(["chat"], {}, (keys, screen, os.devnull))
            keyboard.write(b"hello\n")
            await world.model.until(lambda: world.model.active)
            chat.send_signal(signal.SIGINT)
            keyboard.write(b"echo \x1b[2Jstill here\nforget\ny\n")
        await chat.wait()
        out = screen.read_bytes()
        assert out.index(b"Stopped.") < out.index(b"still here") < out.index(b"Forgotten")
        assert b"\x1b" not in out
        assert not world.sql("SELECT * FROM threads")


@on_slack
async def test_readiness_follows_the_socket(stage, unused_tcp_port):
    async def get(path):
        async with aiohttp.request("GET", f"http://127.0.0.1:{unused_tcp_port}{path}") as response:
            return response.status, await response.text()

    await stage.start(THREADCREW_HEALTH_PORT=str(unused_tcp_port))
    await stage.ask("hello")
    assert (await get("/readyz"))[0] == 200
    metrics = (await get("/metrics"))[1]
    assert 'threadcrew_turns_total{outcome="answered",platform="slack"} 1' in metrics
    assert all(f"threadcrew_{name}" in metrics for name in ("turn_seconds", "queue", "tokens", "errors"))
    stage.chat.fail("apps.connections.open", "hang")
    stage.chat.drop_sockets()
    async with asyncio.timeout(PATIENCE):
        while (await get("/readyz"))[0] == 200:
            await asyncio.sleep(0.02)
    assert (await get("/healthz"))[0] == 200


@on_slack
async def test_a_taken_default_port_does_not_stop_the_bot(stage, monkeypatch):
    monkeypatch.setattr("bot.engine.health.DEFAULT_PORT", int(stage.model.origin.rpartition(":")[2]))
    await stage.start(THREADCREW_HEALTH_PORT="")
    assert "Hello" in (await stage.ask("hello")).text
