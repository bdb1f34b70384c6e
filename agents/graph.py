"""A team's LangGraph graph: its pattern, with a subgraph for each member."""

from collections.abc import Callable
from functools import partial
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, MessagesState

from agents.clients import load_extensions
from agents.patterns import network, pipeline, plugin, review, supervisor, tools
from agents.patterns.builder import Builder, TeamGraph
from agents.settings import TeamSettings
from agents.spec import Agent, Team
from agents.standalone import Standalone
from agents.state import Graph, TeamState
from agents.tools.plugins import Plugins
from agents.worker import Role, build_worker

READ, WRITE, RETURN = "read messages", "write answer", "return result"
PATTERNS: dict[str, Callable[[Builder], TeamGraph]] = {
    "supervisor": supervisor.pattern,
    "network": network.pattern,
    "pipeline": pipeline.pattern,
    "solo": pipeline.pattern,
    "tools": tools.pattern,
}


def build_team(name: str, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    """The team as a compiled graph that takes and returns `messages`, configured from the environment.

    It is asynchronous: use `ainvoke` or `astream`. A tool call that needs approval needs a checkpointer too.
    """
    settings = TeamSettings.load()
    plugins, catalog = load_extensions(settings)
    team = catalog.load(name)
    standalone = Standalone(settings, plugins, team)
    builder = Builder(team, partial(_member, plugins), "", READ, WRITE, MessagesState, standalone.context)
    graph = PATTERNS[team.pattern](builder)
    graph.add_node(READ, standalone.read_messages).add_node(WRITE, standalone.write_answer)
    return graph.add_edge(START, READ).add_edge(WRITE, END).compile(checkpointer, name=team.name)


def compile_team(team: Team, plugins: Plugins, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    """The team as a graph that takes a `step` and a `Context`, as the bot runs it."""
    return PATTERNS[team.pattern](Builder(team, partial(_member, plugins))).compile(checkpointer, name=team.name)


def _member(plugins: Plugins, outer: Builder, agent: Agent) -> Graph:
    inner = Builder(agent.team or outer.team, outer.compile_member, f"{outer.node(agent.name)}.")
    if agent.team:
        return _nested(PATTERNS[agent.team.pattern](inner), agent.team.name)
    if agent.graph:
        return _nested(plugin.pattern(inner, agent, plugins), agent.name)
    if agent.reviewer:
        return review.pattern(inner, agent, outer.team.agent(agent.reviewer)).compile(name=f"{agent.name}, reviewed")
    return build_worker(Role(agent))


def _nested(graph: TeamGraph, name: str) -> Graph:
    """Mermaid leaves out a subgraph that has no edge of its own, with all that is inside it."""

    async def hand_back(state: TeamState) -> None:
        pass

    if len(nodes := list(graph.nodes)) == 1:
        graph.add_node(RETURN, hand_back).add_edge(nodes[0], RETURN)
    return graph.compile(name=name)
