"""Checking budgets before each model call."""

from datetime import datetime, time, timedelta

import sqlalchemy as sa

from agents.errors import LimitReached
from bot.core.bill import Bill
from bot.core.options import Options
from bot.storage import spending

WHOSE = {"person": "Your", "channel": "This channel's", "workspace": "This workspace's"}


def has_daily_budgets(workspace: str) -> bool:
    """Whoever is at the terminal holds the key anyway."""
    return workspace != "terminal"


def reserve(db: sa.Connection, account: spending.Account, options: Options, tokens: int) -> None:
    """Count a call before it is made, so that turns running at once see each other. A refusal rolls it back."""
    spending.add(db, account, Bill(tokens=tokens))
    totals = spending.of_day(db, account)
    for scope, whose in WHOSE.items() if has_daily_budgets(account.workspace) else ():
        budget = options.budget(scope)
        if budget and budget.spent_by(totals[scope] + Bill(tokens=-tokens)):
            raise LimitReached(
                f"{whose} daily budget of {budget} is spent. It resets at {next_reset(options)}; "
                "an admin can raise it with `/crew set budget`."
            )


def check_turn(options: Options, bill: Bill) -> None:
    budget = options.budget("turn")
    if budget and budget.spent_by(bill):
        raise LimitReached(
            f"This turn reached its cap of {budget}. Ask for less at once, "
            "or have an admin raise it with `/crew set budget turn`."
        )


def next_reset(options: Options) -> str:
    zone = options.settings.threadcrew_timezone
    now = datetime.now(zone)
    midnight = datetime.combine(now.date() + timedelta(days=1), time(), zone)
    hours, minutes = divmod(int(midnight.timestamp() - now.timestamp()) // 60, 60)
    return f"00:00 {zone.key}, in {hours} h {minutes} min"
