"""What is stored about a turn. These are written as JSON, so changing one needs a default or a migration."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from agents.turn import Answer, Approval, Remark
from bot.core.bill import Bill
from bot.core.messages import Attachment, Button, Incoming

Kind = Literal[
    "question",
    "note",  # Said in the thread, but not to us.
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
]
Outcome = Literal["answered", "partial", "stopped", "refused", "failed"]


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
    decisions: dict[str, bool] = field(default_factory=dict)  # By the approval's key.
    markers: dict[str, str] = field(default_factory=dict)

    @property
    def resumed(self) -> bool:
        return self.attempt > 1
