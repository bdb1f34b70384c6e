"""Downloading attachments. Their URLs are signed and expire, so a handle also names the message to refetch."""

from pathlib import PurePosixPath

import discord

from agents.errors import FileError
from agents.proxies import proxy_for
from bot.core.messages import Attachment
from bot.core.platform import Refused, too_large
from bot.discord.connection import Connection
from bot.discord.errors import unreachable
from bot.discord.rest import Rest, time_limit


def of(message: discord.Message) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(_name(file), file.size, f"{message.channel.id} {message.id} {file.id} {file.url}")
        for file in _files(message)
    )


async def download(connection: Connection, attachment: Attachment, max_bytes: int) -> bytes:
    if attachment.size > max_bytes:
        raise too_large(attachment, max_bytes)
    rest = await connection.wait_for_login()
    channel, message, file_id, url = attachment.handle.split(" ", 3)
    if (data := await _fetch(rest, url, attachment, max_bytes)) is not None:
        return data
    gone = FileError(f"{attachment.name} is no longer available on Discord. Attach it again.")
    try:
        renewed = await connection.get_partial_messageable(int(channel)).fetch_message(int(message))
    except Refused:
        raise gone from None
    file = discord.utils.get(_files(renewed), id=int(file_id))
    if not file or (data := await _fetch(rest, file.url, attachment, max_bytes)) is None:
        raise gone
    return data


async def _fetch(rest: Rest, url: str, attachment: Attachment, max_bytes: int) -> bytes | None:
    async with (
        time_limit(attachment.size),
        rest.session.get(url, allow_redirects=False, proxy=proxy_for(url)) as response,
    ):
        if response.status == 429 or response.status >= 500:
            raise unreachable()
        if response.status != 200:
            return None
        data = bytearray()
        async for chunk in response.content.iter_any():
            data += chunk
            if len(data) > max_bytes:
                raise too_large(attachment, max_bytes)
        return bytes(data)


def _files(message: discord.Message) -> list[discord.Attachment]:
    return message.attachments + [file for forwarded in message.message_snapshots for file in forwarded.attachments]


def _name(file: discord.Attachment) -> str:
    """Discord strips a name to ASCII and keeps the original, less its extension, as the title."""
    if not file.title:
        return file.filename
    suffix = PurePosixPath(f"_{file.filename}").suffix
    return file.title.removesuffix(suffix) + suffix
