"""Everything that we do in a channel: react, open a thread, post, edit and delete."""

from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any, Final

import discord
from discord.http import Route

from bot.core.messages import Incoming, Outgoing, Thread
from bot.core.platform import Refused
from bot.discord import render, threads
from bot.discord.connection import Connection
from bot.discord.errors import Code, DiscordRefusal

SEEN = "👀"
RESERVED_FOR_REPLIES = 2  # Of a channel's five posts in five seconds: one for the text and one for its chart.
ARCHIVE_MINUTES: Final = 1440
NOTICE_CACHE_SIZE = 200  # A turn tries to open its thread for as long as it runs, which may outlast a nonce.
SILENT = discord.MessageFlags(suppress_notifications=True).value

_MESSAGES = "/channels/{channel_id}/messages"
_MESSAGE = _MESSAGES + "/{message_id}"
_NO_THREADS_HERE = (
    "I answer in threads, and this channel cannot have any. Ask me in a text channel or a direct message."
)
_NO_THREAD_PERMISSION = (
    "I answer in threads, and may not use them here. Ask an admin to give me Create Public Threads "
    "and Send Messages in Threads in this channel, or ask me in a direct message."
)


class Outbound:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._notified: deque[str] = deque(maxlen=NOTICE_CACHE_SIZE)

    async def acknowledge(self, message: Incoming) -> None:
        channel_id = await self._connection.channel_of(message.thread, message.id)
        route = Route(
            "PUT", _MESSAGE + "/reactions/{emoji}/@me", channel_id=channel_id, message_id=message.id, emoji=SEEN
        )
        await self._call(route, reserve=0)

    async def open_thread(self, message: Incoming) -> None:
        """Where there can be no thread, the person is told so in the channel, and this raises `Refused`."""
        thread = message.thread
        if message.id != thread.id:
            return
        await self._connection.wait_for_servers()
        parent = self._connection.get_channel(int(thread.channel))
        if isinstance(parent, discord.ForumChannel) or self._connection.get_channel(int(thread.id)):
            return
        if not (problem := _thread_problem(parent) or await self._create_thread(message)):
            return
        if thread.key not in self._notified:
            with suppress(Refused):
                await self._send(thread.channel, render.plain(problem), render.nonce(thread.key, "no thread"))
            self._notified.append(thread.key)
        raise Refused(problem)

    async def _create_thread(self, message: Incoming) -> str | None:
        """Returns why the thread cannot be created, if the person can do something about it."""
        try:
            await self._connection.http.start_thread_with_message(
                message.thread.channel, message.id, name=_name(message), auto_archive_duration=ARCHIVE_MINUTES
            )
        except DiscordRefusal as rejection:
            if rejection.status == 404:
                raise
            if rejection.code != Code.THREAD_EXISTS:
                return _NO_THREAD_PERMISSION if rejection.code == Code.NO_PERMISSION else str(rejection)
        return None

    async def retitle(self, old: Incoming, new: Incoming | None) -> None:
        """Only while the thread has the name that we gave it."""
        if old.id == old.thread.id and (name := _name(new)) != _name(old):
            rest = await self._connection.wait_for_login()
            channel: Any = await rest.get_channel(old.id)
            if channel["name"] == _name(old) and int(channel["owner_id"]) == self._connection.bot_id:
                await rest.edit_channel(old.id, name=name, archived=False)

    async def post(self, thread: Thread, message: Outgoing) -> str:
        payload = render.message(message)
        if message.kind == "progress":
            payload["flags"] |= SILENT
        if not thread.id and await self._connection.is_forum(thread.channel):
            route = Route("POST", "/channels/{channel_id}/threads", channel_id=thread.channel)
            body = {"name": threads.name_for(message.text), "message": payload}
            return str((await self._call(route, body))["id"])
        channel = thread.id or thread.channel
        try:
            posted = await self._send(channel, payload, render.nonce(channel, message.key), message)
            # A repeated nonce returns the earlier message, which may be the draft of this one.
            if not message.file and render.tag_of(posted) != render.tag_of(payload):
                await self.edit(thread, posted["id"], message)
        except DiscordRefusal as rejection:
            if rejection.code != Code.UNKNOWN_MESSAGE:
                raise
            # The earlier message has been deleted.
            posted = await self._send(
                channel, payload, render.nonce(channel, message.key, render.tag(message)), message
            )
        return str(posted["id"])

    async def edit(self, thread: Thread, message_id: str, message: Outgoing) -> None:
        channel_id = await self._connection.channel_of(thread, message_id)
        route = Route("PATCH", _MESSAGE, channel_id=channel_id, message_id=message_id)
        try:
            await self._call(route, render.message(message), reserve=_reserve(message))
        except DiscordRefusal as rejection:
            if rejection.code != Code.ARCHIVED:
                raise
            await self._connection.http.edit_channel(channel_id, archived=False)
            await self._call(route, render.message(message), reserve=_reserve(message))

    async def delete(self, thread: Thread, message_id: str) -> None:
        channel_id = await self._connection.channel_of(thread, message_id)
        try:
            await self._call(Route("DELETE", _MESSAGE, channel_id=channel_id, message_id=message_id))
        except DiscordRefusal as rejection:
            if rejection.status != 404:
                raise

    async def _send(self, channel: str, payload: render.Payload, nonce: str, message: Outgoing | None = None) -> Any:
        """An answer is a reply to its question, where Discord allows that. A restore pairs the two by it."""
        send = partial(
            (await self._connection.wait_for_login()).call,
            Route("POST", _MESSAGES, channel_id=channel),
            reserve=_reserve(message) if message else None,
        )
        payload = payload | {"nonce": nonce, "enforce_nonce": True}
        if message and message.answers.isdecimal() and message.answers != channel:
            try:
                return await send(
                    payload | {"message_reference": {"message_id": message.answers, "fail_if_not_exists": False}}
                )
            except DiscordRefusal as rejection:
                if rejection.code not in (Code.NO_HISTORY_TO_REPLY, Code.INVALID_FORM):
                    raise
        return await send(payload, render.upload(message.file) if message else None)

    async def _call(self, route: Route, body: render.Payload | None = None, *, reserve: int | None = None) -> Any:
        return await (await self._connection.wait_for_login()).call(route, body, reserve=reserve)


def _name(question: Incoming | None) -> str:
    return threads.name_for(question.text.strip() or " ".join(f.name for f in question.attachments) if question else "")


def _reserve(message: Outgoing) -> int | None:
    return None if message.kind == "reply" else RESERVED_FOR_REPLIES


def _thread_problem(channel: object) -> str | None:
    """Checked beforehand, since Discord would let us open a thread in which we may not write."""
    if isinstance(channel, discord.VoiceChannel | discord.StageChannel):
        return _NO_THREADS_HERE
    if isinstance(channel, discord.TextChannel) and channel.guild.me:
        allowed = channel.permissions_for(channel.guild.me)
        if not (allowed.create_public_threads and allowed.send_messages_in_threads):
            return _NO_THREAD_PERMISSION
    return None
