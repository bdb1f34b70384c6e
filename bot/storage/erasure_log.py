"""What was erased, and who may use what, by ids alone. It is kept outside the database, so a restore cannot undo it.

A data folder and its backups each list the others, and an entry goes to all of them that are within reach.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import structlog
from pydantic import TypeAdapter, ValidationError

from bot.core.messages import Deletion
from bot.storage.database import private_file

LOG, COPIES = "erasures.jsonl", "copies.jsonl"
PERMISSIONS = ("access", "databases")

log = structlog.get_logger()


@dataclass(frozen=True)
class Forgotten:
    thread: str  # The digest of its key.
    until: float


@dataclass(frozen=True)
class Permission:
    """A change to one of the `PERMISSIONS`."""

    workspace: str
    channel: str
    setting: str
    value: str | None
    at: float


Entry = Forgotten | Permission | Deletion
_ENTRY = TypeAdapter[Entry](Entry)


def record(folder: Path, entry: Entry) -> None:
    """A disk that refuses does not stop the erasure."""
    for each in (folder, *_copies(folder)):
        try:
            _append(each / LOG, _ENTRY.dump_json(entry, exclude_defaults=True))
        except OSError as error:
            log.warning("an erasure was not logged", folder=str(each), reason=error.strerror)


def read(folder: Path) -> list[Entry]:
    entries = []
    for line in dict.fromkeys(line for each in (folder, *_copies(folder)) for line in _lines(each / LOG)):
        with suppress(ValidationError):  # Cut short by a crash.
            entries.append(_ENTRY.validate_json(line))
    return entries


def link(source: Path, backup: Path) -> None:
    for other in (source, *_copies(source)):
        _append(backup / COPIES, json.dumps(str(other.absolute())).encode())
    _append(source / COPIES, json.dumps(str(backup.absolute())).encode())


def _copies(folder: Path) -> list[Path]:
    found = []
    for line in dict.fromkeys(_lines(folder / COPIES)):
        with suppress(OSError, ValueError):
            if (other := Path(json.loads(line))) != folder and (other / COPIES).exists():
                found.append(other)
    return found


def _lines(path: Path) -> list[bytes]:
    with suppress(OSError):
        return path.read_bytes().splitlines()
    return []


def _append(path: Path, line: bytes) -> None:
    with private_file(path).open("ab") as file:
        file.write(b"\n" + line)  # So that a line which was cut short spoils no other.
        file.flush()
        os.fsync(file.fileno())
