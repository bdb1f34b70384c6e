"""Each model call, and running totals by day, so that a budget check or a report never reads the calls."""

import time
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from agents.turn import Usage
from bot.storage.records import Bill
from bot.storage.schema import calls, spending

SCOPES = ("workspace", "channel", "person", "team")  # Always written in this order, so replicas cannot deadlock.
_AMOUNTS = tuple(Bill.__annotations__)


@dataclass(frozen=True)
class Account:
    """Whom a call is charged to."""

    workspace: str
    channel: str
    person: str
    team: str
    day: date


@cache
def _addition(dialect: str) -> Any:
    statement: Any = (sqlite if dialect == "sqlite" else postgresql).insert(spending)
    sums = {name: spending.c[name] + statement.excluded[name] for name in _AMOUNTS}
    upsert = statement.on_conflict_do_update(index_elements=spending.primary_key, set_=sums)
    return upsert.returning(spending.c.scope, *(spending.c[name] for name in _AMOUNTS))


def add(db: sa.Connection, account: Account, bill: Bill) -> dict[str, Bill]:
    """Returns the day's new totals by scope. They stay locked until the transaction ends."""
    shared = {"workspace": account.workspace, "day": account.day.isoformat(), **vars(bill)}
    rows = [shared | {"scope": scope, "name": getattr(account, scope)} for scope in SCOPES]
    return {row.scope: Bill(*row[1:]) for row in db.execute(_addition(db.dialect.name), rows)}


def log_call(db: sa.Connection, turn: int, usage: Usage) -> None:
    db.execute(calls.insert(), {"turn": turn, "at": time.time(), **vars(usage)})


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
