"""What a note may hold, who may remove one, and where the workspace's are in force."""

import time
import unicodedata
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from cachetools import TTLCache

from agents.errors import CrewError
from agents.tasks import SingleFlight
from bot.core.access import NotAllowed, is_admin
from bot.core.messages import ChannelKind, Member
from bot.core.platform import Platform, PlatformError
from bot.markdown import escape
from bot.settings import Settings
from bot.storage.notes import entries
from bot.storage.records import Note, Scope
from bot.turn import TurnContext

MAX_NOTE_CHARS = 500  # A rule or a definition. Anything longer is a document, and can be pinned.
JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"  # Invisible, but part of Persian and Indic spelling.
EVENT_SECONDS = 15  # For this long, a message's own word that its channel is not shared counts as current.
KIND_SECONDS = 60  # How late we may learn of an invitation that nobody has accepted yet, which no event tells.
KIND_CACHE_SIZE = 2_000  # More channels than Slack lets us look up in that time.
UNCHECKED = "The workspace's notes were left out, because I could not check who can read this channel."


@dataclass(frozen=True)
class InForce:
    notes: tuple[Note, ...]
    problem: str = ""  # Markdown: why the workspace's are missing, if by a fault.


class _Kinds:
    """The channels that were lately found to be the workspace's own, and the look-ups that are under way."""

    def __init__(self) -> None:
        self._internal: TTLCache[str, ChannelKind] = TTLCache(KIND_CACHE_SIZE, KIND_SECONDS)
        self._lookups = SingleFlight[ChannelKind]()

    async def of(self, channel: str, read: Callable[[], Awaitable[ChannelKind]], *, fresh: bool) -> ChannelKind:
        async def look_up() -> ChannelKind:
            self._internal.pop(channel, None)
            if (kind := await read()) in ("public", "private"):
                self._internal[channel] = kind
            return kind

        return await look_up() if fresh else self._internal.get(channel) or await self._lookups.run(channel, look_up)


_kinds: WeakKeyDictionary[Platform, _Kinds] = WeakKeyDictionary()


def checked(text: str) -> str:
    """The text as it is shown and stored: one line, in which a model reads nothing that a person cannot see."""
    visible = "".join(letter for letter in text if letter.isprintable() or letter.isspace() or letter in JOINERS)
    text = unicodedata.normalize("NFC", " ".join(visible.split()))
    if not text:
        raise CrewError("Say what to remember: `/crew remember Exclude test accounts`.")
    if len(text) > MAX_NOTE_CHARS:
        raise CrewError(
            f"That was not stored. It has {len(text):,} characters, and the limit for a note is {MAX_NOTE_CHARS}. "
            "Shorten or split it, or upload it as a file and say `pin`."
        )
    return text


def require_right(member: Member, note: Note, settings: Settings) -> None:
    if member.id != note.author and not is_admin(member, settings):
        raise NotAllowed(
            f"Only its author, {escape(note.author_name)}, or an admin can remove or replace note {note.id}."
        )


async def visible(
    notes: Sequence[Note], workspace: str, reader: Member, look_up: Callable[[], Awaitable[ChannelKind]]
) -> InForce:
    """The workspace's notes stay out of channels that outsiders read, and of those where a guest may be alone."""
    own = tuple(note for note in notes if not note.everywhere)
    if len(own) == len(notes) or workspace == "terminal":
        return InForce(tuple(notes))
    if reader.standing not in ("member", "guest"):
        return InForce(own)
    try:
        kind = await look_up()
    except PlatformError as error:
        return InForce(own, f"{UNCHECKED} {error}")
    allowed = ("public",) if reader.standing == "guest" else ("public", "private", "direct")
    return InForce(tuple(notes) if kind in allowed else own)


async def in_force(context: TurnContext, notes: Sequence[Note]) -> InForce:
    """Those of the notes that may be used, or shown, in this turn's thread.

    An earlier look-up serves only a member's new message whose own event says that the channel is not shared.
    """
    message = context.turn.message

    async def look_up() -> ChannelKind:
        vouched = message.unshared and time.time() - message.sent_at < EVENT_SECONDS
        fresh = not vouched or context.member.standing != "member"
        return await _kinds.setdefault(context.platform, _Kinds()).of(
            context.thread.channel, context.look_up_channel, fresh=fresh
        )

    return await visible(notes, context.thread.workspace, context.member, look_up)


async def removed_texts(context: TurnContext, numbers: Sequence[int]) -> dict[int, str]:
    """The words of removed notes, by number. Empty for one that is no longer kept, or may not be shown here."""
    thread = context.thread
    scopes = [Scope.of(thread.workspace, thread.channel), Scope(thread.workspace, "")]
    kept = await context.db.run(lambda db: [entry.note for scope in scopes for entry in entries(db, scope)])
    shown = await in_force(context, [note for note in kept if note.id in numbers])
    return dict.fromkeys(numbers, "") | {note.id: note.text for note in shown.notes}
