"""Running a thread's last analysis again on a newer export, with no model call."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.errors import CrewError
from agents.events import StepEnded, StepStarted
from agents.files import LocalFile, plainly
from agents.tools.sql import Queries
from agents.turn import Answer, Work
from bot.core.messages import Button, Incoming
from bot.features.evidence.presentation import present
from bot.features.evidence.work import answers
from bot.features.grants import Grants
from bot.features.host import TurnHost
from bot.features.memory.notes import InForce
from bot.markdown import escape, fence
from bot.storage import turns
from bot.storage.files import Stored
from bot.storage.records import Reply
from bot.turn import TurnContext

# Recorded before the code, so that `show work` and the notebook say which file it really read.
SUBSTITUTION = re.compile(r"\Ause_instead\(.*\)\n")
RUN_AGAIN = " [run again on "  # Follows the first question in what a later run is said to answer.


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
    context.progress.emit(StepStarted("rerun", ("coder",), f"Run the last analysis on {new.name}"))
    answer = await _run_steps(context, analysis.steps, old.name, new.name)
    context.progress.emit(StepEnded("rerun", not answer.partial))
    asked = f"{analysis.asked.partition(RUN_AGAIN)[0]}{RUN_AGAIN}{new.name}]"
    told = f"The last analysis was run again, on {new.name} in place of {old.name}. Its result:\n{answer.text}"
    note = Incoming(context.thread, f"{context.turn.message.id} result", "", told, context.turn.message.sent_at)
    await context.db.run(turns.add_once, "note", replace(note, author_name="Threadcrew"), "noted")
    caveat = (
        f"_The same code, run on {escape(new.name)} in place of {escape(old.name)}. "
        "Its wording and titles were written for the earlier file._"
    )
    answer = replace(answer, text=f"{answer.text}\n\n{caveat}")
    return await present(context, asked, answer, "run again", context.pinned, InForce(()))


async def _run_steps(context: TurnContext, steps: Sequence[str], old: str, new: str) -> Answer:
    host, text, warnings = TurnHost(context, ""), "", dict[str, None]()
    member, zone = context.member, context.timezone.key
    work: list[Work] = []
    made: dict[str, int] = {}
    caveats: dict[str, str] = {}  # By file, since a later step may write one again.
    for code in steps:
        opened = {file.name: file for file in await host.open_files()}
        opened[old] = LocalFile(old, opened[new].path)
        queries = Queries(context.services.databases, host, member.name, member.id, zone)
        outcome = await context.services.sandbox.run(
            code, list(opened.values()), owner=member.id, sql=queries.run, held=queries.memory, zone=zone
        )
        kept = await host.keep_files(outcome.files)
        recorded = f"use_instead({json.dumps({old: new}, ensure_ascii=False)})\n{code}"
        output = "\n".join(filter(None, [outcome.output, outcome.answer, outcome.error]))
        work.append(
            Work(
                "coder",
                "code",
                recorded,
                output,
                files=tuple(kept),
                ok=not outcome.error,
                opened=tuple(new if name == old else name for name in outcome.opened),
                queries=await queries.keep(results=True),
            )
        )
        if outcome.error:
            failure = f"The code failed on the new file. Ask me the question instead.\n{fence(outcome.error)}"
            return Answer(failure, ("coder",), work=tuple(work), partial=True)
        text = outcome.answer or (fence(outcome.output) if outcome.output.strip() else text)
        warnings |= dict.fromkeys(
            [*queries.problems, *outcome.warnings, *(outcome.doubts if code is steps[-1] else ())]
        )
        made |= {name: file for file, name in kept.items()}
        caveats |= {file.name: file.caveat for file in outcome.files}
    notes = [f"⚠️ {escape(plainly(warning).replace(old, new))}" for warning in warnings]
    notes += [f"> {caveat}" for caveat in dict.fromkeys(caveats.values()) if caveat]
    return Answer("\n\n".join([text or "Done.", *notes]), ("coder",), files=tuple(made.values()), work=tuple(work))


async def _last_analysis(context: TurnContext, new: Stored) -> Analysis | None:
    """The latest whose result really comes from an upload. Figures that a model retyped would come out unchanged."""
    older = [file for file in (*context.pinned, *context.snapshot.files) if file.id < new.id and file.columns]
    names = {file.id: file.name for file in context.snapshot.files}
    for reply in reversed(await answers(context) if older else []):
        runs = [work for work in reply.answer.work if work.kind == "code" and work.ok]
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
