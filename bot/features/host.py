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
from bot.core.bill import Bill
from bot.features import budgets
from bot.storage import files, links, spending, threads, turns
from bot.turn import TurnContext


class TurnHost:
    def __init__(self, context: TurnContext, team: str, *, journaled: bool = True) -> None:
        """Work that goes on after the turn, such as a summary, is charged to it but not `journaled`."""
        self._context = context
        self._key = context.thread.key
        self._journaled = journaled
        self._journal = dict(context.turn.journal) if journaled else {}
        self._reserved = 0
        self._account = spending.Account(
            context.thread.workspace,
            context.thread.channel,
            context.turn.message.author,
            team,
            context.services.today(),
        )

    @property
    def journal(self) -> Mapping[str, Any]:
        return self._journal

    def emit(self, event: Event) -> None:
        self._context.progress.emit(event)

    async def record(self, key: str, value: Any, retrieved: Sequence[Source] = ()) -> None:
        def write(db: sa.Connection) -> None:
            turns.record(db, self._context.turn, key, value)
            if retrieved:
                links.add(db, self._key, [source.url for source in retrieved])
                threads.update(db, self._key, researched=True)

        await self._context.db.run(write)
        self._journal[key] = value

    async def reserve(self, tokens: int) -> None:
        context = self._context
        if self._journaled:
            budgets.check_turn(context.options, context.bill + Bill(tokens=self._reserved))
        self._reserved += tokens
        reserving = asyncio.ensure_future(context.db.run(budgets.reserve, self._account, context.options, tokens))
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
        context, bill = self._context, Bill.of(usage) if usage else Bill()

        def write(db: sa.Connection) -> bool:
            """What was used is charged even if the turn is no longer ours."""
            ours = True
            try:
                if key and self._journaled:
                    turns.record(db, context.turn, key, value)
            except turns.LeaseLost:
                ours = False
            if usage:
                spending.log_call(db, context.turn.id, usage)
            spending.add(db, self._account, bill + Bill(tokens=-reserved))
            return ours

        self._reserved -= reserved
        context.bill += bill
        if usage:
            context.services.metrics.tokens.labels(usage.model, "input").inc(usage.input_tokens)
            context.services.metrics.tokens.labels(usage.model, "output").inc(usage.output_tokens)
        if not await context.db.run(write):
            raise turns.LeaseLost
        if key:
            self._journal[key] = value

    async def known_link(self, url: str) -> str | None:
        return (await self._context.db.run(links.known, self._key, [url])).get(url)

    async def open_files(self) -> Sequence[LocalFile]:
        services = self._context.services
        opened = []
        for stored in await services.db.run(files.listing, self._key):
            local = await services.file_cache.get(self._key, stored)
            if stored.report and not local.parsed.exists():  # It came in through another replica, or long ago.
                with contextlib.suppress(FileError):
                    await services.sandbox.inspect(local, owner=self._account.person)
            opened.append(local)
        return opened

    async def keep_files(self, files: Sequence[NewFile]) -> Mapping[int, str]:
        return await self._context.keep(list(files), "team")
