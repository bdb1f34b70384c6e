"""The seam between the core and a chat service. Platforms translate and render; they decide nothing."""

from collections.abc import Collection, Sequence
from typing import Protocol

from agents.errors import CrewError
from bot.core.dialogs import Command, Response, Subcommand
from bot.core.messages import Attachment, Click, Incoming, Member, Outgoing, Sent, Thread


class PlatformError(CrewError):
    """The only kind of failure that a platform lets out, but for `FileError` from `download`."""


class Throttled(PlatformError):
    """Nothing was done; the same call may be made after `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__("The chat service is limiting my rate. Try again in a moment.")
        self.seconds = seconds


class Unavailable(PlatformError):
    """A time-out, a lost connection or a server error. The call may or may not have taken effect."""


class Refused(PlatformError):
    """Trying again will not help: the thread is gone, a permission is missing, a token is bad."""


class Inbox(Protocol):
    """The core, as a platform sees it."""

    @property
    def subcommands(self) -> Sequence[Subcommand]: ...

    async def receive(self, message: Incoming) -> None:
        """Take any person's message, repeats included. Once this returns it is stored and may be acknowledged."""

    async def click(self, click: Click) -> str | None:
        """Returns what to tell that person alone, if anything."""

    async def command(self, command: Command) -> Response: ...

    async def suggest(self, command: Command) -> Sequence[str]:
        """At most 25 completions for the last word of `command.text`, which is empty after a space."""

    async def connected(self, platform: str) -> None:
        """Events flow, for the first time or after a gap in which some may have been lost. Returns at once."""

    async def homes(self, platform: str, present: Collection[str]) -> Collection[str]:
        """The workspaces that we were first found in: `present` is remembered only the first time it is not empty."""


class Platform(Protocol):
    """Each call is tried once, within a time-out. Waiting and retrying are the core's."""

    name: str
    max_file_bytes: int

    @property
    def ready(self) -> bool:
        """False while events cannot arrive."""

    async def run(self, inbox: Inbox) -> None:
        """Deliver events until cancelled, reconnecting as needed. Raises `Refused` at once for a bad token.

        The other methods may be called as soon as this has started, and wait for the login if they need it.
        """

    async def member(self, workspace: str, person: str, *, fresh: bool = False) -> Member:
        """Who this is. The answer may be some minutes old unless `fresh`."""

    async def history(self, thread: Thread) -> Sequence[Incoming]:
        """The thread's opening message and its latest 100 or so, oldest first, other bots' too but not ours."""

    async def missed(self, since: float, threads: Sequence[Thread]) -> Sequence[Incoming]:
        """People's messages since then, oldest first: in `threads`, and wherever else we can see, at best effort."""

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes: ...

    async def acknowledge(self, message: Incoming) -> None:
        """Show that the message was seen."""

    async def open_thread(self, message: Incoming) -> None:
        """Make sure that the message's thread exists. Safe to repeat."""

    def thread_under(self, channel: Thread, message_id: str) -> Thread:
        """The thread that hangs, or would hang, from a message in a channel."""

    def split(self, markdown: str) -> list[str]:
        """Parts that each fit one message once rendered, with room for a footer."""

    async def post(self, thread: Thread, message: Outgoing) -> str:
        """Returns the new message's id."""

    async def edit(self, thread: Thread, message_id: str, message: Outgoing) -> None:
        """Replace a text message whole. This is also how a draft grows, and how it becomes the reply."""

    async def delete(self, thread: Thread, message_id: str) -> None: ...

    async def sent(self, thread: Thread, since: float) -> Sequence[Sent]:
        """Our own messages and files in the thread since then, to find what arrived when we cannot know."""

    def tag(self, message: Outgoing) -> str:
        """What this message can be recognised by in `sent`."""
