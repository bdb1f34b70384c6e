"""Files as they pass between the thread, the team and the sandbox."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from .errors import FileError

READER_VERSION = 10  # Raise it when files are read differently. Older caches are then made anew.
MAX_PICTURES = 10  # In one model call, at about a thousand tokens each. A message holds no more attachments.
OUTDATED = "This description is old, and load_table may now give other rows and columns. Print the table first."


@dataclass(frozen=True)
class Report:
    """What the sandbox found in a file."""

    kind: Literal["table", "document", "image"]
    receipt: str  # One plain line for the person: sheets, rows, columns, encoding.
    profile: str  # For the model: columns, types and a few rows, or the start of a document.
    warnings: tuple[str, ...] = ()  # Totals rows and ambiguities, for both: see `plainly`.
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By sheet; "" where there are no sheets.
    reader: int = 0  # The `READER_VERSION` that wrote it; 0 before that was recorded.
    topics: tuple[str, ...] = ()  # One for each warning, and the same for the same doubt about another file.

    def about(self, name: str) -> list[tuple[str, str, str]]:
        """The warnings as `by_topic` takes them. An old report has no topics."""
        return [(name, *pair) for pair in zip(self.topics or self.warnings, self.warnings, strict=True)]

    def for_model(self) -> "Report":
        """A table that an earlier reader described may load differently now, and with other warnings."""
        if self.kind != "table" or self.reader == READER_VERSION:
            return self
        return replace(self, profile=f"{OUTDATED}\n{self.profile}", warnings=(), topics=())


@dataclass(frozen=True)
class LocalFile:
    """A thread's file on this machine. What is at `path` never changes."""

    name: str  # What people and code call it: one path component.
    path: Path

    @property
    def parsed(self) -> Path:
        """Where the sandbox keeps its reading of the file, so that it is parsed once."""
        return self.path.with_name(f"{self.path.name}.{READER_VERSION}.parsed")


@dataclass(frozen=True)
class NewFile:
    """A file that code or a tool made."""

    name: str
    data: bytes = field(repr=False)
    alt: str | None = None  # Set for charts and other images, and only for them.
    heading: str = ""  # The kind and title of a chart that has a title. A chart that is drawn again keeps them.
    caveat: str = ""  # What whoever gets the file must be told.
    preview: str = ""  # A table's columns, for code that reads it later.

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()[:32]


def plainly(warning: str) -> str:
    """A warning as people get it. Its first line is the fact; a second tells the model which argument settles it."""
    return warning.partition("\n")[0]


def by_topic(warnings: Iterable[tuple[str, str, str]]) -> list[list[tuple[str, str]]]:
    """From each warning's file, topic and text: for each topic, its files and texts."""
    topics: dict[str, list[tuple[str, str]]] = {}
    for name, topic, warning in warnings:
        topics.setdefault(topic, []).append((name, warning))
    return list(topics.values())


def once_each(warnings: Iterable[tuple[str, str, str]]) -> Iterable[tuple[str, str]]:
    """The first file and warning of each topic. It counts the others."""
    for (name, warning), *more in by_topic(warnings):
        likewise = f" Likewise in {len(more):,} more of these tables." * bool(more)
        yield name, warning.replace(plainly(warning), plainly(warning) + likewise, 1)


def evenly_spaced(count: int, total: int) -> list[int]:
    """At most `count` of `range(total)`, from its first to its last."""
    count = min(count, total)
    return [at * (total - 1) // max(count - 1, 1) for at in range(count)]


def not_stored(error: OSError) -> FileError:
    return FileError(f"The file could not be stored: {error.strerror}. Tell the operator.")


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """An empty file, its owner's alone, that replaces `path` if the block succeeds. Otherwise nothing is left."""
    descriptor, name = tempfile.mkstemp(prefix=f"{path.name}.", dir=path.parent.resolve())
    os.close(descriptor)
    try:
        yield Path(name)
        Path(name).replace(path)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise


def write_atomically(path: Path, data: bytes) -> None:
    with draft_of(path) as draft, draft.open("r+b") as file:
        file.write(data)
