"""What a caller asks of a model, and how it hears of the call's progress."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from langchain_core.messages import BaseMessage

from agents.fairness import show_wait
from agents.models.dialect import Json
from agents.turn import Usage


@dataclass
class Call:
    messages: Sequence[BaseMessage]
    tools: Sequence[Json] = ()
    max_chars: int = 40_000
    effort: str | None = None  # In place of the operator's.
    person: str = ""  # People take turns in the queue.
    patience: float = 60  # Seconds from now in which a try may start. One that has started is not cut short.
    on_text: Callable[[str], None] | None = None
    on_call: Callable[[str, str], None] | None = None  # Given a tool call's name and its arguments' text so far.
    on_restart: Callable[[], None] | None = None  # Withdraws the text that `on_text` was given so far.
    on_lost: Callable[[Usage], None] | None = None  # Given each try that was billed but gave no reply.
    _wait: ExitStack | None = field(default=None, init=False)

    def waits(self, reason: str) -> None:
        """The thread shows this until the model writes, or the call ends."""
        if not self._wait:
            self._wait = ExitStack()
            self._wait.enter_context(show_wait.get()(f"Waiting for the model: {reason}."))

    def goes_on(self) -> None:
        if self._wait:
            self._wait.close()
            self._wait = None
