"""What a schedule stores as JSON: the code that it keeps, and how it stands. Changing one needs a default."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Input:
    """A file that kept code reads, as it was when the code was kept."""

    name: str  # What the code calls it.
    digest: str
    layout: str = ""  # As in `Stored`.
    pin: int = 0  # The id of the pin that it was.
    address: str = ""  # The link that it came from.
    typed: bool = False  # A person typed that link, so it may be on a private host.
    deleted: bool = False  # Then no run may store its name.

    @property
    def frozen(self) -> bool:
        return not (self.pin or self.address)


@dataclass(frozen=True)
class Script:
    """One run of code."""

    code: str
    shown: bool = True  # False if it is kept only for the files that later ones read.


@dataclass(frozen=True)
class Program:
    scripts: tuple[Script, ...]
    inputs: tuple[Input, ...] = ()
    databases: tuple[str, ...] = ()
    kept_at: float = 0  # On the platform's clock, as the times of pins are.
    notes: tuple[int, ...] = ()  # Those that were in force when it was written, or when it was last read beside them.


@dataclass(frozen=True)
class Plan:
    """What a schedule runs."""

    question: str
    through: int = 0  # The last turn of its thread that explains or corrects the question. 0 if it stands alone.
    program: Program | None = None  # Without one, the question is put to the team.


@dataclass(frozen=True)
class Offer:
    """What a Confirm button stores, exactly as it was shown."""

    cron: str
    plan: Plan
    mends: int = 0  # The schedule whose program it replaces.
    changes: int = 0  # The schedule that gets these times and, unless `times_only`, this plan.
    times_only: bool = False


@dataclass(frozen=True)
class State:
    """What the last run left for the next. It holds none of the run's data."""

    ran_at: float = 0
    posted_in: str = ""  # The thread of the last run's result, and its turn there.
    turn: int = 0
    alerting: bool = False  # The condition held at the last check that ran.
    failing: bool = False  # The last run failed, and that has been said.
    mend_tried: bool = False  # Since the code last worked.
