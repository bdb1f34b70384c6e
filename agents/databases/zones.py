"""Where the session's time zone does not settle what a query's times mean."""

import re

from sqlglot import exp

from agents.databases.engines.base import Connection
from agents.databases.guard import Query

NOW = (exp.CurrentTimestamp, exp.CurrentDatetime, exp.Localtimestamp)
CONVERSIONS = (exp.AtTimeZone, exp.ConvertTimezone)


def zone_warning(query: Query, connection: Connection, zone: str, own_zone: str) -> str:
    """For the model, or nothing. `own_zone` is the database's."""
    zone, own_zone = (name.removeprefix("Etc/") for name in (zone, own_zone))
    if not zone or query.tree.find(*CONVERSIONS):
        return ""
    if zone != "UTC" and (name := _column_of_type(query, connection.offset_types)):
        return (
            f"This database cuts {name} into days at a fixed offset, which may not be that of {zone}. "
            "If days or hours matter, convert it first, or group it in pandas."
        )
    if zone == own_zone:
        return ""
    now = any(isinstance(node, NOW) or node.name.lower() == "now" for node in query.tree.walk())
    if connection.dialect == "sqlite" and (
        now or any(not date.this for date in query.tree.find_all(exp.CurrentDate, exp.Date))
    ):
        return f"SQLite's clock is in UTC, not {zone}. For today's date, write date.today() into the query."
    if now and (name := _column_of_type(query, connection.naive_types)):
        return (
            f"{name} has no time zone, and is probably stored in the database's own, {own_zone}. "
            f"The query's clock is in {zone}. If hours matter, convert one to the other."
        )
    return ""


def _column_of_type(query: Query, pattern: str) -> str:
    named = (column for table in query.tables for column in table.columns.values())
    named = (column for column in named if column.name.lower() in query.columns)
    return next((column.name for column in named if pattern and re.fullmatch(pattern, column.type.lower())), "")
