"""One database: its queries, and its cached schema."""

import asyncio
import re
import time
from contextlib import closing, suppress
from dataclasses import replace

import structlog

from agents.databases.catalog import Catalog, Key, Table, add_dbt_descriptions
from agents.databases.columns import collect
from agents.databases.config import Declaration
from agents.databases.connections import Connections
from agents.databases.decimals import computed_columns
from agents.databases.engines.base import Connection, Unusable
from agents.databases.errors import DatabaseError, EngineError, QueryError, Unavailable, UnknownTable
from agents.databases.guard import Query, approve, explain
from agents.databases.labels import MISSING, UNCONFIRMED, guesses
from agents.databases.result import Memory, Result
from agents.databases.samples import Sample, count_rows, take_sample
from agents.databases.schema_text import Entry, entries
from agents.databases.zones import offset_caveat, session_zone
from agents.tasks import Background

log = structlog.get_logger()

CATALOG_SECONDS = 60  # To read it. A declaration's short time-out is meant for people's queries.
CATALOG_MAX_AGE = 300  # An older catalog is still used, while a new one is read.
REREAD_PAUSE = 4  # Times as long as reading it took, so that misspelled names cannot keep the server busy.
SAMPLE_SECONDS = 2  # For one table. A view can take any time to give its first row.
SAMPLE_MAX_AGE = 3600
PROBE_SECONDS = 1  # To find the texts that a query looks for. One that is there is usually among the first rows.
FIRST_SAMPLES_SECONDS = 2  # How long a description waits for new tables' values. The rest arrive later.
MAX_ASKER_CHARS = 100


