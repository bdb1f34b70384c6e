"""What a database holds, as far as the login and the declaration allow."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agents.databases.errors import Unavailable

Key = tuple[str, str]  # A table's schema and name, as the database spells them.


@dataclass
class Column:
    name: str
    type: str
    comment: str | None = None
    primary: bool = False
    references: tuple[Key, str | None] | None = None


@dataclass
class Table:
    schema: str
    name: str
    bare: bool  # Its name alone, with no schema, means this table.
    view: bool
    rows: float | None
    comment: str | None
    columns: dict[str, Column] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.schema, self.name

    def allowed_by(self, patterns: Sequence[str] | None) -> bool:
        return patterns is None or any(map(self.matches, patterns))

    def matches(self, pattern: str) -> bool:
        if "." in pattern:
            return fnmatchcase(f"{self.schema}.{self.name}".lower(), pattern.lower())
        return self.bare and fnmatchcase(self.name.lower(), pattern.lower())


@dataclass(frozen=True)
class Catalog:
    title: str  # The engine and its version.
    database: str  # The first part of a three-part name.
    zone: str  # The time zone that a session has unless it is told another.
    tables: dict[Key, Table]
    refused_functions: frozenset[str]
    narrowed: bool
    hidden: frozenset[str]  # The names of the tables that are narrowed out.
    partitions: Sequence[Table] = ()  # Of `tables`. They can be queried, but are not shown.


def assemble(
    tables: Iterable[Sequence[Any]], columns: Iterable[Sequence[Any]], keys: Iterable[Sequence[Any]]
) -> list[Table]:
    """Tables from the rows of an engine's catalog queries. One with no readable column is left out."""
    found = {(row[0], row[1]): Table(*row) for row in tables}
    for schema, name, *column in columns:
        if table := found.get((schema, name)):
            table.columns[column[0]] = Column(*column)
    for schema, name, source, target_schema, target, target_column in keys:
        if (table := found.get((schema, name))) and (key := table.columns.get(source)):
            if target:
                key.references = (target_schema, target), target_column
            else:
                key.primary = True
    return [table for table in found.values() if table.columns]


def add_dbt_descriptions(tables: Iterable[Table], manifest: str) -> None:
    """A description in the manifest replaces the database's comment."""
    try:
        # A manifest can be 100 MB. The hook lets other threads run, which the C parser alone does not.
        document = json.loads(Path(manifest).read_bytes(), object_hook=lambda value: value)
        nodes = [*document["nodes"].values(), *document.get("sources", {}).values()]
        by_name = {
            (node["schema"].lower(), (node.get("alias") or node.get("identifier") or node["name"]).lower()): node
            for node in nodes
            if node["resource_type"] in ("model", "seed", "snapshot", "source")
        }
        for table in tables:
            if node := by_name.get((table.schema.lower(), table.name.lower())):
                table.comment = node.get("description") or table.comment
                described = {
                    name.lower(): column.get("description") for name, column in node.get("columns", {}).items()
                }
                for column in table.columns.values():
                    column.comment = described.get(column.name.lower()) or column.comment
    except OSError as error:
        raise Unavailable(f"The dbt manifest {manifest} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Unavailable(f"{manifest} is not a dbt manifest. Name the target/manifest.json that dbt writes.") from None
