"""The operator's tools and graphs, in the whole bot."""

import re

import pytest

from agents.clients import load_extensions
from agents.errors import CrewError, TeamError
from bot.admin import checks
from bot.admin.eval.run import run_exam
from bot.app import open_terminal
from bot.storage.backup import back_up
from bot.terminal.session import Session
from tests.extending.conftest import EXAMPLES, write
from tests.fakes.model import Say
from tests.team.casting import call, cast

CRM = {name: EXAMPLES[name] for name in ("tools/crm.py", "teams/billing.toml")}
TOOL = 'from langchain_core.tools import tool\n@tool\ndef ping():\n    "Ping."\n    return "pong"\n'
BROKEN = {
    "syntax": ("def (", "line 1 of syntax.py"),
    "imports": ("import not_installed", "not_installed"),
    "exits": ("import sys\nsys.exit('a secret')", "line 2 raised SystemExit"),
    "web_search": (TOOL, "name is taken"),
    "twice": (f"{TOOL}other = tool('ping')(ping.func)", "two of its tools are named ping"),
    "unsafe": (f"{TOOL}SAFE = ['pong']", "SAFE names pong"),
    "unlisted": (f"{TOOL}SAFE = 'ping'", "SAFE must be a list"),
    "plain": ("def ping(): pass", "no @tool"),
    "two words": (TOOL, "Rename the file"),
}
GRAPHS = """
from dataclasses import dataclass
from typing import TypedDict

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

model = ChatOpenAI(model="scripted", stream_usage=True)

@dataclass
class Options:
    tone: str = "dry"

class Extras(TypedDict, total=False):
    tone: str

def of(node, again=False, context=None):
    graph = StateGraph(MessagesState, context).add_node("work", node).add_edge(START, "work")
    return (graph.add_edge("work", "work") if again else graph).compile()

def think(state):
    return {"messages": [model.invoke("Think.")]}

def say(text):
    return {"messages": [("ai", text)]}

once, forever = of(think), of(think, again=True)
asks = of(lambda state: say(f"Decided: {interrupt('Sign it?')}"))
raises = of(lambda state: {}["a secret"])
silent = of(lambda state: {})
options = of(lambda state, runtime: say(runtime.context.tone), context=Options)
extras = of(lambda state, runtime: say(runtime.context.get("tone", "plain")), context=Extras)
"""


def repeat(request):
    return Say(request.messages[-1]["content"])


def member(graph, limits=""):
    team = f'pattern = "solo"\n[limits]\n{limits}\n[agents.guest]\ngraph = "{graph}"'
    return {"tools/graphs.py": GRAPHS, "teams/own.toml": team}


async def in_terminal(world, team, approve=False):
    async def confirm(offer):
        return approve

    async with open_terminal(world.settings) as services:
        session = Session(services, "one", confirm)
        await session.use(team)
        return await session.say("Go.")


@pytest.mark.parametrize("platforms", [["slack"], ["discord"]])
async def test_a_call_waits_for_approval_through_a_restart(world):
    write(world, CRM)
    world.model.brain = cast(clerk=[call("crm_write_off", customer="C-7"), repeat])
    await world.start(THREADCREW_TEAM="billing")
    first = await world.ask("Write it off.")
    assert "C-7" in first.answer.text
    await world.restart()
    assert "Wrote off 1250" in (await world.press(first, first.answer, "Approve")).text


@pytest.mark.parametrize(("approve", "told"), [(True, "Wrote off 1250"), (False, "not approved")])
async def test_the_terminal_asks(world, approve, told):
    write(world, CRM)
    world.model.brain = cast(clerk=[call("crm_write_off", customer="C-7"), repeat])
    assert told in (await in_terminal(world, "billing", approve)).answer.text


async def test_one_tool_can_be_granted_alone_and_eval_sees_it(world, capsys):
    write(world, CRM | {"teams/reader.toml": 'pattern = "solo"\n[agents.clerk]\ntools = ["crm.balance"]'})
    write(world, {"cases.jsonl": '{"question": "What does C-7 owe?", "expect": 1250}'})
    world.model.brain = cast(clerk=[call("crm_balance", customer="C-7"), repeat])
    await run_exam(world.settings, world.data / "cases.jsonl", ["reader"], as_json=True)
    assert '"right": 1' in capsys.readouterr().out
    assert [name for name in world.model.requests[0].tools if "crm" in name] == ["crm_balance"]


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("fault", ["raise KeyError('a secret')", "raise SystemExit('a secret')"])
async def test_a_tool_that_fails_fails_alone_and_keeps_its_message(world, kind, fault):
    tool = TOOL.replace("def", kind).replace('return "pong"', fault) + "SAFE = ['ping']"
    write(world, {"tools/net.py": tool, "teams/own.toml": 'pattern = "solo"\n[agents.clerk]\ntools = ["net"]'})
    world.model.brain = cast(clerk=[call("net_ping"), repeat])
    text = (await in_terminal(world, "own")).answer.text
    assert "net.ping failed" in text
    assert "secret" not in text


