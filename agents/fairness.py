"""Fair queuing, so that one person's many requests do not starve the others."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from contextvars import ContextVar

# Set for a turn: entered for as long as any of its work waits, with a sentence that says for what.
show_wait: ContextVar[Callable[[str], AbstractContextManager[object]]] = ContextVar("show_wait", default=nullcontext)


async def wait_in_queue(ticket: asyncio.Future[None]) -> None:
    if not ticket.done():
        with show_wait.get()("Waiting for other programs and files to finish first."):
            await ticket


class FairGate:
    """A semaphore that serves waiting owners round-robin, and each owner's waiters first in, first out."""

    def __init__(self, slots: int, *, each: int | None = None, shown: bool = False) -> None:
        """No owner holds more than `each` slots at once. If `shown`, whoever has to wait is told."""
        self._shown = shown
        self._free = slots
        self._each = each or slots
        self._held: dict[str, int] = {}
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def slot(self, owner: str) -> AsyncIterator[None]:
        ticket = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(owner, deque()).append(ticket)
        self._hand_out()
        try:
            await (wait_in_queue(ticket) if self._shown else ticket)
            yield
        finally:
            if not ticket.cancel() and not ticket.cancelled():
                self._free += 1
                if held := self._held.pop(owner) - 1:
                    self._held[owner] = held
                self._hand_out()

    def _hand_out(self) -> None:
        while self._free:
            owner = next((owner for owner in self._waiting if self._held.get(owner, 0) < self._each), None)
            if owner is None:
                return
            tickets = self._waiting.pop(owner)
            ticket = tickets.popleft()
            if tickets:
                self._waiting[owner] = tickets
            if not ticket.cancelled():
                self._free -= 1
                self._held[owner] = self._held.get(owner, 0) + 1
                ticket.set_result(None)
