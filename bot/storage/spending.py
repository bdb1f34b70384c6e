"""Each model call, and running totals by day, so that a budget check or a report never reads the calls."""

import time
from dataclasses import dataclass
from datetime import date

import sqlalchemy as sa

from agents.turn import Usage
from bot.core.bill import Bill
from bot.storage.database import upsert
from bot.storage.schema import calls, spending

SCOPES = ("workspace", "channel", "person", "team")  # Always written in this order, so replicas cannot deadlock.
_AMOUNTS = tuple(Bill.__annotations__)
_OF_DAY = sa.union_all(
    *(
        sa.select(spending.c.scope, *spending.c[_AMOUNTS]).filter_by(
            workspace=sa.bindparam("workspace"), scope=scope, day=sa.bindparam("day"), name=sa.bindparam(scope)
        )
        for scope in SCOPES
    )
)


@dataclass(frozen=True)
class Account:
    """Whom a call is charged to."""

    workspace: str
    channel: str
    person: str
    team: str
    day: date


def add(db: sa.Connection, account: Account, bill: Bill) -> None:
    """The day's totals stay locked until the transaction ends."""
    shared = {"workspace": account.workspace, "day": account.day.isoformat(), **vars(bill)}
    rows = [shared | {"scope": scope, "name": getattr(account, scope)} for scope in SCOPES]
    db.execute(upsert(db, spending, add=_AMOUNTS), rows)


def of_day(db: sa.Connection, account: Account) -> dict[str, Bill]:
    """By scope."""
    return {scope: Bill(*amounts) for scope, *amounts in db.execute(_OF_DAY, vars(account) | {"day": str(account.day)})}


def log_call(db: sa.Connection, turn: int, usage: Usage, key: str | None) -> bool:
    """False if the turn has a call under this key already."""
    row = {"turn": turn, "key": key, "at": time.time(), **vars(usage)}
    return db.scalar(upsert(db, calls).returning(calls.c.id), row) is not None


def of_turn(db: sa.Connection, turn: int) -> Bill:
    rows = db.execute(sa.select(*(calls.c[name] for name in Usage.__annotations__)).where(calls.c.turn == turn))
    return sum((Bill.of(Usage(*row)) for row in rows), Bill())


def totals(
    db: sa.Connection, workspace: str, scope: str, since: date, *, by: str = "name", name: str | None = None
) -> dict[str, Bill]:
    """Sums by name or by day, largest first."""
    query = (
        sa.select(spending.c[by], *(sa.func.sum(spending.c[amount]) for amount in _AMOUNTS))
        .where(spending.c.workspace == workspace, spending.c.scope == scope, spending.c.day >= since.isoformat())
        .where(spending.c.name == name if name else sa.true())
        .group_by(spending.c[by])
        .order_by(sa.func.sum(spending.c.tokens).desc())
    )
    return {key: Bill(int(n), int(tokens), cost, int(unpriced)) for key, n, tokens, cost, unpriced in db.execute(query)}
