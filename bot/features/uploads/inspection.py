"""Reading many small files in one fork of the sandbox. A fork for each would take most of the time."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import Base64Bytes, BaseModel, TypeAdapter, ValidationError

from agents.errors import FileError
from agents.files import LocalFile, Report
from agents.sandbox import Sandbox
from bot.storage.file_cache import keep_parsed

BATCH_FILES = 250  # The largest archive makes two batches, side by side. A fork costs as much as 50 small files.
BATCH_BYTES = 2**21  # Read well within the time and the memory that one run of code gets.

_READ_ALL = """\
import base64, dataclasses, io, json, pathlib
from agents import errors, tables

def read(path):
    try:
        report = tables.inspect(path, path.name, {encodings!r}, cache := io.BytesIO())
    except errors.FileError as error:
        return dict(problem=str(error))
    return dict(report=dataclasses.asdict(report), parsed=base64.b64encode(cache.getvalue()).decode())

readings = {{path.name: read(path) for path in pathlib.Path().iterdir()}}
pathlib.Path("readings.json").write_text(json.dumps(readings))
"""


class _Reading(BaseModel):
    report: Report | None = None
    parsed: Base64Bytes = b""
    problem: str = ""


_READINGS = TypeAdapter(dict[str, _Reading])


async def inspect_all(
    sandbox: Sandbox, files: Sequence[LocalFile], encodings: Sequence[str], owner: str
) -> list[Report | str]:
    """As `Sandbox.inspect` for each file. One that cannot be read gives the reason in place of its report."""

    async def alone(file: LocalFile) -> Report | str:
        try:
            return await sandbox.inspect(file, owner=owner)
        except FileError as error:
            return str(error)

    async def together(batch: list[LocalFile]) -> list[Report | str]:
        if len(batch) > 1:
            inputs = [LocalFile(file.path.name, file.path) for file in batch]  # Their own names may repeat.
            outcome = await sandbox.run(_READ_ALL.format(encodings=tuple(encodings)), inputs, owner=owner)
            with suppress(IndexError, KeyError, ValidationError):
                return await asyncio.to_thread(_keep, batch, outcome.files[0].data)
        return await asyncio.gather(*map(alone, batch))  # So a file that ends its fork fails alone.

    batches = await asyncio.to_thread(lambda: list(_batches(files)))
    return [result for results in await asyncio.gather(*map(together, batches)) for result in results]


def _batches(files: Sequence[LocalFile]) -> Iterator[list[LocalFile]]:
    batch: list[LocalFile] = []
    total = 0
    for file in files:
        size = file.path.stat().st_size
        if batch and (len(batch) == BATCH_FILES or total + size > BATCH_BYTES):
            yield batch
            batch, total = [], 0
        batch.append(file)
        total += size
    yield batch


def _keep(batch: list[LocalFile], written: bytes) -> list[Report | str]:
    by_name = _READINGS.validate_json(written)
    readings = [by_name[file.path.name] for file in batch]
    for file, reading in zip(batch, readings, strict=True):
        if reading.report:
            keep_parsed(file, reading.parsed)
    return [reading.report or reading.problem for reading in readings]
