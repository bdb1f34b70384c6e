"""Why a query gave no result."""

from collections.abc import Iterable
from difflib import get_close_matches

from agents.errors import CrewError


class DatabaseError(CrewError):
    """The root of this package's errors."""


class Unavailable(DatabaseError):
    """The database is down, or declared in a way that cannot be used. No change to the query helps."""


class QueryError(DatabaseError):
    """The query failed, or passed a limit. The message says what to change."""


class TimedOut(QueryError):
    """The query was stopped. The same one may work when the database has less to do."""


class EngineError(QueryError):
    """The engine rejected the query, in its own words."""


class Refused(QueryError):
    """The query was not sent: it is not one plain read of the allowed tables."""


class UnknownTable(Refused):
    """Said alike of a table that is hidden and of one that does not exist."""


def near_names(name: str, names: Iterable[str]) -> str:
    """A sentence to append, or nothing."""
    by_key: dict[str, list[str]] = {}
    for known in names:
        by_key.setdefault(known.rpartition(".")[2].strip('"`').lower(), []).append(known)
    close = [known for key in get_close_matches(name.lower(), by_key) for known in by_key[key]][:5]
    return f" Did you mean {' or '.join(close)}?" if close else ""
