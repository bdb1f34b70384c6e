"""What is stored about a turn. These are written as JSON, so changing one needs a default or a migration."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal

from agents.turn import Answer, Approval, Remark, Usage
from bot.chat.messages import Attachment, Button, Incoming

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
class Bill:
    calls: int = 0
    tokens: int = 0
    cost: float = 0  # Of the calls whose price is known.
    unpriced: int = 0  # Calls whose price is not.

    @classmethod
    def of(cls, usage: Usage) -> "Bill":
        return cls(1, usage.input_tokens + usage.output_tokens, usage.cost or 0, int(usage.cost is None))

    def __add__(self, other: "Bill") -> "Bill":
        return Bill(
            self.calls + other.calls, self.tokens + other.tokens, self.cost + other.cost, self.unpriced + other.unpriced
        )

    @property
    def price(self) -> str:
        known = f"${self.cost:,.2f}" if self.cost >= 0.1 or not self.cost else f"${max(self.cost, 0.0001):.4f}"
        if not self.unpriced:
            return known
        return f"{known} + unknown cost" if self.cost else "cost unknown"


@dataclass(frozen=True)
class Reply:
    """A turn's one final reply, stored before it is sent."""

    answer: Answer
    outcome: Outcome = "answered"
    footer: str = ""
    buttons: tuple[Button, ...] = ()
    bill: Bill = Bill()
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
    journal: dict[str, Any] = field(default_factory=dict)

    @property
    def resumed(self) -> bool:
        return self.attempt > 1
