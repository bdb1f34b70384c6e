"""The rules and definitions that people have asked the team to follow, and the history of them."""

import time
from collections.abc import Collection
from dataclasses import dataclass, replace

import sqlalchemy as sa

from agents.errors import CrewError
from bot.storage.database import lock
from bot.storage.records import Note, Scope
from bot.storage.schema import notes

# Of one channel, and again of the workspace. Every model call carries them all: about 1,000 tokens each at most.
MAX_CHARS = 4_000
MAX_NOTES = 40
KEPT_REMOVALS = 20  # So that a note that was removed or replaced by mistake can be written again.


@dataclass(frozen=True)
class Entry:
    note: Note
    removed_by: str | None = None  # A name.
    removed_at: float | None = None


def entries(db: sa.Connection, scope: Scope) -> list[Entry]:
    """The scope's own notes, with the latest that were removed, oldest first."""
    rows = db.execute(notes.select().filter_by(**scope._asdict()).order_by(notes.c.id))
    return [Entry(replace(row.note, id=row.id), row.removed_by, row.removed_at) for row in rows]


def add(db: sa.Connection, scope: Scope, note: Note, replaces: Collection[int] = ()) -> Note:
    """Idempotent: the same words are stored once. Past a limit it raises, so that the transaction changes nothing."""
    lock(db, f"notes {scope}")
    standing = [entry.note for entry in entries(db, scope) if not entry.removed_at]
    same = next((other for other in standing if other.text == note.text), None)
    kept = [other for other in standing if other.id not in replaces or other is same]
    remove(db, scope, [other.id for other in standing if other not in kept], note.author_name)
    if same:
        return same
    used = sum(len(other.text) for other in kept)
    if used + len(note.text) > MAX_CHARS or len(kept) >= MAX_NOTES:
        raise CrewError(
            f"That was not stored. The limit for {'a channel' if scope.channel else 'the workspace'} is {MAX_NOTES} "
            f"notes and {MAX_CHARS:,} characters, and there are {len(kept)} with {used:,}. "
            "Remove one with `/crew notes`."
        )
    note = replace(note, everywhere=not scope.channel)
    added = db.execute(notes.insert().returning(notes.c.id), {**scope._asdict(), "note": note})
    return replace(note, id=added.scalar_one())


def remove(db: sa.Connection, scope: Scope, ids: Collection[int], by: str) -> None:
    if not ids:
        return
    standing = notes.update().filter_by(**scope._asdict(), removed_at=None)
    db.execute(standing.where(notes.c.id.in_(ids)).values(removed_by=by, removed_at=time.time()))
    removed = sa.select(notes.c.id).filter_by(**scope._asdict()).where(notes.c.removed_at.is_not(None))
    old = db.scalars(removed.order_by(notes.c.removed_at.desc()).offset(KEPT_REMOVALS)).all()
    db.execute(notes.delete().where(notes.c.id.in_(old)))
