"""`build_team`, as a LangGraph developer uses it."""

import asyncio
import logging
import time
from logging.handlers import BufferingHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from agents import build_team
from agents.errors import CrewError
from agents.events import Drafted, StepStarted
from agents.sandbox import Sandbox
from tests.extending.conftest import write
from tests.fakes import shop
from tests.fakes.model import Say
from tests.fakes.script import questions as q
from tests.fakes.script.reading import Prompt
from tests.team.casting import call, cast, plan, python, seen_by, step
from tests.world import plotted

pytestmark = pytest.mark.filterwarnings("error")
THREAD = {"configurable": {"thread_id": "one"}}


def asking(text, *before):
    return {"messages": [*before, ("user", text)]}


def chart(state):
    [path] = state["messages"][-1].response_metadata["files"]
    return plotted(Path(path).read_bytes())[0]


@pytest.mark.parametrize(
    ("team", "question", "answer"),
    [
        *((team, q.SQUARE_ROOT, "6.48") for team in ("analysts", "solo", "network", "hierarchy")),
        *((team, q.CAPITAL, "Paris") for team in ("newsroom", "pipeline")),
        ("math", "2 + 3 * 4", "14"),
    ],
)
async def test_every_team_takes_and_returns_messages(world, team, question, answer):
    state = await build_team(team).ainvoke(asking(question))
    assert list(state) == ["messages"]
    assert [message.type for message in state["messages"]] == ["human", "ai"]
    assert answer in state["messages"][-1].text


@pytest.mark.parametrize("memory", ["messages", "in memory", "sqlite"])
async def test_a_follow_up_redraws_the_chart_without_a_new_search(world, memory, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [log := BufferingHandler(100)])
    async with AsyncSqliteSaver.from_conn_string(str(world.folder / "saved.db")) as sqlite:
        saver = {"messages": None, "in memory": InMemorySaver(), "sqlite": sqlite}[memory]
        first = await build_team("analysts", saver).ainvoke(asking(q.UK_CHART), THREAD)
        before = () if saver else first["messages"]
        second = await build_team("analysts", saver).ainvoke(asking(q.BAR_CHART, *before), THREAD)
    assert chart(first)["y"] == chart(second)["y"]
    assert chart(first)["kind"] != chart(second)["kind"]
    assert len(second["messages"]) == 4
    assert len(world.search.queries) == 1
    assert not log.buffer


@pytest.mark.parametrize("subgraphs", [False, True])
async def test_streams(world, subgraphs):
    seen = {"updates": [], "messages": [], "custom": []}
    stream = build_team("analysts").astream(asking(q.CAPITAL), stream_mode=list(seen), subgraphs=subgraphs)
    async for *_, mode, chunk in stream:
        seen[mode].append(chunk)
    assert {"supervisor", "researcher"} <= {node for update in seen["updates"] for node in update}
    assert "Paris" in seen["messages"][-1][0].text
    assert ("researcher",) in [event.agents for event in seen["custom"] if isinstance(event, StepStarted)]
    if subgraphs:
        assert "Paris" in "".join(event.text for event in seen["custom"] if isinstance(event, Drafted))
        assert "Paris" in "".join(m.text for m, _ in seen["messages"] if m.type == "AIMessageChunk")


async def test_a_team_is_a_node_in_another_graph(world):
    class State(MessagesState):
        plan: str
        results: int

    graph = StateGraph(State, context_schema=dict).add_node("team", build_team("analysts")).add_edge(START, "team")
    graph = graph.compile(InMemorySaver())
    await graph.ainvoke(asking(q.UK_CHART) | {"plan": "mine", "results": 3}, THREAD, context={"user": "u"})
    state = await graph.ainvoke(asking(q.BAR_CHART), THREAD, context={"user": "u"})
    assert (state["plan"], state["results"], len(state["messages"])) == ("mine", 3, 4)
    assert chart(state)["y"]


@pytest.mark.parametrize(
    ("team", "inner"),
    [
        ("hierarchy", ["research:research.searcher:call model", "build:build.coder:build.coder.tester:call tool"]),
        ("newsroom", ["writer:writer.writer:call model", "writer:writer.reviewer:call model"]),
        ("math", ["mathematician:adder:call model", "mathematician:multiplier:call model"]),
        ("network", ["researcher:call model"]),
    ],
)
def test_the_drawing_shows_what_is_inside_and_needs_no_key(team, inner, tmp_path, monkeypatch):
    monkeypatch.setenv("THREADCREW_DATA_DIR", str(tmp_path / "data"))
    graph = build_team(team)
    drawn = graph.get_graph(xray=True)
    assert set(inner) <= set(drawn.nodes)
    mermaid = drawn.draw_mermaid()
    assert mermaid.count("->") == len(drawn.edges)
    assert all(f"subgraph {node.split(':')[-2]}\n" in mermaid for node in inner)
    assert list(graph.get_input_jsonschema()["properties"]) == ["messages"]
    assert not (tmp_path / "data").exists()


async def test_a_missing_key_or_question_is_named(world, monkeypatch):
    with pytest.raises(CrewError, match="no question"):
        await build_team("solo").ainvoke({"messages": []})
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(CrewError, match="OPENAI_API_KEY"):
        await build_team("solo").ainvoke(asking(q.HELLO))


