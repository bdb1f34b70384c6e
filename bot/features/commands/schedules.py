"""`/crew schedules`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from agents.errors import CrewError
from bot.core.access import NotAllowed
from bot.core.dialogs import Choice, Response
from bot.features.commands.call import Call, channel_label, one_of
from bot.features.schedules import timing
from bot.features.schedules.making import describe
from bot.markdown import escape
from bot.storage import schedules
from bot.storage.schedules import Schedule

ACTIONS = ("pause", "resume", "remove")
SPELLINGS = {"delete": "remove", "cancel": "remove", "unpause": "resume"}


def completions(call: Call) -> Sequence[str]:
    return () if call.words else ACTIONS


async def manage(call: Call) -> Response:
    db = call.services.db
    every = await db.run(schedules.of_workspace, call.command.workspace)
    if len(call.words) < 2:
        return await _listing(call, every)
    action, number = (
        one_of(SPELLINGS.get(call.words[0].lower(), call.words[0]), ACTIONS, "action"),
        call.words[1].lstrip("#"),
    )
    schedule = next((schedule for schedule in every if str(schedule.id) == number), None)
    if not schedule:
        raise CrewError(f"There is no schedule {escape(number[:20])} now. `/crew schedules` lists them.")
    if not _may_change(call, schedule):
        raise NotAllowed("That needs the schedule's owner or an admin.")
    if action == "remove":
        await db.run(schedules.remove, schedule.id)
        return Response(f"Removed schedule {schedule.id}.")
    next_run = timing.next_run(schedule.cron, ZoneInfo(schedule.zone), time.time()) if action == "resume" else None
    await db.run(schedules.move, schedule.id, next_run)
    return Response(f"Schedule {schedule.id}: {describe(replace(schedule, next_run=next_run))}")


async def _listing(call: Call, every: Sequence[Schedule]) -> Response:
    """A question is shown only in its own channel and to its owner: it may come from a private one."""
    here = call.command.channel
    lines, picks = [], []
    for schedule in every:
        if not (_may_change(call, schedule) or schedule.channel.channel == here):
            continue
        visible = schedule.channel.channel == here or schedule.owner == call.member.id
        about = describe(schedule if visible else replace(schedule, question="…"))
        owner = escape(await call.name_of(schedule.owner))
        lines.append(f"- **{schedule.id}** in {channel_label(schedule.channel.channel, here)}, by {owner}: {about}")
        for action in ("pause" if schedule.next_run else "resume", "remove") if _may_change(call, schedule) else ():
            picks.append(Choice(f"{action.title()} {schedule.id}", f"schedules {action} {schedule.id}"))
    empty = 'There are no schedules here. In a thread, say `schedule "0 9 * * 1"` to repeat its question.'
    return Response("\n".join(lines) or empty, choices=tuple(picks[:25]))


def _may_change(call: Call, schedule: Schedule) -> bool:
    return call.admin or schedule.owner == call.member.id
