"""Small facts by name: home servers, when a platform was last heard, when a thread was forgotten."""

import time
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from bot.storage.database import lock, upsert
from bot.storage.schema import marks

CHANGED_MEMBERS = "changed members"
ANNOUNCED_SECONDS = 30  # Replicas look every second.

_GET = sa.select(marks.c.value).where(marks.c.key == sa.bindparam("key"))
_GET_TWO = sa.select(marks).where((marks.c.key == sa.bindparam("one")) | (marks.c.key == sa.bindparam("other")))


def get(db: sa.Connection, key: str) -> Any:
    return db.scalar(_GET, {"key": key})


def get_two(db: sa.Connection, one: str, other: str) -> tuple[Any, Any]:
    found: dict[str, Any] = dict(db.execute(_GET_TWO, {"one": one, "other": other}).all())
    return found.get(one), found.get(other)


def starting(db: sa.Connection, prefix: str) -> dict[str, Any]:
    return dict(db.execute(sa.select(marks).where(marks.c.key.startswith(prefix))).all())


def remove(db: sa.Connection, key: str) -> None:
    db.execute(marks.delete().filter_by(key=key))


def expire(db: sa.Connection, prefix: str, before: float) -> None:
    """For marks whose values are times."""
    for key, at in starting(db, prefix).items():
        if at < before:
            remove(db, key)


def put(db: sa.Connection, key: str, value: Any) -> None:
    db.execute(upsert(db, marks, replace=("value",)), {"key": key, "value": value})


def first(db: sa.Connection, key: str, values: Collection[str]) -> list[str]:
    """The first values ever offered under this key."""
    if values:
        db.execute(upsert(db, marks), {"key": key, "value": sorted(values)})
    return get(db, key) or []


def announce(db: sa.Connection, key: str, name: str) -> None:
    """The mark holds the names that were announced lately, each with its time."""
    lock(db, key)
    now = time.time()
    recent = {each: at for each, at in (get(db, key) or {}).items() if at > now - ANNOUNCED_SECONDS}
    put(db, key, recent | {name: now})


def next_slot(db: sa.Connection, key: str, seconds: float) -> float:
    """How long to wait, so that the calls of all replicas are `seconds` apart."""
    lock(db, key)
    now = time.time()
    wait: float = max((get(db, key) or 0) - now, 0) + seconds
    put(db, key, now + wait)
    return wait
