"""Agents as tools: the first agent leads, and calls the others as it calls its plain tools."""

from langchain_core.tools import BaseTool, tool
from langgraph.types import Command

from agents.patterns.builder import Builder, TeamGraph
from agents.spec import Agent, find
from agents.state import TeamState, substep
from agents.text import digest
from agents.tools.calls import Effects, Output, Runtime, Text
from agents.worker import Role, build_worker

PROTOCOL = """These of your tools are colleagues:
{roster}
Give each a complete task. Make independent calls in the same reply."""


def pattern(builder: Builder) -> TeamGraph:
    agent, *others = builder.team.members.values()
    tools, members = [_as_tool(builder, other) for other in others], {o.name: builder.member(o) for o in others}
    member = build_worker(Role(agent, PROTOCOL if others else "", tools, others, members, builder.prefix))

    async def lead(state: TeamState) -> Command[str]:
        step = substep(state, agent.name, agent, final=True)
        return builder.finish(await builder.perform(member, step), step["id"])

    graph = builder.new_graph().add_node(builder.node(agent.name), lead, destinations=(builder.end,))
    return graph.add_edge(builder.start, builder.node(agent.name))


def _as_tool(builder: Builder, agent: Agent) -> BaseTool:
    @tool(agent.name, description=f"Give the {agent.name} a task.", response_format="content_and_artifact")
    async def consult(task: Text, runtime: Runtime) -> Output:
        lead, call = runtime.state["step"], runtime.state["call"]
        earlier = sum(bool(find(name, list(builder.team.members))) for name in runtime.state["before"])
        if limit := builder.too_many(earlier + 1):
            raise limit
        runtime.context.announce(lead)
        parent = TeamState(step=lead, results={}, messages=[], plan=[], outcome="")
        step = substep(parent, digest(str(call["id"]))[:8], agent, task, teams=lead["teams"], escalates=True)
        results = await builder.perform(runtime.state["member"], step)
        result = results[step["id"]]
        # The colleague's tool calls join the lead's, so that the evidence keeps the order in which it was made.
        effects: Effects = {
            "announced": True,
            "work": [work for each in results.values() for work in each["work"]],
            "results": {key: each | {"work": []} for key, each in results.items()},
        }
        if result["halt"]:
            effects["halt"] = result["halt"]
        return result["text"] if result["ok"] else f"Failed: {result['text']}", effects

    return consult
