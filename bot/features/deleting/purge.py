"""The `purge` turn. Every step is idempotent, since it runs again until it has ended."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from agents.erasure import DISABLED, Erasure, erase
from bot.core.messages import Deletion, Outgoing
from bot.core.platform import PlatformError
from bot.delivery.outbox import Outbox
from bot.features import approvals, forget
from bot.features.deleting.plan import Plan, question_in
from bot.storage import blobs, deletions, erasing, schedules, threads, turns
from bot.storage.files import Stored
from bot.storage.programs import Program
from bot.turn import TurnContext

INTERRUPTED = "I stopped, because a message that I had read for this was deleted or changed."
SCHEDULE_REMOVED = "is removed, since its question was deleted."
QUESTION_REDACTED = (
    "is paused. Its question had words of a message that was deleted or changed, and I took them out. "
    "Its owner can check it, and resume it, with `/crew schedules`."
)
CODE_REDACTED = (
    "is paused. Its code had words of a message that was deleted or changed, and cannot run without them. "
    "Its owner can ask for the analysis again, and schedule that."
)
SCHEDULE_EDITED = "now asks the edited question."
SAME_CODE = "still runs the code that was written before this edit. To change that, say `retry` and schedule it again."
TELLING_SECONDS = 5  # The thread's next turn waits for these calls, and nothing depends on them.


async def purge(context: TurnContext) -> None:
    services, turn, key = context.services, context.turn, context.thread.key
    assert turn.deletion
    if turn.deletion.thread:
        await context.db.run(_withdraw, context, [file for file in context.snapshot.files if file.origin == "upload"])
        await forget.erase_thread(services, key, turn.message.sent_at)
    elif turn.deletion.message or turn.deletion.reference:
        await _erase(context, turn.deletion)
    await services.file_cache.prune(key)
    await blobs.sweep(context.db)
    await services.scrub()
    await context.db.run(turns.remove, turn)


async def _erase(context: TurnContext, deletion: Deletion) -> None:
    services, key = context.services, context.thread.key
    held = await context.db.run(erasing.held, key, deletion.message)
    plan = await asyncio.to_thread(Plan, context, deletion, held)
    for turn in plan.interrupted:
        if turn.approvals:  # Beginning again could make an approved call twice.
            await context.db.run(erasing.interrupt, turn, INTERRUPTED)
            with contextlib.suppress(PlatformError):
                await approvals.lapse(await approvals.outbox_of(services, turn), turn)
        await services.drop_run(turn)
    summary = context.snapshot.known.summary
    await services.crew.rewrite(key, summary, lambda kept: erase(kept, plan.erasure, plan.unsummarised(kept)))
    await services.scrub()  # It syncs the conversation, which a power cut must not bring back once `_apply` has run.
    notices = await context.db.run(_apply, context, plan, held)
    with contextlib.suppress(PlatformError, TimeoutError):
        async with asyncio.timeout(TELLING_SECONDS):
            for number, notice in notices.items():
                await Outbox(services, context.turn).send(Outgoing(f"schedule {number}", f"Schedule {number} {notice}"))
            await context.platform.retitle(plan.old, plan.new)


def _apply(db: sa.Connection, context: TurnContext, plan: Plan, held: erasing.Held) -> dict[int, str]:
    """Returns what to say of schedules. The purge gives up the old message in the same transaction."""
    turn, key = context.turn, context.thread.key
    blank = replace(turn.message, text="", quoted_chars=0, attachments=())
    turns.update(db, turn, message=blank, deletion=Deletion(context.thread.platform))
    for before, after in zip(held.turns, plan.turns, strict=True):
        erasing.revise(db, before, after)
    erasing.reset(db, [each.id for each in plan.interrupted], plan.unheard)
    notices = {} if plan.of_answer else _revise_schedules(db, plan)  # Its code was written before the answer.
    for file in plan.uploads:
        deletions.withdraw(db, erasing.borrowers(db, key, file), file.name)
    _withdraw(db, context, plan.uploads)
    erasing.remove_files(db, plan.old, plan.uploads, plan.made)
    erasing.remove_links(db, key, plan.links, plan.erasure.is_in)
    threads.note_revision(db, key)
    return notices


def _withdraw(db: sa.Connection, context: TurnContext, uploads: Sequence[Stored]) -> None:
    """From the rest of the channel, where they may once have been pinned."""
    erasing.withdraw_pinned(db, context.thread.key, {file.digest for file in uploads})
    erasing.redact_names(db, context.scope, {file.digest: file.name for file in uploads if not file.home})


def _revise_schedules(db: sa.Connection, plan: Plan) -> dict[int, str]:
    """A schedule follows its owner's edit. Nobody else may change what is asked in that person's name."""
    key, new, notices = plan.old.thread.key, plan.new, {}
    for schedule in erasing.schedules_of(db, key):
        question, is_its_own = schedule.question, schedule.question == plan.asked
        if is_its_own and plan.is_gone:
            schedules.remove(db, schedule.id)
            notices[schedule.id] = SCHEDULE_REMOVED
            continue
        if is_its_own and new and new.text.strip() and new.author == schedule.owner:
            question = question_in(new.text)
        left, program = plan.redact_question(question), schedule.program and _redacted(schedule.program, plan.erasure)
        if (left, program) != (question, schedule.program):
            schedules.move(db, schedule.id, None)
            notices[schedule.id] = QUESTION_REDACTED if program == schedule.program else CODE_REDACTED
        elif question != schedule.question:
            notices[schedule.id] = SAME_CODE if program else SCHEDULE_EDITED
        if schedule.id in notices:
            erasing.revise_schedule(db, schedule.id, left, program)
    ran_it = plan.redacts_code or CODE_REDACTED in notices.values()  # Runs outlive their schedule.
    for run, texts in erasing.asked_in_runs(db, key).items():
        if ran_it or any(plan.redact_question(text) != text for text in texts):
            pasted = tuple(file for file in plan.old.attachments if file.cells)
            deletions.pass_on(db, run, replace(plan.old, attachments=pasted))
    return notices


def _redacted(program: Program, erasure: Erasure) -> Program:
    """A file's name stays, so that a run can say what it lacks."""
    scripts = [replace(each, code=erasure.redact_code(each.code)) for each in program.scripts]
    inputs = tuple(replace(each, address="") if erasure.typed.is_in(each.address) else each for each in program.inputs)
    if inputs != program.inputs:  # Without its link, it would run on an old copy.
        scripts = [replace(each, code=DISABLED + each.code.removeprefix(DISABLED)) for each in scripts]
    return replace(program, scripts=tuple(scripts), inputs=inputs)
