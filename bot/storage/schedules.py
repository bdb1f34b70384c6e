"""Reports, alerts and questions that repeat."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from bot.core.messages import Thread
from bot.storage.programs import Program, State
from bot.storage.schema import runs, schedules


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
    through: int = 0  # This and `program` are as in `Plan`.
    program: Program | None = None
    state: State = field(default_factory=State)


_ALL = sa.select(*(schedules.c[name] for name in Schedule.__annotations__)).order_by(schedules.c.id)


def add(db: sa.Connection, schedule: Schedule) -> int:
    row = {name: value for name, value in vars(schedule).items() if name != "id"}
    number: int = db.execute(schedules.insert().returning(schedules.c.id), row).scalar_one()
    return number


def renew(db: sa.Connection, schedule: Schedule) -> None:
    """Its state stays, so an alert that holds is not announced again."""
    values = {name: value for name, value in vars(schedule).items() if name not in ("id", "state")}
    db.execute(schedules.update().filter_by(id=schedule.id).values(values))


def record(db: sa.Connection, schedule: int, state: State, mended: Program | None = None) -> None:
    db.execute(schedules.update().filter_by(id=schedule).values(state=state, **{"program": mended} if mended else {}))


def of_workspace(db: sa.Connection, workspace: str) -> list[Schedule]:
    return [Schedule(*row) for row in db.execute(_ALL.where(schedules.c.workspace == workspace))]


def of_thread(db: sa.Connection, thread: str) -> list[Schedule]:
    """Those that were made in it, or in the thread whose schedule opened it."""
    home = sa.select(runs.c.home).filter_by(thread=thread).scalar_subquery()
    return [Schedule(*row) for row in db.execute(_ALL.where(schedules.c.thread.in_([thread, home])))]


def get(db: sa.Connection, schedule: int) -> Schedule | None:
    row = db.execute(_ALL.where(schedules.c.id == schedule)).first()
    return Schedule(*row) if row else None


def due(db: sa.Connection, now: float) -> list[Schedule]:
    """They stay locked until the transaction ends, and other replicas pass over them."""
    query = _ALL.where(schedules.c.next_run <= now).with_for_update(skip_locked=True)
    return [Schedule(*row) for row in db.execute(query)]


def timings(db: sa.Connection) -> list[tuple[int, str, str, float]]:
    """The id, cron expression, time zone and next run of each that is not paused."""
    query = sa.select(schedules.c.id, schedules.c.cron, schedules.c.zone, schedules.c.next_run)
    return [tuple(row) for row in db.execute(query.where(schedules.c.next_run.is_not(None)))]


def move(db: sa.Connection, schedule: int, next_run: float | None, instead_of: float | None = None) -> None:
    """With `instead_of`, only if nobody has moved or paused it since that was read."""
    unchanged = [schedules.c.next_run == instead_of] if instead_of else []
    db.execute(schedules.update().where(schedules.c.id == schedule, *unchanged).values(next_run=next_run))


def remove(db: sa.Connection, schedule: int) -> None:
    db.execute(schedules.delete().where(schedules.c.id == schedule))


def remove_of_thread(db: sa.Connection, thread: str) -> None:
    db.execute(schedules.delete().where(schedules.c.thread == thread))
