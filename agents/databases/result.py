"""What a query gives."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Result:
    data: bytes = field(repr=False)  # An Arrow IPC stream. `frames.to_frame` reads it.
    rows: int
    columns: tuple[str, ...]
    preview: str  # The first rows, as short text.
