"""What a team writes to the graph's custom stream while it works."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StepStarted:
    """A hand-off. `step` is unique in the turn and the same after a restart. It may be reported again."""

    step: str
    agents: tuple[str, ...]  # Outermost first: ("research", "searcher") inside a nested team.
    task: str


@dataclass(frozen=True)
class StepBusy:
    """What a step is doing now, in a few words such as "running code". Never the answer's text."""

    step: str
    activity: str


@dataclass(frozen=True)
class StepEnded:
    step: str
    ok: bool


@dataclass(frozen=True)
class Drafted:
    """More of the text that is expected to become the answer."""

    text: str


@dataclass(frozen=True)
class DraftDropped:
    """The text drafted so far is not the answer after all: a tool call followed it, or the stream was cut."""


Event = StepStarted | StepBusy | StepEnded | Drafted | DraftDropped
