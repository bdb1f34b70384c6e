"""BigQuery. It has no read-only transaction, so a dry run must first report that the statement is a SELECT."""

import math
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
from google.api_core.exceptions import Forbidden, NotFound
from google.cloud import bigquery
from sqlalchemy_bigquery import BigQueryDialect
from sqlglot.dialects import BigQuery

from agents.databases.catalog import Column, Table
from agents.databases.columns import fits_python, to_array
from agents.databases.config import Declaration
from agents.databases.engines.base import BATCH_ROWS, Connection, not_a_reader
from agents.databases.errors import QueryError, Refused

METADATA_THREADS = 8  # Each table's columns take one request.
WRITING = [f"bigquery.tables.{action}" for action in ("updateData", "update", "delete", "setIamPolicy")]
READER = "a service account with only the roles BigQuery Data Viewer and BigQuery Job User."


class Engine(Connection):
    dialect = "bigquery"
    reserved_words = BigQuery.generator_class.RESERVED_KEYWORDS
    refused_functions = r"external_query|generate_(text|table|embedding|bool|int|double)|generate"
    open_catalogs = ()
    sampled = False  # LIMIT does not lower the bytes billed.
    naive_types = "datetime"

    def __init__(self, declared: Declaration, seconds: float) -> None:
        self._dialect = BigQueryDialect()
        self.connection = self._dialect.create_connect_args(declared.url)[1]["client"]
        self._max_billed, self._seconds = declared.max_bytes_billed, seconds
        self._job: Any = None
        self._zone = "UTC"

    def set_zone(self, zone: str) -> None:
        self._zone = zone

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    @staticmethod
    def explain(error: Exception) -> str:
        return ". ".join(problem["message"] for problem in getattr(error, "errors", [])) or str(error)

    def read(self, sql: str) -> Generator[pa.RecordBatch, None, None]:
        config = partial(
            bigquery.QueryJobConfig, connection_properties=[bigquery.ConnectionProperty("time_zone", self._zone)]
        )
        plan = self.connection.query(sql, config(dry_run=True), timeout=self._seconds)
        if plan.statement_type != "SELECT":
            raise Refused("The database is read-only. Only one SELECT can run.")
        if (plan.total_bytes_processed or 0) > self._max_billed:
            raise QueryError(
                f"The query would scan {plan.total_bytes_processed:,} bytes, and the cap is {self._max_billed:,}. "
                "Select fewer columns, or filter on the column by which the table is partitioned."
            )
        limits = {"maximum_bytes_billed": self._max_billed, "job_timeout_ms": math.ceil(self._seconds * 1000)}
        self._job = self.connection.query(sql, config(**limits), timeout=self._seconds, job_retry=None)
        result = self._job.result(timeout=self._seconds)
        names, remaining = [field.name for field in result.schema], iter(result)
        while True:
            rows = list(islice(remaining, BATCH_ROWS))
            arrays = [self._in_zone(to_array([row[index] for row in rows])) for index in range(len(names))]
            yield pa.record_batch(arrays, names=names)
            if not rows:
                return

    def _in_zone(self, array: pa.Array) -> pa.Array:
        """Timestamps arrive in UTC, where the start of a day may fall on the day before."""
        if not getattr(array.type, "tz", None):
            return array
        return local if fits_python(local := array.cast(pa.timestamp("us", self._zone))) else array.cast(pa.string())

    def about(self) -> Sequence[str]:
        return "BigQuery", self._dialect.project_id, "UTC"

    def tables(self, patterns: list[str] | None) -> list[Table]:
        project, default = self._dialect.project_id, self._dialect.dataset_id
        datasets = [default] if default else [dataset.dataset_id for dataset in self.connection.list_datasets(project)]
        tables = [
            Table(dataset, item.table_id, bool(default), item.table_type != "TABLE", None, None)
            for dataset in datasets
            for item in self.connection.list_tables(f"{project}.{dataset}", timeout=self._seconds)
        ]
        tables = [table for table in tables if table.allowed_by(patterns)]
        with ThreadPoolExecutor(METADATA_THREADS) as threads:
            list(threads.map(self._add_details, tables))
            tables = [table for table in tables if table.columns]
            # A table inherits the roles on its dataset and its project, so one of each dataset is asked about.
            list(threads.map(self._refuse_writer, {table.schema: table for table in tables}.values()))
        return tables

    def _refuse_writer(self, table: Table) -> None:
        held = self.connection.test_iam_permissions(self._id(table), WRITING, timeout=self._seconds).get("permissions")
        if held:
            raise not_a_reader(f"can do more than read {table.schema} ({', '.join(held)})", READER)

    def _id(self, table: Table) -> str:
        return ".".join((self._dialect.project_id, *table.key))

    def _add_details(self, table: Table) -> None:
        with suppress(Forbidden, NotFound):
            details = self.connection.get_table(self._id(table), timeout=self._seconds)
            table.rows, table.comment = details.num_rows or None, details.description
            table.columns = {
                field.name: Column(field.name, _type(field), field.description) for field in details.schema
            }


def _type(field: Any) -> str:
    kind = f"STRUCT<{', '.join(f'{f.name} {_type(f)}' for f in field.fields)}>" if field.fields else field.field_type
    return f"ARRAY<{kind}>" if field.mode == "REPEATED" else str(kind)
