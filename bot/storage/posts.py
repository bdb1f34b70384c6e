"""The messages that we have sent, so that none is sent twice and no progress is left standing."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from bot.core.messages import Thread
from bot.storage.database import upsert
from bot.storage.schema import posts, turns

INTENDED = ""  # The id of a post about to be sent for a queued turn, which could not otherwise tell of a crash.

OF_AN_ANSWER = posts.c.part.startswith("answer ") | posts.c.part.startswith("file ")


@dataclass(frozen=True)
class Post:
    turn: int
    part: str
    message_id: str
    provisional: bool


_OF_TURN = sa.select(posts).where(posts.c.turn == sa.bindparam("turn"))
_TURN = sa.select(turns.c.id).where(turns.c.id == sa.bindparam("turn"))
_SAME_MESSAGE = posts.delete().where(
    posts.c.turn == sa.bindparam("turn"), posts.c.message_id == sa.bindparam("message_id")
)


def put(db: sa.Connection, post: Post) -> None:
    """A message has one record: a draft that has become the answer is no longer a draft."""
    if not db.scalar(_TURN, {"turn": post.turn}):
        return  # Forgotten meanwhile, or never stored.
    db.execute(_SAME_MESSAGE, {"turn": post.turn, "message_id": post.message_id})
    db.execute(upsert(db, posts, replace=("message_id", "provisional")), vars(post))


def remove(db: sa.Connection, post: Post) -> None:
    db.execute(posts.delete().where(posts.c.turn == post.turn, posts.c.message_id == post.message_id))


def of_turn(db: sa.Connection, turn: int) -> list[Post]:
    return [Post(*row) for row in db.execute(_OF_TURN, {"turn": turn})]


def of_others(db: sa.Connection, thread: str, turn: int) -> set[str]:
    """The ids of what the thread's other turns have posted."""
    return set(
        db.scalars(sa.select(posts.c.message_id).join(turns).where(turns.c.thread == thread, turns.c.id != turn))
    )


def permanent(db: sa.Connection, thread: str) -> set[str]:
    return set(
        db.scalars(sa.select(posts.c.message_id).join(turns).where(turns.c.thread == thread, ~posts.c.provisional))
    )


def stale(db: sa.Connection, platforms: Collection[str]) -> list[tuple[Thread, Post]]:
    """Progress that outlived its turn."""
    over = turns.c.state == "done", turns.c.redeliver_at.is_(None)
    rows = db.execute(sa.select(turns.c.message, posts).join(turns).where(posts.c.provisional, *over))
    return [(row[0].thread, Post(*row[1:])) for row in rows if row[0].thread.platform in platforms]


def any_in(db: sa.Connection, thread: str) -> bool:
    return bool(db.scalar(sa.select(posts.c.turn).join(turns).where(turns.c.thread == thread).limit(1)))
