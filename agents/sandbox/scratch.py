"""The folders in which code may write: made, measured and removed by the bot."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from agents.sandbox import limits

if sys.platform != "win32":
    import fcntl

PREFIX = "threadcrew-sandbox-"


class ScratchRoot:
    """An owner-only temporary folder, locked while its bot lives so that a later bot can tell when it is abandoned."""

    def __init__(self) -> None:
        # It takes its real name only once it is locked, or a bot starting at the same moment could sweep it away.
        draft = Path(tempfile.mkdtemp(prefix="." + PREFIX)).resolve()
        self._lock = _lock(draft)
        self.path = draft.rename(draft.with_name(draft.name.removeprefix(".")))

    def sweep_abandoned(self) -> None:
        for other in self.path.parent.glob(PREFIX + "*"):
            with suppress(OSError):
                if other.lstat().st_uid == os.getuid():
                    os.close(_lock(other))
                    remove(other)

    def close(self) -> None:
        remove(self.path)
        os.close(self._lock)


def _lock(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def remove(folder: Path) -> None:
    try:
        shutil.rmtree(folder, ignore_errors=True)
    except RecursionError:  # Before Python 3.12, rmtree is recursive, and code can nest folders deeply.
        subprocess.run(["/bin/rm", "-rf", folder], check=False)


def measure(folder: Path) -> tuple[int, int]:
    """Bytes and entries beneath `folder`, not counting links to inputs. Stops counting once past the cap."""
    size = entries = 0
    pending = [str(folder)]
    while pending:
        try:
            with os.scandir(pending.pop()) as listing:
                for entry in listing:
                    entries += not entry.is_symlink()
                    if entries > limits.DISK_ENTRIES:
                        return size, entries
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        size += entry.stat(follow_symlinks=False).st_size
        except (FileNotFoundError, NotADirectoryError):
            continue  # The running code has just removed it.
        except OSError:
            return size, limits.DISK_ENTRIES + 1  # Nested too deep to count.
    return size, entries
