"""Running due schedules. Each run is a stored turn, so it happens once even after a crash."""

import time
from collections.abc import Collection
from dataclasses import replace
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from agents.text import shorten
from bot.core.access import NotAllowed, require_access
from bot.core.messages import Incoming, Outgoing
from bot.core.platform import Refused
from bot.delivery.outbox import OUTAGE_SECONDS
from bot.features.schedules import timing
from bot.markdown import escape
from bot.storage import files, schedules, turns
from bot.storage.records import Reply
from bot.turn import TurnContext

SHOWN_CHARS = 500


def queue_due(db: sa.Connection, platforms: Collection[str], now: float) -> None:
    """The next run is counted from now, so runs missed during downtime collapse into one."""
    for schedule in schedules.due(db, now):
        if schedule.channel.platform in platforms:
            schedules.move(db, schedule.id, timing.next_run(schedule.cron, ZoneInfo(schedule.zone), now))
            queue = replace(schedule.channel, key=f"{schedule.workspace}:schedule-{schedule.id}")
            run = f"{schedule.id}@{schedule.next_run:.0f}"
            if not turns.current(db, queue.key, now):
                turns.add_once(db, "fire", Incoming(queue, run, schedule.owner, str(schedule.id), now))


async def fire(context: TurnContext) -> Reply | None:
    """Open a thread in the channel, and ask the question in it as its owner."""
    schedule = await context.db.run(schedules.get, context.target or 0)
    if not (schedule and schedule.next_run):
        return None
    try:
        owner = await context.look_up_member(fresh=True, seconds=OUTAGE_SECONDS)
        require_access(owner, context.options)
        shown = shorten(" ".join(schedule.question.split()), SHOWN_CHARS)
        heading = f"🗓️ Scheduled by {escape(owner.name)}: {escape(shown)}"
        root = await context.outbox.send(Outgoing("root", heading))
    except (NotAllowed, Refused) as refusal:
        await context.db.run(schedules.move, schedule.id, None)
        cause = "Its owner no longer has access to me here." if isinstance(refusal, NotAllowed) else str(refusal)
        return Reply.plain(f"Schedule {schedule.id} is paused. {cause}", "refused")
    thread = context.platform.thread_under(schedule.channel, root)
    question = Incoming(
        thread, root, owner.id, schedule.question, time.time(), mentions_bot=True, starts_thread=True, scheduled=True
    )

    def ask(db: sa.Connection) -> None:
        turns.add_once(db, "question", question)
        files.lend_uploads(db, schedule.thread, thread.key)

    await context.db.run(ask)
    return None
