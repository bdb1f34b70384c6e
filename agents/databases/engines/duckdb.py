"""DuckDB. Opening a file read-only does not stop it reading and writing other files, so that is turned off too."""

from collections.abc import Generator
from typing import Any

import duckdb
import pyarrow as pa

from agents.databases.columns import typed_nulls
from agents.databases.config import Declaration
from agents.databases.engines.base import Connection, Unusable, ascii_lower
from agents.databases.errors import Refused

SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,  # A table's name could otherwise mean a variable of this process.
    "temp_directory": "",
    "memory_limit": "2GB",  # It runs in the bot's process, and by default takes 80% of the machine.
    "lock_configuration": True,
}
RESERVED = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"


def _reserved_words() -> set[str]:
    with duckdb.connect(config=SETTINGS) as empty:
        return {word for (word,) in empty.execute(RESERVED).fetchall()}


class Engine(Connection):
    dialect = "duckdb"
    reserved_words = _reserved_words()
    refused_functions = (
        r"(?!pg_typeof|pg_size_pretty)pg_.*|duckdb_.*|nextval|currval|setval|getenv|current_setting|write_log"
        r"|json_serialize_plan|get_block_size|format_type"
    )
    refused_words = ("table", "show", "describe", "summarize", "pivot_wider", "pivot_longer")
    json_types = ("JSON",)

    ABOUT = "SELECT 'DuckDB ' || version(), current_database()"
    TABLES = """
        SELECT schema_name, table_name, schema_name = 'main', false, estimated_size, comment FROM duckdb_tables()
        UNION ALL
        SELECT schema_name, view_name, schema_name = 'main', true, NULL, comment FROM duckdb_views()
        WHERE NOT internal"""
    COLUMNS = """
        SELECT schema_name, table_name, column_name, data_type, comment FROM duckdb_columns()
        WHERE NOT internal ORDER BY column_index"""
    KEYS = """
        SELECT schema_name, table_name, unnest(constraint_column_names),
               schema_name, referenced_table, unnest(referenced_column_names)
        FROM duckdb_constraints() WHERE constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')"""
    FUNCTIONS = "SELECT function_name, false FROM duckdb_functions() WHERE NOT internal"

    def __init__(self, declared: Declaration, seconds: float) -> None:
        try:
            self.connection = duckdb.connect(declared.url.database, read_only=True, config=SETTINGS)
        except duckdb.PermissionException:  # It wants an extension, to read another engine's file.
            raise Unusable("that is not a DuckDB file. For a SQLite file, begin the URL with sqlite:///") from None

    def execute(self, sql: str) -> Any:
        return self.connection.execute(
            self._select(sql)
        )  # A cursor would be another connection, which `cancel` misses.

    def read(self, sql: str) -> Generator[pa.RecordBatch, None, None]:
        relation = self.connection.sql(self._select(sql))  # Bound, and not yet run.
        names, types = relation.columns, relation.types
        selected = ", ".join(self._faithful(f"#{number}", kind) for number, kind in enumerate(types, 1))
        for batch in self.batches(self.execute(f"SELECT {selected} FROM ({sql}\n)")):
            arrays = [
                typed_nulls(len(array), str(kind)) if array.type == pa.null() else array
                for array, kind in zip(batch.columns, types, strict=True)
            ]
            yield pa.record_batch(arrays, names=names)

    @classmethod
    def _faithful(cls, value: str, kind: Any) -> str:
        """SQL for `value`, such that the driver does not change it on the way to Python."""
        if kind.id == "interval":  # The driver counts a year as 360 days, and PostgreSQL's as 365.
            return f"{value} + to_days(5 * datepart('year', {value})::INTEGER)"
        if kind.id.startswith(("date", "timestamp")):  # The driver gives infinity as 9999-12-31.
            either = f"UNION(finite {kind}, infinite VARCHAR)"
            return f"CASE WHEN isinf({value}) THEN {value}::VARCHAR::{either} ELSE {value}::{either} END"
        if kind.id in ("list", "array") and (item := cls._faithful("item", kind.children[0][1])) != "item":
            return f"list_transform({value}, lambda item: {item})"
        if kind.id == "struct":
            fields = [(cls.quote(name), f"({value}).{cls.quote(name)}", child) for name, child in kind.children]
            changed = [f"{name} := {new}" for name, old, child in fields if (new := cls._faithful(old, child)) != old]
            if changed:
                return f"CASE WHEN {value} IS NOT NULL THEN struct_update({value}, {', '.join(changed)}) END"
        return value

    def _select(self, sql: str) -> Any:
        statements = self.connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise Refused("Only one SELECT can run. A PIVOT must list its values, as in ON year IN (2024, 2025).")
        return statements[0]

    def cancel(self) -> None:
        self.connection.interrupt()

    @staticmethod
    def explain(error: Exception) -> str:
        if isinstance(error, duckdb.PermissionException):
            return (
                "it reads outside the database's own file, which is not allowed. A view over a Parquet or CSV file "
                "cannot be queried until its owner makes it a table, with CREATE TABLE AS"
            )
        # What follows can suggest a table that is narrowed out.
        return str(error).partition("\nDid you mean")[0].partition("\n\nLINE")[0]

    @classmethod
    def fold(cls, name: str, quoted: bool = True) -> str:
        return ascii_lower(name)
