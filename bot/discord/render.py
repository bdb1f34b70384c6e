"""`Outgoing` to Discord payloads, and the tags that identify our posts in a thread's history."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import discord

from agents.files import NewFile
from bot import markdown
from bot.core.messages import Button, Outgoing, Sent
from bot.discord.rest import Upload

Payload = dict[str, Any]

MAX_CONTENT = 2000
FOOTER_ROOM = 240  # The core's 200 characters, the subtext mark and a few escapes.
MAX_LABEL = 80
MAX_ALT = 1024
BUTTONS_PER_ROW = 5
NO_EMBEDS = discord.MessageFlags(suppress_embeds=True).value
DRAFT_LINE = "\n-# writing…"  # So that neither a person nor a restarted bot takes a cut draft for the answer.
# A button's id is one of these and its action, so it is stateless and works after a restart.
PROGRESS_BUTTON, REPLY_BUTTON = "run:", "act:"

_STYLES = {"plain": discord.ButtonStyle.secondary, "primary": discord.ButtonStyle.primary}
_DEEP_HEADING = re.compile(r"^#{4,6}(?= )", re.MULTILINE)


def split(text: str) -> list[str]:
    return markdown.split(text, MAX_CONTENT - FOOTER_ROOM, render=_to_discord_markdown)


def _to_discord_markdown(text: str) -> str:
    """Discord has no tables, no images, three levels of heading and one kind of fence."""
    text = markdown.align_tables(markdown.defuse_images(text))
    if "####" in text:
        text = markdown.map_prose(text, lambda prose: _DEEP_HEADING.sub("###", prose))
    return markdown.simplify(text)


def plain(text: str, *, private: bool = False) -> Payload:
    """A message that can neither ping nor unfurl."""
    return {
        "content": _to_discord_markdown(text).strip(),
        "allowed_mentions": discord.AllowedMentions.none().to_dict(),
        "flags": discord.MessageFlags(suppress_embeds=True, ephemeral=private).value,
        "components": [],
    }


def message(outgoing: Outgoing) -> Payload:
    payload = plain(outgoing.text)
    provisional = outgoing.kind != "reply"
    if provisional and len(payload["content"]) > MAX_CONTENT - FOOTER_ROOM:
        payload = plain(split(outgoing.text)[0])
    if outgoing.kind == "draft":
        payload["content"] = (payload["content"] or "…") + DRAFT_LINE
    elif footer := " ".join(outgoing.footer.split()):
        room = max(MAX_CONTENT - len(payload["content"]), 0)
        payload["content"] = (payload["content"] + f"\n-# {markdown.escape(footer)}"[:room]).strip()
    buttons = [button(each, PROGRESS_BUTTON if provisional else REPLY_BUTTON) for each in outgoing.buttons]
    payload["components"] = [row(*group) for group in discord.utils.as_chunks(buttons, BUTTONS_PER_ROW)]
    return payload | attached(outgoing.file)


def button(shown: Button, prefix: str) -> Payload:
    return {
        "type": discord.ComponentType.button.value,
        "style": _STYLES.get(shown.style, discord.ButtonStyle.danger).value,
        "label": shown.label[:MAX_LABEL],
        "custom_id": prefix + shown.action,
    }


def row(*components: Payload) -> Payload:
    return {"type": discord.ComponentType.action_row.value, "components": list(components)}


def attached(file: NewFile | None) -> Payload:
    if not file:
        return {}
    alt = {"description": file.alt[:MAX_ALT].strip()} if file.alt else {}
    return {"attachments": [{"id": "0", "filename": _file_name(file.name)} | alt]}


def upload(file: NewFile | None) -> Upload | None:
    return Upload(_file_name(file.name), file.data) if file else None


def _file_name(name: str) -> str:
    """A name that Discord has no need to change, so that history shows it as it was sent."""
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    stem, dot, extension = re.sub(r"[^\w.-]+", "_", unaccented).rpartition(".")
    return f"{stem.strip('._-') or 'file'}.{extension}" if dot else extension or "file"


def nonce(*parts: str) -> str:
    return _digest(parts)


def tag(outgoing: Outgoing) -> str:
    payload = message(outgoing)
    if outgoing.file:
        payload["attachments"][0]["size"] = len(outgoing.file.data)
    return tag_of(payload)


def tag_of(payload: Mapping[str, Any]) -> str:
    """History returns no nonce, so a message is identified by a hash of its content."""
    # Discord may strip an image's metadata, which changes its size.
    files = [(file["filename"], file.get("description") or file["size"]) for file in payload.get("attachments", ())]
    return _digest([payload["content"], files, _button_ids(payload)])


def sent(payload: Mapping[str, Any]) -> Sent:
    running = any(custom_id.startswith(PROGRESS_BUTTON) for custom_id in _button_ids(payload))
    text, at = payload["content"], discord.utils.snowflake_time(int(payload["id"])).timestamp()
    answers = (payload.get("message_reference") or {}).get("message_id")
    return Sent(payload["id"], tag_of(payload), running or text.endswith(DRAFT_LINE), at, text, answers)


def _button_ids(payload: Mapping[str, Any]) -> list[str]:
    return [each["custom_id"] for line in payload.get("components", ()) for each in line["components"]]


def _digest(value: object) -> str:
    """24 characters: a nonce may have 25."""
    return hashlib.blake2b(json.dumps(value).encode(), digest_size=12).hexdigest()
