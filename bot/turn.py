"""A claimed turn, with all that its handler needs."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import sqlalchemy as sa

from agents.files import NewFile
from bot.core.bill import Bill
from bot.core.messages import ChannelKind, Incoming, Member
from bot.core.options import Options
from bot.core.platform import PlatformError
from bot.delivery.citations import preview
from bot.delivery.outbox import Outbox
from bot.delivery.progress import Progress
from bot.services import Services
from bot.storage import blobs, channels, files, pins, posts, spending, threads, turns
from bot.storage.records import Scope, Turn

LOOK_UP_SECONDS = 60  # How long to keep asking a failing platform about a person, a thread or a file.
CHANNEL_SECONDS = 5  # The same about who reads a channel. Then what depends on that is left out.
HISTORY_SECONDS = 5  # The same about a thread's earlier messages.


@dataclass(frozen=True)
class TurnSnapshot:
    """What is stored around a turn as it starts, read in the transaction that claims it."""

    known: threads.Known
    channel: channels.Channel
    remarks: list[Incoming]
    files: list[files.Stored]
    posts: list[posts.Post]
    bill: Bill

    @classmethod
    def read(cls, db: sa.Connection, turn: Turn) -> "TurnSnapshot":
        thread = turn.message.thread
        known = threads.find(db, thread.key)
        assert known
        return cls(
            known,
            channels.read(db, thread.workspace, thread.channel),
            [said for said in turns.remarks(db, thread.key) if said.sent_at <= turn.message.sent_at],
            files.listing(db, thread.key),
            posts.of_turn(db, turn.id),
            spending.of_turn(db, turn.id) if turn.resumed else Bill(),
        )


class TurnContext:
    member: Member  # Set once the person has been let in.

    def __init__(self, services: Services, turn: Turn, snapshot: TurnSnapshot) -> None:
        self.services = services
        self.db = services.db
        self.turn = turn
        self.snapshot = snapshot
        self.thread = turn.message.thread
        self.platform = services.platform(self.thread.key)
        self.options = Options(services.settings, *snapshot.channel.options)
        self.scope = Scope.of(self.thread.workspace, self.thread.channel)
        self.outbox = Outbox(services, turn, snapshot.posts)
        self.bill = snapshot.bill

    @cached_property
    def progress(self) -> Progress:
        return Progress(
            self.turn,
            self.outbox,
            self.services.background,
            self.options["progress"],
            lambda draft: preview(self.db, self.thread.key, self.platform, draft),
        )

    @cached_property
    def pinned(self) -> list[files.Stored]:
        """The channel's pins that no file of the thread hid as the turn began."""
        return [file for file in pins.with_pins(self.snapshot.files, self.snapshot.channel.pins) if file.pin]

    @property
    def target(self) -> int | None:
        """The id that a pressed button carries. A word has none."""
        text = self.turn.message.text
        return int(text) if text.isdecimal() else None

    @property
    def model(self) -> str | None:
        """The admins' choice, as long as the operator still offers it."""
        return self.options["model"] if self.options["model"] in self.services.models else None

    @property
    def timezone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.member.timezone or "")
        except (ZoneInfoNotFoundError, ValueError):
            return self.services.settings.threadcrew_timezone

    async def look_up_member(self, *, fresh: bool = False, seconds: float = LOOK_UP_SECONDS) -> Member:
        return await self.outbox.call_with_retries(
            "member",
            lambda: self.platform.member(self.thread.workspace, self.turn.message.author, fresh=fresh),
            seconds,
        )

    async def look_up_channel(self) -> ChannelKind:
        return await self.outbox.call_with_retries(
            "channel", lambda: self.platform.channel_kind(self.thread.channel), CHANNEL_SECONDS
        )

    async def look_up_history(self) -> Sequence[Incoming]:
        return await self.outbox.call_with_retries(
            "history", lambda: self.platform.history(self.thread), HISTORY_SECONDS
        )

    async def all_messages(self) -> list[Incoming]:
        """Those that are stored, and then, if they can be read, those from before we were called into the thread."""
        said = await self.db.run(turns.messages, self.thread.key)
        if self.snapshot.known.adopted:
            with contextlib.suppress(PlatformError):
                said += await self.look_up_history()
        return said

    async def keep(self, made: list[NewFile], origin: files.Origin) -> dict[int, str]:
        """Store files with the thread; returns their names by id."""

        def store(db: sa.Connection, written: Sequence[int | None]) -> list[files.Stored]:
            turns.confirm(db, self.turn)
            both = zip(made, written, strict=True)
            return [files.add(db, self.thread.key, file, origin, blob, self.pinned) for file, blob in both]

        if not made:
            return {}
        async with blobs.Writer(self.db, self.turn) as writer:
            stored = await self.db.run(store, await writer.write([file.data for file in made]))
        return {file.id: file.name for file in stored}
