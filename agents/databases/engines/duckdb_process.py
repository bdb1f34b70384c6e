"""The program that DuckDB runs in. Its memory limit leaves out strings and lists, so the bot must be able to kill it.

It reads pickled calls of `Session`'s methods, and writes whether each failed, with the result. It imports none of the
project, so that it starts quickly.
"""

import faulthandler
import pickle
import sys
from contextlib import suppress
from typing import Any

import duckdb

# Opening a file read-only does not stop it reading and writing other files, so that is turned off too.
SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,  # A table's name could otherwise mean a variable of this process.
    "temp_directory": "",
    "memory_limit": "2GB",  # By default it takes 80% of the machine.
    "allowed_configs": ["TimeZone"],
    "lock_configuration": True,
}


class Session:
    def open(self, path: str, seconds: float, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        faulthandler.dump_traceback_later(seconds, exit=True)  # In case the bot has died.
        try:
            self._connection = duckdb.connect(path, read_only=True, config=SETTINGS)
        except duckdb.PermissionException:  # It wants an extension, to read another engine's file.
            raise ValueError("that is not a DuckDB file. For a SQLite file, begin the URL with sqlite:///") from None

    def close(self) -> None:
        self._connection.close()
        faulthandler.cancel_dump_traceback_later()

    def set_zone(self, zone: str) -> None:
        self._connection.execute(f"SET SESSION TimeZone = {duckdb.ConstantExpression(zone)}")

    def plan(self, sql: str) -> tuple[str, list[str], list[str]]:
        """The query to run in its place, and its columns' names and types."""
        relation = self._connection.sql(self._select(sql))  # Bound, and not yet run.
        selected = ", ".join(_faithful(f"#{number}", kind) for number, kind in enumerate(relation.types, 1))
        return f"SELECT {selected} FROM ({sql}\n)", relation.columns, list(map(str, relation.types))

    def execute(self, sql: str) -> list[tuple[str, str]]:
        return [(name, str(kind)) for name, kind, *_ in self._connection.execute(self._select(sql)).description]

    def fetch(self, size: int | None) -> list[Any]:
        return self._connection.fetchmany(size) if size else self._connection.fetchall()

    def _select(self, sql: str) -> Any:
        statements = self._connection.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise ValueError("Only one SELECT can run. A PIVOT must list its values, as in ON year IN (2024, 2025).")
        return statements[0]


def _faithful(value: str, kind: Any) -> str:
    """SQL for `value`, such that the driver does not change it. It takes a month as 30 days, and infinity as 9999."""
    if kind.id.startswith(("date", "timestamp", "interval")):
        months = f"datepart('year', {value}) <> 0 OR datepart('month', {value}) <> 0"
        changed, either = months if kind.id == "interval" else f"isinf({value})", f"UNION(own {kind}, text VARCHAR)"
        return f"CASE WHEN {changed} THEN {value}::VARCHAR::{either} ELSE {value}::{either} END"
    if not _has_times(kind):
        return value
    if kind.id in ("list", "array"):
        return f"list_transform({value}, lambda item: {_faithful('item', kind.children[0][1])})"
    if kind.id == "map":
        entry = f"(item.key::VARCHAR, {_faithful('item.value', kind.children[1][1])})"
        return f"map_from_entries(list_transform(map_entries({value}), lambda item: {entry}))"
    if kind.id == "union":
        return f"{value}::VARCHAR"
    fields = []
    for number, (name, child) in enumerate(kind.children, 1):
        label = '"' + name.replace('"', '""') + '" := ' if name else ""
        fields.append(label + _faithful(f"struct_extract_at({value}, {number})", child))
    return (
        f"CASE WHEN {value} IS NOT NULL THEN {'row' if kind.id == 'tuple' else 'struct_pack'}({', '.join(fields)}) END"
    )


def _has_times(kind: Any) -> bool:
    if kind.id in ("list", "array", "map", "union", "struct", "tuple"):
        return any(_has_times(child) for _, child in kind.children if not isinstance(child, int))  # An array's size.
    return bool(kind.id.startswith(("date", "timestamp", "interval")))


def _explain(error: Exception) -> str:
    if isinstance(error, duckdb.PermissionException):
        return (
            "it reads outside the database's own file, which is not allowed. A view over a Parquet or CSV file "
            "cannot be queried until its owner makes it a table, with CREATE TABLE AS"
        )
    # What follows can suggest a table that is narrowed out.
    return str(error).partition("\nDid you mean")[0].partition("\n\nLINE")[0]


def serve() -> None:
    session = Session()
    while True:
        method, *arguments = pickle.load(sys.stdin.buffer)
        try:
            reply = pickle.dumps((False, getattr(session, method)(*arguments)))
            if len(reply) > session.max_bytes:  # Refused here, so that the bot never holds it.
                raise ValueError(f"its rows have more than {session.max_bytes:,} bytes. Select fewer or shorter values")
        except Exception as error:
            reply = pickle.dumps((True, _explain(error)))
        sys.stdout.buffer.write(reply)
        del reply
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        serve()
