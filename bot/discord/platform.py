"""Discord as a `bot.core.platform.Platform`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import structlog

from agents.tasks import Background
from bot.core.history import Page
from bot.core.messages import Attachment, ChannelKind, Deletion, Incoming, Member, Outgoing, Sent, Thread
from bot.core.platform import Inbox, ReadPlace
from bot.discord import attachments, channels, deletions, inbound, render, threads
from bot.discord.arrivals import Arrivals, keep_trying
from bot.discord.connection import Connection
from bot.discord.history import History
from bot.discord.interactions import Interactions
from bot.discord.missed import Missed
from bot.discord.outbound import Outbound
from bot.discord.people import People, listed_servers
from bot.discord.reader import Reader
from bot.settings import Settings

log = structlog.get_logger()


class DiscordPlatform:
    name = threads.PLATFORM
    max_file_bytes = 10 * 1024 * 1024  # What Discord takes in a server without boosts.
    splits_events = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._connection = Connection(settings, self._on_event)
        self._people = People(self._connection, settings)
        self._arrivals = Arrivals(self._connection, self._people)
        self._history = History(self._connection, self._people)
        self._missed = Missed(self._connection, self._people, self._arrivals)
        self._reader = Reader(self._connection, self._people)
        self._outbound = Outbound(self._connection)
        self._tasks = Background()

    @property
    def ready(self) -> bool:
        return self._connection.alive

    async def run(self, inbox: Inbox) -> None:
        listed_servers(self._settings)
        self._inbox = self._people.inbox = inbox
        self._interactions = Interactions(self._connection, self._people, inbox)
        self._tasks.start(self._interactions.declare())
        try:
            await self._connection.stay_connected()
        finally:
            await self._tasks.finish()
            await self._connection.close()

    def _on_event(self, event: str, *args: Any) -> None:
        match event:
            case "message" if inbound.from_person(args[0]):
                self._tasks.start(self._arrivals.deliver(args[0], self._inbox))
            case "raw_message_edit" if inbound.from_person(args[0].message):
                self._tasks.start(self._arrivals.deliver(args[0].message, self._inbox, edit=True))
            case "interaction":
                self._tasks.start(self._interactions.answer(args[0]))
            case "synced":
                self._tasks.start(self._begin_session())
            case "guild_join" | "guild_available" if self._connection.synced.is_set():
                self._tasks.start(self._people.find_homes())
            case _:
                for deletion in deletions.of(event, *args):
                    self._tasks.start(keep_trying(partial(self._inbox.deleted, deletion), self._inbox))

    async def _begin_session(self) -> None:
        log.info("discord_connected", servers=len(self._connection.guilds))
        try:
            await self._people.find_homes()
        finally:
            await self._inbox.connected(self.name)

    async def member(self, workspace: str, person: str, *, fresh: bool = False) -> Member:
        return await self._people.member(workspace, person, fresh=fresh)

    def drop_member(self, person: str) -> None:
        """Each of a person's messages brings their roles."""

    async def members_named(self, workspace: str, name: str) -> Sequence[Member]:
        """Discord sends a picked person's id, and listing members takes a privileged intent."""
        return ()

    async def channel_kind(self, channel: str) -> ChannelKind:
        return await channels.kind_of(self._connection, channel)

    async def is_private(self, thread: Thread) -> bool:
        return not threads.is_direct(thread) and await channels.is_private_thread(self._connection, thread.id)

    async def history(self, thread: Thread) -> Sequence[Incoming]:
        return await self._history.of(thread)

    async def missed(self, since: float, threads: Sequence[Thread]) -> Mapping[str, ReadPlace]:
        return await self._missed.places(since, threads)

    async def messages(self, thread: Thread, since: float, *, posted: bool, patient: bool) -> Sequence[Incoming]:
        return await self._missed.in_thread(thread, since, posted=posted)

    async def was_deleted(self, missing: Incoming) -> bool:
        return await self._missed.was_deleted(missing)

    async def change_at(self, url: str) -> Deletion | None:
        return await self._missed.change_at(url)

    def linked_threads(self, workspace: str, url: str) -> Sequence[str]:
        return threads.linked(url)

    async def retitle(self, old: Incoming, new: Incoming | None) -> None:
        await self._outbound.retitle(old, new)

    async def sent(self, thread: Thread, since: float) -> Sequence[Sent]:
        return await self._history.sent(thread, since)

    async def read_channel(self, asked_in: Thread, person: str, since: float, cursor: str) -> Page:
        return await self._reader.channel(asked_in, person, since, cursor)

    async def read_thread(self, thread: Thread, since: float, cursor: str) -> Page:
        return await self._reader.thread(thread, since, cursor)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await attachments.download(self._connection, attachment, max_bytes)

    async def acknowledge(self, message: Incoming) -> None:
        await self._outbound.acknowledge(message)

    async def show_working(self, thread: Thread) -> None:
        """Discord's "typing…" cannot be taken back, and would outlast the answer."""

    async def open_thread(self, message: Incoming) -> None:
        await self._outbound.open_thread(message)

    async def post(self, thread: Thread, message: Outgoing) -> str:
        return await self._outbound.post(thread, message)

    async def edit(self, thread: Thread, message_id: str, message: Outgoing) -> None:
        await self._outbound.edit(thread, message_id, message)

    async def delete(self, thread: Thread, message_id: str) -> None:
        await self._outbound.delete(thread, message_id)

    def thread_under(self, channel: Thread, message_id: str) -> Thread:
        if threads.is_direct(channel):
            return threads.direct(channel.workspace, channel.channel)
        return threads.in_server(channel.workspace, channel.channel, message_id)

    def split(self, markdown: str) -> list[str]:
        return render.split(markdown)

    def tag(self, message: Outgoing) -> str:
        return render.tag(message)
