"""Taking note of a deleted or edited message.

The message's own row changes at once, so that it is never run as it was. What was made from it is left to a `purge`
turn, which holds the old message until then. As a turn it outlives a crash, and never runs beside another.
"""

import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from bot.core.messages import Deletion, Incoming, Thread
from bot.markdown import canonical
from bot.storage import marks, runs, threads, turns
from bot.storage import schema as tables
from bot.storage.database import digest, lock
from bot.storage.posts import OF_AN_ANSWER
from bot.storage.records import Kind
from bot.storage.turns import DELETED

TOMBSTONE = "deleted:"
TOMBSTONE_SECONDS = 3600  # A message can arrive after its deletion. Slack resends one for about five minutes.

_rows = tables.turns


@dataclass
class Pending:
    threads: set[str] = field(default_factory=set)  # They have a purge to run.
    stopped: list[int] = field(default_factory=list)  # Turns that are to end without a word, or to begin again.


def tombstone(platform: str, message: str) -> str:
    return TOMBSTONE + digest(f"{platform} {message}")


def is_erased(db: sa.Connection, message: Incoming) -> bool:
    """Whether it was deleted before it arrived, or was forgotten with its thread."""
    keys = threads.forgotten_mark(digest(message.thread.key)), tombstone(message.thread.platform, message.id)
    forgotten, deleted = marks.get_two(db, *keys)
    return bool(deleted) or message.sent_at <= (forgotten or 0)


def is_pending(db: sa.Connection, thread: str) -> bool:
    """Whether the thread has a purge to run."""
    return any(turn.kind == "purge" for turn in turns.open_turns(db, thread))


def record(db: sa.Connection, deletion: Deletion) -> Pending:
    pending = Pending()
    if deletion.message:
        marks.put(db, tombstone(deletion.platform, deletion.message), time.time())
        _delete_message(db, deletion, pending)
    for key in _gone_threads(db, deletion):
        lock(db, key)
        if thread := threads.place(db, key):
            pending.stopped += _silence(db, _rows.c.thread == key)
            last = db.scalar(sa.select(sa.func.max(_rows.c.sent_at)).filter_by(thread=key)) or 0
            until = max(time.time(), last + 0.001)  # It comes after the stopped turns, which take down their progress.
            _queue(db, _nothing(thread, until), Deletion(deletion.platform, thread=key), pending, until)
    if deletion.reference:
        citing = sa.select(tables.links.c.thread).filter_by(digest=digest(canonical(deletion.reference)))
        keys = db.scalars(citing).all()
        if deletion.edited_to is None:
            pending.threads |= withdraw(db, keys, deletion.reference).threads
        else:
            for key in sorted(keys):
                _pass_on_edit(db, key, deletion, pending)
    return pending


def _pass_on_edit(db: sa.Connection, key: str, edit: Deletion, pending: Pending) -> None:
    """To a thread that has read the message in its channel."""
    lock(db, key)
    if thread := threads.place(db, key):
        _queue(db, _nothing(thread), edit, pending)
        if any(turn.attempt for turn in turns.open_turns(db, key) if turn.kind != "purge"):
            _queue(db, _nothing(thread), edit, pending, time.time())  # Only its answer will show what it has used.


def withdraw(db: sa.Connection, keys: Collection[str], reference: str) -> Pending:
    """Have these threads erase the answers that refer to something which was deleted elsewhere."""
    pending = Pending()
    for key in sorted(keys):
        lock(db, key)
        if thread := threads.place(db, key):
            _queue(db, _nothing(thread), Deletion(thread.platform, reference=reference), pending)
    return pending


def pass_on(db: sa.Connection, key: str, old: Incoming) -> None:
    """Have another thread erase the copy that it was given of a message."""
    lock(db, key)
    if thread := threads.place(db, key):
        _queue(db, replace(old, thread=thread), Deletion(thread.platform, old.id), Pending())


def record_edit(db: sa.Connection, edited: Incoming, kind: Kind) -> tuple[Pending, Incoming]:
    """With the message as it is held now. `kind` is what it asks for, which counts only if its turn has not begun."""
    pending = Pending()
    lock(db, edited.thread.key)
    turn = turns.by_message(db, edited)
    if turn and turn.kind != "deleted" and (edited := as_edited(turn.message, edited)) != turn.message:
        waits = turn.kind != "note" and not turn.attempt and not turn.stop_reason
        db.execute(_rows.update().filter_by(id=turn.id).values(message=edited, kind=kind if waits else turn.kind))
        _queue(db, turn.message, Deletion(edited.thread.platform, edited.id), pending)
    return pending, edited


