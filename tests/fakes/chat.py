"""What the Slack and Discord fakes share, so that one test can drive either.

People are named by role: "member", "colleague", "admin", "guest" and "outsider" (in a shared channel on Slack,
in a server that we do not serve on Discord), and any other name is one more ordinary member. Channels are named too:
"general" unless given, and made on first use.
"""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass, field

PATIENCE = 60  # Seconds that a test waits for anything. Only a failing one gets there.


@dataclass
class Said:
    """A person's message. `thread` is the id of the thread in which replies to it belong."""

    id: str
    thread: str


@dataclass
class Upload:
    name: str
    data: bytes
    alt: str | None = None


@dataclass
class Reply:
    """A message of the bot's as a person now sees it."""

    id: str
    text: str = ""  # Without the footer, and with the platform's escapes undone.
    footer: str = ""
    buttons: dict = field(default_factory=dict)  # What a press sends, by label.
    files: list = field(default_factory=list)  # Of Upload.
    versions: list = field(default_factory=list)  # Every text it has had, the present one last.
    streaming: bool = False


@dataclass
class Private:
    """What a command, pick, submission or press has shown to that person alone. It fills as things arrive."""

    text: str = ""
    images: list = field(default_factory=list)  # Of Upload.
    choices: dict = field(default_factory=dict)  # What a pick sends, by label.
    form: dict | None = None  # The fields of an open modal and their values.


class FakeChat:
    """Subclasses serve the real wire protocol on loopback, and offer:

    await start(); await close(); env -> the bot's variables; await connected()
    user_id(name); channel_id(name); at(name) -> the markup that mentions a person
    await say(text, *, user="member", mention=True, thread=None, channel="general", dm=False, files=()) -> Said
        Enters the history and, if the bot is connected, reaches it as the real service would send it.
        `files` are (name, bytes) pairs; `thread` is a `Said.thread`. Returns without waiting for the bot.
    replies(thread) -> [Reply], the bot's surviving messages in order
    channel_posts(channel="general") -> [Reply], the bot's top-level messages; a Reply's id is also its thread's
    await command(text, *, user="member", channel="general") -> Private, once something is shown
    await pick(private, label) -> Private;  await submit(private, **values) -> Private
    await press(reply, label, *, user="member") -> Private, once the press is acknowledged
    with earlier(days): what is said was said that long ago, and reaches the bot only as history
    edit(said, text); delete_message(id); delete_thread(thread); link(said) -> its address
    fail(operation, how, times=1)
        `operation` is "post", "edit", "upload", "history" or "member". `how` is "429", "500", "hang", "forbidden",
        or "lost", where the call takes effect and its response never arrives.
    rate_limits: bool, off at first; when on, the service's real limits are enforced
    """

    def __init__(self):
        self.pings = []  # Everything sent that would have notified someone.
        self.unfurls = []  # Every address that the service would have fetched.
        self.rejected = []  # Every request refused as invalid, with the reason.
        self.reactions = []  # (message id, emoji)
        self.failures = defaultdict(deque)  # Those that were asked for and have yet to happen, by operation.
        self._changed = asyncio.Event()

    def changed(self):
        """Subclasses call this after anything that a test might be waiting for."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, condition, timeout=PATIENCE):
        """Wait until `condition()` gives something true, and return that."""
        async with asyncio.timeout(timeout):
            while not (result := condition()):
                await self._changed.wait()
        return result
