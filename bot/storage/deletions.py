"""Which of the messages that we hold have been deleted, so that their uploads are not pinned afterwards."""

import sqlalchemy as sa

from bot.core.messages import Deletion
from bot.storage.schema import turns


def record(db: sa.Connection, deletion: Deletion) -> None:
    held = sa.select(turns.c.id, turns.c.message, turns.c.deletion).where(
        turns.c.message_id == deletion.message, turns.c.thread.startswith(f"{deletion.platform}:")
    )
    for turn, message, before in db.execute(held).all():
        wholly_gone = before and before.kept is None  # An earlier edit can arrive late.
        if deletion.channel in ("", message.thread.channel) and not wholly_gone:
            db.execute(turns.update().filter_by(id=turn).values(deletion=deletion))


def of_thread(db: sa.Connection, thread: str) -> dict[str, Deletion]:
    """By the message's id."""
    found = db.scalars(sa.select(turns.c.deletion).where(turns.c.thread == thread, turns.c.deletion.is_not(None)))
    return {deletion.message: deletion for deletion in found}
