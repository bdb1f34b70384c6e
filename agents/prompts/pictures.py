"""The uploaded images that a model is shown. They are read for each call and never checkpointed."""

import asyncio
import math
from typing import Any

from agents.conversation import KEPT_EXCHANGES
from agents.files import MAX_PICTURES, LocalFile
from agents.prompts.files import is_named
from agents.state import Step
from agents.tools.context import Context

ADDRESSES = ("data:image/png;base64,", "data:image/jpeg;base64,")  # The service would fetch any other.
NAMED = 10  # Of the images that are left out.


def wanted(context: Context, step: Step) -> dict[str, int]:
    """The images that are recent, and then those that are new or named, each with its number of pictures."""
    exchanges, question = context.history.get("exchanges", [])[-KEPT_EXCHANGES:], context.question
    recent = {name for exchange in exchanges for name in exchange.get("files", ())}
    images = [(card, card.report.pictures) for card in question.files if card.report and card.report.kind == "image"]
    asked = {card.name: count for card, count in images if card.new or is_named(card, question, step)}
    return {card.name: count for card, count in images if card.name in recent - asked.keys()} | asked


def omissions(context: Context, step: Step, room: float) -> list[str]:
    """For the person and the model alike."""
    if not (names := _split(context, step, room)[1]):
        return []
    more = f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
    return [
        f"There were too many images to look at. Not seen: {', '.join(names[:NAMED])}{more}. Ask about them by name."
    ]


async def parts(context: Context, step: Step, room: float) -> list[dict[str, Any]]:
    names = _split(context, step, room)[0]
    files = [file for file in await context.host.open_files() if file.name in names] if names else []
    shown = [part for file in files for part in await asyncio.to_thread(_parts, file)]
    return [*shown, *(_text(f"\n{notice}") for notice in omissions(context, step, room))]


def _split(context: Context, step: Step, room: float) -> tuple[list[str], list[str]]:
    """The last images that fit a call, each with all its pages, and the others."""
    counts, free = wanted(context, step), math.ceil(MAX_PICTURES * room)
    shown: list[str] = []
    for name in reversed(counts):
        if counts[name] <= free:
            shown.append(name)
            free -= counts[name]
    return shown, [name for name in counts if name not in shown]


def _parts(file: LocalFile) -> list[dict[str, Any]]:
    try:
        addresses = file.parsed.read_text("ascii", "replace").split()
    except FileNotFoundError:
        addresses = []
    if not (addresses and all(address.startswith(ADDRESSES) for address in addresses)):
        return [_text(f"(The image {file.name} could not be opened.)")]
    found = []
    for number, address in enumerate(addresses, 1):
        place = f", {number} of {len(addresses)}" * (len(addresses) > 1)
        found += [_text(f"\n{file.name}{place}:"), {"type": "image_url", "image_url": {"url": address}}]
    return found


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
