"""From a source to stored files: fetched once, unpacked, read in the sandbox, and added in one transaction."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from agents.errors import CrewError, FileError
from agents.files import LocalFile, NewFile, Report
from agents.tasks import cancel_and_wait
from bot.features.uploads import archives
from bot.features.uploads.inspection import inspect_all
from bot.features.uploads.names import safe_name
from bot.features.uploads.sources import Source, max_bytes
from bot.storage import blobs, files, turns
from bot.storage.database import StorageError
from bot.storage.disk import NoRoom
from bot.storage.files import Stored, Unread
from bot.turn import TurnContext

AT_ONCE = 3  # Each is held in memory while it is stored.


@dataclass(frozen=True)
class Arrival:
    """What came of one source: a file, an archive's members, or an error."""

    source: Source
    stored: Sequence[Stored] = ()
    unread: Sequence[Unread] = ()  # Members of an archive.
    error: CrewError | None = None


@dataclass(frozen=True)
class _Read:
    files: list[tuple[NewFile, Report, int | None]]  # Each with its blob.
    unread: list[Unread]


async def bring(context: TurnContext, sources: Sequence[Source]) -> list[Arrival]:
    arrivals = []
    for start in range(0, len(sources), AT_ONCE):
        async with context.services.intakes.slot(context.turn.message.author):
            arrivals += await _bring_together(context, sources[start : start + AT_ONCE])
    return arrivals


async def _bring_together(context: TurnContext, sources: Sequence[Source]) -> list[Arrival]:
    """Read together, but stored in the order given, which decides who keeps a contested name."""
    arrivals: list[Arrival] = []
    copies: list[LocalFile] = []
    try:
        async with blobs.Writer(context.db, context.turn) as writer:
            obtaining = [asyncio.create_task(_obtain(context, source, copies, writer)) for source in sources]
            try:
                reads = await asyncio.gather(*obtaining)
            finally:
                await cancel_and_wait(*obtaining)
            for source, read in zip(sources, reads, strict=True):
                arrivals.append(read if isinstance(read, Arrival) else await _keep(context, source, read))
        return arrivals
    finally:  # What was not stored, for whatever reason, must not stay on the disk.
        held = (*context.snapshot.files, *(file for arrival in arrivals for file in arrival.stored))
        kept = {file.digest for file in held}
        await context.services.file_cache.discard(copy for copy in copies if copy.path.stem not in kept)


async def _obtain(
    context: TurnContext, source: Source, copies: list[LocalFile], writer: blobs.Writer
) -> Arrival | _Read:
    stored, unread = await context.db.run(files.by_handle, context.thread.key, source.handle)
    if stored:
        return Arrival(source, stored, unread)
    try:
        file = await source.fetch()
        read = await _read(context, replace(file, name=safe_name(file.name)), copies, writer)
    except StorageError:
        raise
    except CrewError as error:
        return Arrival(source, error=error)
    return read if read.files else Arrival(source, unread=read.unread)


async def _read(context: TurnContext, file: NewFile, copies: list[LocalFile], writer: blobs.Writer) -> _Read:
    """The bytes go into the database while the sandbox reads them."""
    services = context.services
    members = await asyncio.to_thread(archives.unpack, file, max_bytes(context))
    whole = [member for member in members or [file] if isinstance(member, NewFile)]
    read = _Read([], [member for member in members or () if isinstance(member, Unread)])
    writing = asyncio.create_task(writer.write([member.data for member in whole]))
    try:
        local = []
        for member in whole:
            local.append(await services.file_cache.put(context.thread.key, member))
            copies.append(local[-1])
        encodings, owner = services.settings.threadcrew_encodings, context.turn.message.author
        results = await inspect_all(services.sandbox, local, encodings, owner)
        if not members and isinstance(results[0], str):
            raise FileError(results[0])
        written = await writing
    finally:
        await cancel_and_wait(writing)
    for member, result, blob in zip(whole, results, written, strict=True):
        if isinstance(result, Report):
            read.files.append((member, result, blob))
        else:
            read.unread.append(Unread(member.name, result))
    return read


async def _keep(context: TurnContext, source: Source, read: _Read) -> Arrival:
    try:
        return await context.db.run(_store, context, source, read)
    except NoRoom as error:
        return Arrival(source, error=error)


def _store(db: sa.Connection, context: TurnContext, source: Source, read: _Read) -> Arrival:
    turns.confirm(db, context.turn)
    thread, linked = context.thread.key, source.kind == "link"
    if linked:  # Data that has not changed since it was last linked to is not stored again.
        held = {file.digest: file for file in files.listing(db, thread) if file.origin == "upload"}
        same = [held.get(file.digest) for file, *_ in read.files]
        if all(same):
            return Arrival(source, [file for file in same if file], read.unread)
    stored = files.add_uploads(db, thread, source.handle, read.files, read.unread, over_lent=linked)
    return Arrival(source, stored, read.unread)
