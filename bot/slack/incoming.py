"""Slack messages to `Incoming`, using only fields that `message`, `app_mention` and the history all carry."""

import re

from bot.core.messages import Incoming, Thread
from bot.slack.api import Identity, Json
from bot.slack.files import attachment

# Every other subtype is an edit, a deletion or a notice such as "joined the channel".
_MESSAGE_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_ADDRESSEE = re.compile(r"<(?:@(\w+)|!(?:here|channel|everyone|subteam\^\w+))[|>]")


def thread_at(workspace: str, channel: str, root: str) -> Thread:
    return Thread(f"{workspace}:{channel}:{root}", workspace, channel, root)


def by_person(message: Json) -> bool:
    from_bot = message.get("bot_id") or message.get("subtype") == "bot_message"
    return not from_bot and message.get("user") not in (None, "USLACKBOT")


def _typed_token(token: re.Match[str]) -> str:
    target, label = token[1], token[2]
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":
        return label if label and "^" in target else "@" + target[1:]
    if not label or label == target:
        return target
    # Slack links whatever looks like a domain or an address, `df.info` included.
    return label if re.sub(r"^\w+:(//)?", "", target) == label else f"{label} ({target})"


def as_typed(text: str) -> str:
    return _TOKEN.sub(_typed_token, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _words(message: Json) -> str:
    """Alerts from other bots often have all their content in legacy attachments."""
    cards = [] if by_person(message) else message.get("attachments", [])
    extra = (card.get(part) for card in cards for part in ("title", "text" if "text" in card else "fallback"))
    return "\n".join(filter(None, [message.get("text"), *extra]))


def translate(message: Json, channel: str, me: Identity) -> Incoming | None:
    """None for our own messages, and for edits, deletions and system notices."""
    if message.get("subtype") not in _MESSAGE_SUBTYPES or me.wrote(message):
        return None
    text, ts = _words(message), message["ts"]
    named = {match[1] for match in _ADDRESSEE.finditer(text)}
    mention = rf"<@{me.user}(?:\|[^<>]*)?>"
    root = message.get("thread_ts") or ts
    return Incoming(
        thread=thread_at(me.workspace, channel, root),
        id=ts,
        author=message.get("user") or message.get("bot_id", ""),
        text=as_typed(re.sub(rf"^{mention}[,:]|{mention}[ \xa0]?", "", text)).strip(),
        sent_at=float(ts),
        attachments=tuple(attachment(file) for file in message.get("files", []) if file.get("mode") != "tombstone"),
        mentions_bot=me.user in named,
        mentions_others=bool(named - {me.user}),
        direct=channel.startswith("D"),
        starts_thread=root == ts,
        author_name=(message.get("bot_profile") or {}).get("name") or message.get("username", ""),
    )
