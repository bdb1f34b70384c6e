"""What a purge reads and writes."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from agents.erasure import ERASED, Erasure
from bot.core.messages import Incoming
from bot.markdown import canonical
from bot.storage import deletions
from bot.storage.database import digest, lock, upsert
from bot.storage.files import Stored, everything
from bot.storage.programs import Program
from bot.storage.records import FormerPin, Pin, Scope, Turn
from bot.storage.schema import blobs, files, former_pins, links, runs, schedules, turns
from bot.storage.turns import DELETED, get, of_thread


@dataclass(frozen=True)
class Held:
    turns: Sequence[Turn]  # Oldest first.
    files: Sequence[Stored]
    answer: int | None  # The turn that posted the message, if it is of an answer.


def held(db: sa.Connection, thread: str, message: str) -> Held:
    said = [turn for turn in of_thread(db, thread) if turn.kind != "purge"]
    return Held(said, everything(db, thread), deletions.answer_posted_as(db, thread, message))


def interrupt(db: sa.Connection, turn: Turn, reason: str) -> None:
    """From here on it cannot be resumed, so its checkpoints may go."""
    lock(db, turn.message.thread.key)
    stop_reason = sa.func.coalesce(turns.c.stop_reason, reason)
    db.execute(turns.update().filter_by(id=turn.id).values(state="queued", stop_reason=stop_reason))


def revise(db: sa.Connection, before: Turn, after: Turn) -> None:
    """Only what differs is written, since the message may have been changed again meanwhile."""
    changes = {name: value for name, value in vars(after).items() if value != getattr(before, name)}
    if "kind" in changes:  # If it has not run yet, it never does.
        changes["stop_reason"] = DELETED
    if "reply" in changes and after.reply and after.reply.answer.text == ERASED:
        changes["redeliver_at"] = None
    if changes:
        db.execute(turns.update().filter_by(id=before.id).values(changes))


def reset(db: sa.Connection, interrupted: Collection[int], unheard: Collection[int]) -> None:
    db.execute(turns.update().where(turns.c.id.in_(interrupted)).values(brief=None, approvals=None))
    db.execute(turns.update().where(turns.c.id.in_(unheard), turns.c.kind == "note").values(state="noted"))


def borrowers(db: sa.Connection, thread: str, upload: Stored) -> set[str]:
    """The scheduled runs that were lent the upload."""
    return set(db.scalars(sa.select(files.c.thread).filter_by(home=thread, digest=upload.digest))) - {thread}


def remove_files(db: sa.Connection, message: Incoming, uploads: Sequence[Stored], made: Collection[int]) -> None:
    """Where a schedule may need an upload, a row without its words stays, so that runs can say that they lack it."""
    thread = message.thread.key
    scheduled = schedules_of(db, thread)
    db.execute(files.delete().where(files.c.id.in_(made)))
    for file in uploads:
        db.execute(files.delete().filter_by(home=thread, digest=file.digest))
        if not (file.origin == "upload" and any(_may_need(db, schedule, file) for schedule in scheduled)):
            db.execute(files.delete().filter_by(id=file.id))
            continue
        emptied = {"name": f"deleted {file.id}", "data": b"", "digest": "", "handle": None, "report": None}
        db.execute(files.update().filter_by(id=file.id).values(emptied))
        db.execute(blobs.delete().filter_by(file=file.id))
        pin = file.former.pin if file.former else Pin("", "", thread, message.sent_at, message.author, "")
        former = FormerPin(replace(pin, name="", attachment=""), "deleted", tuple(sorted(file.likeness)))
        db.execute(upsert(db, former_pins, replace=("former",)), {"file": file.id, "former": former})


def _may_need(db: sa.Connection, schedule: sa.Row[Any], file: Stored) -> bool:
    """A question may need any upload, unless its last run did its work without this one."""
    if schedule.program:
        return any(each.digest == file.digest for each in schedule.program.inputs)
    last = get(db, schedule.state.posted_in, schedule.state.turn)
    if not (last and (reply := last.reply) and reply.outcome == "answered" and any(w.ok for w in reply.answer.work)):
        return True
    return file.name in reply.answer.files_seen or any(pin.digest == file.digest for pin in reply.all_pins)


def remove_links(db: sa.Connection, thread: str, urls: Collection[str], repeats: Callable[[str], bool]) -> None:
    named = {digest(canonical(url)) for url in urls if url}
    known = db.execute(sa.select(links.c.digest, links.c.url).filter_by(thread=thread))
    for key in [key for key, url in known if key in named or repeats(url)]:
        db.execute(links.delete().filter_by(thread=thread, digest=key))


def schedules_of(db: sa.Connection, thread: str) -> Sequence[sa.Row[Any]]:
    return db.execute(schedules.select().filter_by(thread=thread)).all()


def revise_schedule(db: sa.Connection, schedule: int, question: str, program: Program | None) -> None:
    db.execute(schedules.update().filter_by(id=schedule).values(question=question, program=program))


def asked_in_runs(db: sa.Connection, home: str) -> dict[str, list[str]]:
    """What we passed on from this thread to each that its schedules opened."""
    query = sa.select(turns.c.thread, turns.c.message).join(runs, runs.c.thread == turns.c.thread)
    found: dict[str, list[str]] = {}
    for thread, message in db.execute(query.where(runs.c.home == home).order_by(turns.c.thread)):
        if not message.is_written:
            found.setdefault(thread, []).append(message.text)
    return found


def withdraw_pinned(db: sa.Connection, thread: str, digests: Collection[str]) -> set[str]:
    """Have other threads erase the answers that used these uploads as pins, even as former ones. Returns them."""
    named = sa.cast(turns.c.reply, sa.Text).contains(thread), turns.c.thread != thread
    rows = db.execute(sa.select(turns.c.thread, turns.c.reply).where(*named)).all() if digests else ()
    held = ((key, pin) for key, reply in rows for pin in reply.all_pins)
    used = {(key, pin.digest) for key, pin in held if pin.thread == thread and pin.digest in digests}
    for key, content in sorted(used):
        deletions.withdraw(db, [key], content)
    return {key for key, _ in used}


def redact_names(db: sa.Connection, scope: Scope, deleted: Mapping[str, str]) -> None:
    """Take the names of deleted files, given by digest, out of the channel's notices, and out of those to come.

    A notice is in no conversation, so nothing is lost if it meant another file of that name.
    """
    if not deleted:
        return
    erasure, bold = Erasure(names=set(deleted.values())), Erasure(names={f"**{name}**" for name in deleted.values()})
    rows = sa.select(turns.c.id, turns.c.kind, turns.c.message, turns.c.reply).filter_by(state="done")
    here = sa.cast(turns.c.message, sa.Text).contains(scope.channel)
    on_pins = rows.where(here, sa.cast(turns.c.reply, sa.Text).icontains("pinned")).order_by(turns.c.id)
    for turn, kind, said, reply in db.execute(on_pins.with_for_update()).all():
        if Scope.of(said.thread.workspace, said.thread.channel) == scope:
            own = reply.answer.own_text if reply.asked else ""
            answer = replace(reply.answer, text=own + bold.redact(reply.answer.text[len(own) :]))
            if (left := replace(reply, answer=answer, buttons=erasure.redact(reply.buttons))) != reply:
                text = bold.redact(said.text) if kind == "pin removed" else said.text
                db.execute(turns.update().filter_by(id=turn).values(message=replace(said, text=text), reply=left))
    for schedule in db.execute(schedules.select().filter_by(workspace=scope.workspace)).all():
        if (program := schedule.program) and any(each.digest in deleted for each in program.inputs):
            inputs = tuple(replace(each, deleted=each.deleted or each.digest in deleted) for each in program.inputs)
            revise_schedule(db, schedule.id, schedule.question, replace(program, inputs=inputs))


def running_in(db: sa.Connection, scope: Scope) -> set[str]:
    """The channel's threads with a turn under way. Until it ends, nothing shows which pins it uses."""
    places = (said.thread for said in db.scalars(sa.select(turns.c.message).filter_by(state="running")).all())
    return {place.key for place in places if Scope.of(place.workspace, place.channel) == scope}
