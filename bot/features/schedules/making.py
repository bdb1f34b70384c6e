"""Creating a schedule: the handlers of the `schedule` keyword and its Confirm button."""

import time
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from agents.errors import CrewError
from agents.text import shorten
from bot.core.access import NotAllowed
from bot.core.messages import Button
from bot.features.schedules import timing
from bot.features.schedules.requests import Request, read_request
from bot.markdown import escape
from bot.storage import schedules, turns
from bot.storage.database import lock
from bot.storage.records import Reply
from bot.storage.schedules import Schedule
from bot.turn import TurnContext

MAX_PER_PERSON = 10
MAX_PER_WORKSPACE = 100
SHOWN_CHARS = 200


async def request(context: TurnContext) -> Reply:
    wanted = read_request(context.turn.message.text)
    assert wanted
    schedule = await _plan(context, wanted)
    if wanted.in_words:
        confirm = Button("Confirm", f"schedule:{context.turn.id}", "primary")
        return Reply.plain(f"Shall I schedule this? {describe(schedule)}", buttons=(confirm,))
    return await _make(context, schedule)


async def confirm(context: TurnContext) -> Reply:
    asked = await context.db.run(turns.get, context.thread.key, context.target or 0)
    if not (asked and (wanted := read_request(asked.message.text))):
        raise CrewError("I no longer have that request. Say `schedule` again, with the time.")
    if asked.message.author != context.member.id:
        raise NotAllowed("Only the person who asked for this schedule can confirm it.")
    return await _make(context, await _plan(context, wanted))


def describe(schedule: Schedule) -> str:
    question = shorten(" ".join(schedule.question.split()), SHOWN_CHARS)
    when = "Paused."
    if schedule.next_run:
        moment = datetime.fromtimestamp(schedule.next_run, ZoneInfo(schedule.zone))
        when = f"Next run: {moment:%A} {moment.day} {moment:%B %Y, %H:%M}."
    return f"“{escape(question)}”, {timing.describe(schedule.cron)} ({escape(schedule.zone)} time). {when}"


async def _plan(context: TurnContext, wanted: Request) -> Schedule:
    if context.thread.platform == "terminal":
        raise CrewError("Schedules run in Slack and Discord. In a terminal, run `threadcrew ask` from cron.")
    if context.thread.private:
        raise CrewError("A schedule posts in the channel, and this thread is private. Ask there, or in a DM.")
    timing.check(wanted.cron)
    question = wanted.question or await context.db.run(turns.first_question, context.thread.key)
    if not question:
        raise CrewError('This thread has no question to repeat. Add one: `schedule "0 9 * * 1" your question`.')
    channel = replace(context.thread, id="")
    next_run = timing.next_run(wanted.cron, context.timezone, time.time())
    return Schedule(
        context.thread.key,
        context.thread.workspace,
        channel,
        context.member.id,
        wanted.cron,
        context.timezone.key,
        question,
        next_run,
    )


async def _make(context: TurnContext, schedule: Schedule) -> Reply:
    await context.db.run(_add, schedule)
    return Reply.plain(f"Scheduled: {describe(schedule)} Each run opens a new thread; `/crew schedules` manages them.")


def _add(db: sa.Connection, schedule: Schedule) -> None:
    lock(db, schedule.workspace)
    others = schedules.of_workspace(db, schedule.workspace)
    for other in others:
        if replace(other, id=0, next_run=schedule.next_run) == schedule:
            return schedules.move(db, other.id, schedule.next_run)
    if sum(other.owner == schedule.owner for other in others) >= MAX_PER_PERSON or len(others) >= MAX_PER_WORKSPACE:
        raise CrewError(
            f"The limit is {MAX_PER_PERSON} schedules a person and {MAX_PER_WORKSPACE} a workspace. "
            "Remove one with `/crew schedules`."
        )
    return schedules.add(db, schedule)