class Database:
    def __init__(self, name: str, declared: Declaration, connections: Connections) -> None:
        self._name, self._declared, self._connections = name, declared, connections
        self._engine = connections.engine
        self._background = Background()
        self._catalog: Catalog | None = None
        self._read_at = self._may_reread_at = 0.0
        self._reading: asyncio.Task[Catalog | DatabaseError] | None = None
        self._samples: dict[Key, Sample] = {}
        self._sampled_at: dict[tuple[str, ...], float] = {}  # By `_layout`, so that a changed table counts as new.
        self._sampling: asyncio.Task[None] | None = None
        self._first_samples_due = 0.0

    async def query(self, sql: str, asker: str, zone: str, memory: Memory) -> Result:
        catalog = await self._current_catalog()
        query = await self._approve(sql, catalog)
        name = re.sub(r"[^\w .,@()-]", "_", asker[:MAX_ASKER_CHARS])
        signed = f"/* Threadcrew{name and f', asked by {name}'} */ {query.sql}"
        columns = [column for table in query.tables for column in table.columns.values()]
        types = {column.name: column.type.lower() for column in columns} if self._engine.untyped_text else {}

        def read(connection: Connection) -> Result:
            memory.engine = connection.memory
            session, warning = session_zone(query, self._engine, zone, catalog.zone)
            if session not in ("", catalog.zone):
                connection.set_zone(session)
            with closing(connection.read(signed)) as batches:
                result = collect(batches, self._declared, types, computed_columns(query), memory)
            warnings = (warning,) if warning else ()
            return replace(result, warnings=warnings, caveat=offset_caveat(query, connection, zone))

        try:
            result = await self._connections.run(read, self._declared.timeout)
        except EngineError as error:
            raise await asyncio.to_thread(explain, str(error), query, self._engine) from None
        return replace(result, warnings=(*result.warnings, *await self._wrong_guesses(query, catalog, result.blank)))

    def retry_now(self) -> None:
        self._connections.retry_now()

    async def check(self) -> str:
        self.retry_now()
        catalog = await self._reread()
        tables = catalog.tables.values()
        if unmatched := [p for p in self._declared.tables or [] if not any(table.matches(p) for table in tables)]:
            raise Unavailable(
                f"In the database {self._name}, no readable table matches {', '.join(unmatched)}. "
                "Mend `tables`. Outside the default schema, write schema.table."
            )
        if not tables:
            raise Unavailable(f"The database {self._name} has no table that its login can read. Grant it SELECT.")
        if self._declared.dbt_manifest:
            await asyncio.to_thread(add_dbt_descriptions, [], self._declared.dbt_manifest)
        return f"{catalog.title}, {len(tables):,} table{'s' * (len(tables) != 1)}, read-only"

    async def table_names(self) -> list[str]:
        return [self._engine.label(table) for table in (await self._current_catalog()).tables.values()]

    async def schema(self) -> tuple[str, list[Entry]]:
        """The engine's name, and the text of each table."""
        catalog = await self._current_catalog()
        if self._engine.sampled:
            if not self._sampling or self._sampling.done():
                if any(_layout(table) not in self._sampled_at for table in catalog.tables.values()):
                    self._first_samples_due = time.monotonic() + FIRST_SAMPLES_SECONDS
                self._sampling = self._background.start(self._sample(catalog))
            if (left := self._first_samples_due - time.monotonic()) > 0:
                await asyncio.wait([self._sampling], timeout=left)
        return catalog.title, await asyncio.to_thread(entries, self._name, self._engine, catalog, dict(self._samples))

    async def close(self) -> None:
        await self._background.finish()
        await self._connections.close()
        await asyncio.to_thread(self._engine.release)

    async def _wrong_guesses(self, query: Query, catalog: Catalog, blank: bool) -> list[str]:
        """Warnings of texts that no row has. One that cannot be looked for is doubted if it could be wrong unseen."""
        guessed = await asyncio.to_thread(guesses, query, self._engine, self._samples)
        probed, exists = [guess for guess in guessed if guess.probe and self._engine.sampled], {}

        def look(connection: Connection) -> None:
            for guess in probed:
                probe = approve(guess.probe, self._engine, catalog)
                exists[guess] = bool(connection.rows(f"/* Threadcrew */ {probe.sql}"))

        if probed:
            with suppress(DatabaseError):
                await self._connections.run(look, PROBE_SECONDS)
        wrong = [guess for guess in guessed if not exists.get(guess, not (blank or guess.hides))]
        return [(MISSING if guess in exists else UNCONFIRMED).format(guess.condition) for guess in wrong]

    async def _approve(self, sql: str, catalog: Catalog) -> Query:
        try:
            return await asyncio.to_thread(approve, sql, self._engine, catalog)
        except UnknownTable:  # It may be new.
            if time.monotonic() < self._may_reread_at:
                raise
        return await asyncio.to_thread(approve, sql, self._engine, await self._reread())

    async def _current_catalog(self) -> Catalog:
        if not self._catalog:
            return await self._reread()
        if time.monotonic() > self._read_at + CATALOG_MAX_AGE:
            self._start_reading()
        return self._catalog

    async def _reread(self) -> Catalog:
        outcome = await asyncio.shield(self._start_reading())
        if isinstance(outcome, DatabaseError):
            raise outcome
        return outcome

    def _start_reading(self) -> asyncio.Task[Catalog | DatabaseError]:
        if not self._reading or self._reading.done():
            self._reading = self._background.start(self._read_catalog())
        return self._reading

    async def _read_catalog(self) -> Catalog | DatabaseError:
        def read(connection: Connection) -> Catalog:
            try:
                catalog = connection.catalog(self._declared.tables)
            except Unusable:  # The login may have gained privileges since the last reading.
                self._catalog = None
                raise
            if self._declared.dbt_manifest:
                try:
                    add_dbt_descriptions(catalog.tables.values(), self._declared.dbt_manifest)
                except Unavailable:  # Queries work without it, and `check` says what is wrong.
                    log.warning("dbt manifest not read", database=self._name)
            return catalog

        began = time.monotonic()
        try:
            self._catalog = await self._connections.run(read, max(CATALOG_SECONDS, self._declared.timeout))
        except QueryError as error:
            return Unavailable(f"The schema of {self._name} could not be read. {error}")
        except Unavailable as error:
            return error
        self._read_at = time.monotonic()
        self._may_reread_at = self._read_at + REREAD_PAUSE * (self._read_at - began)
        return self._catalog

    async def _sample(self, catalog: Catalog) -> None:
        """One table at a time, so that people's queries come between. Views are last, since they can be slow."""
        with suppress(Unavailable):
            for table in sorted(catalog.tables.values(), key=lambda table: table.view):
                if time.monotonic() > self._sampled_at.get(_layout(table), -SAMPLE_MAX_AGE) + SAMPLE_MAX_AGE:
                    with suppress(QueryError):
                        await self._sample_table(table)
                    self._sampled_at[_layout(table)] = time.monotonic()

    async def _sample_table(self, table: Table) -> None:
        run = self._connections.run
        sample = await run(lambda connection: take_sample(connection, table), SAMPLE_SECONDS)
        self._samples[table.key] = sample
        if not (sample.complete or table.rows or table.view):
            rows = await run(lambda connection: count_rows(connection, table), SAMPLE_SECONDS)
            self._samples[table.key] = replace(sample, rows=rows)


def _layout(table: Table) -> tuple[str, ...]:
    return (*table.key, *table.columns)
