"""Platform-neutral types for threads, people and messages."""

from dataclasses import dataclass, field
from typing import Literal

from agents.files import NewFile

# Who can read a channel. A shared one has, or has invited, people from outside the workspace.
ChannelKind = Literal["public", "private", "direct", "direct with a guest", "shared"]
CLOCK_MARGIN = 60  # Seconds. A press or a schedule's run is timed by our clock, and what is posted by the platform's.


@dataclass(frozen=True)
class Thread:
    """Where a conversation happens. With an empty `id` it is the channel itself, where a schedule opens new threads."""

    key: str  # `slack:TEAM:CHANNEL:ROOT_TS`, `discord:GUILD:THREAD`; also the LangGraph thread id.
    workspace: str  # `slack:TEAM`, `discord:GUILD`. Settings and budgets never cross it.
    channel: str  # The platform's id of the channel that holds the thread.
    id: str
    private: bool = field(default=False, compare=False)  # Not everyone who reads `channel` can open it.

    @property
    def platform(self) -> str:
        return self.key.partition(":")[0]


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    # An outsider is in a shared channel from another organisation; a stranger is in a workspace we do not serve.
    standing: Literal["member", "guest", "outsider", "stranger"] = "member"
    admin: bool = False
    timezone: str | None = None


@dataclass(frozen=True)
class Attachment:
    name: str
    size: int
    handle: str  # Whatever its platform needs to download it, also a day later.
    cells: tuple[tuple[str, ...], ...] = ()  # The rows of a table that came inside the message, and needs no download.


@dataclass(frozen=True)
class Incoming:
    """A person's message."""

    thread: Thread
    id: str
    author: str
    text: str  # As typed: without the bot's mention, the platform's escapes or its link syntax.
    sent_at: float  # Epoch seconds on the platform's clock.
    attachments: tuple[Attachment, ...] = ()
    mentions_bot: bool = False
    mentions_others: bool = False  # It names, or replies to, another person or a group.
    direct: bool = False
    starts_thread: bool = False  # Nothing was said in `thread` before it.
    author_name: str = ""  # Only where the platform's event carries it.
    quoted_chars: int = 0  # How much of the end of `text` no person typed here: it was forwarded, or an app wrote it.
    chosen: bool = False  # It is the label of a button that they pressed, so a model wrote it.
    scheduled: bool = False  # A schedule asks it in its author's name.
    by_app: bool = False  # Another bot wrote it, so it is only ever context.
    edited_at: float = 0
    unshared: bool = field(default=False, compare=False)  # Its event says that outsiders could not read the channel.

    @property
    def typed(self) -> str:
        return self.text[: len(self.text) - self.quoted_chars]

    @property
    def in_full(self) -> str:
        """As a reader of its channel gets it. Pasted cells are given as rows. Files are only named."""
        attached = ("\n".join(map(" | ".join, file.cells)) or f"[file: {file.name}]" for file in self.attachments)
        return "\n".join(filter(None, [self.text, *attached]))

    @property
    def is_written(self) -> bool:
        """It stands in the chat as someone wrote it, and was not made up by us for them."""
        return bool(self.author) and not (self.chosen or self.scheduled)

    @property
    def aside(self) -> bool:
        """Words in a running conversation that do not address us. They may be a follow-up, or only a thanks."""
        return not (self.mentions_bot or self.starts_thread or self.attachments)


@dataclass(frozen=True)
class Deletion:
    """Someone has deleted a message, a whole thread, or, if only `channel` is set, a channel."""

    platform: str
    message: str = ""
    channel: str = ""  # With a message, only where ids are not unique without it.
    thread: str = ""  # The key of a thread that went with all its messages.
    reference: str = ""  # What answers in other threads cite it by, such as its address.
    edited_to: str | None = None  # With only a `reference`: the message stands, and now has these words.

    @classmethod
    def by_edit(cls, message: Incoming, link: str) -> "Deletion | None":
        """What a person's edit took from those who had read the message in its channel."""
        if not message.edited_at or message.by_app:
            return None
        return cls(message.thread.platform, reference=link, edited_to=message.in_full.encode(errors="replace").decode())


@dataclass(frozen=True)
class Button:
    label: str
    action: str  # At most 90 characters; comes back in `Click.action`.
    style: Literal["plain", "primary", "danger"] = "plain"


ANSWER_PARTS = ("answer 0", "undelivered")  # The keys with which an answer begins.


@dataclass(frozen=True)
class Outgoing:
    """One message of ours: text that fits (see `Platform.split`), or one file."""

    key: str  # The idempotency key: the same across retries and restarts.
    text: str = ""  # Markdown. The platform ensures that nothing in it pings or unfurls.
    footer: str = ""  # Small plain text under it, at most 200 characters.
    buttons: tuple[Button, ...] = ()
    file: NewFile | None = None
    # Progress and drafts may be dropped, so they never wait out a rate limit. A draft is the answer so far.
    kind: Literal["reply", "progress", "draft"] = "reply"
    answers: str = ""  # The id of the message whose answer this begins.


@dataclass(frozen=True)
class Sent:
    """A message of ours, as found in a thread's history."""

    id: str  # As `Platform.post` returned it.
    tag: str  # Equal to `Platform.tag` of the message as it was last posted or edited.
    unfinished: bool = False  # A draft, or progress that still offers Stop.
    at: float = field(default=0, compare=False)
    text: str = field(default="", compare=False)  # Its start, at least, and its footer.
    answers: str | None = field(default=None, compare=False)  # As in `Outgoing`. None if the history does not tell.


@dataclass(frozen=True)
class Click:
    thread: Thread
    id: str  # Unique to this press.
    person: str
    action: str
