"""A schedule's run. It is worked out in the schedule's own queue, and handed to a new thread if there is news."""

import time
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from agents.text import digest
from bot.core.access import NotAllowed, require_access
from bot.core.messages import Incoming, Outgoing, Thread
from bot.core.platform import Refused
from bot.delivery.outbox import OUTAGE_SECONDS
from bot.features.schedules import inputs, keeping, making, running, wording
from bot.features.schedules.running import Posting
from bot.storage import files, runs, schedules, threads, turns
from bot.storage.database import lock
from bot.storage.programs import Program
from bot.storage.records import Kind, Reply
from bot.storage.schedules import Schedule
from bot.turn import TurnContext

FINISHED = "finished"  # The key of the marker of a run that has recorded its result.
_POSTING = TypeAdapter(Posting)


async def fire(context: TurnContext) -> Reply | None:
    """Run the schedule as its owner, with what the owner and the channel may do now."""
    if context.turn.resumed:  # A deletion may have taken the files of its earlier attempt.
        await context.services.file_cache.prune(context.thread.key)
    schedule = await context.db.run(schedules.get, context.target or 0)
    if not (schedule and schedule.next_run) or FINISHED in context.turn.markers:
        return None
    try:
        private = await _private_home(context, schedule)
        if private:
            context.outbox.thread = replace(context.thread, id=private.id)
        context.member = await context.look_up_member(fresh=True, seconds=OUTAGE_SECONDS)
        require_access(context.member, context.options)
        if schedule.program:
            await _repeat(context, schedule, schedule.program)
        else:
            await _ask(context, schedule, private)
    except (NotAllowed, Refused) as refusal:
        await context.db.run(schedules.move, schedule.id, None)
        cause = "Its owner no longer has access to me here." if isinstance(refusal, NotAllowed) else str(refusal)
        return Reply.plain(f"Schedule {schedule.id} is paused. {cause}", "refused")
    return None


async def publish(context: TurnContext) -> Reply | None:
    """The first turn of a run's thread. Its conversation begins with the run, so that follow-ups build on it."""
    posting = _POSTING.validate_json(await context.db.run(runs.posting, context.turn.id))
    assert posting.reply
    if posting.exchange:
        exchange: Any = posting.exchange | {"turn": context.turn.id}
        exchange["figures"] = [traced | {"turn": context.turn.id} for traced in exchange.get("figures", ())]
        await context.services.crew.record(context.thread.key, exchange)
    buttons = [
        replace(button, action=f"work:{context.turn.id}") if button.action.startswith("work:") else button
        for button in posting.reply.buttons
    ]
    reply = replace(posting.reply, buttons=(*[making.confirm_button(context)] * bool(posting.reply.offer), *buttons))
    if posting.sent:
        return reply
    await context.db.run(turns.update, context.turn, reply=reply)
    return None


async def _private_home(context: TurnContext, schedule: Schedule) -> Thread | None:
    """Its thread, if that is private: earlier releases allowed that. Nothing of it may then reach the channel."""
    home = None if schedule.through else await context.db.run(threads.place, schedule.thread)
    if not home:
        return None
    private = await context.outbox.call_with_retries("channel", lambda: context.platform.is_private(home))
    return replace(home, private=True) if private else None


async def _ask(context: TurnContext, schedule: Schedule, private: Thread | None) -> None:
    root = await context.outbox.send(Outgoing("root", wording.heading(schedule, context.member.name)))
    question = _opening(context, schedule, root, private)
    said = await keeping.corrections(context, schedule)
    if own := next((each for each in said if each.text == question.text), None):
        question = replace(question, quoted_chars=own.quoted_chars)
    said = [] if said == [own] else said
    if schedule.through:
        said.append(Incoming(question.thread, "", "", keeping.CORRECTED, 0, author_name="Threadcrew"))

    def ask(db: sa.Connection) -> None:
        if turn := _open(db, context, schedule, "question", question):
            for n, each in enumerate(said):
                at = question.sent_at - (len(said) - n) / 1000
                turns.add(db, "note", replace(each, thread=question.thread, id=f"{root} {n}", sent_at=at), "noted")
            files.lend_uploads(db, schedule.thread, question.thread.key)
            state = replace(schedule.state, ran_at=time.time(), posted_in=question.thread.key, turn=turn)
            schedules.record(db, schedule.id, state)

    await context.db.run(ask)


async def _repeat(context: TurnContext, schedule: Schedule, program: Program) -> None:
    if stored := context.turn.markers.get(runs.POSTING):
        posting = _POSTING.validate_json(stored)
    elif (posting := await running.run(context, schedule, program)).root:
        await context.db.run(turns.mark, context.turn, runs.POSTING, _POSTING.dump_json(posting).decode())
    fitting = context.platform.split(posting.root)[:1] if posting.root else ()
    part = f"root {digest(posting.root)}"
    await context.outbox.withdraw_others(part)  # A deletion has taken back the result of an earlier attempt.
    root = await context.outbox.send(Outgoing(part, fitting[0])) if fitting else ""

    def finish(db: sa.Connection) -> None:
        state = posting.state
        if posting.reply:
            opening = replace(_opening(context, schedule, root), starts_thread=posting.sent)
            if not (turn := _open(db, context, schedule, "report", opening)):
                return  # All of this was done before a restart.
            runs.hand_over(db, context.thread.key, opening.thread.key, turn)
            threads.note_question(db, opening.thread.key, schedule.owner)
            for link in inputs.links(context, program):
                turns.add(db, "note", replace(link, thread=opening.thread), "done")
            state = replace(state, posted_in=opening.thread.key, turn=turn)
        runs.clear(db, context.turn)
        turns.mark(db, context.turn, FINISHED, "")
        schedules.record(db, schedule.id, state, posting.program)

    await context.db.run(finish)
    await context.services.file_cache.drop(context.thread.key)


def _opening(context: TurnContext, schedule: Schedule, root: str, thread: Thread | None = None) -> Incoming:
    return Incoming(
        thread or context.platform.thread_under(schedule.channel, root),
        root,
        schedule.owner,
        schedule.question,
        time.time(),
        mentions_bot=True,
        starts_thread=True,
        scheduled=True,
    )


def _open(db: sa.Connection, context: TurnContext, schedule: Schedule, kind: Kind, message: Incoming) -> int | None:
    """Queue the first turn of a run's thread. Returns its id, or None if it was there already."""
    lock(db, message.thread.key)  # Before the turn's row, as a deletion takes them: it may be the schedule's thread.
    turns.confirm(db, context.turn)
    if turns.seen(db, message):
        return None
    turns.add_once(db, kind, message)
    runs.add(db, message.thread.key, schedule.thread)
    turn = turns.by_message(db, message)
    return turn.id if turn else None
