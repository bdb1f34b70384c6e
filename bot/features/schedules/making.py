"""Creating a schedule: the `schedule` keyword, the team's proposal, and the Confirm button."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from agents.errors import CrewError
from agents.text import shorten
from agents.turn import successful_runs
from bot.core.access import NotAllowed
from bot.core.messages import Button
from bot.features.schedules import keeping, source, timing, wording
from bot.features.schedules.requests import read_request
from bot.storage import schedules, turns
from bot.storage.database import lock
from bot.storage.programs import Offer, Plan
from bot.storage.records import Reply
from bot.storage.schedules import Schedule
from bot.turn import TurnContext

MAX_PER_PERSON = 10
MAX_PER_WORKSPACE = 100
MAX_PIN_BUTTONS = 3
UNWATCHED = (
    '🗓️ I checked this once, and am not watching it. For an alert, tell me how often, or say `schedule "0 9 * * *"`.'
)


async def request(context: TurnContext) -> Reply:
    wanted = read_request(context.turn.message.text)
    assert wanted
    _check(context, wanted.cron)
    plan = Plan(wanted.question) if wanted.question else await keeping.plan_of(context)
    return await _make(context, Offer(wanted.cron, plan))


async def offer(context: TurnContext, reply: Reply, existing: Sequence[Schedule]) -> Reply:
    """The team's reply, with what its Confirm button would store. `existing` are the thread's schedules."""
    if reply.answer.choices is not None:  # What is to run is not settled yet.
        return reply
    if not (proposal := next((each for each in reply.answer.proposals[::-1] if each.cron), None)):
        watched = context.thread.platform == "terminal" or any(source.is_alert(each.program) for each in existing)
        return _with(reply, UNWATCHED) if _has_condition(reply) and not watched else reply
    number = proposal.replaces
    try:
        if reply.outcome != "answered":
            raise CrewError("The work did not finish.")
        _check(context, proposal.cron)
        old = _own(context, next((each for each in existing if each.id == number), None)) if number else None
        plan = _plan(old) if old and proposal.times_only else await keeping.plan_of(context, reply)
    except CrewError as error:
        return _with(reply, f"🗓️ Nothing is {'changed' if number else 'scheduled'}. {error}")
    offered = Offer(proposal.cron, plan, changes=number, times_only=proposal.times_only)
    asking = f"Shall I change schedule {number} to this?" if number else "Shall I schedule this?"
    reply = _with(reply, f"🗓️ {asking} {_in_full(context, _schedule(context, offered))}")
    return replace(reply, offer=offered, buttons=(confirm_button(context), *reply.buttons))


def confirm_button(context: TurnContext) -> Button:
    return Button("Confirm", f"schedule:{context.turn.id}", "primary")


async def confirm(context: TurnContext) -> Reply:
    asked = await context.db.run(turns.get, context.thread.key, context.target or 0)
    if not (asked and asked.reply and (offered := asked.reply.offer)):
        raise CrewError("I no longer have that request. Ask for the schedule again.")
    if asked.message.author != context.member.id:
        raise NotAllowed("Only the person who asked for this schedule can confirm it.")
    if offered.changes:
        return await _change(context, offered)
    if not offered.mends:
        return await _make(context, offered)
    if not (schedule := await context.db.run(schedules.get, offered.mends)):
        raise CrewError("That schedule has been removed.")
    old, new = schedule.program, offered.plan.program
    if old != new:
        standing = {note.id for note in context.snapshot.channel.notes}
        closer = old and new and old.kept_at == new.kept_at and set(new.notes) ^ standing < set(old.notes) ^ standing
        if not (schedule.state.mend_tried or closer):
            raise CrewError("Its code has worked or been changed since then, so I have left it as it is.")
        state = replace(schedule.state, failing=False, mend_tried=False)
        await context.db.run(schedules.record, schedule.id, state, new)
    kind = wording.kind(schedule).capitalize()
    return Reply.plain(f"{kind} {schedule.id} now uses the mended code: {wording.describe(schedule)}")


async def _change(context: TurnContext, offered: Offer) -> Reply:
    def change(db: sa.Connection) -> Schedule:
        old = _own(context, schedules.get(db, offered.changes))
        new = replace(_schedule(context, offered), id=old.id)
        if offered.times_only:
            new = replace(old, cron=new.cron, zone=new.zone, next_run=new.next_run)
        else:
            schedules.record(db, old.id, replace(old.state, failing=False, mend_tried=False))
        schedules.renew(db, new)
        return new

    changed = await context.db.run(change)
    return Reply.plain(f"Schedule {changed.id} is now: {wording.describe(changed)}")


def _own(context: TurnContext, schedule: Schedule | None) -> Schedule:
    if not schedule:
        raise CrewError("This thread has no such schedule now. `/crew schedules` lists them.")
    if schedule.owner != context.member.id:
        raise CrewError(f"Only its owner can change schedule {schedule.id}. Ask for one of your own.")
    return schedule


def _plan(schedule: Schedule) -> Plan:
    return Plan(schedule.question, schedule.through, schedule.program)


def _has_condition(reply: Reply) -> bool:
    """If so, the person may take it that somebody is watching."""
    ran = [work.request for work in successful_runs(reply.answer.work)]
    return bool(ran) and "alert" in ran[-1] and source.calls(ran[-1], "alert")


def _check(context: TurnContext, cron: str) -> None:
    if context.thread.platform == "terminal":
        raise CrewError("Schedules run in Slack and Discord. In a terminal, run `threadcrew ask` from cron.")
    if context.thread.private:
        raise CrewError("A schedule posts in the channel, and this thread is private. Ask there, or in a DM.")
    timing.check(cron)


def _schedule(context: TurnContext, offered: Offer) -> Schedule:
    thread, plan = context.thread, offered.plan
    return Schedule(
        thread.key,
        thread.workspace,
        replace(thread, id=""),
        context.member.id,
        offered.cron,
        context.timezone.key,
        plan.question,
        timing.next_run(offered.cron, context.timezone, time.time()),
        through=plan.through,
        program=plan.program,
    )


async def _make(context: TurnContext, offered: Offer) -> Reply:
    schedule = _schedule(context, offered)
    number = await context.db.run(_add, schedule)
    text = f"Scheduled: {_in_full(context, schedule)}\n\n`/crew schedules run {number}` runs it now."
    return Reply.plain(text, buttons=_pin_buttons(context, schedule))


def _in_full(context: TurnContext, schedule: Schedule) -> str:
    return f"{wording.describe(schedule)}\n\n{wording.terms(schedule, datetime.now(context.timezone).date())}"


def _with(reply: Reply, text: str) -> Reply:
    return replace(reply, answer=replace(reply.answer, text=f"{reply.answer.text}\n\n{text}"))


def _pin_buttons(context: TurnContext, schedule: Schedule) -> tuple[Button, ...]:
    if not (schedule.program and wording.is_frozen(schedule.program)):
        return ()
    read = {each.digest for each in schedule.program.inputs}
    uploads = [f for f in context.snapshot.files if f.digest in read and f.origin == "upload" and not f.home]
    return tuple(
        Button(shorten(f"Pin {file.name}", 75) if uploads[1:] else "Pin", f"pin:{file.id}-{file.id}")
        for file in uploads[:MAX_PIN_BUTTONS]
    )


def _add(db: sa.Connection, schedule: Schedule) -> int:
    """The same schedule, asked for again, is only resumed and brought up to date."""
    lock(db, schedule.workspace)
    others = schedules.of_workspace(db, schedule.workspace)
    for other in others:
        if _identity(other) == _identity(schedule):
            schedules.renew(db, replace(schedule, id=other.id))
            return other.id
    if sum(other.owner == schedule.owner for other in others) >= MAX_PER_PERSON or len(others) >= MAX_PER_WORKSPACE:
        raise CrewError(
            f"The limit is {MAX_PER_PERSON} schedules a person and {MAX_PER_WORKSPACE} a workspace. "
            "Remove one with `/crew schedules`."
        )
    return schedules.add(db, schedule)


def _identity(schedule: Schedule) -> tuple[object, ...]:
    code = schedule.program and schedule.program.scripts
    return schedule.thread, schedule.owner, schedule.cron, schedule.zone, schedule.question, code
