"""The messages in the chat that something of ours rests on, to be looked for after downtime."""

from collections.abc import Iterable

import sqlalchemy as sa

from agents.erasure import ERASED, text_of
from agents.text import addresses
from bot.core.messages import CLOCK_MARGIN, Attachment, Incoming, Thread
from bot.storage import pins
from bot.storage.posts import OF_AN_ANSWER
from bot.storage.records import Pin
from bot.storage.schema import pins as pin_table
from bot.storage.schema import posts, turns


def in_thread(db: sa.Connection, thread: Thread, before: float) -> list[Incoming]:
    """Of the turns that were stored before then, oldest first: people's messages, and ours, with no author."""
    here = turns.c.thread == thread.key, turns.c.created_at < before
    kinds = turns.c.kind.in_(("question", "note", "schedule", "report"))
    said = db.scalars(sa.select(turns.c.message).where(*here, kinds)).all()
    answered = turns.c.state == "done", ~sa.cast(turns.c.reply, sa.Text).contains(ERASED)
    ours = db.execute(sa.select(posts.c.message_id, turns.c.sent_at).join(turns).where(*here, *answered, OF_AN_ANSWER))
    headings = [(each.id, each.sent_at) for each in said if each.scheduled and each.id]
    found = [Incoming(thread, id, "", "", at - CLOCK_MARGIN) for id, at in (*ours, *headings)]
    return _in_order([*found, *(each for each in said if each.is_written)])


def pinned(db: sa.Connection, platform: str) -> dict[Thread, list[Incoming]]:
    """The uploads that outlive their messages' turns, which retention has removed."""
    own = turns.c.thread == pin_table.c.thread, turns.c.message_id == pin_table.c.message
    held = sa.exists().where(*own, turns.c.kind != "deleted")  # A crash can come between a deletion and its unpinning.
    by_message: dict[tuple[Thread, str], list[Pin]] = {}
    for scope, pin in pins.where(db, pin_table.c.thread.startswith(f"{platform}:"), pin_table.c.message != "", ~held):
        thread = Thread(pin.thread, *scope, pin.thread.rpartition(":")[2])
        by_message.setdefault((thread, pin.message), []).append(pin)
    found: dict[Thread, list[Incoming]] = {}
    for (thread, message), [first, *others] in by_message.items():
        files = tuple(Attachment(name, 0, "") for name in {pin.attachment for pin in (first, *others)} - {""})
        found.setdefault(thread, []).append(Incoming(thread, message, first.author, "", first.uploaded_at, files))
    return {thread: _in_order(said) for thread, said in found.items()}


def cited(db: sa.Connection, thread: str) -> set[str]:
    """The addresses in the thread's answers and their evidence."""
    replies = db.scalars(sa.select(turns.c.reply).where(turns.c.thread == thread, turns.c.reply.is_not(None)))
    return {url for reply in replies for url in addresses(text_of([reply.answer, list(reply.answer.repeats)]))}


def _in_order(messages: Iterable[Incoming]) -> list[Incoming]:
    return sorted(messages, key=lambda said: said.sent_at)
