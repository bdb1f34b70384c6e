"""The peers' graphs, each on the stock SQLite saver."""

from contextlib import asynccontextmanager
from itertools import takewhile

from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph_supervisor import create_supervisor
from langgraph_supervisor.handoff import create_forward_message_tool

from agents.sandbox import Sandbox
from agents.text import block
from benchmarks.peers.workers import Workers, charts


def supervisor(model, sandbox, saver, **options):
    """As its README's quickstart has it."""
    workers = Workers(model, sandbox)
    roster = "".join(f"\n- {name}: {description}" for name, description in workers.descriptions.items())
    prompt = workers.supervisor_prompt(f" Your team:{roster}")
    graph = create_supervisor(list(workers.agents.values()), model=model, prompt=prompt, **options)
    return graph.compile(checkpointer=saver)


def lean_supervisor(model, sandbox, saver):
    """With every option that it documents for saving tokens or time."""
    forward = create_forward_message_tool("supervisor")
    return supervisor(model, sandbox, saver, tools=[forward], add_handoff_messages=False, parallel_tool_calls=True)


def subagents(model, sandbox, saver):
    """The basic implementation in LangChain's guide: a tool for each worker, which is given a query and no more."""
    workers = Workers(model, sandbox)

    def as_tool(name):
        @tool(name, description=workers.descriptions[name])
        async def call(query: str):
            return await _ask(workers.agents[name], query)

        return call

    tools = list(map(as_tool, workers.agents))
    return create_agent(model, tools, system_prompt=workers.supervisor_prompt(), checkpointer=saver)


def hand_tuned(model, sandbox, saver):
    """Subagents whose `final` results are the reply. Code, not a model, hands on the question and the findings."""
    workers = Workers(model, sandbox, direct=True)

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


TEAMS = {build.__name__: build for build in (supervisor, lean_supervisor, subagents, hand_tuned)}


async def _ask(agent, query):
    return (await agent.ainvoke({"messages": [("user", query)]}))["messages"][-1].text


def _final_results(messages):
    results = takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))
    return "\n\n".join([result.artifact for result in results if result.artifact][::-1])


@asynccontextmanager
async def team(name, model):
    sandbox = Sandbox()  # Its fork server ends when this process does.
    sandbox.start()
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        graph = TEAMS[name](model, sandbox, saver)

        async def answer(question, thread):
            charts.set([])
            state = await graph.ainvoke({"messages": [("user", question)]}, {"configurable": {"thread_id": thread}})
            return _final_results(state["messages"]) or state["messages"][-1].text, charts.get()

        yield answer
