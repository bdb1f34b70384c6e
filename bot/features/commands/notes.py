"""`/crew remember` and `/crew notes`."""

import time
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from agents.errors import CrewError
from agents.text import shorten
from bot.core.access import NotAllowed
from bot.core.dialogs import Choice, Response
from bot.core.platform import PlatformError
from bot.features.commands.call import Call, one_of
from bot.features.memory.notes import InForce, checked, require_right, visible
from bot.features.memory.privacy import refuse_in_private_thread
from bot.features.memory.wording import day, note_line
from bot.features.schedules.alerts import unaware_of_notes
from bot.markdown import escape
from bot.storage import notes
from bot.storage.records import Note, Scope

ACTIONS = ("remove", "share", "history")
SHOWN_CHANGES = 40
EVERYWHERE = ("workspace", "--workspace")
TRIM = "--trim"  # From the button: the note's last word was meant as its scope.
OWN_WORD = "If “workspace” is the note's own last word, put a full stop after it."
EMPTY = "There are no notes here. Add one: `/crew remember Exclude test accounts`."


def completions(call: Call) -> Sequence[str]:
    return () if call.words else ACTIONS


async def remember(call: Call) -> Response:
    """A closing `workspace` may be the note's own word, as in "Google Workspace". In doubt the note stays here."""
    closes = bool(call.words) and call.words[-1].lower() in EVERYWHERE
    if closes and call.words[-1] in EVERYWHERE and not call.admin:
        raise NotAllowed(f"That was not stored: a note for the workspace needs an admin. {OWN_WORD}")
    everywhere = closes and await _means_everywhere(call)
    text = checked(" ".join(call.words[:-1] if everywhere else call.words))
    refuse_in_private_thread(call.command.in_private_thread and not everywhere)
    scope = _workspace(call) if everywhere else call.scope
    note = await call.services.db.run(notes.add, scope, Note(text, call.member.id, call.member.name, time.time()))
    if closes and call.admin and not everywhere:
        share = Choice("I meant it for every channel", f"notes share {note.id} {TRIM}")
        return Response(await _stored(call, note), choices=(share,))
    return Response(await _stored(call, note) + f"\n\n{OWN_WORD}" * everywhere)


async def _means_everywhere(call: Call) -> bool:
    """Words from a place that not every member can read leave it only on a second, explicit request."""
    if call.words[-1] != "workspace" or call.command.workspace == "terminal":
        return call.words[-1] in EVERYWHERE
    with suppress(PlatformError):
        return not call.command.in_private_thread and await call.channel_kind() == "public"
    return False


async def _stored(call: Call, note: Note) -> str:
    where = "the whole workspace" if note.everywhere else "this channel"
    alerts = await unaware_of_notes(call.services.db, _scope_of(call, note))
    return f"Stored as note {note.id} for {where}:\n\n> {escape(note.text)}{alerts}"


async def _share(call: Call, number: str) -> Response:
    """Move a channel's note to the workspace."""
    if not call.admin:
        raise NotAllowed("A note for the workspace needs an admin.")
    note = next((note for note in (await call.stored()).notes if str(note.id) == number and not note.everywhere), None)
    if not note:
        raise CrewError(f"This channel has no note {escape(number[:20])}. `/crew notes` lists them.")
    text, _, last = note.text.rpartition(" ")
    trims = TRIM in call.words and text and last.lower() in EVERYWHERE
    shared = Note(text if trims else note.text, call.member.id, call.member.name, time.time())

    def move(db: sa.Connection) -> Note:
        notes.remove(db, call.scope, [note.id], call.member.name)
        return notes.add(db, _workspace(call), shared)

    return Response(await _stored(call, await call.services.db.run(move)))


async def manage(call: Call) -> Response:
    action = one_of(call.words[0], ACTIONS, "action") if call.words else ""
    if action == "history":
        return await _history(call)
    if action and call.words[1:]:
        return await (_share if action == "share" else _remove)(call, call.words[1].lstrip("#"))
    found = await _visible(call, (await call.stored()).notes)
    lines = "\n".join(note_line(note, call.services.settings) for note in found.notes)
    used = sum(len(note.text) for note in found.notes if not note.everywhere)
    room = f"This channel's notes take {used:,} of {notes.MAX_CHARS:,} characters." if used else ""
    picks = [
        Choice(shorten(f"Remove {note.id}: {note.text}", 75), f"notes remove {note.id}")
        for note in found.notes
        if call.admin or note.author == call.member.id
    ]
    return Response("\n\n".join(filter(None, [lines or EMPTY, room, found.problem])), choices=tuple(picks[:25]))


async def _remove(call: Call, number: str) -> Response:
    """A note that is already removed gets the same reply, since every replica may be given the command."""
    note = next((entry.note for entry in await _entries(call) if str(entry.note.id) == number), None)
    if not note or not (call.admin or (await _visible(call, [note])).notes):
        raise CrewError(f"There is no note {escape(number[:20])} here. `/crew notes` lists them.")
    require_right(call.member, note, call.services.settings)
    scope = _scope_of(call, note)
    await call.services.db.run(notes.remove, scope, [note.id], call.member.name)
    return Response(f"Removed note {note.id}.{await unaware_of_notes(call.services.db, scope)}")


async def _history(call: Call) -> Response:
    entries = await _entries(call)
    found = await _visible(call, [entry.note for entry in entries])
    changes = [(note.at, note.author_name, "added", note) for note in found.notes]
    changes += [
        (entry.removed_at, entry.removed_by or "", "removed", entry.note)
        for entry in entries
        if entry.removed_at and entry.note in found.notes
    ]
    lines = "\n".join(
        f"- {day(at, call.services.settings)}, {escape(who)} {verb} **{note.id}**"
        f"{' for the workspace' * note.everywhere}: {escape(note.text)}"
        for at, who, verb, note in sorted(changes, key=lambda change: -change[0])[:SHOWN_CHANGES]
    )
    return Response(f"{lines or EMPTY}\n\n{found.problem}".strip())


async def _entries(call: Call) -> list[notes.Entry]:
    scopes = call.scope, _workspace(call)
    return await call.services.db.run(lambda db: [entry for scope in scopes for entry in notes.entries(db, scope)])


async def _visible(call: Call, found: Sequence[Note]) -> InForce:
    return await visible(found, call.command.workspace, call.member, call.channel_kind)


def _scope_of(call: Call, note: Note) -> Scope:
    return _workspace(call) if note.everywhere else call.scope


def _workspace(call: Call) -> Scope:
    return Scope(call.command.workspace, "")