def as_edited(old: Incoming, new: Incoming) -> Incoming:
    """Edits can arrive out of order, and removing a file is not timed as one.

    A file keeps its first handle. Its name and size tell it apart only once one is missing, since both can change.
    """
    if new.edited_at < old.edited_at:
        return old
    kept, present = ([file for file in said.attachments if not file.cells] for said in (old, new))
    if len(present) < len(kept):
        left = Counter((file.name, file.size) for file in present)
        for file in list(kept):
            left[file.name, file.size] -= 1
            if left[file.name, file.size] < 0:
                kept.remove(file)
    latest = new if new.edited_at > old.edited_at else old
    files = (*kept, *(file for file in latest.attachments if file.cells))
    return replace(
        old, text=latest.text, quoted_chars=latest.quoted_chars, attachments=files, edited_at=latest.edited_at
    )


def _delete_message(db: sa.Connection, deletion: Deletion, pending: Pending) -> None:
    def here(query: sa.Select[str]) -> list[Thread]:
        places = (threads.place(db, key) for key in db.scalars(query.order_by(_rows.c.thread)).all())
        return [at for at in places if at and at.platform == deletion.platform and deletion.channel in ("", at.channel)]

    named = Deletion(deletion.platform, deletion.message)
    for thread in here(sa.select(_rows.c.thread).filter_by(message_id=deletion.message)):
        lock(db, thread.key)
        turn = turns.by_message(db, replace(_nothing(thread), id=deletion.message))
        if turn and turn.kind != "deleted":
            pending.stopped += _silence(db, _rows.c.id == turn.id)
            blank = replace(turn.message, text="", quoted_chars=0, attachments=())
            state = sa.case((_rows.c.state == "noted", "done"), else_=_rows.c.state)
            db.execute(_rows.update().filter_by(id=turn.id).values(kind="deleted", message=blank, state=state))
            _queue(db, turn.message, named, pending)
    for thread in here(_answers(deletion.message).with_only_columns(_rows.c.thread)):
        lock(db, thread.key)
        _queue(db, _nothing(thread), named, pending)


def answer_posted_as(db: sa.Connection, thread: str, message: str) -> int | None:
    """The turn, if this is a message of its answer."""
    return db.scalar(_answers(message).where(_rows.c.thread == thread))


def _answers(message: str) -> sa.Select[int]:
    posts = tables.posts
    return sa.select(_rows.c.id).select_from(_rows.join(posts)).where(posts.c.message_id == message, OF_AN_ANSWER)


def _gone_threads(db: sa.Connection, deletion: Deletion) -> list[str]:
    if deletion.thread or deletion.message or not deletion.channel:
        return [deletion.thread] if deletion.thread else []
    places = db.scalars(sa.select(tables.threads.c.place).filter_by(platform=deletion.platform))
    return sorted(place.key for place in places if place.channel == deletion.channel)


def _silence(db: sa.Connection, which: sa.ColumnElement[bool]) -> list[int]:
    state = sa.case((_rows.c.state == "waiting", "queued"), else_=_rows.c.state)
    open_turns = _rows.update().where(which, _rows.c.state.in_(threads.OPEN), _rows.c.kind != "purge")
    return list(db.scalars(open_turns.values(stop_reason=DELETED, state=state, reply=None).returning(_rows.c.id)))


def _nothing(thread: Thread, at: float = 0) -> Incoming:
    return Incoming(thread, "", "", "", at)


def _queue(db: sa.Connection, old: Incoming, deletion: Deletion, pending: Pending, place: float = 0) -> None:
    """With no `place` in the queue, it goes before every turn that is not running."""
    holder = replace(old, id=f"purge {digest(repr((old, deletion, place)))}")
    if not turns.seen(db, holder):
        turn = turns.add(db, "purge", holder)
        turns.update(db, turn, sent_at=place, person="", deletion=deletion, stop_reason=DELETED)
    pending.threads.add(old.thread.key)
    pending.stopped += runs.restart(db, old.thread.key)
