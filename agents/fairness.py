"""Waiting in turn, so that one person's flood does not starve the others."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class FairGate:
    """A semaphore whose free places go round the waiting owners, and to each owner's waiters in order."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    @asynccontextmanager
    async def place(self, owner: str) -> AsyncIterator[None]:
        if self._free:
            self._free -= 1
        else:
            ticket = asyncio.get_running_loop().create_future()
            self._waiting.setdefault(owner, deque()).append(ticket)
            try:
                await ticket
            except asyncio.CancelledError:
                if not ticket.cancelled():  # The place was handed over just before the cancellation.
                    self._hand_on()
                raise
        try:
            yield
        finally:
            self._hand_on()

    def _hand_on(self) -> None:
        while self._waiting:
            owner = next(iter(self._waiting))
            tickets = self._waiting.pop(owner)
            ticket = tickets.popleft()
            if tickets:
                self._waiting[owner] = tickets
            if not ticket.cancelled():
                ticket.set_result(None)
                return
        self._free += 1
