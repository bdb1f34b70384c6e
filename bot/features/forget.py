"""Removing all that we hold of a thread."""

import asyncio
import time

from bot.core.access import NotAllowed, is_admin
from bot.core.messages import Button, Member
from bot.features import approvals
from bot.features.memory.unpinning import unpin
from bot.services import Services
from bot.settings import Settings
from bot.storage import erasure_log, pins, runs, schedules, threads, turns
from bot.storage.database import digest
from bot.storage.records import Reply
from bot.turn import TurnContext

# A restore finds forgotten threads by a post of only these words. An answer that repeats them has a footer too.
FORGOTTEN = "Forgotten. I hold nothing of this thread now."


def require_right(member: Member, known: threads.Known, settings: Settings) -> None:
    if member.id != known.starter and not is_admin(member, settings):
        raise NotAllowed("Only the person who started this thread, or an admin, can have it forgotten.")


async def confirm(context: TurnContext) -> Reply:
    require_right(await context.look_up_member(fresh=True), context.snapshot.known, context.services.settings)
    return Reply.plain(
        "Forget this thread? I will delete its conversation, files, pins, evidence and schedules, for good. "
        "The channel's notes stay, and so do the messages here until you delete them.",
        buttons=(Button("Forget", "erase:", "danger"),),
    )


async def erase(context: TurnContext) -> Reply:
    """The turn itself goes once this reply is sent."""
    await approvals.lapse_all(context.services, context.thread)
    await erase_thread(context.services, context.thread.key, context.turn.message.sent_at)
    return Reply.plain(FORGOTTEN)


async def erase_thread(services: Services, thread: str, until: float) -> None:
    entry = erasure_log.Forgotten(digest(thread), until)
    await asyncio.to_thread(erasure_log.record, services.settings.threadcrew_data_dir, entry)
    await erase_runs(services, thread)
    await unpin(services, await services.db.run(pins.of_thread, thread), forgotten=thread)
    await forget(services, thread, until)


async def erase_runs(services: Services, thread: str) -> None:
    """The threads that its schedules opened hold its question and its rows. The schedules go first, so none follows."""
    await services.db.run(schedules.remove_of_thread, thread)
    erased: set[str] = set()
    while left := set(await services.db.run(runs.of_thread, thread)) - erased:  # One under way may open another.
        for run in left:
            await unpin(services, await services.db.run(pins.of_thread, run), forgotten=run)
            await forget(services, run, time.time())
        erased |= left


async def forget(services: Services, thread: str, until: float) -> None:
    """Messages sent after `until` are still answered. Pins are spared, as retention needs."""
    for turn in await services.db.run(turns.open_turns, thread):
        await services.drop_run(turn)
    await services.checkpoints.adelete_thread(thread)
    await services.file_cache.drop(thread)
    await services.db.run(threads.erase, thread, until)
    await services.db.scrub()
