"""Finishing the tables that a run wrote to files, and saying what is in them."""

import csv
import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

import openpyxl
import pyarrow.parquet

from agents import deliverables
from agents.files import NewFile
from agents.sandbox import limits
from agents.spreadsheets import ESCAPED, needs_escaping, separator_of
from agents.text import shorten

# Beyond this, calculating or opening a workbook again could cost a run its time limit.
MAX_WORKBOOK_BYTES = 10 * limits.MB


def finish(file: NewFile, doubt: Callable[[str], None], hint: Callable[[str], None]) -> NewFile:
    suffix = PurePath(file.name).suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        if len(file.data) > MAX_WORKBOOK_BYTES:
            return file
        data, problems = deliverables.with_values(file.data)
        for problem in problems:
            doubt(f"{file.name}: {problem}.")
        file = replace(file, data=data, caveat=f"{file.name}: {'; '.join(problems)}." if problems else "")
    elif needs_escaping(file):
        file = replace(file, caveat=f"{file.name}: {ESCAPED}")
        hint(f"{file.caveat} If a person is to open it, save a workbook of the same name instead, which keeps text.")
    with suppress(Exception):  # Code may write anything under any name.
        file = replace(file, preview=shorten(_columns(file.data, suffix), limits.NOTE_CHARS))
    return replace(file, caveat=shorten(file.caveat, limits.NOTE_CHARS))


def _columns(data: bytes, suffix: str) -> str:
    match suffix:
        case ".csv" | ".tsv":
            line = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").readline()
            return f"Columns: {next(csv.reader([line], delimiter=separator_of(line)))}"
        case ".parquet":
            return f"Columns: {pyarrow.parquet.read_schema(io.BytesIO(data)).names}"
        case ".xlsx" | ".xlsm":
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
            rows = {sheet.title: next(sheet.values, ()) for sheet in book}
            return f"First rows: { {title: [str(c) for c in row if c is not None] for title, row in rows.items()} }"
    return ""
