"""What is stored as JSON about a turn, a note or a pin. Changing one needs a default or a migration."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal, NamedTuple

from agents.files import Report
from agents.turn import Answer, Approval, Remark
from bot.core.bill import Bill
from bot.core.messages import Attachment, Button, Deletion, Incoming
from bot.storage.programs import Offer

Kind = Literal[
    "question",
    "note",  # Said in the thread, but not to us.
    "deleted",  # All that is left of a deleted message.
    "purge",  # Erases what was made from a deleted or edited message.
    "help",
    "stop",
    "retry",
    "show work",
    "export",
    "forget",
    "erase",  # A confirmed `forget`.
    "rerun",
    "schedule",
    "confirm schedule",
    "fire",  # A schedule's time has come.
    "report",  # Opens the thread of a run of kept code with its result.
    "remember",  # The button under a proposed note.
    "pin",
    "replace pin",
    "pin removed",  # Tells a schedule's owner.
]
ANSWERING: tuple[Kind, ...] = ("question", "retry", "rerun", "report")
Outcome = Literal["answered", "partial", "stopped", "refused", "failed"]


class Scope(NamedTuple):
    """Whom notes and pins belong to. An empty `channel` is the whole workspace."""

    workspace: str
    channel: str

    @classmethod
    def of(cls, workspace: str, channel: str) -> "Scope":
        """In the terminal each thread is a channel with its own settings, but all are one person's."""
        return cls(workspace, workspace if workspace == "terminal" else channel)


@dataclass(frozen=True)
class Note:
    text: str
    author: str
    author_name: str
    at: float
    everywhere: bool = False  # It is the workspace's.
    id: int = 0


@dataclass(frozen=True)
class ProposedNote:
    text: str
    replaces: int | None = None  # A note's id.


@dataclass(frozen=True)
class Pin:
    name: str
    digest: str
    thread: str  # Where it was uploaded.
    uploaded_at: float
    author: str  # Who pinned it.
    author_name: str
    message: str = ""  # The id of the message that brought it. Empty for what a tool fetched.
    attachment: str = ""  # Its name in that message, or its archive's. Empty for a link or a pasted table.
    report: Report | None = None
    id: int = 0


@dataclass(frozen=True)
class FormerPin:
    """Recorded on an upload that must not stand for its pin again."""

    pin: Pin  # As it was, without its report.
    reason: Literal["replaced", "deleted"]
    likeness: tuple[str, ...] = ()  # `Stored.likeness`, once the upload's name and columns have been erased.


@dataclass(frozen=True)
class Brief:
    """What a question began with, kept so that it ends on the same terms after a restart or a switch of team."""

    team: str  # The whole team, as JSON.
    model: str | None
    text: str
    today: date
    remarks: tuple[Remark, ...] = ()
    earlier_files: tuple[Attachment, ...] = ()


@dataclass(frozen=True)
class Reply:
    """A turn's one final reply, stored before it is sent."""

    answer: Answer
    outcome: Outcome = "answered"
    footer: str = ""
    buttons: tuple[Button, ...] = ()
    bill: Bill = field(default_factory=Bill)
    asked: str = ""  # The question that the team or its code answered; empty for any other reply.
    notes: tuple[Note, ...] = ()  # In force when it was written.
    pins: tuple[Pin, ...] = ()  # Those that it used, without their reports.
    seen_pins: tuple[Pin, ...] = ()  # Others that it may hold something of.
    proposed: tuple[ProposedNote, ...] = ()  # As shown. Its button stores exactly these.
    offer: Offer | None = None  # The schedule that its Confirm button stores.

    @property
    def all_pins(self) -> tuple[Pin, ...]:
        return (*self.pins, *self.seen_pins)

    @classmethod
    def plain(cls, text: str, outcome: Outcome = "answered", buttons: tuple[Button, ...] = ()) -> "Reply":
        return cls(Answer(text), outcome, buttons=buttons)


@dataclass(frozen=True)
class Turn:
    id: int
    kind: Kind
    message: Incoming
    attempt: int = 0  # Rises with every claim; only its latest holder may write.
    crashes: int = 0  # Since it last made progress.
    stop_reason: str | None = None
    brief: Brief | None = None
    approvals: tuple[Approval, ...] | None = None
    reply: Reply | None = None
    created_at: float = 0
    deletion: Deletion | None = None  # Of a purge.
    decisions: dict[str, bool] = field(default_factory=dict)  # By the approval's key.
    markers: dict[str, str] = field(default_factory=dict)

    @property
    def resumed(self) -> bool:
        return self.attempt > 1
