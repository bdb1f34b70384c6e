"""The values of small categories, from a table's first rows."""

import re
from dataclasses import dataclass

from agents.databases.catalog import Table
from agents.databases.engines.base import Connection

SAMPLE_ROWS = 5000  # Quick to read from a table of any size.
SAMPLE_COLUMNS = 50
MAX_VALUES = 20  # More than this is not a category.
MAX_VALUE_CHARS = 40  # Longer than this is free text.
# In a table of events, keys and contact details repeat like labels. They show by their shape: an "@", six digits, or a
# long run of letters with a digit in it.
IDENTIFIER = re.compile(r"@|(?:\d\D*){6}|(?=[^\W_]*\d)[^\W_]{12}")
TEXT_TYPE = re.compile(r"(n?(var)?char(acter)?( varying)?|(tiny|medium|long|ci)?text|string)?(\(\d+\))?", re.IGNORECASE)


@dataclass(frozen=True)
class Sample:
    values: dict[str, list[str]]
    rows: int | None  # In the whole table, if known.

    @property
    def complete(self) -> bool:
        return self.rows is not None and self.rows < SAMPLE_ROWS


def take_sample(connection: Connection, table: Table) -> Sample:
    names = [column.name for column in table.columns.values() if TEXT_TYPE.fullmatch(column.type)][:SAMPLE_COLUMNS]
    selected = ", ".join(["1", *(f"substr({connection.quote(name)}, 1, {MAX_VALUE_CHARS + 1})" for name in names)])
    rows = connection.rows(
        f"/* Threadcrew */ SELECT {selected} FROM {connection.quote(*table.key)} LIMIT {SAMPLE_ROWS}"
    )
    values = {}
    for index, name in enumerate(names, 1):
        seen = [row[index] for row in rows if isinstance(row[index], str)]
        distinct = set(seen)
        # Values that do not repeat may be people's names. Nothing in a schema tells those from the names of plans.
        if 0 < len(distinct) <= min(MAX_VALUES, len(seen) * 3 // 4) and all(map(_is_label, distinct)):
            values[name] = sorted(distinct)
    return Sample(values, len(rows) if len(rows) < SAMPLE_ROWS else None)


def _is_label(value: str) -> bool:
    return len(value) <= MAX_VALUE_CHARS and not IDENTIFIER.search(value)


def count_rows(connection: Connection, table: Table) -> int:
    return int(connection.rows(f"/* Threadcrew */ SELECT count(*) FROM {connection.quote(*table.key)}")[0][0])
