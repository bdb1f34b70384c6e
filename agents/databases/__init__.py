"""Read-only SQL on the databases that the operator declares. No driver or parser is imported until one is used."""

from agents.databases.config import add_database
from agents.databases.errors import DatabaseError, QueryError, Refused, Unavailable
from agents.databases.result import Memory, Result, Schema
from agents.databases.service import Databases

__all__ = [
    "DatabaseError",
    "Databases",
    "Memory",
    "QueryError",
    "Refused",
    "Result",
    "Schema",
    "Unavailable",
    "add_database",
]
