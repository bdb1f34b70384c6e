"""Questions on a company's own data: made-up tables, the programs that a model would write, and the right answers."""

import random
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from functools import reduce
from statistics import mean

from benchmarks.cases import Case
from tests.fakes import shop

REGIONS, PRODUCTS = ("East", "North", "South", "West"), ("Chairs", "Desks", "Lamps", "Shelves", "Sofas")
TIERS = {number: tier for number, _, tier, _ in shop.CUSTOMERS}


def _day(pick):
    return date(2026, 1, 1) + timedelta(pick.randrange(181))


def _rows(count, row):
    pick = random.Random(count)
    return [(number, _day(pick), *row(pick)) for number in range(count)]


def _csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]).encode()


ORDERS = _rows(5_000, lambda p: (p.choice(REGIONS), p.choice(PRODUCTS), p.randint(1, 9), p.randint(20, 400)))
INVOICES = _rows(3_000, lambda p: (p.choice(list(TIERS)), p.randint(50, 900), p.choice(("paid", "paid", "open"))))
TICKETS = _rows(1_200, lambda p: (p.choice(list(TIERS)), p.choice(("high", "normal", "low")), p.randint(1, 72)))
DATABASE = """
CREATE TABLE invoices (id INTEGER PRIMARY KEY, issued DATE, customer_id INTEGER, amount INTEGER, status TEXT);
INSERT INTO invoices VALUES """ + ",".join(str((number, str(day), *rest)) for number, day, *rest in INVOICES)


@dataclass(frozen=True)
class Analysis:
    case: Case
    program: str
    files: tuple = ()
    edits: tuple = ()  # For a follow-up: what turns the earlier program into this one.

    def follow_up(self, case, *edits):
        return Analysis(case, reduce(lambda code, edit: code.replace(*edit), edits, self.program), edits=edits)


def _grouped(pairs, combine=sum):
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return {key: combine(values) for key, values in sorted(groups.items())}


def _revenue_case(question, column):
    revenue = _grouped((row[column], row[4] * row[5]) for row in ORDERS)
    best = max(revenue, key=revenue.get)
    return Case(question, (f"{revenue[best]:,}", *revenue), chart="bar", points=tuple(sorted(revenue.values())[::-1]))


def _billing_case(question, statuses):
    billed = _grouped((day.month, amount) for _, day, _, amount, status in INVOICES if status in statuses)
    return Case(question, (f"{sum(billed.values()):,}", "2026-06"), chart="line", points=tuple(billed.values()))


def _support_case(question, priorities):
    hours = _grouped(((TIERS[who], hours) for _, _, who, priority, hours in TICKETS if priority in priorities), mean)
    return Case(question, (f"{hours['gold']:.1f}", *hours), chart="bar", points=tuple(hours.values()))


UPLOAD = Analysis(
    _revenue_case("How does revenue split by region, and how did each grow from Q1 to Q2?", 2),
    """\
import matplotlib.pyplot as plt

orders = load_table("orders.csv")
orders["revenue"] = orders["units"] * orders["unit_price"]
orders["quarter"] = orders["date"].dt.quarter

by = "region"
quarters = orders.pivot_table(index=by, columns="quarter", values="revenue", aggfunc="sum")
table = orders.groupby(by).agg(Orders=("order_id", "count"), Revenue=("revenue", "sum"))
table["Share %"] = (100 * table["Revenue"] / table["Revenue"].sum()).round(1)
table["Q2 on Q1 %"] = (100 * (quarters[2] / quarters[1] - 1)).round(1)
table = table.sort_values("Revenue", ascending=False)

fig, ax = plt.subplots()
ax.bar(table.index, table["Revenue"])
ax.set_title(f"Revenue by {by}, January to June 2026")
ax.set_xlabel(by.capitalize())
ax.set_ylabel("Revenue (USD)")

best = table.index[0]
revenue, share = table.loc[best, "Revenue"], table.loc[best, "Share %"]
table = table.reset_index()
answer(f"The largest {by} is {best}, with ${revenue:,.0f}, or {share:.1f}% of revenue.")
answer(table)""",
    (("orders.csv", _csv("order_id,date,region,product,units,unit_price", ORDERS)),),
)
QUERY = Analysis(
    _billing_case("How much did we invoice each month this year?", ("paid", "open")),
    '''\
import matplotlib.pyplot as plt

table = sql("""
    SELECT strftime('%Y-%m', issued) AS month,
           count(*) AS invoices,
           count(DISTINCT customer_id) AS customers,
           sum(amount) AS amount
    FROM invoices
    WHERE issued >= '2026-01-01'
    GROUP BY month
    ORDER BY month
""")
table["change %"] = (100 * table["amount"].pct_change()).round(1)

fig, ax = plt.subplots()
ax.plot(table["month"], table["amount"], marker="o")
ax.set_title("Amount invoiced by month")
ax.set_xlabel("Month")
ax.set_ylabel("Amount (USD)")
ax.set_ylim(bottom=0)

total = table["amount"].sum()
peak = table.loc[table["amount"].idxmax()]
answer(f"We invoiced ${total:,.0f} in all. The highest month was {peak['month']}, at ${peak['amount']:,.0f}.")
answer(table)''',
)
JOIN = Analysis(
    _support_case("Do gold customers get their tickets resolved faster?", ("high", "normal", "low")),
    '''\
import matplotlib.pyplot as plt

tickets = load_table("tickets.csv")
customers = sql("""
    SELECT id AS customer_id, tier
    FROM customers
""")
joined = tickets.merge(customers, on="customer_id", how="left", validate="many_to_one")
unmatched = joined["tier"].isna().sum()

table = joined.groupby("tier").agg(
    Tickets=("ticket_id", "count"),
    Mean=("hours_to_resolve", "mean"),
    Median=("hours_to_resolve", "median"),
)

fig, ax = plt.subplots()
ax.bar(table.index, table["Mean"])
ax.set_title("Time to resolve a ticket, by tier")
ax.set_xlabel("Tier")
ax.set_ylabel("Mean hours")

gold, basic = table.loc["gold", "Mean"], table.loc["basic", "Mean"]
table = table.round(1).reset_index()
answer(f"Tickets take {gold:.1f} hours for gold and {basic:.1f} for basic. Tickets with no customer: {unmatched}.")
answer(table)''',
    (("tickets.csv", _csv("ticket_id,opened,customer_id,priority,hours_to_resolve", TICKETS)),),
)
ANALYSES = {
    "Upload": UPLOAD,
    "Upload, follow-up": UPLOAD.follow_up(_revenue_case("And by product?", 3), ('by = "region"', 'by = "product"')),
    "Database": QUERY,
    "Database, follow-up": QUERY.follow_up(
        _billing_case("Only what has been paid, please", ("paid",)),
        ("'2026-01-01'", "'2026-01-01' AND status = 'paid'"),
        ("Amount invoiced by", "Amount paid, by invoice"),
        ("We invoiced", "Paid invoices come to"),
    ),
    "Join": JOIN,
    "Join, follow-up": JOIN.follow_up(
        _support_case("What about high-priority tickets alone?", ("high",)),
        ('"tickets.csv")', '"tickets.csv").query("priority == \'high\'")'),
        ("resolve a ticket", "resolve a high-priority ticket"),
        ("Tickets take", "High-priority tickets take"),
    ),
}


def asked_for(text):
    """The analysis whose question comes last in the text, if any does."""
    places = {text.rfind(analysis.case.question): analysis for analysis in ANALYSES.values()}
    return places[max(places)] if max(places) >= 0 else None
