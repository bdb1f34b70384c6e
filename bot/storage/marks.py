"""Small facts by name: home servers, when a platform was last heard, when a thread was forgotten."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from bot.storage.database import upsert
from bot.storage.schema import marks

_GET = sa.select(marks.c.value).where(marks.c.key == sa.bindparam("key"))


def get(db: sa.Connection, key: str) -> Any:
    return db.scalar(_GET, {"key": key})


def put(db: sa.Connection, key: str, value: Any) -> None:
    db.execute(upsert(db, marks, replace=("value",)), {"key": key, "value": value})


def first(db: sa.Connection, key: str, values: Collection[str]) -> list[str]:
    """The first values ever offered under this key."""
    if values:
        db.execute(upsert(db, marks), {"key": key, "value": sorted(values)})
    return get(db, key) or []
