"""The interface between the core and a chat service. Platforms translate and render; the core decides."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Protocol

import structlog

from agents.errors import CrewError, FileError
from bot.core.dialogs import Command, Response, Subcommand
from bot.core.history import Page
from bot.core.messages import Attachment, ChannelKind, Click, Deletion, Incoming, Member, Outgoing, Sent, Thread

UNEXPECTED_FAILURE = "Something went wrong on my side. Try again; if it happens again, the operator's log shows where."


class PlatformError(CrewError):
    """The only exception that a platform raises, apart from `FileError` in `download`."""


class Throttled(PlatformError):
    """A rate limit. The call had no effect, and may be retried after `retry_after` seconds."""

    def __init__(self, retry_after: float) -> None:
        super().__init__("The chat service is limiting my rate. Try again in a moment.")
        self.retry_after = retry_after


class Unavailable(PlatformError):
    """A time-out, a lost connection or a server error. The call may or may not have taken effect."""


class Refused(PlatformError):
    """A retry will not help: the thread is gone, a permission is missing, a token is bad."""


class Gone(Refused):
    """The thread has been deleted."""


# Gives people's messages from a time on, oldest first within each thread.
ReadPlace = Callable[[float], Awaitable[Sequence[Incoming]]]


def too_large(file: Attachment, max_bytes: int) -> FileError:
    return FileError(f"{file.name} is larger than the limit of {max_bytes / 1e6:.3g} MB. Send a smaller file.")


def failure_text(error: Exception) -> str:
    """Log a failed command or button press, and return what to tell the person."""
    structlog.get_logger().warning("an interaction failed", exc_info=error)
    return str(error) if isinstance(error, CrewError) else UNEXPECTED_FAILURE


class Inbox(Protocol):
    """The core, as a platform sees it."""

    @property
    def subcommands(self) -> Sequence[Subcommand]: ...

    async def receive(self, message: Incoming) -> None:
        """Idempotent. Once this returns, the message is stored and may be acknowledged."""

    async def deleted(self, deletion: Deletion) -> None:
        """Idempotent. Once this returns, the message is not run, and all that was made from it will be erased."""

    async def edited(self, message: Incoming, link: str = "") -> None:
        """Idempotent. Call it with a later `edited_at`, or with fewer attachments. It starts no turn.

        `link` is what answers in other threads cite it by.
        """

    async def member_changed(self, platform: str, person: str) -> None:
        """Has every replica call `drop_member`."""

    async def click(self, click: Click) -> str | None:
        """Returns a private reply to that person, if any."""

    async def command(self, command: Command) -> Response: ...

    async def suggest(self, command: Command) -> Sequence[str]:
        """At most 25 completions for the last word of `command.text`, which is empty after a space."""

    async def connected(self, platform: str) -> None:
        """Call on each connection before which events may have been lost. Returns at once."""

    async def homes(self, platform: str, present: Collection[str]) -> Collection[str]:
        """The workspaces that the bot was first installed in. The first non-empty `present` is stored for good."""


class Platform(Protocol):
    """Each call is tried once, within a time-out. The core handles rate limits and retries.

    A subclass inherits defaults for what a simple service lacks: history, reactions, threads and a size limit.
    """

    name: str
    max_file_bytes: int
    splits_events: bool = False  # Each event reaches only one replica, so none of them sees a thread in order.

    @property
    def ready(self) -> bool:
        """False while events cannot arrive."""

    async def run(self, inbox: Inbox) -> None:
        """Deliver events until cancelled, reconnecting as needed. Raises `Refused` at once for a bad token.

        The other methods may be called as soon as this has started, and wait for the login if they need it.
        """

    async def member(self, workspace: str, person: str, *, fresh: bool = False) -> Member:
        """Who this is. The answer may come from a cache some minutes old, unless `fresh`."""

    def drop_member(self, person: str) -> None:
        """What `member` has cached of this person is out of date."""
        return

    async def members_named(self, workspace: str, name: str) -> Sequence[Member]:
        """Whom `@name` may mean, where a command's text does not say."""
        return ()

    async def channel_kind(self, channel: str) -> ChannelKind:
        """Who can read the channel, as it is now. A platform that cannot tell gets no database."""
        raise Refused("This chat service does not say.")

    async def is_private(self, thread: Thread) -> bool:
        """Whether some who can read the thread's channel cannot open it."""
        return False

    async def history(self, thread: Thread) -> Sequence[Incoming]:
        """The thread's opening message and its latest 100 or so, oldest first, other bots' too but not ours."""
        return ()

    async def missed(self, since: float, threads: Sequence[Thread]) -> Mapping[str, ReadPlace]:
        """By a lasting name, the places that may have messages since then, likeliest first. `threads` are ours.

        This call, a `ReadPlace` and `messages` wait out rate limits, since starting again might never reach the end.
        """
        return {}

    async def messages(self, thread: Thread, since: float, *, posted: bool, patient: bool) -> Sequence[Incoming]:
        """All that was written in the thread since then, oldest first. Of our own posts, only the ids count.

        Raises `Gone` if someone has deleted the thread, and `Refused` if it cannot be read. `posted` says that we have
        written there, so it existed. Unless `patient`, it may raise `Throttled` rather than wait.
        """
        raise Refused("This chat service has no history to read.")

    async def was_deleted(self, missing: Incoming) -> bool:
        """Whether someone surely deleted a message that `messages` lacks. It may have expired, or be elsewhere."""
        return False

    async def change_at(self, url: str) -> Deletion | None:
        """Set if the link is to a message that has been edited, or that someone surely deleted."""
        return None

    def linked_threads(self, workspace: str, url: str) -> Sequence[str]:
        """The keys of the threads that a link may lead to, likeliest first."""
        return ()

    async def retitle(self, old: Incoming, new: Incoming | None) -> None:
        """A message has been edited or deleted. If a thread is named after it, rename that."""
        return

    async def read_channel(self, asked_in: Thread, person: str, since: float, cursor: str) -> Page:
        """A page of the thread's channel, from its newest message backwards, with its threads that are active since.

        Raises `Refused` if `person` may not read it. A thread that not everyone in the channel can open is left out.
        """
        raise Refused("This chat service has no history to read.")

    async def read_thread(self, thread: Thread, since: float, cursor: str) -> Page:
        """A page of a thread that `read_channel` listed."""
        return Page()

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes: ...

    async def acknowledge(self, message: Incoming) -> None:
        """Show that the message was seen."""
        return

    async def show_working(self, thread: Thread) -> None:
        """Show, without a message, that a turn is running. It goes on until cancelled, and never fails."""
        return

    async def open_thread(self, message: Incoming) -> None:
        """Make sure that the message's thread exists. Idempotent."""
        return

    def thread_under(self, channel: Thread, message_id: str) -> Thread:
        """The thread whose root is this message in a channel, whether or not it exists yet."""
        return channel

    def split(self, markdown: str) -> list[str]:
        """Parts that each fit one message once rendered, with room for a footer."""
        return [markdown]

    async def post(self, thread: Thread, message: Outgoing) -> str:
        """Returns the new message's id."""

    async def edit(self, thread: Thread, message_id: str, message: Outgoing) -> None:
        """Replace a text message whole. This is also how a draft grows, and how it becomes the reply."""

    async def delete(self, thread: Thread, message_id: str) -> None: ...

    async def sent(self, thread: Thread, since: float) -> Sequence[Sent]:
        """Our own messages and files in the thread since then, to reconcile posts whose outcome is unknown."""
        return ()

    def tag(self, message: Outgoing) -> str:
        """What this message can be recognised by in `sent`."""
        return message.key
