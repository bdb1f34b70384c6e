"""What the team may ask of the bot during one turn: `agents.turn.Host`, on the database."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa

from agents.channel import ChannelHistory
from agents.errors import FileError
from agents.files import LocalFile, NewFile
from agents.turn import FileCard, Grant, Usage
from bot.core.bill import Bill
from bot.delivery.replies import send_text
from bot.features import budgets
from bot.features.channel import ChannelReader
from bot.features.grants import Grants
from bot.features.uploads import take_files
from bot.features.uploads.inspection import inspect_all
from bot.storage import blobs, files, links, pins, results, spending, turns
from bot.storage.database import digest
from bot.turn import TurnContext


class TurnHost:
    def __init__(self, context: TurnContext, team: str, *, capped: bool = True) -> None:
        """Work that goes on after the turn, such as a summary, is charged to it but not `capped` with it."""
        self._context = context
        self._key = context.thread.key
        self._capped = capped
        self.spent = (context.bill.calls, context.bill.tokens) if capped else (0, 0)
        self.max_file_bytes = int(context.services.settings.threadcrew_max_file_mb * 2**20)
        self.markers = dict(context.turn.markers)
        self._reserved = 0
        self._readers: dict[float, ChannelReader] = {}  # By days.
        self._grants = Grants(context)
        self._account = spending.Account(
            context.thread.workspace,
            context.thread.channel,
            context.turn.message.author,
            team,
            context.services.today(),
        )

    async def mark(self, key: str, text: str) -> None:
        await self._context.db.run_durably(lambda db: turns.mark(db, self._context.turn, key, text))
        self.markers[key] = text

    async def keep_links(self, urls: Sequence[str], *, hashed: bool = False) -> None:
        def write(db: sa.Connection) -> None:
            turns.confirm(db, self._context.turn)
            links.add(db, self._key, urls, hashed=hashed)

        await self._context.db.run(write)

    async def reserve(self, tokens: int) -> None:
        context = self._context
        if self._capped:
            budgets.check_turn(context.options, context.bill + Bill(tokens=self._reserved))
        self._reserved += tokens
        reserving = asyncio.ensure_future(context.db.run(budgets.reserve, self._account, context.options, tokens))
        try:
            await asyncio.shield(reserving)
        except asyncio.CancelledError:  # The write goes ahead regardless, so it has to be taken back.
            await asyncio.wait([reserving])
            if not reserving.exception():
                await self.settle(tokens, None, None)
            raise
        except Exception:
            self._reserved -= tokens
            raise

    async def settle(self, reserved: int, usage: Usage | None, key: str | None) -> None:
        context = self._context

        def write(db: sa.Connection) -> Bill:
            bill = Bill.of(usage) if usage and spending.log_call(db, context.turn.id, usage, key) else Bill()
            if key and bill.calls:
                with contextlib.suppress(turns.LeaseLost):  # It is charged all the same. Its checkpoint is refused.
                    turns.update(db, context.turn, crashes=0)
            spending.add(db, self._account, bill + Bill(tokens=-reserved))
            return bill

        if usage and usage.input_tokens:
            context.services.metrics.tokens.labels(usage.model, "input").inc(usage.input_tokens)
            context.services.metrics.tokens.labels(usage.model, "output").inc(usage.output_tokens)
        bill = await context.db.run(write)
        self._reserved -= reserved
        context.bill += bill

    async def known_link(self, url: str) -> str | None:
        return (await self._context.db.run(links.known, self._key, [url])).get(url)

    async def read_channel(self, days: float, query: str) -> ChannelHistory:
        return await self._readers.setdefault(days, ChannelReader(self._context, days)).read(query)

    async def open_files(self) -> Sequence[LocalFile]:
        services = self._context.services
        stored = pins.with_pins(await services.db.run(files.listing, self._key), self._context.snapshot.channel.pins)
        opened = [await services.file_cache.get(self._key, file) for file in stored]
        # They came in through another replica, or long ago.
        if unparsed := [
            local for file, local in zip(stored, opened, strict=True) if file.report and not local.parsed.exists()
        ]:
            await inspect_all(services.sandbox, unparsed, services.settings.threadcrew_encodings, self._account.person)
        return opened

    async def take_in(self, files: Sequence[NewFile]) -> Sequence[FileCard]:
        intake = await take_files(self._context, files)
        await send_text(self._context.outbox, f"receipt {digest(intake.receipt)[:8]}", intake.receipt)
        if not intake.files:
            raise FileError(" ".join(intake.notes))
        return [FileCard(file.name, file.report, new=True) for file in intake.files]

    async def keep_files(self, files: Sequence[NewFile]) -> Mapping[int, str]:
        return await self._context.keep(list(files), "team")

    async def grant(self, *, fresh: bool = True) -> Grant:
        return await self._grants.current(fresh=fresh)

    async def keep_result(self, data: bytes) -> str:
        def write(db: sa.Connection, blob: int | None) -> str:
            turns.confirm(db, self._context.turn)
            return results.add(db, self._key, data, blob)

        async with blobs.Writer(self._context.db, self._context.turn) as writer:
            [blob] = await writer.write([data])
            return await self._context.db.run(write, blob)


class RunHost(TurnHost):
    """For kept code. `aliases` has, by a file's name, the name under which the code reads it."""

    def __init__(self, context: TurnContext, aliases: Mapping[str, str]) -> None:
        super().__init__(context, context.options["team"])
        self._aliases = aliases

    async def open_files(self) -> Sequence[LocalFile]:
        opened = sorted(await super().open_files(), key=lambda file: file.name in self._aliases)
        return [replace(file, name=self._aliases.get(file.name, file.name)) for file in opened]
