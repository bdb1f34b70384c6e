"""What every engine provides. All of it blocks, so it runs on a worker thread."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import pyarrow as pa
from sqlglot import exp

from agents.databases.catalog import Catalog, Key, Table, assemble
from agents.databases.columns import json_array, to_array
from agents.databases.config import Declaration

# Batches grow from one row to about this size, so that wide rows cannot run far past the cap on bytes.
BATCH_BYTES = 2_000_000
BATCH_ROWS = 5000  # A driver holds the interpreter's lock while it converts a batch.


class Unusable(Exception):
    """Why a database must not be used, to follow its name."""


class Connection(ABC):
    """A fresh read-only connection, for one piece of work. Nothing that it does is committed."""

    dialect: ClassVar[str]  # sqlglot's name for it.
    reserved_words: ClassVar[Collection[str]]  # In lower case. As names, they need quotes.
    value_words: ClassVar[Collection[str]] = ()  # Those that, without quotes, give a value in place of an error.
    # Functions that change something, run SQL given as text, or read files, catalogs or other connections.
    refused_functions: ClassVar[str]
    # Reserved words that write, or begin a subquery which sqlglot would read as something else.
    refused_words: ClassVar[Collection[str]] = ("table", "into")
    # Catalog views that hold only the schema. They can be queried unless the database is narrowed.
    open_catalogs: ClassVar[Collection[Key]] = [
        ("information_schema", name)
        for name in ("schemata", "tables", "views", "columns", "table_constraints", "key_column_usage")
    ]
    json_types: ClassVar[Collection[Any]] = ()  # The driver's codes for columns that arrive as JSON text.
    untyped_text: ClassVar[bool] = False  # Some dates or JSON cannot be told from text by the driver's codes.
    sampled: ClassVar[bool] = True  # Reading a table's first rows is cheap.
    naive_types: ClassVar[str] = ""  # A pattern for the types of timestamps that have no zone.
    offset_types = ""  # And for those that are cut into days at a fixed offset, whatever the session's zone.

    ABOUT: ClassVar[str]  # The engine with its version, the database's name, and the session's time zone.
    SET_ZONE: ClassVar[str]  # Up to the zone's name.
    TABLES: ClassVar[str]  # The fields of `Table`.
    COLUMNS: ClassVar[str]  # Schema, table, and the fields of `Column`, in order.
    KEYS: ClassVar[str]  # Schema, table and column; then the same of the target, or nulls for a primary key.
    PARTITIONS: ClassVar[str] = ""  # Schema, name and `Table.bare`; then the schema and name of the whole table.
    FUNCTIONS: ClassVar[str] = ""  # Name, and whether it is refused even where no table is narrowed out.

    connection: Any

    @abstractmethod
    def __init__(self, declared: Declaration, seconds: float) -> None:
        """Connects. Where the server can, it ends a statement after `seconds`, in case the bot has died."""

    def begin(self) -> None:  # noqa: B027
        """Starts the read-only transaction. Raises `Unusable` if the login is more than a reader."""

    def set_zone(self, zone: str) -> None:
        """Of the session's clock, and of the days that it cuts timestamps into."""
        self.execute(f"{self.SET_ZONE} {exp.Literal.string(zone).sql(self.dialect)}")

    def memory(self) -> int:
        """The bytes that the engine holds on this machine. Called from another thread."""
        return 0

    @abstractmethod
    def cancel(self) -> None:
        """Stops the running statement, if there is one. Called from another thread, perhaps several times."""

    def close(self) -> None:
        self.connection.close()

    @staticmethod  # noqa: B027
    def release() -> None:
        """Ends whatever is kept for later connections."""

    @staticmethod
    def explain(error: Exception) -> str:
        return str(error)

    def execute(self, sql: str) -> Any:
        """Runs one statement, and returns its DB-API cursor."""
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return cursor

    def rows(self, sql: str) -> list[Any]:
        return list(self.execute(sql).fetchall())

    def read(self, sql: str) -> Generator[pa.RecordBatch, None, None]:
        """One batch or more, even if there is no row."""
        yield from self.batches(self.execute(sql))

    def batches(self, cursor: Any) -> Iterator[pa.RecordBatch]:
        size = 1
        while True:
            rows = cursor.fetchmany(size)
            fields = cursor.description
            columns = list(zip(*rows, strict=True)) or [()] * len(fields)
            arrays = [
                (json_array if field[1] in self.json_types else to_array)(values)
                for field, values in zip(fields, columns, strict=True)
            ]
            batch = pa.record_batch(arrays, names=[field[0] for field in fields])
            yield batch
            if not rows:
                return
            size = max(1, min(size * 4, BATCH_ROWS, size * BATCH_BYTES // (batch.nbytes + 1)))

    def catalog(self, patterns: list[str] | None) -> Catalog:
        tables = self.tables(patterns)
        shown = [table for table in tables if table.allowed_by(patterns)]
        title, database, zone = self.about()
        by_key = {table.key: table for table in sorted(shown, key=lambda table: (not table.bare, table.key))}
        partitions = [
            replace(whole, schema=schema, name=name, bare=bare)
            for schema, name, bare, *key in (self.rows(self.PARTITIONS) if self.PARTITIONS else [])
            if (whole := by_key.get(tuple(key)))
        ]
        return Catalog(
            title,
            database,
            zone,
            by_key,
            frozenset(name.lower() for name, always in self.functions() if always or patterns),
            narrowed=bool(patterns),
            hidden=frozenset({table.name for table in tables} - {table.name for table in shown}),
            partitions=partitions,
        )

    def about(self) -> Sequence[str]:
        return list(self.rows(self.ABOUT)[0])

    def functions(self) -> list[tuple[str, bool]]:
        return self.rows(self.FUNCTIONS) if self.FUNCTIONS else []

    def tables(self, patterns: list[str] | None) -> list[Table]:
        """May leave out those that match no pattern."""
        return assemble(self.rows(self.TABLES), self.rows(self.COLUMNS), self.rows(self.KEYS) if self.KEYS else [])

    @classmethod
    def fold(cls, name: str, quoted: bool = True) -> str:
        """The form in which the engine compares a table's name."""
        return name

    @classmethod
    def quote(cls, *parts: str) -> str:
        return ".".join(exp.to_identifier(part, quoted=True).sql(cls.dialect) for part in parts)

    @classmethod
    def spell(cls, *parts: str) -> str:
        """A name as a query would write it, in quotes only if it needs them."""
        return ".".join(cls.quote(part) if cls._needs_quotes(part) else part for part in parts)

    @classmethod
    def _needs_quotes(cls, name: str) -> bool:
        plain = re.fullmatch(r"[A-Za-z_]\w*", name) and cls.fold(name, False) == cls.fold(name)
        return not plain or name.lower() in cls.reserved_words

    @classmethod
    def label(cls, table: Table) -> str:
        return cls.spell(table.name) if table.bare else cls.spell(*table.key)


def ascii_lower(name: str) -> str:
    """Engines fold only A to Z. `str.lower` would take two different names for one."""
    return name.encode().lower().decode()


def not_a_reader(reason: str, sql: str) -> Unusable:
    return Unusable(f"its login {reason}. Make a login that can only read, and put that in the URL:\n{sql}")
