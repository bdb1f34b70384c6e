"""DuckDB, in a process of its own."""

import mmap
import pickle
import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import duckdb
import pyarrow as pa

from agents.databases.columns import typed_nulls
from agents.databases.config import Declaration
from agents.databases.engines import duckdb_process
from agents.databases.engines.base import Connection, ascii_lower

# A process takes a tenth of a second to start, so a few are kept for later queries, unless they have grown.
MAX_IDLE, MAX_IDLE_BYTES = 2, 100_000_000
MIN_REPLY_BYTES = 20_000_000  # Room for a catalog or a batch, however low the cap on a result is.
_idle: list[subprocess.Popen[bytes]] = []
_lock = threading.Lock()
RESERVED = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category IN ('reserved', 'type_function')"


def _reserved_words() -> set[str]:
    with duckdb.connect(config=duckdb_process.SETTINGS) as empty:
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
    naive_types = "timestamp(_.*)?"

    ABOUT = "SELECT 'DuckDB ' || version(), current_database(), current_setting('TimeZone')"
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
        self._path, self._seconds = declared.url.database, seconds
        self._max_bytes = max(declared.max_bytes, MIN_REPLY_BYTES)
        with _lock:
            _idle[:] = [process for process in _idle if process.poll() is None]
            self._process: Any = _idle.pop() if _idle else None
        self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", duckdb_process.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the bot, which lets its turns finish.
        )

    def begin(self) -> None:
        self._call("open", self._path, self._seconds, self._max_bytes)

    def set_zone(self, zone: str) -> None:
        self._call("set_zone", zone)

    def execute(self, sql: str) -> Self:
        """It is its own cursor."""
        self.description = self._call("execute", sql)
        return self

    def fetchmany(self, size: int | None = None) -> Any:
        return self._call("fetch", size)

    fetchall = fetchmany

    def read(self, sql: str) -> Generator[pa.RecordBatch, None, None]:
        sql, names, types = self._call("plan", sql)
        for batch in self.batches(self.execute(sql)):
            arrays = [
                typed_nulls(len(array), kind) if array.type == pa.null() else array
                for array, kind in zip(batch.columns, types, strict=True)
            ]
            yield pa.record_batch(arrays, names=names)

    def memory(self) -> int:
        with suppress(OSError, AttributeError):  # There is no /proc, or it has closed.
            _, resident, shared, *_ = map(int, Path(f"/proc/{self._process.pid}/statm").read_bytes().split())
            return (resident - shared) * mmap.PAGESIZE
        return 0

    def cancel(self) -> None:
        with _lock:
            if self._process:
                self._process.kill()
                self._process.wait()

    def close(self) -> None:
        process = self._process
        with suppress(RuntimeError):
            self._call("close")
            with _lock:
                if len(_idle) < MAX_IDLE and self.memory() < MAX_IDLE_BYTES:
                    self._process = None
                    _idle.append(process)
                    return
        process.kill()
        process.communicate()

    @staticmethod
    def release() -> None:
        with _lock:
            while _idle:
                (process := _idle.pop()).kill()
                process.communicate()

    def _call(self, *call: Any) -> Any:
        try:
            pickle.dump(call, self._process.stdin)
            self._process.stdin.flush()
            failed, result = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise RuntimeError("DuckDB's process ended, perhaps for lack of memory") from None
        if failed:
            raise RuntimeError(result)
        return result

    @classmethod
    def fold(cls, name: str, quoted: bool = True) -> str:
        return ascii_lower(name)
