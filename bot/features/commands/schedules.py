"""`/crew schedules`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from markdown_it import MarkdownIt

from agents.errors import CrewError
from agents.text import shorten
from bot.core.access import NotAllowed
from bot.core.dialogs import Choice, Response
from bot.core.platform import PlatformError
from bot.features.commands.call import Call, channel_label, one_of
from bot.features.schedules import timing, wording
from bot.features.schedules.queueing import queue
from bot.markdown import escape
from bot.storage import schedules, threads, turns
from bot.storage.schedules import Schedule

ACTIONS = ("run", "pause", "resume", "remove")
SPELLINGS = {"delete": "remove", "cancel": "remove", "unpause": "resume"}
RESULT_CHARS = 160
MARKDOWN = MarkdownIt().enable("table")
MAX_PICKS = 25  # What a picker holds on Discord.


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
    if action == "run":
        return await _run(call, schedule)
    if action == "remove":
        await db.run(schedules.remove, schedule.id)
        return Response(f"Removed schedule {schedule.id}.")
    next_run = timing.next_run(schedule.cron, ZoneInfo(schedule.zone), time.time()) if action == "resume" else None
    await db.run(schedules.move, schedule.id, next_run)
    shown = schedule if await _may_read(call, schedule) else replace(schedule, question="…")
    return Response(f"Schedule {schedule.id}: {wording.describe(replace(shown, next_run=next_run))}")


async def _run(call: Call, schedule: Schedule) -> Response:
    if not schedule.next_run:
        raise CrewError(f"Schedule {schedule.id} is paused. Say `/crew schedules resume {schedule.id}` first.")
    now = time.time()
    if not await call.services.db.run(queue, schedule, f"{now:.6f}", now):
        return Response(f"Schedule {schedule.id} is running already.")
    where = channel_label(schedule.channel.channel, call.command.channel)
    if wording.kind(schedule) == "alert":
        return Response(
            f"Checking alert {schedule.id} now. It posts in {where} only if its condition has begun or ended; "
            "`/crew schedules` shows how it stands."
        )
    return Response(f"Running schedule {schedule.id} now. It posts in {where}.")


async def _listing(call: Call, every: Sequence[Schedule]) -> Response:
    here = call.command.channel
    lines, picks = [], []
    for schedule in every:
        if not (_may_change(call, schedule) or schedule.channel.channel == here):
            continue
        if await _may_read(call, schedule):
            about = f"{wording.describe(schedule)} {await _last_run(call, schedule)}".strip()
        else:
            about = wording.describe(replace(schedule, question="…"))
        owner, where = escape(await call.name_of(schedule.owner)), channel_label(schedule.channel.channel, here)
        lines.append(f"- **{schedule.id}**, {wording.kind(schedule)} in {where}, by {owner}: {about}")
        actions = ("run", "pause", "remove") if schedule.next_run else ("resume", "remove")
        for action in actions if _may_change(call, schedule) else ():
            picks.append(Choice(f"{action.title()} {schedule.id}", f"schedules {action} {schedule.id}"))
    empty = (
        'There are no schedules here. Under an answer, say “send me this every Monday at 9” or `schedule "0 9 * * 1"`.'
    )
    return Response("\n".join(lines) or empty, choices=tuple(picks[:MAX_PICKS]))


async def _last_run(call: Call, schedule: Schedule) -> str:
    """The result is read from the run's thread, so it is gone once that is forgotten."""
    state, result = schedule.state, ""
    if not state.ran_at:
        return ""
    if state.failing:
        result = "it could not run."
    elif wording.kind(schedule) == "alert":
        result = "the condition holds." if state.alerting else "all quiet."
    elif (turn := await call.services.db.run(turns.get, state.posted_in, state.turn)) and turn.reply:
        result = f"“{escape(shorten(_as_one_line(turn.reply.answer.own_text), RESULT_CHARS))}”"
    return f"Last run, {wording.moment(state.ran_at, schedule)}{': ' if result else '.'}{result}"


def _as_one_line(markdown: str) -> str:
    """Its words and its tables' cells, without markup."""
    blocks = (
        "".join(span.content or " " * (span.tag == "br") for span in token.children or [token])
        for token in MARKDOWN.parse(markdown)
    )
    return " · ".join(" ".join(block.split()) for block in blocks if block.strip())


async def _may_read(call: Call, schedule: Schedule) -> bool:
    """A question and its result are shown only to their owner and in their channel, which may be a private one."""
    if schedule.owner == call.member.id or schedule.channel.channel != call.command.channel:
        return schedule.owner == call.member.id
    home = None if schedule.through else await call.services.db.run(threads.place, schedule.thread)
    try:
        return not (home and await call.services.platform(home.key).is_private(home))
    except PlatformError:
        return False


def _may_change(call: Call, schedule: Schedule) -> bool:
    return call.admin or schedule.owner == call.member.id
