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
from agents.state import Graph
from agents.tools.plugins import Plugins
from agents.worker import Role, build_worker

READ, WRITE = "read messages", "write answer"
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
    standalone = Standalone(settings, plugins, team.limits)
    builder = Builder(team, partial(_member, team, plugins), READ, WRITE, MessagesState, standalone.context)
    graph = PATTERNS[team.pattern](builder)
    graph.add_node(READ, standalone.read_messages).add_node(WRITE, standalone.write_answer)
    return graph.add_edge(START, READ).add_edge(WRITE, END).compile(checkpointer, name=team.name)


def compile_team(team: Team, plugins: Plugins, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    """The team as a graph that takes a `step` and a `Context`, as the bot runs it and as a larger team nests it."""
    return PATTERNS[team.pattern](Builder(team, partial(_member, team, plugins))).compile(checkpointer, name=team.name)


def _member(team: Team, plugins: Plugins, agent: Agent) -> Graph:
    if agent.team:
        return compile_team(agent.team, plugins)
    if agent.graph:
        return plugin.build_member(agent, plugins)
    if agent.reviewer:
        builder = Builder(team, partial(_member, team, plugins))
        return review.pattern(builder, agent, team.agent(agent.reviewer)).compile(name=f"{agent.name}, reviewed")
    return build_worker(Role(agent))
