"""DuckDB. Opening a file read-only does not stop it reading and writing other files, so that is turned off too."""

from typing import Any

import duckdb

from agents.databases.config import Declaration
from agents.databases.engines.base import Connection, ascii_lower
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
        self.connection = duckdb.connect(declared.url.database, read_only=True, config=SETTINGS)

    def execute(self, sql: str) -> Any:
        statements = self.connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise Refused("Only one SELECT can run. A PIVOT must list its values, as in ON year IN (2024, 2025).")
        return self.connection.execute(statements[0])  # A cursor would be another connection, which `cancel` misses.

    def cancel(self) -> None:
        self.connection.interrupt()

    @staticmethod
    def explain(error: Exception) -> str:
        # What follows can suggest a table that is narrowed out.
        return str(error).partition("\nDid you mean")[0].partition("\n\nLINE")[0]

    @classmethod
    def fold(cls, name: str, quoted: bool = True) -> str:
        return ascii_lower(name)
