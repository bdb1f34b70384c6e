"""From the team's answer to the reply: links checked, sources listed, large tables attached, the bill below."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from agents.files import NewFile
from agents.text import shorten
from agents.turn import Answer, successful_runs
from bot.core.messages import Button
from bot.delivery import citations
from bot.delivery.replies import LONG_TEXT
from bot.features import choices
from bot.features.memory import disclosure
from bot.features.memory.notes import InForce
from bot.markdown import defuse_images, shorten_tables
from bot.storage.files import Stored
from bot.storage.records import Reply
from bot.turn import TurnContext

ROUTE_CHARS = 70  # Leaves room for the rest of a footer.


async def present(
    context: TurnContext, asked: str, answer: Answer, team: str, pinned: Sequence[Stored], in_force: InForce
) -> Reply:
    text, tables, removed = await _fit(context, answer, answer.text)
    own = answer.own_text
    if not text.startswith(own):
        own = text if own == answer.text else (await _fit(context, answer, own))[0]
    used = await disclosure.used_pins(context, pinned, answer)
    notes = [*disclosure.name_pins(context, used), *filter(None, [in_force.problem])]
    notes += [citations.UNCONFIRMED] if removed else []
    notes += filter(None, [citations.listing(answer.sources, own)])
    names = ["table.csv"] if len(tables) == 1 else [f"table-{n + 1}.csv" for n in range(len(tables))]
    attached = await context.keep([NewFile(name, data) for name, data in zip(names, tables, strict=True)], "reply")
    return Reply(
        replace(answer, text="\n\n".join([text, *notes]), files=(*answer.files, *attached), own_chars=len(own)),
        "partial" if answer.partial else "answered",
        _footer(context, f"{team}: {' → '.join(answer.route)}" if answer.route else team, answer, in_force),
        _buttons(context, answer),
        context.bill,
        asked,
        notes=in_force.notes,
        pins=used,
        seen_pins=disclosure.seen_pins(pinned, answer),
    )


async def _fit(context: TurnContext, answer: Answer, text: str) -> tuple[str, list[bytes], bool]:
    """The text as it may be posted, the tables that were too long for it, and whether a link had to go."""
    text, removed = await citations.checked(context.db, context.thread.key, defuse_images(text), answer.links)
    text, tables = await asyncio.to_thread(shorten_tables, text) if len(text) > LONG_TEXT else shorten_tables(text)
    return text, tables, removed


def _footer(context: TurnContext, route: str, answer: Answer, in_force: InForce) -> str:
    seconds, bill = time.time() - context.turn.created_at, context.bill
    parts = [shorten(route, ROUTE_CHARS), *_tracing(answer), *disclosure.count_notes(in_force.notes)]
    return " · ".join([*parts, f"{seconds:.1f} s", f"{bill.tokens:,} tokens", bill.price])


def _tracing(answer: Answer) -> list[str]:
    if answer.choices is not None:
        return [choices.HINT if answer.choices else "Type a reply"]
    if not answer.looked_up:
        return ["not looked up"]
    pictured = sum(trace.kind == "picture" for trace in answer.traces)
    loose = sum(trace.loose for trace in answer.traces)
    traced, total = len(answer.traces) - pictured - loose, len(answer.traces) - pictured + len(answer.unverified)
    share = f"{traced} of {total}" if traced < total else str(traced)
    counts = {
        f"{share} figure{'s' * (total != 1)} traced": total,
        f"{loose} loosely matched": loose,
        f"{pictured} read from a picture": pictured,
    }
    return [words for words, count in counts.items() if count]


def _buttons(context: TurnContext, answer: Answer) -> tuple[Button, ...]:
    if answer.choices is not None:
        return choices.buttons(context.turn.id, answer)
    offers = {
        Button("Show work", f"work:{context.turn.id}"): bool(answer.work or answer.traces or answer.unverified),
        Button("Export", "export:"): bool(successful_runs(answer.work)),
        Button("Retry", f"retry:{context.turn.id}"): answer.partial and context.turn.kind != "rerun",
    }
    return tuple(button for button, fitting in offers.items() if fitting)
