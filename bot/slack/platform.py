"""Slack as a `bot.core.platform.Platform`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import structlog
from cachetools import LRUCache

from agents.retries import retry
from agents.settings import reveal
from agents.tasks import Background
from bot.core.history import Page
from bot.core.messages import Attachment, ChannelKind, Deletion, Incoming, Member, Outgoing, Sent, Thread
from bot.core.platform import Inbox, ReadPlace, Refused, Throttled, Unavailable
from bot.settings import Settings
from bot.slack import channels, checks, files, history, links, markup, missed, tags
from bot.slack.api import Api, Identity, SlackRefusal
from bot.slack.dialogs import Dialogs
from bot.slack.http_mode import HttpMode
from bot.slack.incoming import thread_at
from bot.slack.listeners import build_app
from bot.slack.members import Members
from bot.slack.names import Names
from bot.slack.reader import Reader
from bot.slack.socket_mode import SocketMode
from bot.slack.status import Status
from bot.slack.writer import Writer

log = structlog.get_logger()

SEEN = "eyes"  # The reaction on a message that will be answered.
ASKER_CACHE_SIZE = 2_000  # More than the turns that run at once. Without its asker, a draft uses edits.


@contextmanager
def _ignoring(*codes: str) -> Iterator[None]:
    """Makes a call idempotent: these error codes mean that it has already taken effect."""
    try:
        yield
    except SlackRefusal as refusal:
        if refusal.code not in codes:
            raise


class SlackPlatform:
    name = "slack"
    max_file_bytes = files.MAX_FILE_BYTES
    splits_events = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._api = Api(settings)
        self._members = Members(self._api)
        self._names = Names(self._api, self._members)
        self._reader = Reader(self._api, self._members, self._names)
        self._writer = Writer(self._api)
        self._status = Status(self._api)
        self._askers: LRUCache[str, str] = LRUCache(ASKER_CACHE_SIZE)
        app_token = reveal(settings.slack_app_token)
        self._transport = (
            SocketMode(self._api, app_token)
            if app_token
            else HttpMode(settings.threadcrew_slack_host, settings.threadcrew_slack_port)
        )

    @property
    def ready(self) -> bool:
        return self._transport.ready

    async def run(self, inbox: Inbox) -> None:
        async with self._api.opened():
            if problems := checks.token_problems(self._settings) or checks.transport_problems(self._settings):
                raise Refused("\n".join(problems))
            me = await retry(self._log_in, (Throttled, Unavailable))
            for problem in checks.scope_problems(me):
                log.warning("slack.missing_scopes", problem=problem)
            async with Background() as tasks:
                dialogs = Dialogs(self._api, me, inbox, tasks)
                secret = reveal(self._settings.slack_signing_secret) or ""
                app = build_app(self._api, me, self._names, inbox, dialogs, secret)
                await self._transport.run(app, lambda: inbox.connected(self.name))

    async def _log_in(self) -> Identity:
        try:
            return await self._api.log_in()
        except (Throttled, Unavailable) as error:
            log.warning("slack.cannot_connect", reason=str(error))
            raise

    async def member(self, workspace: str, person: str, *, fresh: bool = False) -> Member:
        return await self._members.get(person, fresh=fresh)

    def drop_member(self, person: str) -> None:
        self._members.drop(person)

    async def members_named(self, workspace: str, name: str) -> Sequence[Member]:
        return await self._members.named(name)

    async def channel_kind(self, channel: str) -> ChannelKind:
        return await channels.kind_of(self._api, self._members, channel)

    async def history(self, thread: Thread) -> Sequence[Incoming]:
        return await history.context(self._api, self._names, thread)

    async def missed(self, since: float, threads: Sequence[Thread]) -> Mapping[str, ReadPlace]:
        return await missed.places(self._api, self._names, threads)

    async def messages(self, thread: Thread, since: float, *, posted: bool, patient: bool) -> Sequence[Incoming]:
        return await missed.in_thread(self._api, self._names, thread, since, patient=patient)

    async def was_deleted(self, missing: Incoming) -> bool:
        if missing.id.startswith("F"):
            return await missed.file_was_deleted(self._api, missing)
        return await missed.was_deleted(self._api, missing.thread.channel, missing.id)

    async def change_at(self, url: str) -> Deletion | None:
        return await missed.change_at(self._api, self._names, url)

    def linked_threads(self, workspace: str, url: str) -> Sequence[str]:
        return links.linked_threads(workspace, url)

    async def retitle(self, old: Incoming, new: Incoming | None) -> None:
        """Slack's threads have no names."""

    async def read_channel(self, asked_in: Thread, person: str, since: float, cursor: str) -> Page:
        """Whoever is in a Slack channel can read all of it."""
        return await self._reader.channel(asked_in, since, cursor)

    async def read_thread(self, thread: Thread, since: float, cursor: str) -> Page:
        return await self._reader.thread(thread, since, cursor)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await files.download(self._api, attachment, max_bytes)

    async def acknowledge(self, message: Incoming) -> None:
        with _ignoring("already_reacted"):
            await self._api.reactions_add(channel=message.thread.channel, timestamp=message.id, name=SEEN)

    async def show_working(self, thread: Thread) -> None:
        await self._status.show(thread)

    async def open_thread(self, message: Incoming) -> None:
        """Slack makes a thread with its first reply. The asker is kept because a stream needs a recipient."""
        self._askers[message.thread.key] = message.author

    async def is_private(self, thread: Thread) -> bool:
        return False

    def thread_under(self, channel: Thread, message_id: str) -> Thread:
        return thread_at(channel.workspace, channel.channel, message_id)

    def split(self, markdown: str) -> list[str]:
        return markup.split(markdown)

    async def post(self, thread: Thread, message: Outgoing) -> str:
        if message.file:
            return await files.upload(self._api, message.file, tags.title(message.file.name, message), thread)
        asker = self._askers.get(thread.key)
        known = self._members.cached(asker) if asker else None
        posted = await self._writer.post(thread, message, None if known and known.standing == "outsider" else asker)
        if message.kind != "draft":  # A growing answer shows by itself that we are at work.
            self._status.posted(thread)
        return posted

    async def edit(self, thread: Thread, message_id: str, message: Outgoing) -> None:
        await self._writer.edit(thread, message_id, message)

    async def delete(self, thread: Thread, message_id: str) -> None:
        with _ignoring("message_not_found", "file_not_found", "file_deleted"):
            if message_id.startswith("F"):
                await self._api.files_delete(file=message_id)
            else:
                await self._writer.delete(thread, message_id)

    async def sent(self, thread: Thread, since: float) -> Sequence[Sent]:
        return await history.sent(self._api, thread, since)

    def tag(self, message: Outgoing) -> str:
        return tags.tag(message)
