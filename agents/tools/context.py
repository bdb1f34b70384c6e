"""The graph's run-time context: what nodes and tools are given beside the state, and what is never checkpointed."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langgraph.config import get_stream_writer

from agents.conversation import Confidential, Conversation
from agents.databases import Databases, Schema
from agents.events import Event, StepBusy, StepEnded, StepStarted
from agents.meter import Meter
from agents.models import Models
from agents.sandbox import Sandbox
from agents.sandbox.early_run import EarlyRun
from agents.spec import Team
from agents.state import Result, Step
from agents.text import shorten
from agents.tools.mcp import Servers
from agents.tools.plugins import Plugins
from agents.tools.web import Hit, Web
from agents.turn import Grant, Host, Question

MAX_TASK_CHARS = 300  # Of a task as progress shows it.


@dataclass(frozen=True)
class Clients:
    """Shared by all turns."""

    models: Models
    web: Web
    sandbox: Sandbox
    servers: Servers
    plugins: Plugins
    databases: Databases


class Read(NamedTuple):
    """The company's data, as a model was shown it."""

    kind: Confidential
    text: str


@dataclass
class Context:
    clients: Clients
    question: Question
    history: Conversation  # The thread before this question.
    host: Host
    meter: Meter
    team: Team
    grant: Grant  # As the turn began or resumed, for prompts. Each query asks the host again.
    overflows: int = 0  # How often the prompt had to shrink to fit the model. Later calls start at that size.
    schemas: dict[tuple[str, float], Schema] = field(default_factory=dict)  # As shown, by step and room.
    # By query and period.
    early_searches: dict[tuple[str, str], asyncio.Task[list[Hit] | str]] = field(default_factory=dict)
    early_runs: dict[str, EarlyRun[Any] | None] = field(default_factory=dict)  # By step. None if it could not start.
    confidential: list[Read] = field(default_factory=list)  # In this turn.

    def announce(self, step: Step, activity: str = "") -> None:
        """Show the step as a hand-off, and what it is doing now. Repeating this does no harm."""
        write = get_stream_writer()
        write(self._hand_off(step))
        if activity:
            write(StepBusy(step["id"], activity))

    def drop_early_runs(self, *steps: str) -> None:
        for step in steps:
            if early := self.early_runs.pop(step, None):
                early.cancel()

    def progress(self, results: Iterable[Result]) -> Iterator[Event]:
        """The events of finished steps. Their start is repeated, since it may have come before a restart."""
        for result in results:
            if result["announced"]:
                yield from (self._hand_off(result), StepEnded(result["id"], result["ok"]))

    def _hand_off(self, step: Step | Result) -> StepStarted:
        task = " ".join((step["task"] or self.question.text)[: 2 * MAX_TASK_CHARS].split())
        return StepStarted(step["id"], (*step["teams"], step["agent"]), shorten(task, MAX_TASK_CHARS))
