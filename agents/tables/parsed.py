"""A file once read, and its `.parsed` cache: a ZIP of JSON and Arrow, neither of which can run code."""

import io
import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from .formats import Content
from .grid import Grid
from .tables import Assumption, Choices, Table, make_table

VERSION = 2  # Raise it when files are read differently, and older caches are passed over.


@dataclass(frozen=True)
class Sheet:
    """Its grid and table are fetched on demand, so that one sheet can be had without the rest."""

    name: str
    hidden: bool
    grid: Callable[[], Grid]
    table: Callable[[], Table]  # As read with nothing settled.
    shape: tuple[int, int]

    def read(self, choices: Choices) -> Table:
        table = self.table()
        return table if table.suits(choices) else make_table(self.grid(), choices)


def sheets_of(content: Content) -> list[Sheet]:
    def sheet(grid: Grid) -> Sheet:
        table = make_table(grid, Choices())
        return Sheet(grid.name, grid.hidden, lambda: grid, lambda: table, table.data.shape)

    return [sheet(grid) for grid in content.grids]


def default_sheet(sheets: Sequence[Sheet]) -> Sheet:
    """The first visible sheet that holds a table rather than notes."""
    return max(sheets, key=lambda sheet: (not sheet.hidden, sheet.shape[0] > 0, sheet.shape[1] > 1))


def pack(sheets: Sequence[Sheet], text: str | None) -> bytes:
    buffer, index = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, sheet in enumerate(sheets):
            grid, table = sheet.grid(), sheet.table()
            archive.writestr(f"{number}.grid", _to_arrow(grid.cells))
            archive.writestr(f"{number}.table", _to_arrow(table.data))
            index.append([replace(grid, cells=None), replace(table, data=None), sheet.shape])
        if text is not None:
            archive.writestr("text", text)
        archive.writestr("index", json.dumps({"version": VERSION, "sheets": index}, default=vars))
    return buffer.getvalue()


@dataclass(frozen=True)
class Cache:
    sheets: list[Sheet]
    text: str | None


def unpack(parsed: Path | None) -> Cache | None:
    """None if there is no cache, or it is a picture, or an earlier version wrote it."""
    if parsed is None or not zipfile.is_zipfile(parsed):
        return None
    with zipfile.ZipFile(parsed) as archive:
        about = json.loads(archive.read("index"))
        text = archive.read("text").decode() if "text" in archive.namelist() else None
    if about["version"] != VERSION:
        return None
    sheets = [
        Sheet(grid["name"], grid["hidden"], partial(_grid, parsed, n, grid), partial(_table, parsed, n, table), shape)
        for n, (grid, table, shape) in enumerate(about["sheets"])
    ]
    return Cache(sheets, text)


def _grid(parsed: Path, number: int, fields: dict[str, Any]) -> Grid:
    return Grid(**fields | {"cells": _from_arrow(parsed, f"{number}.grid")})


def _table(parsed: Path, number: int, fields: dict[str, Any]) -> Table:
    assumptions = [Assumption(**assumption) for assumption in fields["assumptions"]]
    return Table(_from_arrow(parsed, f"{number}.table"), assumptions, fields["notes"], fields["titles"])


def _to_arrow(table: pa.Table) -> bytes:
    sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def _from_arrow(parsed: Path, member: str) -> pa.Table:
    with zipfile.ZipFile(parsed) as archive:
        return pa.ipc.open_stream(archive.read(member), options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
