"""Checking budgets before each model call."""

from collections.abc import Mapping
from datetime import datetime, time, timedelta

import sqlalchemy as sa

from agents.errors import CrewError, LimitReached
from bot.core.bill import Bill
from bot.core.options import Budget, Options
from bot.storage import spending

WHOSE = {"person": "Your", "channel": "This channel's", "workspace": "This workspace's"}


def has_daily_budgets(workspace: str) -> bool:
    """Whoever is at the terminal holds the key anyway."""
    return workspace != "terminal"


def require_binding(workspace: str, scope: str, budget: Budget, costs: Mapping[str, float | None]) -> None:
    """Refuses a budget that would never stop anything. `costs` has what a call to each model costs, if known."""
    if scope != "turn" and not has_daily_budgets(workspace):
        raise CrewError("The terminal has no daily budgets. Cap each question with `/crew set budget turn`.")
    if not budget.dollars:
        return
    if unpriced := [f"`{model}`" for model, cost in costs.items() if cost is None]:
        raise CrewError(
            f"A budget in dollars cannot be kept, because no price is known for {', '.join(unpriced)}. "
            "Give it in tokens, such as `500k`, or have the operator set the price in `THREADCREW_PRICES`."
        )
    if not any(costs.values()):
        raise CrewError(
            "A budget in dollars would stop no model call, since each model's price is 0. Give it in tokens."
        )


def reserve(db: sa.Connection, account: spending.Account, options: Options, tokens: int) -> None:
    """Count a call before it is made, so that turns running at once see each other. A refusal rolls it back."""
    spending.add(db, account, Bill(tokens=tokens))
    totals = spending.of_day(db, account)
    for scope, whose in WHOSE.items() if has_daily_budgets(account.workspace) else ():
        if budget := options.spent_budget(scope, totals[scope] + Bill(tokens=-tokens)):
            raise LimitReached(
                f"{whose} daily budget of {budget} is spent. It resets at {next_reset(options)}; "
                "an admin can raise it with `/crew set budget`."
            )


def check_turn(options: Options, bill: Bill) -> None:
    if budget := options.spent_budget("turn", bill):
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
