"""Sharing the sandbox's processes and memory between people.

A job is light if it is expected to be small and its owner has nothing else running. Room is kept for those.
"""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from agents.fairness import wait_in_queue
from agents.sandbox.limits import MB

MAX_JOBS = 16
MAX_HEAVY_JOBS = 6  # On two busy cores, a light job then still gets a quarter of one.
MAX_JOBS_PER_PERSON = 4
LIGHT_BYTES = 256 * MB  # What reading a file of about 20 MB takes.
LIGHT_SHARE = 1 / 6  # Of the memory, which is never promised to heavy jobs.
MACHINE_SHARE = 2 / 3  # The rest is for the bot, the fork server and the system.
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Evicted(Exception):
    """The job outgrew its reservation while the sandbox's memory was used up."""


@dataclass(eq=False)
class Claim:
    owner: str
    reserved: int  # Bytes. A job that stays within them is never evicted.
    used: int = 0
    evicted: bool = False
    granted: asyncio.Future[None] = field(default_factory=asyncio.Future)


def default_bytes(run_bytes: int) -> int:
    """Room for the largest run and half as much again, as far as the machine or its container has that."""
    sizes = []
    with suppress(AttributeError, ValueError):  # Windows, where code is off.
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return int(min([1.5 * run_bytes, *(MACHINE_SHARE * size for size in sizes)]))


class Capacity:
    def __init__(self, total: int) -> None:
        self.total = total
        self._heavy_total = int(total * (1 - LIGHT_SHARE))
        self._running: list[Claim] = []
        self._waiting: list[Claim] = []

    @asynccontextmanager
    async def claim(self, owner: str, expected: int) -> AsyncIterator[Claim]:
        """Wait for room for a job that is expected to need this many bytes."""
        claim = Claim(owner, min(expected, self._heavy_total))
        self._waiting.append(claim)
        try:
            self._admit()
            await wait_in_queue(claim.granted)
            yield claim
        finally:
            (self._running if claim in self._running else self._waiting).remove(claim)
            self._admit()

    def report(self, claim: Claim, used: int) -> None:
        """Record a job's memory. Past the total, the job that is furthest over its reservation gets `Evicted`."""
        claim.used = used
        staying = [each for each in self._running if not each.evicted]
        if sum(each.used for each in staying) > self.total:
            max(staying, key=lambda each: each.used - each.reserved).evicted = True
        if claim.evicted:
            raise Evicted

    def _admit(self) -> None:
        while claim := self._next():
            self._waiting.remove(claim)
            self._running.append(claim)
            claim.granted.set_result(None)

    def _next(self) -> Claim | None:
        """Whoever has the fewest jobs running goes first. No heavy job passes another, so none waits for ever."""
        jobs = Counter(claim.owner for claim in self._running)
        waiting = [each for each in self._waiting if jobs[each.owner] < MAX_JOBS_PER_PERSON and not each.granted.done()]
        light = [each for each in waiting if not jobs[each.owner] and each.reserved <= LIGHT_BYTES]
        if len(self._running) < MAX_JOBS:
            free = self.total - sum(each.reserved for each in self._running)
            if fitting := next((each for each in light if each.reserved <= free), None):
                return fitting
        if waiting and len(self._running) < MAX_HEAVY_JOBS:
            first = min(waiting, key=lambda each: jobs[each.owner])
            if first.reserved + sum(max(each.reserved, each.used) for each in self._running) <= self._heavy_total:
                return first
        return None
