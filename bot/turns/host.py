"""What the team may ask of the bot during one turn: `agents.turn.Host`, on the database."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from agents.errors import FileError
from agents.events import Event
from agents.files import LocalFile, NewFile
from agents.turn import Source, Usage
from bot.storage import files, links, spending, threads, turns
from bot.storage.records import Bill
from bot.turns import budgets
from bot.turns.job import Job


class TurnHost:
    def __init__(self, job: Job, team: str, *, journaled: bool = True) -> None:
        """Work that goes on after the turn, such as a summary, is charged to it but not `journaled`."""
        self._job = job
        self._key = job.thread.key
        self._journaled = journaled
        self._journal = dict(job.turn.journal) if journaled else {}
        self._reserved = 0
        self._account = spending.Account(
            job.thread.workspace, job.thread.channel, job.turn.message.author, team, job.services.today()
        )

    @property
    def journal(self) -> Mapping[str, Any]:
        return self._journal

    def emit(self, event: Event) -> None:
        self._job.progress.emit(event)

    async def record(self, key: str, value: Any, retrieved: Sequence[Source] = ()) -> None:
        def write(db: sa.Connection) -> None:
            turns.record(db, self._job.turn, key, value)
            if retrieved:
                links.add(db, self._key, [source.url for source in retrieved])
                threads.update(db, self._key, researched=True)

        await self._job.db.run(write)
        self._journal[key] = value

    async def reserve(self, tokens: int) -> None:
        job = self._job
        if self._journaled:
            budgets.check_turn(job.options, job.bill + Bill(tokens=self._reserved))
        self._reserved += tokens
        reserving = asyncio.ensure_future(job.db.run(budgets.reserve, self._account, job.options, tokens))
        try:
            await asyncio.shield(reserving)
        except asyncio.CancelledError:  # The write goes ahead regardless, so it has to be taken back.
            await asyncio.wait([reserving])
            if not reserving.exception():
                await self.settle(tokens, None)
            raise
        except Exception:
            self._reserved -= tokens
            raise

    async def settle(self, reserved: int, usage: Usage | None, key: str | None = None, value: Any = None) -> None:
        job, bill = self._job, Bill.of(usage) if usage else Bill()

        def write(db: sa.Connection) -> bool:
            """What was used is charged even if the turn is no longer ours."""
            ours = True
            try:
                if key and self._journaled:
                    turns.record(db, job.turn, key, value)
            except turns.Disowned:
                ours = False
            if usage:
                spending.log_call(db, job.turn.id, usage)
            spending.add(db, self._account, bill + Bill(tokens=-reserved))
            return ours

        self._reserved -= reserved
        job.bill += bill
        if usage:
            job.services.metrics.tokens.labels(usage.model, "input").inc(usage.input_tokens)
            job.services.metrics.tokens.labels(usage.model, "output").inc(usage.output_tokens)
        if not await job.db.run(write):
            raise turns.Disowned
        if key:
            self._journal[key] = value

    async def known_link(self, url: str) -> str | None:
        return (await self._job.db.run(links.known, self._key, [url])).get(url)

    async def open_files(self) -> Sequence[LocalFile]:
        services = self._job.services
        opened = []
        for stored in await services.db.run(files.listing, self._key):
            local = await services.file_cache.get(self._key, stored)
            if stored.report and not local.parsed.exists():  # It came in through another replica, or long ago.
                with contextlib.suppress(FileError):
                    await services.sandbox.inspect(local, owner=self._account.person)
            opened.append(local)
        return opened

    async def keep_files(self, files: Sequence[NewFile]) -> Mapping[int, str]:
        return await self._job.keep(list(files), "team")
