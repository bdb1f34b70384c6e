"""How our messages are recognised in a thread's history: texts by their metadata, files by their titles."""

import hashlib
from functools import partial

from bot.core.messages import ANSWER_PARTS, Outgoing, Sent
from bot.slack.api import Json
from bot.slack.markup import defuse_mentions

EVENT_TYPE = "threadcrew_message"
_SEPARATOR = " · "


def tag(message: Outgoing) -> str:
    return hashlib.blake2s(message.key.encode(), digest_size=4).hexdigest() if message.file else message.key


def title(name: str, message: Outgoing) -> str:
    """An upload cannot carry metadata, and many turns make a `chart.png`."""
    return defuse_mentions(name) + _SEPARATOR + tag(message)


def metadata(message: Outgoing) -> Json:
    unfinished = message.kind == "draft" or (message.kind == "progress" and bool(message.buttons))
    return {"event_type": EVENT_TYPE, "event_payload": {"key": message.key, "unfinished": unfinished}}


def is_unfinished(message: Json) -> bool:
    return bool(((message.get("metadata") or {}).get("event_payload") or {}).get("unfinished"))


def recognise(message: Json) -> list[Sent]:
    """One of our messages from the history."""
    footers = (
        each for block in message.get("blocks") or () if block["type"] == "context" for each in block["elements"]
    )
    text = "\n".join(each.get("text") or "" for each in (message, *footers))
    found_as = partial(Sent, at=float(message["ts"]), text=text, answers="")
    if "files" in message:
        return [
            found_as(file["id"], file["title"].rpartition(_SEPARATOR)[2])
            for file in message["files"]
            if "title" in file
        ]
    found = message.get("metadata") or {}
    if found.get("event_type") != EVENT_TYPE:  # A stream has no metadata until the edit that replaces it.
        return [found_as(message["ts"], "", unfinished=True)]
    payload = found.get("event_payload") or {}
    asked, _, part = (key := payload.get("key", "")).rpartition("/")
    return [found_as(message["ts"], key, is_unfinished(message), answers=asked if part in ANSWER_PARTS else "")]
