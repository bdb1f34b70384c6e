"""What a pattern is given to build its graph with."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command

from agents.errors import LimitReached
from agents.meter import limit_reached
from agents.results import halted
from agents.spec import Agent, Team
from agents.state import Graph, Result, Step, TeamState, new_result
from agents.tools.context import Context
from agents.tools.person import may_stay_silent

# What a team's result has of its last member's.
SHARED = ("ok", "halt", "sources", "figures", "code", "files", "choices", "silent")

TeamGraph = StateGraph[TeamState, Any, Any, Any]


class Node(Protocol):
    async def __call__(self, state: TeamState) -> Command[str]: ...


async def _given_context(step: Step) -> Context:
    return get_runtime(Context).context


@dataclass(frozen=True)
class Builder:
    team: Team
    compile_member: Callable[["Builder", Agent], Graph]
    prefix: str = ""  # The names of the members that this team is nested in, each followed by a dot.
    start: str = START  # The node that leads into the pattern.
    end: str = END  # The node that follows it.
    interface: type = TeamState  # The graph's input and output.
    context: Callable[[Step], Awaitable[Context]] = _given_context

    def new_graph(self) -> TeamGraph:
        return StateGraph(TeamState, input_schema=self.interface, output_schema=self.interface)

    def node(self, name: str) -> str:
        """The name for an agent's node. Mermaid refuses a graph in which two subgraphs, at any depth, share a name."""
        return self.prefix + name

    def member(self, agent: Agent) -> Graph:
        """A worker, an author with its reviewer, a team or the operator's graph."""
        return self.compile_member(self, agent)

    async def perform(self, member: Graph, step: Step) -> dict[str, Result]:
        """Run a member's graph. The step's own result comes first, under its id, then those of the steps inside it."""
        context = await self.context(step)
        if step["announced"] and not may_stay_silent(context, step):
            context.announce(step)
        state = await member.ainvoke({"step": step}, context=context)
        results: dict[str, Result] = state["results"]
        outcome = results[state["outcome"]]
        if outcome["id"] != step["id"]:
            shared = {key: value for key, value in outcome.items() if key in SHARED}
            outcome = new_result(step, outcome["text"], counts=False, **shared)
        results = {step["id"]: outcome} | results
        for event in () if outcome["silent"] else context.progress(results.values()):
            get_stream_writer()(event)
        return results

    def finish(self, results: dict[str, Result], outcome: str) -> Command[str]:
        """End the team's work, adding `results` to the state. `outcome` is the id of the one that is its reply."""
        return Command(update={"results": results, "outcome": outcome}, goto=self.end)

    def stop(self, state: TeamState, results: dict[str, Result], reason: LimitReached) -> Command[str]:
        """End the whole turn."""
        stopped = new_result(state["step"], ok=False, counts=False, halt=halted(reason))
        return self.finish(results | {stopped["id"]: stopped}, stopped["id"])

    def too_many(self, steps: int) -> LimitReached | None:
        limit = self.team.limits.steps
        return limit_reached(f"limit of {limit} steps", "steps") if steps > limit else None
