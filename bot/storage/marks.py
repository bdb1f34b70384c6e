"""Small facts by name: home servers, when a platform was last heard, when a thread was forgotten."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from bot.storage.database import insert
from bot.storage.schema import marks


def get(db: sa.Connection, key: str) -> Any:
    return db.scalar(sa.select(marks.c.value).where(marks.c.key == key))


def put(db: sa.Connection, key: str, value: Any) -> None:
    db.execute(
        insert(db, marks)
        .values(key=key, value=value)
        .on_conflict_do_update(index_elements=["key"], set_={"value": value})
    )


def first(db: sa.Connection, key: str, values: Collection[str]) -> list[str]:
    """The first values ever offered under this key."""
    if values:
        db.execute(insert(db, marks).values(key=key, value=sorted(values)).on_conflict_do_nothing())
    return get(db, key) or []
