"""Replies that could not all be sent. Their turns are done, so they hold up nobody, and are queued again later."""

import sqlalchemy as sa

from bot.storage.schema import turns

_others = turns.alias()
_DUE = turns.update().where(
    turns.c.redeliver_at <= sa.bindparam("now"),
    turns.c.state == "done",
    turns.c.reply.is_not(None),
    ~sa.exists().where(_others.c.thread == turns.c.thread, _others.c.state.in_(("queued", "running"))),
)


def queue_due(db: sa.Connection, now: float) -> None:
    """Each waits until its thread is idle."""
    db.execute(_DUE.values(state="queued", redeliver_at=None), {"now": now})


def is_pending(db: sa.Connection, thread: str) -> bool:
    """Then the files that were made for its replies must be kept."""
    unsent = turns.c.redeliver_at.is_not(None) | (turns.c.state == "queued")
    return bool(db.scalar(sa.select(sa.exists().where(turns.c.thread == thread, turns.c.reply.is_not(None), unsent))))


def cancel(db: sa.Connection, turn: int) -> None:
    db.execute(turns.update().filter_by(id=turn).values(redeliver_at=None))


def has_waiting(db: sa.Connection, thread: str) -> bool:
    """Other redeliveries do not count, or they would give way to each other."""
    waiting = turns.c.thread == thread, turns.c.state == "queued", turns.c.reply.is_(None)
    return bool(db.scalar(sa.select(sa.exists().where(*waiting))))
