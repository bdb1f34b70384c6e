"""Reads people's files. It parses untrusted bytes, so it is imported only inside the sandbox.

`formats` picks a reader by content, and gets a `grid` of text from it. `blocks` finds the tables in a grid, and
`tables` reads each with `header`, `totals`, `conventions` and `columns`. `parsed` caches the result, `report` describes
it, and `loader` hands it to code. `frames` does that for a query's result. An exported notebook carries this package
unchanged, so its imports are relative.
"""

from collections.abc import Sequence
from pathlib import Path

from ..errors import FileError
from ..files import Report
from .formats import Content, read
from .loader import table_loader
from .parsed import pack, sheets_of, unpack
from .report import report

__all__ = ["inspect", "preload", "read_text", "table_loader"]


def preload() -> None:
    """Read a small table once, so that no fork pays for what the libraries load on first use.

    It is JSON because Arrow's CSV reader starts a thread, which a process that forks must not have.
    """
    content = read('[["día", "n"], ["1/2/2026", "$1.5"], ["Total", "$1.5"]]'.encode("cp1252"), "sample.json", ())
    sheets = sheets_of(content)
    report(content, sheets)
    pack(sheets, None)
    sheets[0].table().data.to_pandas(use_threads=False)


def inspect(path: Path, name: str, encodings: Sequence[str]) -> tuple[Report, bytes | memoryview]:
    """What the file holds, and its cache: for an image, a PNG or JPEG fit for a model. Raises `FileError`."""
    content = read(path.read_bytes(), name, encodings)
    sheets = sheets_of(content)
    return report(content, sheets), content.image or pack(sheets, content.text)


def read_text(path: Path, name: str, parsed: Path | None, encodings: Sequence[str]) -> str:
    """A document's whole text, or a table's sheets as CSV. Raises `FileError`."""
    if (cache := unpack(parsed, lambda: Content(""))) and cache[1] is not None:
        return cache[1]
    content = read(path.read_bytes(), name, encodings)
    if content.image:
        raise FileError("The file is an image, and has no text to read.")
    return content.text or "\n".join(
        f"[Sheet {grid.name}]\n" * bool(grid.name) + grid.frame().to_csv(index=False, header=grid.form != "rows")
        for grid in content.grids
    )
