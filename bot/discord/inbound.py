"""Discord messages to `Incoming`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import partial

import discord

from bot.core.messages import Incoming, Thread
from bot.discord import attachments, threads
from bot.discord.people import People
from bot.markdown.pasted import trimmed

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


async def translate(message: discord.Message, thread: Thread, bot: int, people: People) -> Incoming:
    role = message.guild.self_role if message.guild else None
    ours = {bot, role.id} if role else {bot}
    # A role that is not mentionable is in the text alone.
    named = {user.id for user in message.mentions} | set(message.raw_role_mentions)
    earlier = replied_to(message)
    if earlier:
        named.add(earlier.author.id)
    typed, quoted = _texts(message)
    # Discord lists whom a message mentions, but not whom an embed does, and discord.py drops a forward's list.
    names = {user.id: user.display_name for user in message.mentions}
    unlisted = {int(found["id"]) for found in _MARKUP.finditer("\n".join(quoted)) if found["kind"] in ("@", "@!")}
    names |= await people.names(thread.workspace, unlisted - names.keys() - ours)

    def joined(parts: Iterable[str]) -> str:
        as_typed = partial(_as_typed, server=message.guild, names=names, ours=ours)
        return "\n".join(filter(None, (trimmed(_MARKUP.sub(as_typed, part)) for part in parts)))

    passed_on = joined(quoted)
    opens = str(message.id) == thread.id
    return Incoming(
        thread=thread,
        id=str(message.id),
        author=str(message.author.id),
        text="\n".join(filter(None, [joined(typed), passed_on])),
        sent_at=message.created_at.timestamp(),
        attachments=attachments.of(message),
        mentions_bot=bool(named & ours),
        mentions_others=bool(named - ours - {message.author.id}) or message.mention_everyone,
        direct=threads.is_direct(thread),
        starts_thread=opens and (earlier is None or earlier.author.id == bot),
        author_name=message.author.display_name,
        quoted_chars=len(passed_on),
        by_app=not from_person(message),
        edited_at=message.edited_at.timestamp() if message.edited_at else 0,
    )


def _texts(message: discord.Message) -> tuple[list[str], list[str]]:
    """What a person typed, and what was forwarded or written by an app."""
    typed = [message.content]
    if isinstance(message.channel, discord.Thread) and message.channel.id == message.id:
        typed.insert(0, message.channel.name)  # A forum post's title is often the question.
    quoted = [text for forward in message.message_snapshots for text in (forward.content, *_cards(forward))]
    return ([], [*typed, *_cards(message), *quoted]) if message.author.bot else (typed, quoted)


def _cards(message: discord.Message | discord.MessageSnapshot) -> Iterator[str]:
    """Alerts and reports are usually all embeds or components. Embeds of other types are previews of links."""
    for embed in message.embeds:
        if embed.type in ("rich", None):
            yield from filter(None, [embed.title, embed.description])
            yield from (f"{field.name}: {field.value}" for field in embed.fields)
    yield from _displayed(message.components)


def _displayed(components: Iterable[object]) -> Iterator[str]:
    for component in components:
        if isinstance(component, discord.TextDisplay):
            yield component.content
        elif isinstance(component, discord.Container | discord.SectionComponent):
            yield from _displayed(component.children)


def _as_typed(markup: re.Match[str], server: discord.Guild | None, names: Mapping[int, str], ours: set[int]) -> str:
    if markup["time"]:
        return f"{datetime.fromtimestamp(int(markup['time']), UTC):%Y-%m-%d %H:%M} UTC"
    if not markup["kind"]:
        return markup["shown"] or markup["command"] or markup["address"]
    target = int(markup["id"])
    if markup["kind"] == "#":
        channel = server.get_channel_or_thread(target) if server else None
        return f"#{channel.name if channel else 'channel'}"
    if target in ours:
        return ""
    if markup["kind"] == "@&":
        role = server.get_role(target) if server else None
        return f"@{role.name if role else 'role'}"
    return "@" + names.get(target, "someone")
