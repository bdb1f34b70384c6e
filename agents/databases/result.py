"""What a query gives, and what a model is shown of the databases."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Result:
    data: bytes = field(repr=False)  # An Arrow IPC stream. `agents.tables.frames.to_frame` reads it.
    rows: int
    columns: tuple[str, ...]
    preview: str  # The first rows, as short text.


@dataclass(frozen=True)
class Schema:
    text: str
    whole: bool  # It shows every table, so there is nothing more to find.
    problems: tuple[str, ...]  # A line for each database that cannot be used. `text` has them too.
