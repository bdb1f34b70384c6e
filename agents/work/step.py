"""A piece of work given to one agent, and what has been gathered for it so far."""

import asyncio
from dataclasses import dataclass, field

from agents.events import StepBusy, StepEnded, StepStarted
from agents.spec import Agent
from agents.text import shorten
from agents.turn import Source
from agents.work.ledger import Made, Place, Result, label
from agents.work.run import Run

MAX_TASK_CHARS = 300  # Of a task as progress shows it.


@dataclass
class Step:
    run: Run
    place: Place
    teams: tuple[str, ...]  # The nested teams that it is in, outermost first.
    agent: Agent
    task: str | None = None  # None for an agent that takes the person's question itself.
    inputs: tuple[Result, ...] = ()
    queries: tuple[str, ...] = ()
    note: str = ""  # Said last, rather than in the system prompt, which stays the same so that it can be cached.
    final: bool = False  # Its text is expected to be the answer.
    drafts: bool = True  # If so, it may be shown as it is written.
    passes_on: bool = False  # Its pattern tells it what to do with work that is not its own.
    escalates: bool = False  # Someone above it can act on what it lacks.

    sources: dict[str, Source] = field(default_factory=dict)
    figures: dict[str, set[str]] = field(default_factory=dict)  # What each source held, by its address.
    files: tuple[Made, ...] = ()
    code: str = ""
    warnings: tuple[str, ...] = ()
    output: str = ""  # What code or a remote tool last gave, in case the step is cut short.
    shown: set[str] = field(default_factory=set)  # Passages and warnings that the model has been given.
    coding: asyncio.Lock = field(default_factory=asyncio.Lock)  # Code runs in order, since it may read earlier files.
    started: bool = False

    def start(self) -> None:
        """Announce the step, once. An agent that just answers is never announced."""
        if not self.started:
            self.started = True
            self.run.ledger.steps[self.place] = self.agent.name
            task = " ".join((self.task or self.run.question.text)[: 2 * MAX_TASK_CHARS].split())
            task = shorten(task, MAX_TASK_CHARS)
            self.run.host.emit(StepStarted(label(self.place), (*self.teams, self.agent.name), task))

    def busy(self, activity: str) -> None:
        self.start()
        self.run.host.emit(StepBusy(label(self.place), activity))

    def end(self, ok: bool) -> None:
        if self.started:
            self.run.host.emit(StepEnded(label(self.place), ok))
