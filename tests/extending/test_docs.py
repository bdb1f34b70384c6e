"""Runs the examples in docs/extending.md."""

import asyncio
import json
import re
import runpy

import pytest

from agents import build_team, graph, spec
from tests.extending.conftest import EXAMPLES, PAGE, write
from tests.fakes.model import Say
from tests.fakes.script import questions as q
from tests.team.casting import call, cast, plan, seen_by, step
from tests.world import ROOT


@pytest.fixture
def example(world):
    write(world, EXAMPLES)
    return lambda name: runpy.run_path(str(world.data / name))


async def answer(team):
    return (await build_team(team).ainvoke({"messages": [("user", "Go.")]}))["messages"][-1].text


def test_every_example_is_run():
    assert len(re.findall("```(?:python|toml)", PAGE)) == len(EXAMPLES) == 7


async def test_a_tool(world, example):
    calls = [call("crm_balance", customer=customer) for customer in ("C-8", "C-7")]
    world.model.brain = cast(clerk=[*calls, lambda request: Say(request.messages[-1]["content"])])
    assert "1250" in await answer("billing")
    assert "There is no customer C-8." in seen_by(world.model, "clerk")


async def test_a_graph_as_a_member(world, example):
    world.model.brain = cast(supervisor=plan(step("lawyer", "Read clause 9.")), lawyer="It is void.")
    assert await answer("contracts") == "It is void."
    assert "Read clause 9." in seen_by(world.model, "lawyer")
    drawn = build_team("contracts").get_graph(xray=True)
    assert "lawyer:lawyer.graph" in " ".join(drawn.nodes)
    assert drawn.draw_mermaid().count("->") == len(drawn.edges)


async def test_a_pattern(world, example, monkeypatch):
    monkeypatch.setattr(spec, "PATTERNS", (*spec.PATTERNS, "panel"))
    monkeypatch.setitem(graph.PATTERNS, "panel", example("agents/patterns/panel.py")["pattern"])
    write(world, {"teams/jury.toml": 'pattern = "panel"\n[agents.one]\n[agents.two]\n[agents.chair]'})
    world.model.brain = cast(one="Guilty.", two="Innocent.", chair="They differ.")
    assert await answer("jury") == "They differ."
    assert all(verdict in seen_by(world.model, "chair") for verdict in ("Guilty.", "Innocent."))


async def test_a_platform(world, example, monkeypatch):
    platform = example("bot/queues.py")["QueuePlatform"]()
    monkeypatch.setattr("bot.app.chat_platforms", lambda settings: [platform])
    await world.start()
    await platform.said.put(("member", q.SQUARE_ROOT))
    async with asyncio.timeout(30):
        while not (message := await platform.posted.get()).footer:
            pass
    assert "6.48" in message.text


async def test_a_team_in_python(example, capsys, monkeypatch):
    started = []
    monkeypatch.setattr(asyncio, "run", started.append)  # The shared sandbox belongs to this event loop.
    example("ask.py")
    await started[0]
    assert len(set(re.findall(r"Saved `(.*\.png)`", capsys.readouterr().out))) == 2


def test_studio_is_given_every_built_in_team(monkeypatch, tmp_path):
    monkeypatch.setenv("THREADCREW_DATA_DIR", str(tmp_path))
    graphs = json.loads((ROOT / "langgraph.json").read_text())["graphs"]
    assert set(graphs) == {path.stem for path in (ROOT / "agents/teams").glob("*.toml")}
    studio = runpy.run_module("agents.studio")
    assert all(studio[target.removeprefix("agents.studio:")].name == name for name, target in graphs.items())
