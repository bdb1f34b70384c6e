"""The working folder of a run: the thread's files going in, and new or changed files coming out."""

import filecmp
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas

from agents.errors import FileError
from agents.sandbox import limits


class Workspace(Mapping[str, Path]):
    """Inputs are links to read-only originals, and turn into copies when code opens them for writing.

    As a mapping it gives the cached parse of each input that is still unchanged.
    """

    def __init__(self, folder: Path, files: dict[str, str], parsed: dict[str, str]) -> None:
        self._folder = folder
        self._files = files
        self._parsed = parsed
        self._copies: dict[Path, str] = {}
        self.opened: dict[str, None] = {}  # The inputs that the code has read, in order.
        folder.mkdir()
        os.chdir(folder)
        for name, original in files.items():
            if Path(name).name != name or name in ("", ".."):
                raise FileError(f"{name!r} cannot be used as a file name. Rename the file and upload it again.")
            if not Path(original).is_file():
                raise FileError(f"{name} is no longer stored. Upload it again.")
            (folder / name).symlink_to(original)
        if files:
            self._watch_opens()

    def __getitem__(self, name: str) -> Path:
        if not self._untouched(self._folder / name):
            raise KeyError(name)
        self.opened[name] = None
        return Path(self._parsed[name])

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._parsed if self._untouched(self._folder / name))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def made(self) -> list[tuple[str, bytes]]:
        """Names and contents of what the code wrote, oldest first. Raises FileError past the caps."""
        paths = [
            path
            for path in self._folder.rglob("*")
            if path.is_file()
            and not self._untouched(path)
            and not (path in self._copies and filecmp.cmp(path, self._copies[path], shallow=False))
            and not any(part.startswith(".") for part in path.relative_to(self._folder).parts)
        ]
        check_count(len(paths))
        if sum(path.stat().st_size for path in paths) > limits.RETURNED_BYTES:
            raise FileError(f"The code made more than {limits.RETURNED_BYTES // limits.MB} MB of files. Write less.")
        paths.sort(key=lambda path: (path.stat().st_mtime_ns, path))
        return [(path.name, path.read_bytes()) for path in paths]

    def _untouched(self, path: Path) -> bool:
        return path.is_symlink() and str(path.readlink()) == self._files.get(path.name)

    def _watch_opens(self) -> None:
        """A convenience, not a guard: a write that bypasses this is refused by the kernel."""

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "open":
                self._before_opening(arguments[0], arguments[2])
            elif event == "sqlite3.connect":
                self._before_opening(arguments[0], os.O_RDWR)

        # Arrow opens its files where Python does not see it.
        def to_parquet(table: pandas.DataFrame, path: object = None, **options: Any) -> Any:
            self._before_opening(path, os.O_WRONLY | os.O_TRUNC)
            return write_parquet(table, path, **options)

        sys.addaudithook(audit)
        write_parquet, pandas.DataFrame.to_parquet = pandas.DataFrame.to_parquet, to_parquet

    def _before_opening(self, target: object, flags: int) -> None:
        if not isinstance(target, str | bytes | os.PathLike):
            return
        path = Path(os.fsdecode(target)).absolute()
        if path.name in self._files and path.parent == self._folder and not flags & os.O_TRUNC:
            self.opened[path.name] = None
        writing = flags & (os.O_WRONLY | os.O_RDWR) and not flags & os.O_EXCL
        if writing and path.is_symlink() and (original := str(path.readlink())) in self._files.values():
            path.unlink()
            if not flags & os.O_TRUNC:
                shutil.copyfile(original, path)
                self._copies[path] = original


def check_count(files: int) -> None:
    if files > limits.RETURNED_FILES:
        raise FileError(
            f"The code made {files} files and charts, and at most {limits.RETURNED_FILES} can be returned. "
            "Combine them, or put working files under tempfile.gettempdir()."
        )
