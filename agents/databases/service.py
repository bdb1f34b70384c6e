"""The declared databases. Nothing is connected until one is used."""

import asyncio
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from agents.databases.config import Config, parse_config, with_database
from agents.databases.errors import DatabaseError, Unavailable
from agents.databases.result import Memory, Result, Schema
from agents.declarations import read_text
from agents.text import shorten

if TYPE_CHECKING:
    from agents.databases.database import Database
    from agents.databases.schema_text import Entry

SCHEMA_WAIT_SECONDS = 15  # A schema that takes longer is still being read, for the next question.
NAMES_WAIT_SECONDS = 2  # For the tables' names. Whoever routes a question may not need the database at all.
PURPOSE_CHARS = 400


class Databases:
    """Who may use which database is the caller's business: no method reveals one that it was not asked about."""

    def __init__(self, config: Config, own_files: Collection[Path] = ()) -> None:
        self._config, self._own_files = config, own_files
        self._open: dict[str, Database] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @classmethod
    def load(cls, path: Path, own_files: Collection[Path] = ()) -> Self:
        """No file means no databases. `own_files` are the bot's, and are refused under any name."""
        return cls(parse_config(read_text(path), path), own_files)

    @classmethod
    def draft(cls, path: Path, name: str, url: str, own_files: Collection[Path] = ()) -> Self:
        """As they would be after `add_database`, so that a URL can be checked before it is saved."""
        return cls(parse_config(with_database(path, name, url), path), own_files)

    @property
    def names(self) -> Collection[str]:
        return self._config.databases.keys()

    @property
    def descriptions(self) -> Mapping[str, str]:
        return {name: declared.description for name, declared in self._config.databases.items()}

    @property
    def secrets(self) -> Sequence[str]:
        """To redact, longest first."""
        return self._config.secrets

    async def warm(self) -> None:
        """Import what the first query needs. A database that cannot be used is reported when it is."""
        for name in self.names:
            with suppress(DatabaseError):
                await self._database(name)

    async def query(
        self, name: str, sql: str, *, asker: str = "", zone: str = "", memory: Memory | None = None
    ) -> Result:
        """Raises `QueryError` or `Unavailable`. Cancelling the task cancels the query on the server.

        `zone` names the session's time zone. `memory` is kept up to date while the query runs.
        """
        return await (await self._database(name)).query(sql, asker, zone, memory or Memory())

    def retry_now(self, names: Iterable[str]) -> None:
        """Have the next queries connect, instead of repeating a recent failure to do so."""
        for name in self._open.keys() & names:
            self._open[name].retry_now()

    async def check(self, name: str) -> str:
        """Connects now, and returns a line such as "PostgreSQL 15.4, 12 tables, read-only". Raises `Unavailable`."""
        return await (await self._database(name)).check()

    async def purpose(self, name: str) -> str:
        """What it is for, in a line: its description, or else its tables' names. Raises nothing."""
        if not (text := self.descriptions[name]):
            with suppress(DatabaseError, TimeoutError):
                database = await self._database(name)
                async with asyncio.timeout(NAMES_WAIT_SECONDS):
                    text = f"tables {', '.join(await database.table_names())}"
        return shorten(" ".join(text.split()), PURPOSE_CHARS)

    async def describe(self, names: Iterable[str], question: str, max_chars: int) -> Schema:
        """The schemas, for a prompt. A database that cannot be used is named with the reason, and raises nothing."""
        headings, tables, problems = await self._schemas(names)
        if not tables:
            return Schema("\n\n".join(headings.values())[:max_chars], not problems, problems)
        from agents.databases.schema_text import render

        text, whole = await asyncio.to_thread(render, headings, tables, question, max_chars)
        return Schema(text, whole and not problems, problems)

    async def find_tables(self, names: Iterable[str], words: str, max_chars: int = 12_000) -> str:
        """Like `describe`, for the tables whose names, columns, comments or values have any of the words."""
        headings, tables, _ = await self._schemas(names)
        if not tables:
            return "\n\n".join(headings.values())[:max_chars]
        from agents.databases.schema_text import search

        return await asyncio.to_thread(search, headings, tables, words, max_chars)

    async def close(self) -> None:
        databases, self._open = self._open, {}
        await asyncio.gather(*(database.close() for database in databases.values()))

    async def _schemas(self, names: Iterable[str]) -> tuple[dict[str, str], list["Entry"], tuple[str, ...]]:
        """A heading for each database, the tables, and the headings of the databases that cannot be used."""
        problems = set()

        async def schema(name: str) -> tuple[str, list["Entry"]]:
            try:
                async with asyncio.timeout(SCHEMA_WAIT_SECONDS):
                    title, tables = await (await self._database(name)).schema()
            except DatabaseError as error:
                problems.add(problem := str(error).partition("\n")[0])
                return problem, []
            except TimeoutError:
                problems.add(problem := f"The schema of the database {name} is still being read. Try again shortly.")
                return problem, []
            description = self.descriptions[name]
            return f"Database {name} ({title}){description and f': {description}'}", tables

        names = sorted(set(names))
        schemas = await asyncio.gather(*map(schema, names))
        headings = {name: heading for name, (heading, _) in zip(names, schemas, strict=True)}
        return headings, [table for _, tables in schemas for table in tables], tuple(sorted(problems))

    async def _database(self, name: str) -> "Database":
        if name not in self.names:
            raise Unavailable(f"No database is named {name}. The operator declares them in databases.toml.")
        if name not in self._open:
            self._open.setdefault(name, await asyncio.to_thread(self._prepare, name))
        return self._open[name]

    def _prepare(self, name: str) -> "Database":
        """Imports Arrow, sqlglot and the driver, which takes about a second."""
        from agents.databases.columns import to_array
        from agents.databases.connections import Connections
        from agents.databases.database import Database

        to_array([0])  # Arrow imports pandas when it is first given Python values.
        declared = self._config.databases[name]
        return Database(name, declared, Connections(name, declared, self.secrets, self._own_files))
