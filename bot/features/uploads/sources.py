"""What a message brings: attachments, pasted tables, and links to data."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from agents import downloads
from agents.errors import FileError
from agents.files import NewFile
from bot.core.messages import Attachment, Incoming
from bot.features.uploads.names import safe_name
from bot.markdown import addresses
from bot.markdown.pasted import PastedTable, as_csv, pasted_tables, with_tables_as
from bot.storage.database import digest
from bot.turn import LOOK_UP_SECONDS, TurnContext

PASTED_NAME = "pasted.csv"


@dataclass(frozen=True)
class Source:
    """Where one file comes from. It may turn out to be an archive of many."""

    kind: Literal["attachment", "cells", "table", "link", "tool"]  # Cells come beside the text, and a table in it.
    name: str
    handle: str  # Equal each time that the same thing is seen, so that it is fetched once.
    fetch: Callable[[], Awaitable[NewFile]]
    table: PastedTable | None = None
    address: str = ""


def max_bytes(context: TurnContext) -> int:
    return int(context.services.settings.threadcrew_max_file_mb * 2**20)


def of_message(context: TurnContext, message: Incoming, *, asking: bool) -> list[Source]:
    """Links that the author only passed on count if this message is `asking`, and never reach a private host."""
    tables = pasted_tables(message.text)
    prose = with_tables_as(message.text, ((table, "") for table in tables))  # A link in a cell is only a value.
    links = list(filter(downloads.is_data_address, [] if message.chosen else addresses(prose)))
    typed = set(addresses(message.typed)) if links else set()
    return [
        *(_attachment(context, attachment) for attachment in message.attachments),
        *(_held(context, "table", _pasted(as_csv(table.rows, table.separator)), table) for table in tables),
        *(_link(context, message, link, typed=link in typed) for link in links if asking or link in typed),
    ]


def of_tool(context: TurnContext, file: NewFile) -> Source:
    return _held(context, "tool", file)


def _pasted(csv: str) -> NewFile:
    return NewFile(PASTED_NAME, csv.encode(errors="replace"))


def _held(
    context: TurnContext, kind: Literal["cells", "table", "tool"], file: NewFile, table: PastedTable | None = None
) -> Source:
    async def fetch() -> NewFile:
        _check_size(context, len(file.data))
        return file

    return Source(kind, safe_name(file.name), digest(f"{file.name} {digest(file.data)}"), fetch, table)


def _attachment(context: TurnContext, attachment: Attachment) -> Source:
    if attachment.cells:
        return _held(context, "cells", _pasted(as_csv(attachment.cells)))

    async def fetch() -> NewFile:
        _check_size(context, attachment.size)
        data = await context.outbox.call_with_retries(
            "download", lambda: context.platform.download(attachment, max_bytes(context)), LOOK_UP_SECONDS
        )
        return NewFile(attachment.name, data)

    return Source("attachment", safe_name(attachment.name), digest(attachment.handle), fetch)


def _link(context: TurnContext, message: Incoming, address: str, *, typed: bool) -> Source:
    """A later message fetches the same link again, since its data may have changed."""
    hosts = context.services.settings.threadcrew_link_hosts if typed else ()
    return Source(
        "link",
        safe_name(downloads.file_name(address)),
        digest(f"{message.id} {address}"),
        lambda: downloads.fetch(address, max_bytes(context), private_hosts=hosts),
        address=address,
    )


def _check_size(context: TurnContext, size: int) -> None:
    if size > max_bytes(context):
        limit = context.services.settings.threadcrew_max_file_mb
        raise FileError(f"it is too large at {size / 2**20:,.1f} MB; the limit is {limit:g} MB. Send a part of it.")
