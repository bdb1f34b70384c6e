"""The threads that we take part in."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from agents.turn import Summary
from bot.core.messages import Incoming, Thread
from bot.storage import marks
from bot.storage.database import digest, lock
from bot.storage.files import by_digest
from bot.storage.schema import files, links, pins, runs, schedules, threads, turns

OPEN = ("queued", "running", "waiting")


@dataclass(frozen=True)
class Known:
    starter: str
    adopted: bool
    briefed: bool
    opened_at: float
    summary: Summary | None
    scheduled: bool = False  # A schedule was made in it, or opened it.


_SCHEDULED = sa.or_(*(sa.exists().where(table.c.thread == threads.c.key) for table in (schedules, runs)))
_KNOWN = sa.select(*(threads.c.get(name, _SCHEDULED) for name in Known.__annotations__)).where(
    threads.c.key == sa.bindparam("key")
)
_ASKED = (
    threads.update()
    .where(threads.c.key == sa.bindparam("_key"))
    .values(briefed=True, starter=sa.case((threads.c.briefed, threads.c.starter), else_=sa.bindparam("_asker")))
)


def find(db: sa.Connection, key: str) -> Known | None:
    row = db.execute(_KNOWN, {"key": key}).first()
    return Known(*row) if row else None


def place(db: sa.Connection, key: str) -> Thread | None:
    found: Thread | None = db.scalar(sa.select(threads.c.place).where(threads.c.key == key))
    return found


def add(db: sa.Connection, message: Incoming) -> None:
    thread = message.thread
    db.execute(
        threads.insert(),
        {
            "key": thread.key,
            "platform": thread.platform,
            "place": thread,
            "starter": message.author,
            "adopted": not message.starts_thread,
            "opened_at": message.sent_at,
            "active_at": time.time(),
        },
    )


def update(db: sa.Connection, key: str, /, **values: object) -> None:
    db.execute(threads.update().where(threads.c.key == key).values(values))


def backdate(db: sa.Connection, message: Incoming) -> None:
    """We were called earlier than we knew: this message was missed, and a later one came in first."""
    opening = {"starter": message.author, "adopted": False} if message.starts_thread else {}
    update(db, message.thread.key, opened_at=message.sent_at, **opening)


def note_question(db: sa.Connection, key: str, asker: str) -> None:
    """The starter is whoever first gets a question through, not someone who was turned away before."""
    db.execute(_ASKED, {"_key": key, "_asker": asker, "active_at": time.time()})


def revision(db: sa.Connection, key_digest: str) -> tuple[float, str] | None:
    """When something was last erased from a thread that is still held, and its key."""
    found = marks.get(db, f"revised:{key_digest}")
    return (found[0], found[1]) if found else None


def note_revision(db: sa.Connection, key: str) -> None:
    """The conversation has taken in the stored summary, or has dropped it."""
    lock(db, key)
    update(db, key, summary=None)
    prune_copies(db, key)


def prune_copies(db: sa.Connection, key: str) -> None:
    """Have every replica drop its copies of files that the thread no longer holds."""
    marks.put(db, f"revised:{digest(key)}", [time.time(), key])


def keep_summary(db: sa.Connection, key: str, summary: Summary, revised: tuple[float, str] | None = None) -> None:
    """Does nothing if what it sums up has been forgotten meanwhile, or the `revision` is no longer `revised`."""
    lock(db, key)
    if db.scalar(sa.select(turns.c.id).where(turns.c.id == summary.through)) and revision(db, digest(key)) == revised:
        update(db, key, summary=summary)


def recent(db: sa.Connection, platform: str, since: float = 0) -> list[Thread]:
    """Those that were active since then, or that a pin or a schedule keeps in use. The latest come first."""
    kept = (sa.exists().where(table.c.thread == threads.c.key) for table in (pins, schedules))
    query = sa.select(threads.c.place).where(
        threads.c.platform == platform, sa.or_(threads.c.active_at >= since, *kept)
    )
    return [thread for thread in db.scalars(query.order_by(threads.c.active_at.desc())) if thread.id]


def longest_unchecked(db: sa.Connection, platform: str) -> list[Thread]:
    query = sa.select(threads.c.place).filter_by(platform=platform).order_by(sa.func.coalesce(threads.c.checked_at, 0))
    return [thread for thread in db.scalars(query) if thread.id]


def idle(db: sa.Connection, before: float) -> dict[str, float]:
    """Threads with no question since then, no turn to come and no schedule, each with the time of its last message."""
    own, resumable = turns.c.thread == threads.c.key, threads.c.platform != "terminal"
    query = sa.select(threads.c.key, sa.select(sa.func.max(turns.c.sent_at)).where(own).scalar_subquery()).where(
        threads.c.active_at < before,
        ~sa.exists().where(own, turns.c.state.in_(OPEN), resumable),
        ~sa.exists().where(schedules.c.thread == threads.c.key),
    )
    return {key: last or before for key, last in db.execute(query)}


def erase(db: sa.Connection, key: str, at: float) -> None:
    """Remove all that is held of a thread, but for turns sent from `at` on that are still to be answered.

    What stays is the time, under a digest of the key, so that the same messages are not read in again.
    Pins that were made from its uploads take over their bytes.
    """
    lock(db, key)
    to_come = turns.c.state.in_(("queued", "running")) & (turns.c.sent_at >= at) & (turns.c.kind != "purge")
    db.execute(turns.delete().where(turns.c.thread == key, ~to_come))
    for pin, content in db.execute(sa.select(pins.c.id, pins.c.digest).filter_by(thread=key, data=None)).all():
        db.execute(pins.update().filter_by(id=pin).values(data=by_digest(db, key, content)))
    db.execute(files.delete().where(files.c.home == key))
    for table in (files, links, schedules):
        db.execute(table.delete().where(table.c.thread == key))
    update(db, key, summary=None)
    db.execute(threads.delete().where(threads.c.key == key, ~sa.exists().where(turns.c.thread == key)))
    marks.put(db, forgotten_mark(digest(key)), at)
    marks.remove(db, f"revised:{digest(key)}")
    expire_copies(db, key)


def expire_copies(db: sa.Connection, key: str) -> None:
    """Have every replica drop its copies of the thread's files."""
    marks.put(db, f"erased:{digest(key)}", time.time())


def erased_at(db: sa.Connection, key_digest: str) -> float:
    """For other replicas, whose copies of the thread's files must go too."""
    return marks.get(db, f"erased:{key_digest}") or 0


def forgotten_mark(key_digest: str) -> str:
    return f"forgotten:{key_digest}"


def forgotten_at(db: sa.Connection, key_digest: str) -> float:
    return marks.get(db, forgotten_mark(key_digest)) or 0
