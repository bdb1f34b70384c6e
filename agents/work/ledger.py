"""What a turn has done so far, filed by place so that it reads the same however the work was timed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from agents.turn import Approval, Source, Work

# A position in a turn's tree of work: a step, its model call, that call's tool call, the step which that starts…
Place = tuple[int, ...]

T = TypeVar("T")


def label(place: Place) -> str:
    return ".".join(map(str, place))


def in_order(filed: Mapping[Place, T]) -> list[T]:
    return [filed[place] for place in sorted(filed)]


@dataclass(frozen=True)
class Made:
    """A file that is kept with the thread."""

    id: int
    name: str
    alt: str | None = None  # Only images have one.
    heading: str = ""  # A chart's kind and title.
    doubted: bool = False  # Something seemed wrong with the attempt that made it.

    def gives_way_to(self, later: "Made") -> bool:
        if not (self.alt and later.alt):
            return self.name == later.name
        return self.doubted or (self.heading or self.alt) == (later.heading or later.alt)


def supersede(earlier: Iterable[Made], later: Iterable[Made]) -> tuple[Made, ...]:
    """The files of two runs at one task, without charts that were plainly redrawn and files that were written again."""
    later = tuple(later)
    return (*(file for file in earlier if not any(map(file.gives_way_to, later))), *later)


@dataclass(frozen=True)
class Result:
    """How a step ended."""

    agent: str
    text: str
    ok: bool = True  # If not, `text` says what went wrong or is lacking.
    code: str = ""  # The last code of the step that worked.
    warnings: tuple[str, ...] = ()  # What `load_table` assumed for that code.
    first_hand: bool = False  # The agent used a tool, and so did more than retell its inputs.
    inputs: tuple["Result", ...] = field(default=(), compare=False, repr=False)
    sources: tuple[Source, ...] = ()
    files: tuple[Made, ...] = ()
    decisions: tuple[Any, ...] = ()  # Plans, hand-offs or requests for a revision: the pattern knows which.


@dataclass
class Ledger:
    steps: dict[Place, str] = field(default_factory=dict)  # Who was given work.
    results: dict[Place, Result] = field(default_factory=dict)
    work: dict[Place, Work] = field(default_factory=dict)
    notices: dict[Place, str] = field(default_factory=dict)  # What the person must be told, whatever the models say.
    approvals: dict[Place, Approval] = field(default_factory=dict)
    previews: dict[str, str] = field(default_factory=dict)  # The turn's new files by name, for later steps.
    barred: dict[str, str] = field(default_factory=dict)  # Why a tool call, known by its digest, may not be made again.

    @property
    def is_bare(self) -> bool:
        """Nothing was found, and no tool may have changed anything."""
        found = any(result.ok and (result.text or result.files) for result in self.results.values())
        return not found and not self.barred
