"""Discord messages to `Incoming`."""

import re
from datetime import UTC, datetime
from functools import partial

import discord

from bot.core.messages import Incoming, Thread
from bot.discord import attachments, threads

_MARKUP = re.compile(
    r"<(?P<kind>@[!&]?|#)(?P<id>\d{1,20})>"
    r"|<a?(?P<shown>:\w+:)\d+>|<(?P<command>/[\w -]+):\d+>|<(?P<address>https?://[^\s<>]+)>"
    r"|<t:(?P<time>\d{1,11})(?::\w)?>"
)


def is_chat_message(message: discord.Message) -> bool:
    """Not one of Discord's system notices, such as that a thread was started."""
    return not message.is_system() and message.type is not discord.MessageType.thread_starter_message


def from_person(message: discord.Message) -> bool:
    return message.type in (discord.MessageType.default, discord.MessageType.reply) and not (
        message.author.bot or message.author.system or message.webhook_id
    )


def replied_to(message: discord.Message) -> discord.Message | None:
    found = message.reference.resolved if message.reference and message.type is discord.MessageType.reply else None
    return found if isinstance(found, discord.Message) else None


def translate(message: discord.Message, thread: Thread, bot: int) -> Incoming:
    role = message.guild.self_role if message.guild else None
    ours = {bot, role.id} if role else {bot}
    # A role that is not mentionable is in the text alone.
    named = {user.id for user in message.mentions} | set(message.raw_role_mentions)
    earlier = replied_to(message)
    if earlier:
        named.add(earlier.author.id)
    as_typed = partial(_as_typed, message=message, ours=ours)
    opens = str(message.id) == thread.id
    return Incoming(
        thread=thread,
        id=str(message.id),
        author=str(message.author.id),
        text="\n".join(filter(None, (_MARKUP.sub(as_typed, part).strip() for part in _texts(message)))),
        sent_at=message.created_at.timestamp(),
        attachments=attachments.of(message),
        mentions_bot=bool(named & ours),
        mentions_others=bool(named - ours - {message.author.id}) or message.mention_everyone,
        direct=threads.is_direct(thread),
        starts_thread=opens and (earlier is None or earlier.author.id == bot),
        author_name=message.author.display_name,
    )


def _texts(message: discord.Message) -> list[str]:
    parts: list[str | None] = [message.content, *(forwarded.content for forwarded in message.message_snapshots)]
    if isinstance(message.channel, discord.Thread) and message.channel.id == message.id:
        parts.insert(0, message.channel.name)  # A forum post's title is often the question.
    if message.author.bot:  # Alerts and reports are usually all embed.
        for embed in message.embeds:
            parts += [embed.title, embed.description, *(f"{field.name}: {field.value}" for field in embed.fields)]
    return [part for part in parts if part]


def _as_typed(markup: re.Match[str], message: discord.Message, ours: set[int]) -> str:
    if markup["time"]:
        return f"{datetime.fromtimestamp(int(markup['time']), UTC):%Y-%m-%d %H:%M} UTC"
    if not markup["kind"]:
        return markup["shown"] or markup["command"] or markup["address"]
    target, server = int(markup["id"]), message.guild
    if markup["kind"] == "#":
        channel = server.get_channel_or_thread(target) if server else None
        return f"#{channel.name if channel else 'channel'}"
    if target in ours:
        return ""
    if markup["kind"] == "@&":
        role = server.get_role(target) if server else None
        return f"@{role.name if role else 'role'}"
    return "@" + next((user.display_name for user in message.mentions if user.id == target), "someone")
