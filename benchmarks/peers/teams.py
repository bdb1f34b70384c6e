"""The peers' graphs, each on the stock SQLite saver."""

from collections import defaultdict
from contextlib import asynccontextmanager
from itertools import takewhile
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph_supervisor import create_supervisor
from langgraph_supervisor.handoff import create_forward_message_tool

from agents.databases import Databases
from agents.files import LocalFile
from agents.sandbox import Sandbox
from agents.text import block
from agents.tools.sql import SCHEMA_CHARS
from benchmarks.peers.workers import Services, Thread, Workers, current


def supervisor(model, services, saver, *, edits=False, **options):
    """As its README's quickstart has it."""
    workers = Workers(model, services, edits=edits)
    roster = "".join(f"\n- {name}: {description}" for name, description in workers.descriptions.items())
    prompt = workers.supervisor_prompt(f" Your team:{roster}")
    graph = create_supervisor(list(workers.agents.values()), model=model, prompt=prompt, **options)
    return graph.compile(checkpointer=saver)


def lean_supervisor(model, services, saver, **options):
    """With every option that it documents for saving tokens or time."""
    options |= {"add_handoff_messages": False, "parallel_tool_calls": True}
    return supervisor(model, services, saver, tools=[create_forward_message_tool("supervisor")], **options)


def editing_supervisor(model, services, saver):
    """Given our `edit_python`, and the workers' whole history, without which the coder never sees its last program."""
    return lean_supervisor(model, services, saver, edits=True, output_mode="full_history")


def subagents(model, services, saver):
    """The basic implementation in LangChain's guide: a tool for each worker, which is given a query and no more."""
    workers = Workers(model, services)

    def as_tool(name):
        @tool(name, description=workers.descriptions[name])
        async def call(query: str):
            return await _ask(workers.agents[name], query)

        return call

    tools = list(map(as_tool, workers.agents))
    return create_agent(model, tools, system_prompt=workers.supervisor_prompt(), checkpointer=saver)


def hand_tuned(model, services, saver):
    """Subagents whose `final` results are the reply. Code, not a model, hands on the question and the findings."""
    workers = Workers(model, services, direct=True)

    def as_tool(name):
        @tool(name, description=workers.descriptions[name], response_format="content_and_artifact")
        async def call(query: str, runtime: ToolRuntime, final: bool = False):
            findings, latest_first = "", runtime.state["messages"][::-1]
            if name == "coder":
                findings = next((m.text for m in latest_first if m.type == "tool" and m.name == "researcher"), "")
                question = next(m.text for m in latest_first if m.type == "human")
                query = f"{findings}\n{block('question', question)}\n{query}"
            result = await _ask(workers.agents[name], query)
            return result, f"{result}\n\n{findings}".strip() if final else None

        return call

    @before_model(can_jump_to=["end"])
    def end_when_final(state, runtime):
        return {"jump_to": "end"} if _final_results(state["messages"]) else None

    prompt = workers.supervisor_prompt(" Set `final` when the results answer the person.")
    tools = list(map(as_tool, workers.agents))
    return create_agent(model, tools, system_prompt=prompt, middleware=[end_when_final], checkpointer=saver)


TEAMS = {build.__name__: build for build in (supervisor, lean_supervisor, editing_supervisor, subagents, hand_tuned)}


async def _ask(agent, query):
    return (await agent.ainvoke({"messages": [("user", query)]}))["messages"][-1].text


def _final_results(messages):
    results = takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))
    return "\n\n".join([result.artifact for result in results if result.artifact][::-1])


@asynccontextmanager
async def team(name, model):
    sandbox = Sandbox()  # Its fork server ends when this process does.
    sandbox.start()
    databases, threads = Databases.load(Path("data", "databases.toml")), defaultdict(Thread)
    schema = (await databases.describe(databases.names, "", SCHEMA_CHARS)).text if databases.names else ""
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        graph = TEAMS[name](model, Services(sandbox, databases, schema), saver)

        async def answer(question, key, uploads):
            current.set(thread := threads[key])
            thread.charts = []
            for file_name, data in uploads:
                thread.files.append(file := LocalFile(file_name, Path(f"{key}-{file_name}").absolute()))
                file.path.write_bytes(data)
                thread.profiles += f"{file_name}: {(await sandbox.inspect(file)).profile}\n"
            state = await graph.ainvoke({"messages": [("user", question)]}, {"configurable": {"thread_id": key}})
            return _final_results(state["messages"]) or state["messages"][-1].text, thread.charts

        yield answer