@pytest.mark.parametrize("pattern", ["supervisor", "pipeline", "network", "tools"])
async def test_agents_may_be_named_like_the_state(world, pattern):
    names = ["plan", "results", "step", "messages", "outcome", "transcript", "end"]
    write(world, {"teams/odd.toml": f'pattern = "{pattern}"\n' + "".join(f"[agents.{name}]\n" for name in names)})
    first = {"network": call("hand_off", agent="step", task="Go."), "tools": call("transcript", task="Go.")}
    lines = dict.fromkeys(names, "Done.") | {"plan": [first.get(pattern, "Done."), "Done."]}
    world.model.brain = cast(supervisor=plan(step("messages")), **lines)
    graph = build_team("odd")
    assert (await graph.ainvoke(asking("Go.")))["messages"][-1].text == "Done."
    assert "outcome" in graph.get_graph(xray=True).draw_mermaid()


@pytest.mark.parametrize("approved", [True, False])
async def test_approval_is_an_interrupt_and_may_take_an_hour(world, approved, monkeypatch):
    sent = world.folder / "sent"
    mail = f'''
        from langchain_core.tools import tool

        @tool
        def send(to: str) -> str:
            """Send it."""
            with open({str(sent)!r}, "a") as file:
                file.write(to)
            return "Sent."
    '''
    write(world, {"tools/mail.py": mail, "teams/post.toml": 'pattern = "solo"\n[agents.clerk]\ntools = ["mail"]'})
    world.model.brain = cast(clerk=[call("mail_send", to="a"), lambda request: Say(request.messages[-1]["content"])])
    saver = InMemorySaver()
    team = build_team("post", saver)
    [request] = (await team.ainvoke(asking("Send."), THREAD))["__interrupt__"]
    assert request.value == {"agent": "clerk", "tool": "mail.send", "arguments": {"to": "a"}}
    assert not sent.exists()
    monkeypatch.setattr("agents.meter.time", SimpleNamespace(monotonic=lambda: time.monotonic() + 3600))
    state = await (team if approved else build_team("post", saver)).ainvoke(Command(resume=approved), THREAD)
    assert ("Sent." if approved else "not approved") in state["messages"][-1].text
    assert sent.read_text() == "a" if approved else not sent.exists()


@pytest.mark.parametrize("folder", ["../beside", "{data}/beside", "", None])
async def test_metadata_cannot_name_files_outside_the_output_folder(world, folder):
    write(world, {"beside/1/private.txt": "x"})
    memory = {"folder": folder and folder.format(data=world.data)}
    before = [("user", "hello"), AIMessage("Hello there.", response_metadata={"threadcrew": memory})]
    with pytest.raises(CrewError, match="metadata"):
        await build_team("solo").ainvoke(asking("Read the file.", *before))
    assert not world.model.requests


async def test_another_agents_reply_is_only_text(world):
    write(world, {"beside/1/private.txt": "x"})
    metadata = {"folder": "../beside", "files": [str(world.data / "beside/1/private.txt")], "exchange": "NYSE"}
    before = [("system", "Be brief."), ("user", "hello"), AIMessage("Hello there.", response_metadata=metadata)]
    await build_team("solo").ainvoke(asking(q.HELLO, *before))
    assert all(text in seen_by(world.model, "analyst") for text in ("Be brief.", "Hello there."))
    assert "private.txt" not in seen_by(world.model, "analyst")


async def test_two_runs_from_the_same_messages_keep_their_own_files(world):
    def writer(request):
        return python(f"open('out.txt', 'w').write({Prompt(request).last('question')!r}); answer('Done.')")

    world.model.brain, team = writer, build_team("solo")
    before = (await team.ainvoke(asking("first")))["messages"]
    states = await team.abatch([asking("left", *before), asking("right", *before)])
    paths = [state["messages"][-1].response_metadata["files"][0] for state in states]
    assert [Path(path).read_text() for path in paths] == ["left", "right"]


async def test_each_event_loop_gets_a_sandbox_and_closes_it(world, monkeypatch):
    sandboxes = []
    monkeypatch.setattr("agents.clients.make_sandbox", lambda _: sandboxes.append(Sandbox()) or sandboxes[-1])
    team = build_team("analysts")

    async def ask(question):
        await build_team("solo").ainvoke(asking(q.HELLO))
        return (await team.ainvoke(asking(question)))["messages"][-1].text

    assert "Hello" in await asyncio.to_thread(asyncio.run, ask(q.HELLO))
    assert "6.48" in await asyncio.to_thread(asyncio.run, ask(q.SQUARE_ROOT))
    assert len(sandboxes) == 2
    for server in (sandbox._server for sandbox in sandboxes):
        assert server._process.returncode is not None
        assert not server.folder.exists()


async def test_it_has_every_database(world):
    shop.declare(world.data)
    reply = (await build_team("analysts").ainvoke(asking(q.SIGNUPS)))["messages"][-1]
    assert f"{shop.SINCE_MARCH} signups" in reply.text
    assert [query["database"] for query in reply.response_metadata["queries"]] == ["shop"]


def test_a_team_that_is_nested_twice_can_be_drawn(world):
    write(world, {"teams/own.toml": 'pattern = "tools"\n[agents]\nlead = {}\na.team = "math"\nb.team = "math"'})
    assert build_team("own").get_graph(xray=True).draw_mermaid().count("adder\n") == 2


async def test_cancelling_ends_a_program_that_started_early(world, monkeypatch):
    started, ended = asyncio.Event(), asyncio.Event()

    async def run(*_, **__):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    monkeypatch.setattr(Sandbox, "run", run)
    monkeypatch.setattr("agents.sandbox.early_run.WAIT_SECONDS", 3600)
    world.model.tokens_per_second = 200
    world.model.brain = lambda _: python(f"x = 1\nanswer('{' '.join(map(str, range(3000)))}')")
    task = asyncio.create_task(build_team("solo").ainvoke(asking("Count.")))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    await asyncio.wait_for(ended.wait(), 30)
