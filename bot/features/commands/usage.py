"""`/crew usage`."""

import asyncio
import json
from collections.abc import Mapping
from datetime import date, timedelta

from agents.errors import CrewError
from agents.files import NewFile
from bot.core.bill import Bill
from bot.core.dialogs import Response
from bot.features.budgets import has_daily_budgets, next_reset
from bot.features.commands.call import Call, channel_label
from bot.markdown import escape
from bot.storage import spending

DAYS = 30
LONGEST_DAYS = 366
TOP = 10

# Runs in the sandbox, after a line that sets `data`.
CHART = """
import matplotlib.pyplot as plt, pandas as pd
tokens = pd.Series(data).rename(pd.Timestamp)
fig, ax = plt.subplots()
ax.bar(tokens.index, tokens.values)
ax.set(title="Tokens a day", ylabel="Tokens")
"""


async def show(call: Call) -> Response:
    if call.words and not (call.words[0].isdecimal() and 1 <= int(call.words[0][:9]) <= LONGEST_DAYS):
        raise CrewError(f"Give a number of days from 1 to {LONGEST_DAYS}, such as `/crew usage 7`.")
    days = int(call.words[0]) if call.words else DAYS
    db, workspace, today = call.services.db, call.command.workspace, call.services.today()
    since = today - timedelta(days=days - 1)
    own = await db.run(spending.totals, workspace, "person", since, by="day", name=call.member.id)
    budget = call.options.budget("person") if has_daily_budgets(workspace) else None
    text = (
        f"**You**\n- Today: {_bill(own.get(today.isoformat(), Bill()))}\n"
        f"- Last {days} days: {_bill(sum(own.values(), Bill()))}"
    )
    text += f"\n- Daily budget: {budget}; it resets at {next_reset(call.options)}" if budget else ""
    by_day = await db.run(spending.totals, workspace, "workspace", since, by="day") if call.admin else {}
    if not by_day:
        return Response(text)
    calendar = [(since + timedelta(days=n)).isoformat() for n in range(days)]
    chart, sections = await asyncio.gather(
        _chart(call, {day: by_day.get(day, Bill()).tokens for day in calendar}),
        asyncio.gather(*(_section(call, scope, since) for scope in ("person", "channel", "team"))),
    )
    total = f"**Everyone, last {days} days:** {_bill(sum(by_day.values(), Bill()))}"
    return Response("\n\n".join([text, total, *sections]), chart)


async def _section(call: Call, scope: str, since: date) -> str:
    bills = list((await call.services.db.run(spending.totals, call.command.workspace, scope, since)).items())

    async def line(name: str, bill: Bill) -> str:
        label = (
            channel_label(name, "")
            if scope == "channel"
            else escape(await call.name_of(name) if scope == "person" else name)
        )
        return f"- {label}: {_bill(bill)}"

    lines = await asyncio.gather(*(line(*entry) for entry in bills[:TOP]))
    if rest := [bill for _, bill in bills[TOP:]]:
        lines.append(f"- {len(rest):,} more: {_bill(sum(rest, Bill()))}")
    return "\n".join([f"**By {scope}**", *lines])


async def _chart(call: Call, tokens: Mapping[str, int]) -> NewFile | None:
    outcome = await call.services.sandbox.run(f"data = {json.dumps(tokens)}\n{CHART}", owner=call.member.id)
    return next(iter(outcome.files), None)


def _bill(bill: Bill) -> str:
    return f"{bill.tokens:,} tokens in {bill.calls:,} model call{'s' * (bill.calls != 1)}, {bill.price}"
