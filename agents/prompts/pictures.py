"""The uploaded images that a model is shown. They are read for each call and never checkpointed."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.conversation import KEPT_EXCHANGES
from agents.files import MAX_PICTURES, LocalFile, evenly_spaced
from agents.prompts.files import is_named
from agents.state import Step
from agents.tools.calls import Effects
from agents.tools.context import Context

ADDRESSES = ("data:image/png;base64,", "data:image/jpeg;base64,")  # The service would fetch any other.
NAMED = 10  # Of the images that are left out.


@dataclass(frozen=True)
class View:
    """What one model call sees."""

    shown: list[str] = field(default_factory=list)  # The images' names.
    notices: list[str] = field(default_factory=list)  # What is left out, for the person and the model alike.
    parts: list[dict[str, Any]] = field(default_factory=list)  # Of the message.

    @property
    def effects(self) -> Effects:
        return {"pictures": self.shown, "notices": self.notices}


async def view(context: Context, step: Step, room: float = 1) -> View:
    asked, recent = _wanted(context, step)
    if not (wanted := [*asked, *recent]):
        return View()
    free = math.ceil(MAX_PICTURES * room)
    files = [file for file in await context.host.open_files() if file.name in wanted[:free]]
    held = {file.name: await asyncio.to_thread(_pictures, file) for file in files}
    broken = [name for name in wanted[:free] if not held.get(name)]
    counts = _shared({name: len(held.get(name, ())) for name in asked}, free)
    counts |= _shared({name: len(held.get(name, ())) for name in recent}, free - sum(counts.values()))

    shown = [file.name for file in files if counts[file.name]]
    places = {name: evenly_spaced(counts[name], len(held[name])) for name in shown}
    notices = [f"The image {name} could not be opened." for name in broken]
    notices += [
        f"There was no room for picture {', '.join(left)} of {name}. A question about that file alone would show more."
        for name in shown
        if (left := [str(at + 1) for at in range(len(held[name])) if at not in places[name]])
    ]
    notices += _unseen([name for name in wanted if name not in (*shown, *broken)])
    parts = [part for name in shown for part in _parts(name, held[name], places[name])]
    return View(shown, notices, [*parts, *(_text(f"\n{notice}") for notice in notices)])


def _wanted(context: Context, step: Step) -> tuple[list[str], list[str]]:
    """The images that are new or named, and the others that are recent. The latest come first."""
    exchanges, question = context.history.get("exchanges", []), context.question
    answered = [at for at, exchange in enumerate(exchanges) if "route" in exchange]  # An image alone asks nothing.
    since = max([-1, *answered[:-KEPT_EXCHANGES]]) + 1
    recent = {name for exchange in exchanges[since:] for name in exchange.get("files", ())}
    images = [card for card in reversed(question.files) if card.report and card.report.kind == "image"]
    asked = [card.name for card in images if card.new or is_named(card, question, step)]
    others = recent.difference(asked)
    return asked, [card.name for card in images if card.name in others]


def _shared(sizes: Mapping[str, int], free: int) -> dict[str, int]:
    """The places that each image gets, when they take one each in turn."""
    turns = [name for taken in range(free) for name, size in sizes.items() if taken < size][:free]
    return {name: turns.count(name) for name in sizes}


def _pictures(file: LocalFile) -> list[str]:
    try:
        addresses = file.parsed.read_text("ascii", "replace").split()
    except FileNotFoundError:
        return []
    return addresses if all(address.startswith(ADDRESSES) for address in addresses) else []


def _parts(name: str, addresses: Sequence[str], places: Sequence[int]) -> list[dict[str, Any]]:
    found = []
    for at in places:
        place = f", picture {at + 1}" * (len(addresses) > 1)
        found += [_text(f"\n{name}{place}:"), {"type": "image_url", "image_url": {"url": addresses[at]}}]
    return found


def _unseen(names: Sequence[str]) -> list[str]:
    listed = ", ".join(names[:NAMED]) + f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
    return [f"There were too many images to look at. Not seen: {listed}. Ask about them by name."] * bool(names)


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}
