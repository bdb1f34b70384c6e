"""What a Slack message holds: its text, and whatever is in its blocks, its attachments and messages that it forwards.

All text here is in Slack's own markup, with `<@U1>` and `&amp;`, until `as_typed` undoes that.
"""

import html
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bot.slack.api import Json

_TOKEN = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_TABLES = ("table", "data_table")
_CONTROLS = ("actions", "input", "button", "image")  # Their labels are not content.


@dataclass(frozen=True)
class Content:
    typed: str
    quoted: str  # Forwarded, or written by an app.
    files: list[Json]
    tables: list[list[list[str]]]


def of(message: Json, by_person: bool) -> Content:
    """A person's attachments are pasted cells, forwarded messages, and previews of links, which are left out."""
    cards = [card for card in _cards(message) if not (by_person and _is_preview(card))]
    parts = [message, *cards]
    files = [file for part in parts for file in part.get("files") or () if file.get("mode") != "tombstone"]
    tables = [_rows(block) for part in parts for block in _blocks(part) if block.get("type") in _TABLES]
    text, quoted = message.get("text") or "", [_card(card) for card in cards]
    if not by_person:
        text, quoted = "", [_body(message), *quoted]
    return Content(text, _lines(quoted), files, [rows for rows in tables if any(map(any, rows))])


def as_typed(text: str, names: Mapping[str, str] | None = None) -> str:
    """`names` are by `@ID` and `#ID`."""

    def typed(token: re.Match[str]) -> str:
        target, label = token[1], token[2]
        if target[0] in "@#":
            return target[0] + (label or html.escape((names or {}).get(target, target[1:]), quote=False))
        if target[0] == "!":
            return label if label and "^" in target else "@" + target[1:]
        if not label or label == target:
            return target
        # Slack links whatever looks like a domain or an address, `df.info` included.
        return label if re.sub(r"^\w+:(//)?", "", target) == label else f"{label} ({target})"

    return _TOKEN.sub(typed, text).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _cards(message: Json) -> Iterator[Json]:
    for card in message.get("attachments") or ():
        yield card
        yield from _cards(card)  # What a forwarded message had attached.


def _is_forward(card: Json) -> bool:
    return bool(card.get("is_share") or card.get("is_msg_unfurl"))


def _is_preview(card: Json) -> bool:
    return not _is_forward(card) and any(card.get(key) for key in ("from_url", "original_url", "is_app_unfurl"))


def _blocks(part: Json) -> list[Json]:
    forwarded = (entry.get("message", {}).get("blocks") or () for entry in part.get("message_blocks") or ())
    return [*(part.get("blocks") or ()), *(block for blocks in forwarded for block in blocks)]


def _body(part: Json) -> str:
    """An app's `text` is often only a summary for notifications. Rich text is what `text` already says."""
    text = part.get("text") or ""
    shown = [_text(block) for block in _blocks(part) if not (text and block.get("type") == "rich_text")]
    return _lines(shown if any(text in each for each in shown) else [text, *shown])


def _card(card: Json) -> str:
    fields = (": ".join(filter(None, [f.get("title"), str(f.get("value", ""))])) for f in card.get("fields") or ())
    said = _lines([card.get("pretext"), card.get("title"), _body(card), *fields])
    if not (said or _blocks(card) or card.get("files")):  # Beside a table, the fallback is "[no preview available]".
        said = card.get("fallback") or ""
    if said and _is_forward(card):
        return f"Forwarded from {card.get('author_name') or 'someone'}:\n{said}"
    return said


def _rows(table: Json) -> list[list[str]]:
    """Without lone surrogates, which cannot be stored."""
    return [[_text(cell).encode(errors="replace").decode() for cell in row] for row in table.get("rows") or ()]


def _text(node: Any) -> str:
    """The words of a block, an element or a cell. An empty cell is null."""
    if not isinstance(node, dict) or node.get("type") in (*_TABLES, *_CONTROLS):
        return ""
    match node:
        case {"type": "mrkdwn", "text": str(text)}:
            return text
        case {"type": "link", "url": str(url)}:
            return f"<{_escaped(url)}|{_escaped(node.get('text') or '')}>"
        case {"type": "user", "user_id": id}:
            return f"<@{id}>"
        case {"type": "channel", "channel_id": id}:
            return f"<#{id}>"
        case {"type": "usergroup", "usergroup_id": name} | {"type": "broadcast", "range": name}:
            return f"@{name}"
        case {"type": "emoji", "name": name}:
            return f":{name}:"
        case {"type": "raw_number", "value": value} if not node.get("text"):
            return str(value)
        case {"text": str(text)} | {"type": "date", "fallback": str(text)}:
            return _escaped(text)
        case {"type": "rich_text_section" | "rich_text_preformatted" | "rich_text_quote", "elements": elements}:
            return "".join(map(_text, elements))
    parts = [node.get("title"), node.get("text"), *(node.get("fields") or ()), *(node.get("elements") or ())]
    return _lines(map(_text, parts))


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _lines(parts: Iterable[str | None]) -> str:
    return "\n".join(filter(None, parts))
