"""What the team is told in a thread that has a schedule, or that one opened."""

from collections.abc import Sequence
from dataclasses import replace

from agents.text import shorten
from bot.features.schedules import inputs, source, wording
from bot.features.uploads import receipts, sources
from bot.features.uploads.arrivals import bring
from bot.storage import files, schedules, turns
from bot.storage.programs import Program
from bot.storage.schedules import Schedule
from bot.turn import TurnContext

MANAGING = "People pause, resume or remove one with `/crew schedules`."


async def existing(context: TurnContext) -> list[Schedule]:
    return await context.db.run(schedules.of_thread, context.thread.key) if context.snapshot.known.scheduled else []


async def notices(context: TurnContext, found: Sequence[Schedule]) -> list[str]:
    """An alert's links are fetched again, since its thread is where people ask how things stand now."""
    if not found or context.turn.message.scheduled:
        return []
    listed = (
        f'Schedule {each.id} ({wording.kind(each)}, cron "{each.cron}"{", paused" * (not each.next_run)}) repeats: '
        f"{shorten(each.question, wording.LISTED_CHARS)}"
        for each in found
    )
    watched = [file for each in found if each.program and source.is_alert(each.program) for file in each.program.inputs]
    threaded = context.thread.id != context.thread.channel  # A Discord DM is about anything.
    fetched = await _fetch_again(context, Program((), tuple(watched))) if threaded else []
    return ["\n".join([*listed, MANAGING]), *fetched]


async def _fetch_again(context: TurnContext, program: Program) -> list[str]:
    told = []
    for link in inputs.links(context, program):
        await context.db.run(turns.add_once, "note", link, "done")
        for arrival in await bring(context, sources.of_message(context, link, asking=True)):
            if arrival.stored:
                names = receipts.listed([file.name for file in arrival.stored])
                told.append(f"{link.text} was fetched just now, as {names}. For how things stand now, read only that.")
            else:
                told.append(f"{link.text} cannot be fetched now. Say that its data here is older.")
    if told:
        context.snapshot = replace(context.snapshot, files=await context.db.run(files.listing, context.thread.key))
    return told
