"""Block Kit for our messages."""

import html
import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bot.core.messages import Button
from bot.slack.api import Json
from bot.slack.markup import defuse_mentions

PRESS = "press:"  # Begins the action id of a button on a reply.
LABEL_CHARACTERS = 75  # Slack's limit.
NOTIFICATION_CHARACTERS = 200  # About what a phone's banner shows.

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_ABSOLUTE = re.compile(r"https?://|mailto:")  # Slack refuses a whole message for one relative link.
_DECORATION = re.compile(r"^ {0,8}(?:#+ |`{3,}.*|[-|: ]{3,}$)|\*\*|`|\\(?=[^\w\s])", re.MULTILINE)


def plain_text(text: str, limit: int = 3000) -> Json:
    return {"type": "plain_text", "text": defuse_mentions(text)[:limit] or " ", "emoji": False}


def button(label: str, action_id: str, value: str) -> Json:
    return {"type": "button", "text": plain_text(label, LABEL_CHARACTERS), "action_id": action_id, "value": value}


def actions(buttons: Sequence[Button]) -> list[Json]:
    elements = [
        button(each.label, f"{PRESS}{index}", each.action) | ({} if each.style == "plain" else {"style": each.style})
        for index, each in enumerate(buttons)
    ]
    return [{"type": "actions", "elements": elements}] if elements else []


def footer(text: str) -> list[Json]:
    return [{"type": "context", "elements": [plain_text(text)]}] if text else []


def notification(markdown: str) -> str:
    """The start of a message in plain words, for its `text` field."""
    start = re.sub(r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1", markdown[: 5 * NOTIFICATION_CHARACTERS])
    words = " ".join(_DECORATION.sub("", start).split())
    if len(words) > NOTIFICATION_CHARACTERS:
        words = re.sub(r"https?://\S*$", "", words[:NOTIFICATION_CHARACTERS]) + "…"  # A cut URL would be a link.
    return html.escape(defuse_mentions(words), quote=False) or "…"


def _spans(inline: Token, *, bold: bool) -> Iterator[Json]:
    styles, link = ["bold"] if bold else [], None
    for token in inline.children or []:
        if token.tag in _STYLES:
            (styles.append if token.nesting > 0 else styles.remove)(_STYLES[token.tag])
        elif token.tag == "a":
            link = address if _ABSOLUTE.match(address := str(token.attrGet("href"))) else None
        elif text := "\n" if token.tag == "br" else token.content:
            style = dict.fromkeys([*styles, "code"] if token.type == "code_inline" else styles, True)
            spans = [{"type": "link", "url": link, "text": text}] if link else _with_channels(text)
            yield from (span | ({"style": style} if style else {}) for span in spans)


def _with_channels(text: str) -> list[Json]:
    """`<#ID>` shows as the channel's name, and notifies nobody."""
    return [
        {"type": "channel", "channel_id": piece} if index % 2 else {"type": "text", "text": piece}
        for index, piece in enumerate(re.split(r"<#([CDG][A-Z0-9]+)>", text))
        if piece
    ]


def rich_text(markdown: str) -> list[Json]:
    """Markdown for where Slack takes no markdown block: modals, and answers to a response_url. Tables stay as typed."""
    parts: list[Json] = []
    marker = ""
    tokens = MarkdownIt("commonmark", {"html": False}).enable("strikethrough").parse(markdown)
    for index, token in enumerate(tokens):
        if token.type == "list_item_open":
            marker = "    " * (token.level // 2) + (f"{token.info}. " if token.info else "• ")
        elif token.type in ("fence", "code_block") and token.content.strip():
            code = {"type": "text", "text": token.content.removesuffix("\n")}
            parts.append({"type": "rich_text_preformatted", "elements": [code]})
        elif token.type == "inline" and (spans := list(_spans(token, bold=tokens[index - 1].type == "heading_open"))):
            if parts and parts[-1]["type"] == "rich_text_section":
                marker = ("\n" if marker else "\n\n") + marker
            else:
                parts.append({"type": "rich_text_section", "elements": []})
            parts[-1]["elements"] += [{"type": "text", "text": marker}, *spans] if marker else spans
            marker = ""
    return [{"type": "rich_text", "elements": parts}] if parts else []
