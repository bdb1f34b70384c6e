"""BigQuery. It has no read-only transaction, so a dry run must first report that the statement is a SELECT."""

import math
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
from google.api_core.exceptions import Forbidden, NotFound
from google.cloud import bigquery
from sqlalchemy_bigquery import BigQueryDialect
from sqlglot.dialects import BigQuery

from agents.databases.catalog import Column, Table
from agents.databases.columns import to_array
from agents.databases.config import Declaration
from agents.databases.engines.base import BATCH_ROWS, Connection
from agents.databases.errors import QueryError, Refused

METADATA_THREADS = 8  # Each table's columns take one request.


class Engine(Connection):
    dialect = "bigquery"
    reserved_words = BigQuery.generator_class.RESERVED_KEYWORDS
    refused_functions = r"external_query|generate_(text|table|embedding|bool|int|double)|generate"
    open_catalogs = ()
    sampled = False  # LIMIT does not lower the bytes billed.

    def __init__(self, declared: Declaration, seconds: float) -> None:
        self._dialect = BigQueryDialect()
        self.connection = self._dialect.create_connect_args(declared.url)[1]["client"]
        self._max_billed, self._seconds = declared.max_bytes_billed, seconds
        self._job: Any = None

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    @staticmethod
    def explain(error: Exception) -> str:
        return ". ".join(problem["message"] for problem in getattr(error, "errors", [])) or str(error)

    def read(self, sql: str) -> Generator[pa.RecordBatch, None, None]:
        plan = self.connection.query(sql, bigquery.QueryJobConfig(dry_run=True), timeout=self._seconds)
        if plan.statement_type != "SELECT":
            raise Refused("The database is read-only. Only one SELECT can run.")
        if (plan.total_bytes_processed or 0) > self._max_billed:
            raise QueryError(
                f"The query would scan {plan.total_bytes_processed:,} bytes, and the cap is {self._max_billed:,}. "
                "Select fewer columns, or filter on the column by which the table is partitioned."
            )
        limits = {"maximum_bytes_billed": self._max_billed, "job_timeout_ms": math.ceil(self._seconds * 1000)}
        self._job = self.connection.query(sql, bigquery.QueryJobConfig(**limits), timeout=self._seconds, job_retry=None)
        result = self._job.result(timeout=self._seconds)
        names, remaining = [field.name for field in result.schema], iter(result)
        while True:
            rows = list(islice(remaining, BATCH_ROWS))
            yield pa.record_batch([to_array([row[index] for row in rows]) for index in range(len(names))], names=names)
            if not rows:
                return

    def about(self) -> tuple[str, str]:
        return "BigQuery", self._dialect.project_id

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
        return [table for table in tables if table.columns]

    def _add_details(self, table: Table) -> None:
        with suppress(Forbidden, NotFound):
            details = self.connection.get_table(".".join((self._dialect.project_id, *table.key)), timeout=self._seconds)
            table.rows, table.comment = details.num_rows or None, details.description
            table.columns = {
                field.name: Column(field.name, _type(field), field.description) for field in details.schema
            }


def _type(field: Any) -> str:
    kind = f"STRUCT<{', '.join(f'{f.name} {_type(f)}' for f in field.fields)}>" if field.fields else field.field_type
    return f"ARRAY<{kind}>" if field.mode == "REPEATED" else str(kind)
