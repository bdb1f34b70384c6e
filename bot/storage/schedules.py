"""Questions that repeat."""

from dataclasses import dataclass

import sqlalchemy as sa

from bot.core.messages import Thread
from bot.storage.schema import schedules


@dataclass(frozen=True)
class Schedule:
    thread: str  # Where it was made. Its runs get that thread's uploads, and it is forgotten with it.
    workspace: str
    channel: Thread
    owner: str
    cron: str
    zone: str
    question: str
    next_run: float | None  # None while paused.
    id: int = 0


_ALL = sa.select(*(schedules.c[name] for name in Schedule.__annotations__)).order_by(schedules.c.id)


def add(db: sa.Connection, schedule: Schedule) -> None:
    db.execute(schedules.insert(), {name: value for name, value in vars(schedule).items() if name != "id"})


def of_workspace(db: sa.Connection, workspace: str) -> list[Schedule]:
    return [Schedule(*row) for row in db.execute(_ALL.where(schedules.c.workspace == workspace))]


def get(db: sa.Connection, schedule: int) -> Schedule | None:
    row = db.execute(_ALL.where(schedules.c.id == schedule)).first()
    return Schedule(*row) if row else None


def due(db: sa.Connection, now: float) -> list[Schedule]:
    """They stay locked until the transaction ends, and other replicas pass over them."""
    query = _ALL.where(schedules.c.next_run <= now).with_for_update(skip_locked=True)
    return [Schedule(*row) for row in db.execute(query)]


def move(db: sa.Connection, schedule: int, next_run: float | None) -> None:
    db.execute(schedules.update().where(schedules.c.id == schedule).values(next_run=next_run))


def remove(db: sa.Connection, schedule: int) -> None:
    db.execute(schedules.delete().where(schedules.c.id == schedule))
