"""Our earlier answers, found by the messages that they were posted as."""

from collections.abc import Collection

import sqlalchemy as sa

from agents.turn import Answer, Work
from bot.storage.schema import posts, turns

FIRST_PART = "answer 0"


def by_message(db: sa.Connection, threads: Collection[str], ids: Collection[str]) -> dict[str, Answer]:
    """Each under the id of its first message. Progress, receipts, failures and help are not answers."""
    query = sa.select(posts.c.message_id, turns.c.reply).join(turns)
    rows = db.execute(query.where(turns.c.thread.in_(threads), posts.c.part == FIRST_PART, posts.c.message_id.in_(ids)))
    return {message: reply.answer for message, reply in rows if reply and reply.asked}


def work_by_thread(db: sa.Connection, threads: Collection[str]) -> dict[str, list[Work]]:
    """Of all their answers, however old."""
    work: dict[str, list[Work]] = {thread: [] for thread in threads}
    for thread, reply in db.execute(sa.select(turns.c.thread, turns.c.reply).where(turns.c.thread.in_(threads))):
        work[thread] += reply.answer.work if reply else ()
    return work
