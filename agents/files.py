"""Files as they pass between the thread, the team and the sandbox."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Report:
    """What the sandbox found in a file."""

    kind: Literal["table", "document", "image"]
    receipt: str  # One plain line for the person: sheets, rows, columns, encoding.
    profile: str  # For the model: columns, types and a few rows, or the start of a document.
    warnings: tuple[str, ...] = ()  # Totals rows and ambiguities, for both: see `plainly`.
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By sheet; "" where there are no sheets.


@dataclass(frozen=True)
class LocalFile:
    """A thread's file on this machine. What is at `path` never changes."""

    name: str  # What people and code call it: one path component.
    path: Path

    @property
    def parsed(self) -> Path:
        """Where the sandbox keeps its reading of the file, so that it is parsed once."""
        return self.path.with_name(self.path.name + ".parsed")


@dataclass(frozen=True)
class NewFile:
    """A file that code or a tool made."""

    name: str
    data: bytes = field(repr=False)
    alt: str | None = None  # Set for charts and other images, and only for them.
    heading: str = ""  # The kind and title of a chart that has a title. A chart that is drawn again keeps them.


def plainly(warning: str) -> str:
    """A warning as people get it. Its first line is the fact; a second tells the model which argument settles it."""
    return warning.partition("\n")[0]
