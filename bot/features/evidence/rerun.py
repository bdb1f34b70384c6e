"""Running a thread's last analysis again on a newer export."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.errors import CrewError
from agents.events import StepEnded, StepStarted
from agents.files import plainly
from agents.text import digest
from agents.turn import Answer, Remark, Work, successful_runs
from bot.core.messages import Button, Incoming
from bot.features import asking
from bot.features.evidence.presentation import present
from bot.features.evidence.work import answers
from bot.features.grants import Grants
from bot.features.host import RunHost
from bot.features.memory.notes import InForce
from bot.markdown import escape, fence
from bot.storage import turns
from bot.storage.files import Stored
from bot.storage.records import Reply
from bot.turn import TurnContext

# Recorded before the code, so that `show work` and the notebook say which file it really read.
SUBSTITUTION = re.compile(r"\Ause_instead\(.*\)\n")
RUN_AGAIN = " [run again on "  # Follows the first question in what a later run is said to answer.
UNCHANGED = "_Its wording and titles were written for the earlier file._"


@dataclass(frozen=True)
class Analysis:
    asked: str
    steps: list[str]  # The code that ran well, in order.
    tables: list[Stored]  # The uploads that it names, oldest first.
    work: Sequence[Work]


async def offer(context: TurnContext, arrived: Sequence[Stored]) -> tuple[Button, ...]:
    tables = [file for file in arrived if file.columns]
    if tables and context.snapshot.known.briefed and await _last_analysis(context, tables[-1]):
        return (Button("Run again on this file", f"rerun:{tables[-1].id}", "primary"),)
    return ()


async def run(context: TurnContext) -> Reply:
    new = next((file for file in context.snapshot.files if file.id == context.target), None)
    analysis = await _last_analysis(context, new) if new else None
    if not (new and analysis):
        raise CrewError("I no longer have an analysis to run on that file. Ask me the question instead.")
    await Grants(context).require(analysis.work)
    old = _counterpart(analysis.tables, new)
    asked = analysis.asked.partition(RUN_AGAIN)[0]
    context.progress.emit(StepStarted("rerun", ("coder",), f"Run the last analysis on {new.name}"))
    answer = _on_new_file(await _repeat(context, analysis, asked, old, new), old.name, new.name)
    context.progress.emit(StepEnded("rerun", not answer.partial))
    told = f"The last analysis was run again, on {new.name} in place of {old.name}. Its result:\n{answer.text}"
    note = Incoming(context.thread, f"{context.turn.message.id} result", "", told, context.turn.message.sent_at)
    await context.db.run(turns.add_once, "note", replace(note, author_name="Threadcrew"), "noted")
    text = f"{answer.text}\n\n_The same code, run on {escape(new.name)} in place of {escape(old.name)}._"
    asked = f"{asked}{RUN_AGAIN}{new.name}]"
    return await present(context, asked, replace(answer, text=text), "run again", context.pinned, InForce(()))


async def _repeat(context: TurnContext, analysis: Analysis, asked: str, old: Stored, new: Stored) -> Answer:
    files = [replace(new, name=old.name) if table is old else table for table in analysis.tables]
    instead = Remark("Threadcrew", f"The code's {old.name} is now the newer file {new.name}.", notice=True)
    question = replace(asking.question(context, asked, files, InForce(())), remarks=(instead,))
    host = RunHost(context, {new.name: old.name})
    code = await context.services.crew.repetition(asking.channel_team(context), question, host, recalling=True)
    await code.run([(step, True) for step in analysis.steps])
    if failure := code.last.error or code.outage:
        failed = f"The code failed on the new file. Ask me the question instead.\n{fence(failure)}"
        return Answer(failed, ("coder",), work=code.work, partial=True)
    if code.is_plain and not (answer := (await code.say())[0]).unverified:
        return replace(answer, text=f"{answer.text}\n\n{UNCHANGED}")
    (answer, _), unread = await code.word()
    doubts = [f"⚠️ {escape(plainly(doubt))}" for doubt in code.last.doubts if unread]
    return replace(answer, text="\n\n".join([answer.text, *doubts, unread]).strip())


def _on_new_file(answer: Answer, old: str, new: str) -> Answer:
    """The code knew the new file by the old one's name. The record and the warnings name the one that it read."""
    line = f"use_instead({json.dumps({old: new}, ensure_ascii=False)})\n"
    refs = {digest(work.request): digest(line + work.request) for work in answer.work} | {old: new}
    return replace(
        answer,
        text=answer.text.replace(f"> {old}: ", f"> {escape(new)}: "),
        work=tuple(
            replace(work, request=line + work.request, opened=tuple(refs.get(name, name) for name in work.opened))
            for work in answer.work
        ),
        traces=tuple(replace(trace, ref=refs.get(trace.ref, trace.ref)) for trace in answer.traces),
        described=tuple(refs.get(name, name) for name in answer.described),
    )


async def _last_analysis(context: TurnContext, new: Stored) -> Analysis | None:
    """The latest whose result really comes from an upload. Figures that a model retyped would come out unchanged."""
    older = [file for file in (*context.pinned, *context.snapshot.files) if file.id < new.id and file.columns]
    names = {file.id: file.name for file in context.snapshot.files}
    for reply in reversed(await answers(context) if older else []):
        runs = successful_runs(reply.answer.work)
        fed, steps = {file.name for file in older}, list[Work]()
        for work in runs:
            if any(_names(work.request, name) for name in fed):
                steps.append(replace(work, request=SUBSTITUTION.sub("", work.request)))
                fed |= {names[file] for file in work.files if file in names}
            elif steps and (work.files or "answer(" in work.request):
                return None
        if tables := [file for file in older if any(_names(step.request, file.name) for step in steps)]:
            return Analysis(reply.asked, [step.request for step in steps], tables, reply.answer.work)
    return None


def _names(code: str, name: str) -> bool:
    return any(f"{start}{name}{end}" in code for start, end in ('""', "''", '/"', "/'"))


def _counterpart(tables: Sequence[Stored], new: Stored) -> Stored:
    """The table that the new one replaces. Extra columns do no harm."""
    fitting = [table for table in tables if table.columns <= new.columns]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        names = ", ".join(escape(table.name) for table in fitting)
        raise CrewError(f"I did not run it: the new file could replace any of {names}. Ask me, and say which.")
    closest = min(tables, key=lambda table: len(table.columns - new.columns))
    missing = ", ".join(sorted(closest.columns - new.columns)[:10])
    raise CrewError(
        f"I did not run it: the columns do not match. {escape(new.name)} lacks {escape(missing)}, "
        f"which {escape(closest.name)} has. Ask me the question instead, and the code will be written anew."
    )
