"""Putting a question to the team."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from agents.conversation import opened
from agents.spec import Team
from agents.turn import Answer, Approval, Question, Remark
from bot.core.messages import Attachment, Incoming
from bot.core.platform import PlatformError
from bot.delivery.replies import send_text
from bot.features import asking, choices
from bot.features.evidence import rerun
from bot.features.evidence.presentation import present
from bot.features.evidence.work import RECENT_TURNS
from bot.features.host import TurnHost
from bot.features.memory import pinning, proposals
from bot.features.memory.notes import InForce, in_force
from bot.features.schedules import follow_ups, making
from bot.features.uploads import EARLIER_SOURCES, Intake, take_in
from bot.markdown.pasted import without_tables
from bot.storage import deletions, pins, threads, turns
from bot.storage.database import digest, lock
from bot.storage.files import Stored
from bot.storage.records import Brief, Reply, Turn
from bot.turn import TurnContext

WHAT_NEXT = "What would you like to know?"
UNREAD_THREAD = "The earlier messages of this thread could not be read. Say so if the question needs them."

Handled = Reply | tuple[Approval, ...] | None  # None for a message that wanted no reply.


async def ask(context: TurnContext) -> Handled:
    return await _ask(context, context.turn.message)


async def retry(context: TurnContext) -> Handled:
    asked = context.turn
    while asked.kind == "retry" and asked.message.text.isdecimal():  # A button, perhaps under an earlier retry.
        if (
            not (pressed := await context.db.run(turns.get, context.thread.key, int(asked.message.text)))
            or pressed.id >= asked.id
        ):
            break
        asked = pressed
    if asked.kind == "deleted":
        return Reply.plain("That question has been deleted. Ask me another.")
    if asked.kind == "question":
        return await _ask(context, asked.message, asked.id)
    uploads: tuple[Attachment, ...] = ()  # Sent without words since the last question, as when it lacked its file.
    for last in reversed(await context.db.run(turns.past, context.thread.key, ["question"], RECENT_TURNS)):
        if last.id < asked.id and last.reply and last.reply.outcome != "refused":
            if without_tables(last.message.text).strip():
                message = replace(last.message, attachments=uploads or last.message.attachments)
                return await _ask(context, message, last.id)
            uploads = last.message.attachments + uploads
    return Reply.plain("There is no question to retry in this thread yet. Ask me one.")


async def _ask(context: TurnContext, message: Incoming, retries: int | None = None) -> Handled:
    briefed = context.snapshot.known.briefed
    asked_back = await context.db.run(choices.replied_to, message, retries or context.turn.id) if briefed else None
    aside = message.aside and briefed and retries is None and not asked_back
    if not aside:
        context.progress.begin()
    brief, unread = context.turn.brief, False
    if brief:
        team, talk = Team.model_validate_json(brief.team), [replace(message, text="", attachments=brief.earlier_files)]
    else:
        team = asking.channel_team(context)
        talk, unread = await _talk(context)
    intake = await take_in(context, message, talk)
    if intake.receipt:
        if intake.failed:
            return Reply.plain(intake.receipt, "failed")
        about_pins, to_pin = pinning.offer(context, intake.files)
        receipt, buttons = intake.receipt + about_pins, (*await rerun.offer(context, intake.single_files), *to_pin)
        if not intake.asks:
            await _note_images(context, intake)
            return Reply.plain(f"{receipt}\n\n{WHAT_NEXT}", buttons=buttons)
        await send_text(context.outbox, "receipt", receipt, buttons=buttons)
    notes = await in_force(context, context.snapshot.channel.notes)
    scheduled = await follow_ups.existing(context)
    if not brief:
        intake = replace(intake, notes=[*intake.notes, *await follow_ups.notices(context, scheduled)])
        brief = await _brief(context, team, intake, talk, unread)
        await context.db.run(_begin, context, brief, [*talk, message], notes)
    question, host = _question(context, brief, intake, notes), TurnHost(context, team.name)
    may_ask_back = not (asked_back or message.scheduled)
    question = replace(question, retries=retries, aside=aside and not intake.receipt, may_ask_back=may_ask_back)
    question = replace(
        question, may_schedule=question.in_channel and not message.scheduled, has_schedule=bool(scheduled)
    )
    decisions = context.turn.decisions if context.turn.brief else None
    result = await context.services.crew.answer(team, question, host, context.progress.emit, decisions)
    if not isinstance(result, Answer):
        return result
    if result.silent:
        return None
    result = await choices.checked(context, result)
    pinned = [file for file in _files(context, intake) if file.pin]
    reply = await present(context, _asked(asked_back, brief), result, team.name, pinned, notes)
    reply = await proposals.offer(context, reply, [each for each in result.proposals if not each.cron])
    return await making.offer(context, reply, scheduled)


async def _note_images(context: TurnContext, intake: Intake) -> None:
    """A model is shown the images of the latest exchanges, so those that come without a question make one."""
    if images := [file for file in intake.files if file.is_image]:
        question = asking.question(context, "", images, InForce(()), {file.name for file in images})
        await context.services.crew.record(context.thread.key, opened(question) | {"answer": WHAT_NEXT})


def _asked(asked_back: Turn | None, brief: Brief) -> str:
    """What a schedule repeats and an export shows. A choice means nothing without the question that it settles."""
    if asked_back and asked_back.reply and choices.picks(brief.text, asked_back.reply.answer):
        return f"{asked_back.reply.asked}\n{brief.text}"
    return brief.text


async def _brief(context: TurnContext, team: Team, intake: Intake, talk: Sequence[Incoming], unread: bool) -> Brief:
    said = zip(await _names(context, talk), intake.earlier_texts, strict=True)
    notes = [*([UNREAD_THREAD] if unread else []), *intake.notes]
    return Brief(
        team=team.model_dump_json(),
        model=context.model,
        text=intake.text,
        today=datetime.now(context.timezone).date(),
        remarks=(
            *(Remark(name, text) for name, text in said if text),
            *(Remark("Threadcrew", note, notice=True) for note in notes),
        ),
        earlier_files=tuple(file for said in talk for file in said.attachments)[-EARLIER_SOURCES:],
    )


def _begin(db: sa.Connection, context: TurnContext, brief: Brief, said: Sequence[Incoming], notes: InForce) -> None:
    turns.begin(db, context.turn, brief, bool(context.snapshot.remarks))
    asking.keep_written_links(db, context.thread.key, said, notes)


async def _talk(context: TurnContext) -> tuple[list[Incoming], bool]:
    """What people have said that the team has not heard, and whether some of it could not be read."""
    known = context.snapshot.known
    if known.briefed or not known.adopted:
        return context.snapshot.remarks, False
    try:
        history = await context.look_up_history()
    except PlatformError:
        return context.snapshot.remarks, True
    return await context.db.run(_keep_history, context.turn, [*history, *context.snapshot.remarks]), False


def _keep_history(db: sa.Connection, turn: Turn, history: Sequence[Incoming]) -> list[Incoming]:
    """The messages before the question. They are stored, so that a deletion finds what was made from them."""
    lock(db, turn.message.thread.key)
    earlier = {}
    for said in history:
        if said.id != turn.message.id and said.sent_at <= turn.message.sent_at and not deletions.is_erased(db, said):
            held = turns.by_message(db, said) or turns.add(db, "note", said, "done")
            if held.kind != "deleted":
                earlier[said.id] = held.message
    return list(earlier.values())


async def _names(context: TurnContext, talk: Sequence[Incoming]) -> list[str]:
    async def name(person: str) -> str:
        try:
            return (await context.platform.member(context.thread.workspace, person)).name
        except PlatformError:
            return "someone"

    unnamed = list({said.author for said in talk if not said.author_name})
    found = dict(zip(unnamed, await asyncio.gather(*map(name, unnamed)), strict=True)) if unnamed else {}
    return [said.author_name or found[said.author] for said in talk]


def _files(context: TurnContext, intake: Intake) -> list[Stored]:
    held = {file.name: file for file in (*context.snapshot.files, *intake.files)}
    return pins.with_pins(list(held.values()), context.snapshot.channel.pins)


def _question(context: TurnContext, brief: Brief, intake: Intake, notes: InForce) -> Question:
    lent = [file for file in context.snapshot.files if file.home and file.is_image and context.turn.message.scheduled]
    new = {file.name for file in (*intake.files, *lent)}
    return replace(
        asking.question(context, brief.text, _files(context, intake), notes, new),
        today=brief.today,
        remarks=brief.remarks,
        summary=context.snapshot.known.summary,
        model=brief.model,
        in_channel=context.thread.platform != "terminal",
    )


async def summarise(context: TurnContext) -> None:
    """Runs after the answer, beside the thread's next turns."""
    host = TurnHost(context, context.options["team"], capped=False)
    revised = await context.db.run(threads.revision, digest(context.thread.key))
    known = await context.db.run(threads.find, context.thread.key)
    if known and (
        summary := await context.services.crew.summarise(context.thread.key, known.summary, host, context.model)
    ):
        await context.db.run(threads.keep_summary, context.thread.key, summary, revised)
