"""Bringing attachments into a thread: fetched once, read in the sandbox, stored."""

import asyncio
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from agents.errors import CrewError, FileError
from agents.files import NewFile, Report, plainly
from bot.core.messages import Attachment
from bot.markdown import escape
from bot.storage import files
from bot.storage.database import StorageError, digest
from bot.turn import LOOK_UP_SECONDS, TurnContext

NAME_BYTES = 150  # File systems allow 255, and a suffix such as " (2)" may be added.
AT_ONCE = 3  # Each is held in memory while it is stored.


@dataclass(frozen=True)
class Arrival:
    name: str
    stored: files.Stored | None = None
    problem: str = ""

    @property
    def receipt(self) -> str:
        if not (self.stored and self.stored.report):
            return f"⚠️ I could not read **{escape(self.name)}**: {self.problem}"
        report = self.stored.report
        lines = [f"📎 **{escape(self.name)}**: {escape(report.receipt)}"]
        return "\n".join(lines + [f"⚠️ {escape(plainly(warning))}" for warning in report.warnings])


async def take_in(context: TurnContext, attachments: Sequence[Attachment]) -> list[Arrival]:
    arrivals: list[Arrival] = []
    for start in range(0, len(attachments), AT_ONCE):
        batch = attachments[start : start + AT_ONCE]
        # Read together, but stored in the order given, which decides who keeps a contested name.
        for attachment, read in zip(batch, await asyncio.gather(*(_read(context, a) for a in batch)), strict=True):
            if isinstance(read, Arrival):
                arrivals.append(read)
            else:
                file, report = read
                stored = await context.db.run(
                    files.add, context.thread.key, file, "upload", digest(attachment.handle), report
                )
                arrivals.append(Arrival(stored.name, stored))
    return arrivals


async def _read(context: TurnContext, attachment: Attachment) -> Arrival | tuple[NewFile, Report]:
    for stored in context.snapshot.files:
        if stored.handle == digest(attachment.handle):
            return Arrival(stored.name, stored)
    name, megabytes = safe_name(attachment.name), context.services.settings.threadcrew_max_file_mb
    limit = int(megabytes * 2**20)
    try:
        if attachment.size > limit:
            raise FileError(
                f"it is too large at {attachment.size / 2**20:,.1f} MB; the limit is {megabytes:g} MB. "
                "Send a part of it."
            )
        data = await context.outbox.call_with_retries(
            "download", lambda: context.platform.download(attachment, limit), LOOK_UP_SECONDS
        )
        file = NewFile(name, data)
        local = await context.services.file_cache.put(context.thread.key, file)
        return file, await context.services.sandbox.inspect(local, owner=context.turn.message.author)
    except StorageError:
        raise
    except CrewError as error:
        return Arrival(name, problem=str(error))


def safe_name(name: str) -> str:
    """One visible path component that keeps its extension, in any script."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    name = "".join(" " if letter.isspace() else letter for letter in name if letter.isspace() or letter.isprintable())
    path = PurePath(name.strip(" .") or "file")
    suffix = path.suffix[:12]
    return path.stem.encode()[:NAME_BYTES].decode(errors="ignore") + suffix
