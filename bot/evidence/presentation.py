"""From the team's answer to the reply: links checked, sources listed, large tables attached, the bill below."""

import asyncio
import time
from dataclasses import replace

from agents.files import NewFile
from agents.turn import Answer
from bot.chat.messages import Button
from bot.delivery.replies import LONG_TEXT
from bot.evidence import citations
from bot.markdown import defuse_images, shorten_tables
from bot.storage.records import Reply
from bot.turns.job import Job

ROUTE_CHARS = 120


async def present(job: Job, asked: str, answer: Answer, team: str) -> Reply:
    text, notes = defuse_images(answer.text), []
    if job.around.known.researched or any(work.kind in ("search", "page") for work in answer.work):
        text, removed = await citations.checked(job.db, job.thread.key, text)
        notes += [citations.UNCONFIRMED] if removed else []
    notes += [citations.listing(answer.sources)] if answer.sources else []
    text, tables = await asyncio.to_thread(shorten_tables, text) if len(text) > LONG_TEXT else shorten_tables(text)
    names = ["table.csv"] if len(tables) == 1 else [f"table-{n + 1}.csv" for n in range(len(tables))]
    attached = await job.keep([NewFile(name, data) for name, data in zip(names, tables, strict=True)], "reply")
    return Reply(
        replace(answer, text="\n\n".join([text, *notes]), files=(*answer.files, *attached)),
        "partial" if answer.partial else "answered",
        _footer(job, f"{team}: {' → '.join(answer.route)}" if answer.route else team),
        _buttons(job, answer),
        job.bill,
        asked,
    )


def _footer(job: Job, route: str) -> str:
    route = route if len(route) <= ROUTE_CHARS else route[:ROUTE_CHARS] + "…"
    return f"{route} · {time.time() - job.turn.created_at:.1f} s · {job.bill.tokens:,} tokens · {job.bill.price}"


def _buttons(job: Job, answer: Answer) -> tuple[Button, ...]:
    offers = {
        Button("Show work", f"work:{job.turn.id}"): bool(answer.work),
        Button("Export", "export:"): any(work.kind == "code" and work.ok for work in answer.work),
        Button("Retry", f"retry:{job.turn.id}"): answer.partial and job.turn.kind != "rerun",
    }
    return tuple(button for button, fitting in offers.items() if fitting)
