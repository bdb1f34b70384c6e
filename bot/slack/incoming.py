"""Slack messages to `Incoming`."""

import re
from collections.abc import Mapping

from bot.core.messages import Attachment, Incoming, Thread
from bot.markdown.pasted import trimmed
from bot.slack import content
from bot.slack.api import Identity, Json
from bot.slack.content import as_typed
from bot.slack.files import attachment
from bot.slack.names import Names

# Every other subtype is an edit, a deletion or a notice such as "joined the channel".
_MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
_ADDRESSEE = re.compile(r"<(?:@(\w+)|!(?:here|channel|everyone|subteam\^\w+))[|>]")
_UNNAMED = re.compile(r"<([@#]\w+)\|?>")


def thread_at(workspace: str, channel: str, root: str) -> Thread:
    return Thread(f"{workspace}:{channel}:{root}", workspace, channel, root)


def by_person(message: Json) -> bool:
    from_bot = message.get("bot_id") or message.get("subtype") == "bot_message"
    return not from_bot and message.get("user") not in (None, "USLACKBOT")


def is_chat_message(message: Json, me: Identity) -> bool:
    """False for our own messages, and for edits, deletions and system notices."""
    return message.get("subtype") in _MESSAGE_SUBTYPES and not me.wrote(message)


async def translate(message: Json, channel: str, me: Identity, names: Names, *, as_context: bool = False) -> Incoming:
    """Names cost calls, so a top-level message that is not for us goes without them until it is read `as_context`."""
    said = content.of(message, by_person(message))
    ts, root = message["ts"], message.get("thread_ts") or message["ts"]
    named = {match[1] for match in _ADDRESSEE.finditer(said.typed)}
    direct = channel.startswith("D")
    mention = rf"<@{me.user}(?:\|[^<>]*)?>"
    typed = re.sub(rf"^{mention}[,:]|{mention}[ \xa0]?", "", said.typed)
    known: Mapping[str, str] = {}
    if as_context or direct or me.user in named or root != ts:
        cells = (cell for table in said.tables for row in table for cell in row)
        known = await names.of({id for text in (typed, said.quoted, *cells) for id in _UNNAMED.findall(text)}, channel)
    quoted = trimmed(as_typed(said.quoted, known))
    tables = (tuple(tuple(as_typed(cell, known) for cell in row) for row in table) for table in said.tables)
    return Incoming(
        thread=thread_at(me.workspace, channel, root),
        id=ts,
        author=message.get("user") or message.get("bot_id", ""),
        text="\n\n".join(filter(None, [trimmed(as_typed(typed, known)), quoted])),
        sent_at=float(ts),
        attachments=(*map(attachment, said.files), *(Attachment("Table", 0, "", rows) for rows in tables)),
        mentions_bot=me.user in named,
        mentions_others=bool(named - {me.user}),
        direct=direct,
        starts_thread=root == ts,
        author_name=(message.get("bot_profile") or {}).get("name") or message.get("username", ""),
        quoted_chars=len(quoted),
        by_app=not by_person(message),
        edited_at=float((message.get("edited") or {}).get("ts", 0)),
    )
