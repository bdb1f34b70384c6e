"""Putting a question to the team."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from agents.errors import TeamError
from agents.spec import Team
from agents.turn import Answer, Approval, FileCard, Question, Remark
from bot.chat.messages import Attachment, Incoming
from bot.chat.platform import PlatformError
from bot.delivery.replies import send_text
from bot.evidence import rerun
from bot.evidence.presentation import present
from bot.evidence.work import RECENT_TURNS
from bot.markdown import addresses
from bot.storage import links, threads, turns
from bot.storage.database import digest
from bot.storage.records import Brief, Reply
from bot.turns.host import TurnHost
from bot.turns.job import Job
from bot.turns.uploads import Arrival, take_in

EARLIER_FILES = 10  # Of those posted in the thread before we were asked, the latest.
HISTORY_SECONDS = 5  # Then the question is answered without the thread's earlier messages.
UNREAD_THREAD = "The earlier messages of this thread could not be read. Say so if the question needs them."


async def ask(job: Job) -> Reply | tuple[Approval, ...]:
    return await _ask(job, job.turn.message)


async def retry(job: Job) -> Reply | tuple[Approval, ...]:
    asked = job.turn
    while asked.kind == "retry" and asked.message.text.isdecimal():  # A button, perhaps under an earlier retry.
        if (
            not (pressed := await job.db.run(turns.get, job.thread.key, int(asked.message.text)))
            or pressed.id >= asked.id
        ):
            break
        asked = pressed
    if asked.kind == "question":
        return await _ask(job, asked.message)
    uploads: tuple[Attachment, ...] = ()  # Sent without words since the last question, as when it lacked its file.
    for last in reversed(await job.db.run(turns.past, job.thread.key, ["question"], RECENT_TURNS)):
        if last.id < asked.id and last.reply and last.reply.outcome != "refused":
            if last.message.text.strip():
                return await _ask(job, replace(last.message, attachments=uploads or last.message.attachments))
            uploads = last.message.attachments + uploads
    return Reply.plain("There is no question to retry in this thread yet. Ask me one.")


async def _ask(job: Job, message: Incoming) -> Reply | tuple[Approval, ...]:
    if brief := job.turn.brief:
        team, talk = Team.model_validate_json(brief.team), list[Incoming]()
    else:
        team = _team(job)
        brief, talk = await _brief(job, team, message)
    arrivals = await take_in(job, (*brief.earlier_files, *message.attachments))
    if arrivals:
        own = arrivals[len(brief.earlier_files) :]
        receipts = "\n".join(arrival.receipt for arrival in arrivals)
        buttons = await rerun.offer(job, [arrival.stored for arrival in arrivals if arrival.stored])
        if own and not any(arrival.stored for arrival in own):
            return Reply.plain(receipts, "failed")
        if not brief.text.strip():
            return Reply.plain(f"{receipts}\n\nWhat would you like to know?", buttons=buttons)
        await send_text(job, "receipt", receipts, buttons=buttons)
    if not job.turn.brief:
        await job.db.run(_begin, job, brief, [*talk, message])
    result = await job.services.crew.answer(team, _question(job, brief, arrivals), TurnHost(job, team.name))
    return await present(job, brief.text, result, team.name) if isinstance(result, Answer) else result


def _team(job: Job) -> Team:
    options = job.options
    try:
        return job.services.catalog.load(options["team"], options.edited_teams)
    except TeamError as error:
        raise TeamError(
            f"The team for this channel, `{options['team']}`, cannot be loaded: its file is missing or invalid. "
            f"{error}\n\nAn admin can restore it, or pick another with `/crew use`."
        ) from error


async def _brief(job: Job, team: Team, message: Incoming) -> tuple[Brief, list[Incoming]]:
    talk, unread = await _talk(job)
    remarks = [Remark(name, said.text) for name, said in zip(await _names(job, talk), talk, strict=True) if said.text]
    brief = Brief(
        team=team.model_dump_json(),
        model=job.model,
        text=message.text,
        today=datetime.now(job.timezone).date(),
        remarks=(*remarks, *([Remark("Threadcrew", UNREAD_THREAD)] if unread else [])),
        earlier_files=tuple(file for said in talk for file in said.attachments)[-EARLIER_FILES:],
    )
    return brief, talk


def _begin(db: sa.Connection, job: Job, brief: Brief, said: Sequence[Incoming]) -> None:
    turns.begin(db, job.turn, brief, bool(job.around.notes))
    links.add(db, job.thread.key, {url for message in said for url in addresses(message.text)})


async def _talk(job: Job) -> tuple[list[Incoming], bool]:
    """What people have said that the team has not heard, and whether some of it could not be read."""
    known = job.around.known
    if known.briefed or not known.adopted:
        return job.around.notes, False
    try:
        history = await job.outbox.patiently("history", lambda: job.platform.history(job.thread), HISTORY_SECONDS)
    except PlatformError:
        return job.around.notes, True
    forgotten = await job.db.run(threads.forgotten_at, digest(job.thread.key))
    earlier = {said.id: said for said in (*history, *job.around.notes) if said.id != job.turn.message.id}
    return [said for said in earlier.values() if forgotten < said.sent_at <= job.turn.message.sent_at], False


async def _names(job: Job, talk: Sequence[Incoming]) -> list[str]:
    async def name(person: str) -> str:
        try:
            return (await job.platform.member(job.thread.workspace, person)).name
        except PlatformError:
            return "someone"

    unnamed = list({said.author for said in talk if not said.author_name})
    found = dict(zip(unnamed, await asyncio.gather(*map(name, unnamed)), strict=True)) if unnamed else {}
    return [said.author_name or found[said.author] for said in talk]


def _question(job: Job, brief: Brief, arrivals: Sequence[Arrival]) -> Question:
    new = {arrival.name: arrival.stored for arrival in arrivals if arrival.stored}
    held = {file.name: file for file in job.around.files} | new
    unread = (f"The file {a.name} could not be read: {a.problem}" for a in arrivals if not a.stored)
    return Question(
        turn=job.turn.id,
        thread=job.thread.key,
        workspace=job.thread.workspace,
        person=job.member.id,
        author=job.member.name,
        text=brief.text,
        today=brief.today,
        remarks=(*brief.remarks, *(Remark("Threadcrew", problem) for problem in unread)),
        files=tuple(FileCard(name, file.report, name in new) for name, file in held.items()),
        summary=job.around.known.summary,
        model=brief.model,
    )


async def summarise(job: Job) -> None:
    """Runs after the answer, beside the thread's next turns."""
    host = TurnHost(job, job.options["team"], journaled=False)
    known = await job.db.run(threads.find, job.thread.key)
    if known and (summary := await job.services.crew.summarise(job.thread.key, known.summary, host, job.model)):
        await job.db.run(threads.keep_summary, job.thread.key, summary)
