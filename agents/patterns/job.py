"""A team at work on one question or task. It is the graph's context, so none of it is ever checkpointed."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.errors import LimitReached, ModelError
from agents.patterns.review import reviewed
from agents.spec import Agent, Team
from agents.tools.tool import Tool
from agents.turn import Answer
from agents.work.ledger import Result
from agents.work.run import Run, over
from agents.work.step import Step
from agents.work.worker import work


@dataclass
class Assignment:
    """A step of a supervisor's plan, which later steps can wait for."""

    step: Step
    after: Sequence["Assignment"]
    replies: bool  # Its result, if good, is that of the whole team.
    result: Result | None = None
    halt: Exception | None = None
    over: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Job:
    run: Run
    team: Team
    enter: Callable[["Job"], Awaitable[None]]  # Runs a nested team's graph.
    outer: Step | None = None  # The step that this team does for a larger one.
    plans: list[list[Assignment]] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    outcome: Result | None = None
    answer: Answer | None = None  # Only the outermost job has one.
    _places: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    _steps: int = 0

    def step(self, agent: Agent, task: str | None = None, inputs: Sequence[Result] = (), **more: Any) -> Step:
        """A new step. Without a `task` it takes whatever the team was asked. Call it in an order that replays."""
        outer = self.outer
        step = Step(self.run, (next(self._places),), (), agent, task, tuple(inputs), **more)
        if outer:
            step.place, step.teams = outer.place + step.place, (*outer.teams, outer.agent.name)
            step.inputs, step.final = outer.inputs + step.inputs, step.final and outer.final
            if task is None:
                step.task, step.queries, step.escalates = outer.task, outer.queries, outer.escalates
        return step

    def count_steps(self, more: int = 1) -> None:
        self._steps += more
        if self._steps > self.team.limits.steps:
            raise over(f"limit of {self.team.limits.steps} steps", "steps")

    async def perform(self, step: Step, protocol: str = "", extra: Sequence[Tool] = ()) -> Result:
        """Have a member do a step, be it one agent, an agent and its reviewer, or a whole team."""
        if step.agent.team:
            return await self._nested(step, step.agent.team)
        if step.agent.reviewer:
            return await reviewed(step, self.team.agent(step.agent.reviewer), self.team.limits.revisions)
        result = self.run.ledger.results[step.place] = await work(step, protocol, extra)
        return result

    async def _nested(self, step: Step, team: Team) -> Result:
        job = Job(self.run, team, self.enter, step)
        step.start()
        try:
            await self.enter(job)
        except (LimitReached, ModelError):
            step.end(ok=False)
            raise
        assert job.outcome
        step.end(job.outcome.ok)
        return job.outcome


Move = Result | str | Sequence[Assignment]  # The team's result, the node to go to, or a plan to carry out.
Act = Callable[[Job, int], Awaitable[Move]]  # The number is the node's step in the plan, where there is one.


@dataclass(frozen=True)
class Pattern:
    """A graph: what each node does, where it may lead, and which one starts."""

    nodes: Mapping[str, Act]
    edges: Mapping[str, Sequence[str]]
    first: str | Callable[[Job], str]


def roster(agents: Sequence[Agent]) -> str:
    return "\n".join(
        f"- {a.name}: {a.description or (a.team.description if a.team else a.prompt[:200])}" for a in agents
    )
