"""Compiles a team's pattern into a LangGraph graph.

The state is only the conversation. A turn adds its question as the graph's input, and the node that finishes adds the
answer, so there are no nodes for bookkeeping and a greeting runs just one.
"""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt

from agents.errors import LimitReached, ModelError
from agents.memory.conversation import State, before
from agents.patterns import network, pipeline, supervisor, tools
from agents.patterns.job import Act, Job, Pattern
from agents.spec import Team
from agents.work.ledger import Result, in_order
from agents.work.reply import conclude
from agents.work.run import Waiting

PATTERNS: dict[str, Callable[[Team], Pattern]] = {
    "supervisor": supervisor.pattern,
    "network": network.pattern,
    "pipeline": pipeline.pattern,
    "solo": pipeline.pattern,
    "tools": tools.pattern,
}

Graph = CompiledStateGraph[State, Job, State, State]


def compile_team(team: Team, checkpointer: BaseCheckpointSaver[Any] | Literal[False]) -> Graph:
    pattern = PATTERNS[team.pattern](team)
    graph = StateGraph(State, context_schema=Job)
    for name, act in pattern.nodes.items():
        graph.add_node(name, _node(act), destinations=tuple(pattern.edges[name]))
    if isinstance(first := pattern.first, str):
        graph.add_edge(START, first)
    else:

        async def choose(state: State, runtime: Runtime[Job]) -> str:
            return first(_job(state, runtime))

        graph.add_conditional_edges(START, choose, list(pattern.nodes))
    return graph.compile(checkpointer, name=team.name)


def _job(state: State, runtime: Runtime[Job]) -> Job:
    job = runtime.context
    if not job.outer and not job.run.history:
        job.run.history = before(state["conversation"], job.run.question.turn)
    return job


def _node(act: Act) -> Callable[..., Awaitable[Command[str]]]:
    async def node(state: State, runtime: Runtime[Job]) -> Command[str]:
        job, index = (runtime.context, state) if isinstance(state, int) else (_job(state, runtime), 0)
        try:
            move = await act(job, index)
        except (Waiting, LimitReached, ModelError) as halt:
            if job.outer or (isinstance(halt, ModelError) and job.run.ledger.is_bare):
                raise
            if isinstance(halt, Waiting):
                # The turn is resumed by replay, which finds the decisions in the journal.
                interrupt([approval.key for approval in in_order(job.run.ledger.approvals)])
            return _finish(job, None, str(halt))
        if isinstance(move, Result):
            job.outcome = move
            return Command() if job.outer else _finish(job, move)
        if isinstance(move, str):
            return Command(goto=move)
        return Command(goto=[Send(assignment.step.agent.name, index) for index, assignment in enumerate(move)])

    return node


def _finish(job: Job, last: Result | None, reason: str | None = None) -> Command[str]:
    job.answer, change = conclude(job.run, last, reason)
    return Command(update={"conversation": change})
