"""The time zone that a query's session takes, and where no zone settles what the query means."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sqlglot import exp

from agents.databases.engines.base import Connection
from agents.databases.guard import Query

NOW = (exp.CurrentTimestamp, exp.CurrentDatetime, exp.Localtimestamp)
CONVERSIONS = (exp.AtTimeZone, exp.ConvertTimezone)
SHIFTS = (exp.DateAdd, exp.DateSub, exp.DatetimeAdd, exp.DatetimeSub, exp.TimestampAdd, exp.TimestampSub)
FIXED_OFFSET = (
    "The database cut {column} into days at a fixed offset from UTC. Where that is not the offset of {zone}, "
    "a time near midnight counts towards the wrong day."
)


def session_zone(query: Query, engine: type[Connection], zone: str, own_zone: str) -> tuple[str, str]:
    """The asker's `zone` or the database's own, and perhaps a warning for the model.

    A timestamp with no zone was written by the database's clock, so `created > now() - interval '1 day'` needs that.
    """
    if not zone or zone.removeprefix("Etc/") == own_zone.removeprefix("Etc/") or query.tree.find(*CONVERSIONS):
        return zone, ""
    if engine.dialect == "sqlite":
        return zone, _sqlite_warning(query.tree, zone)
    types = _types(query)
    naive = {name for name, kind in types.items() if engine.naive_types and re.fullmatch(engine.naive_types, kind)}
    clocks = [_compared_with(node) for node in query.tree.walk() if _is_now(node)]
    instants = [names for names in clocks if names is not None and (names & naive or not names & types.keys())]
    if not (naive and instants):
        return zone, ""
    zoned = any(kind.startswith("timestamp") and name not in naive for name, kind in types.items())
    dated = len(instants) < len(clocks) or query.tree.find(exp.CurrentDate)
    if not zoned and (not dated or _same_date(zone, own_zone)):
        return own_zone, ""
    return zone, (
        f"{min(naive)} has no time zone, and is probably stored in the database's own, {own_zone}. "
        f"The query's clock is in {zone}. If hours matter, convert one to the other."
    )


def offset_caveat(query: Query, connection: Connection, zone: str) -> str:
    if connection.offset_types and zone not in ("", "UTC", "Etc/UTC") and not query.tree.find(*CONVERSIONS):
        for name, kind in _types(query).items():
            if re.fullmatch(connection.offset_types, kind):
                return FIXED_OFFSET.format(column=name, zone=zone)
    return ""


def _sqlite_warning(tree: exp.Expr, zone: str) -> str:
    dated = any(map(_is_now, tree.walk())) or any(not date.this for date in tree.find_all(exp.CurrentDate, exp.Date))
    if dated and not _same_date(zone, "UTC"):
        return f"SQLite's clock is in UTC, not {zone}, and has another date now. Write date.today() into the query."
    return ""


def _same_date(zone: str, other: str) -> bool:
    try:
        return datetime.now(ZoneInfo(zone)).date() == datetime.now(ZoneInfo(other)).date()
    except (ZoneInfoNotFoundError, ValueError):  # A server may name its zone "CEST" or "+02:00".
        return False


def _is_now(node: exp.Expr) -> bool:
    return isinstance(node, NOW) or (isinstance(node, exp.Anonymous | exp.Literal) and node.name.lower() == "now")


def _compared_with(clock: exp.Expr) -> set[str] | None:
    """The columns that it first meets. None if it is made into a date or the like before that."""
    node = clock.parent
    while node and not isinstance(node, exp.Query) and not node.find(exp.Column):
        if isinstance(node, exp.Func) and not isinstance(node, SHIFTS):
            return None
        node = node.parent
    met = node.find_all(exp.Column) if node and not isinstance(node, exp.Query) else ()
    return {column.name.lower() for column in met}


def _types(query: Query) -> dict[str, str]:
    """Of the columns that it names or selects."""
    columns = {name.lower(): column.type.lower() for table in query.tables for name, column in table.columns.items()}
    return {name: kind for name, kind in columns.items() if name in query.columns or query.tree.is_star}
