"""Peers that hand work to each other. Only a tool call passes it on and only a reply ends it, never a phrase."""

from typing import Annotated

from langchain_core.tools import BaseTool, ToolException, tool
from langgraph.types import Command
from pydantic import WithJsonSchema

from agents.errors import LimitReached
from agents.patterns.builder import Builder, Node, TeamGraph
from agents.spec import Agent, find, suggest
from agents.state import TeamState, children, substep
from agents.tools.calls import Output, Text, finish
from agents.worker import Role, build_worker

MAX_SAME_HAND_OFFS = 2  # Going back once for something missing is teamwork. A third time is a loop.

PROTOCOL = """Your colleagues:
{roster}
Do your part. If some of the question is left that a colleague can do, such as a chart that you cannot draw, call \
hand_off with all that you found: they cannot see your tool results. If not, your reply ends the work."""


def pattern(builder: Builder) -> TeamGraph:
    graph, members = builder.new_graph(), builder.team.members

    async def last_active(state: TeamState) -> str:
        exchanges = (await builder.context(state["step"])).history.get("exchanges", [])
        last = next((exchange["agent"] for exchange in reversed(exchanges) if "agent" in exchange), "")
        return builder.node(last if last in members else next(iter(members)))

    graph.add_conditional_edges(builder.start, last_active, [builder.node(name) for name in members])
    for name, agent in members.items():
        peers = [peer for peer in members.values() if peer is not agent]
        destinations = (*(builder.node(peer.name) for peer in peers), builder.end)
        graph.add_node(builder.node(name), _peer(builder, agent, peers), destinations=destinations)
    return graph


def _peer(builder: Builder, agent: Agent, peers: list[Agent]) -> Node:
    member = build_worker(Role(agent, PROTOCOL, [_hand_off([peer.name for peer in peers])], peers))

    async def take_over(state: TeamState) -> Command[str]:
        earlier = children(state["step"]["id"], state["results"])
        if limit := builder.too_many(len(earlier) + 1):
            return builder.stop(state, {}, limit)
        task = earlier[-1]["decisions"][0]["task"] if earlier else None
        inputs = [result["id"] for result in earlier if result["text"]]
        step = substep(state, len(earlier) + 1, agent, task, inputs, final=True, passes_on=True)
        results = await builder.perform(member, step)
        result = results[step["id"]]
        if not result["ok"] or not result["decisions"]:
            return builder.finish(results, step["id"])
        peer = result["decisions"][0]["agent"]
        hand_offs = [(each["agent"], each["decisions"][0]["agent"]) for each in earlier]
        if hand_offs.count((agent.name, peer)) >= MAX_SAME_HAND_OFFS:
            loop = f"The {agent.name} and the {peer} kept handing the work back and forth. Ask in other words."
            return builder.stop(state, results, LimitReached(loop))
        return Command(update={"results": results}, goto=builder.node(peer))

    return take_over


def _hand_off(peers: list[str]) -> BaseTool:
    names = WithJsonSchema({"type": "string", "enum": peers})

    @tool(response_format="content_and_artifact")
    async def hand_off(task: Text, agent: Annotated[Text, names] = "", findings: Text = "") -> Output:
        """Pass the work to a colleague."""
        if not (peer := peers[0] if len(peers) == 1 and not agent else find(agent, peers)):
            raise ToolException(f"There is no colleague {agent[:40]!r}. {suggest(agent, peers)}")
        text, effects = finish(findings, decision={"agent": peer, "task": task or "Carry on with the question."})
        return text, effects | {"announced": True}

    return hand_off