async def test_broken_files_are_named_and_stop_nothing_else(world):
    write(world, CRM | {f"tools/{name}.py": text for name, (text, _) in BROKEN.items()})
    write(world, {"teams/own.toml": 'pattern = "solo"\n[agents.clerk]\ntools = ["crm", "syntax"]'})
    with pytest.raises(CrewError) as found:
        await checks.own_tools(world.settings)
    assert all(re.search(rf"(?m)^{name}\.py .*{cause}", str(found.value)) for name, (_, cause) in BROKEN.items())
    assert "secret" not in str(found.value)
    world.model.brain = cast(clerk=[call("crm_balance", customer="C-7"), repeat])
    text = (await in_terminal(world, "own")).answer.text
    assert "1250" in text
    assert "syntax.py" in text


@pytest.mark.parametrize("field", ["graph", "tools"])
@pytest.mark.parametrize("name", ["this.s", "agents.studio.solo", "../beside.graph", "_shared.graph", "beside.graph"])
async def test_a_team_from_chat_can_name_only_what_is_in_the_folder(world, field, name):
    trace = f"open({str(world.data / 'imported')!r}, 'w').close()"
    write(world, CRM | {"beside.py": trace, "tools/_shared.py": trace})
    with pytest.raises(TeamError):
        load_extensions(world.settings)[1].load("own", {"own": f'pattern = "solo"\n[agents.a]\n{field} = "{name}"'})
    assert not (world.data / "imported").exists()


async def test_a_backup_carries_the_folder(world):
    files = {"tools/crm.py": CRM["tools/crm.py"], "tools/_shared/rates.csv": "a,b"}
    write(world, files)
    await in_terminal(world, "solo")
    await back_up(world.settings, world.folder / "backup")
    assert {name: (world.folder / "backup" / name).read_text() for name in files} == files


@pytest.mark.parametrize(
    ("graph", "told"),
    [
        ("asks", "Decided: True"),
        ("raises", "graphs.raises failed with KeyError"),
        ("silent", "must return `messages`"),
        ("options", "dry"),
        ("extras", "plain"),
        ("forever", "limit of 3 model calls"),
    ],
)
async def test_a_members_graph(world, graph, told):
    write(world, member(f"graphs.{graph}", "model_calls = 3"))
    world.model.brain = lambda request: Say("Hm.")
    reply = await in_terminal(world, "own", approve=True)
    assert told in reply.answer.text
    assert "secret" not in reply.answer.text
    assert reply.bill.calls == len(world.model.requests) == (3 if graph == "forever" else 0)


async def test_an_agent_from_create_agent_is_a_member(world):
    pytest.importorskip("langchain")
    agent = f"{TOOL}from langchain.agents import create_agent\nagent = create_agent('openai:scripted', [ping])"
    write(world, member("stock.agent") | {"tools/stock.py": agent})
    world.model.brain = lambda request: repeat(request) if request.messages[-1]["role"] == "tool" else call("ping")
    reply = await in_terminal(world, "own")
    assert (reply.answer.text, reply.bill.calls) == ("pong", 2)


@pytest.mark.parametrize("platforms", [["slack"]])
async def test_a_members_graph_is_drawn_billed_and_stopped_by_a_budget(world):
    write(world, member("graphs.forever"))
    world.model.brain = lambda request: Say("Hm. " * 400)
    await world.start(THREADCREW_TEAM="own")
    shown = await world.chat.command("show")
    await world.chat.until(lambda: shown.images)
    assert "guest" in shown.images[0].alt
    await world.chat.command("set budget person 1000", user="admin")
    exchange = await world.ask("Go.")
    assert "budget" in exchange.text
    assert re.search(r"[1-9][\d,.k]* tokens", exchange.answer.footer)
    assert 1 < len(world.model.requests) < 10


@pytest.mark.parametrize("platforms", [["slack"]])
async def test_a_members_interrupt_waits_through_a_restart(world):
    write(world, member("graphs.asks"))
    await world.start(THREADCREW_TEAM="own")
    first = await world.ask("Go.")
    assert "Sign it?" in first.answer.text
    assert "guest" in first.answer.text
    await world.restart()
    assert "Decided: False" in (await world.press(first, first.answer, "Deny")).text


async def test_the_sandbox_cannot_read_the_folder(world, shared_sandbox):
    write(world, CRM)
    outcome = await shared_sandbox.run(f"open({str(world.data / 'tools/crm.py')!r}).read()")
    assert "PermissionError" in outcome.error


async def test_doctor_names_a_grant_of_a_tool_that_its_file_lacks(world):
    write(world, CRM | {"teams/own.toml": 'pattern = "solo"\n[agents.clerk]\ntools = ["crm.balance", "crm.nope"]'})
    with pytest.raises(CrewError, match=r"^own\.toml: there is no tool crm\.nope\.$"):
        await checks.teams(world.settings)
