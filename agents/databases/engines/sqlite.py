"""SQLite. Opening a file read-only does not stop ATTACH or VACUUM INTO, so an authorizer allows only reading."""

import sqlite3
from contextlib import suppress
from pathlib import Path

from sqlalchemy.dialects.sqlite.base import SQLiteIdentifierPreparer

from agents.databases.catalog import Table, assemble
from agents.databases.config import Declaration
from agents.databases.engines.base import Connection, ascii_lower

READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
PRAGMAS = ("table_xinfo", "foreign_key_list", "data_version")  # For the catalog, and for full-text search.
MAX_LENGTH = 1_000_000_000  # SQLite's own limit on one value.


class Engine(Connection):
    dialect = "sqlite"
    reserved_words = SQLiteIdentifierPreparer.reserved_words | {"nothing", "returning"}
    refused_functions = r"load_extension|fts3_tokenizer|readfile|writefile|edit|eval|rtreecheck"
    open_catalogs = (("main", "sqlite_master"), ("main", "sqlite_schema"))
    untyped_text = True

    ABOUT = "SELECT 'SQLite ' || sqlite_version(), '', 'UTC'"
    TABLES = """
        SELECT 'main', name, true, type = 'view', NULL, NULL FROM sqlite_master
        WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"""
    # CROSS fixes the order. The planner would list the keys of each table once for every other table.
    KEYS = """
        SELECT 'main', t.name, k."from", 'main', target.name, k."to"
        FROM sqlite_master t CROSS JOIN pragma_foreign_key_list(t.name) k CROSS JOIN sqlite_master target
        WHERE t.type = 'table' AND t.rootpage AND target.name = k."table" COLLATE NOCASE"""

    def __init__(self, declared: Declaration, seconds: float) -> None:
        uri = f"{Path(declared.url.database).as_uri()}?mode=ro"
        self.connection = sqlite3.connect(
            uri, uri=True, timeout=declared.connect_timeout, isolation_level=None, check_same_thread=False
        )
        self.connection.text_factory = lambda text: text.decode(errors="replace")
        self.connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(max(declared.max_bytes, 1_000_000), MAX_LENGTH))

    def begin(self) -> None:
        self.execute("PRAGMA query_only = ON")
        self.execute("SELECT 1 FROM sqlite_master LIMIT 0")  # Fails if the file is not a database.
        self.connection.set_authorizer(_authorize)

    def set_zone(self, zone: str) -> None:
        """SQLite has only UTC, and the zone of the whole process."""

    def cancel(self) -> None:
        self.connection.interrupt()

    def tables(self, patterns: list[str] | None) -> list[Table]:
        tables, columns = self.rows(self.TABLES), []
        for schema, table, *_ in tables:
            with suppress(sqlite3.OperationalError):  # A broken view, or a virtual table whose module is missing.
                for _, name, kind, _, _, primary, hidden in self.rows(f"PRAGMA table_xinfo({self.quote(table)})"):
                    if hidden != 1:
                        columns.append((schema, table, name, kind, None, primary > 0))
        return assemble(tables, columns, self.rows(self.KEYS))

    @classmethod
    def fold(cls, name: str, quoted: bool = True) -> str:
        return ascii_lower(name)


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    allowed = (
        action in READING
        or (action == sqlite3.SQLITE_PRAGMA and subject in PRAGMAS)
        # SQLite asks this when it first opens a virtual table, such as json_each. It writes nothing.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY
