"""A note that the team proposes is shown with a button. Only a person's press stores it."""

import time
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from agents.errors import CrewError
from agents.turn import Proposal
from bot.core.messages import Button
from bot.delivery.replies import send_text
from bot.features.memory.notes import checked, require_right
from bot.features.memory.privacy import refuse_in_private_thread
from bot.markdown import escape
from bot.storage import notes, turns
from bot.storage.records import Note, ProposedNote, Reply
from bot.turn import TurnContext

MAX_PROPOSED = 3  # Under one reply. One press stores them all, so they must be few enough to be read.


async def offer(context: TurnContext, reply: Reply, proposals: Sequence[Proposal]) -> Reply:
    """The reply, with the exact text that its button would store. `reply.notes` are those in force."""
    own = {note.id: note for note in reply.notes if not note.everywhere}
    known = {note.text: note for note in reply.notes}
    proposed, parts = dict[str, ProposedNote](), list[str]()
    for proposal in proposals:
        try:
            text = checked(proposal.text)
        except CrewError as error:
            parts.append(f"📝 I proposed a note. {error}")
            continue
        if text in known:
            parts.append(f"📝 That is already note {known[text].id}.")
        elif len(proposed) == MAX_PROPOSED:
            parts.append(f"📝 I offer {MAX_PROPOSED} notes at a time. Add any others with `/crew remember`.")
        elif text not in proposed:
            old = own.get(proposal.replaces or 0)
            proposed[text] = ProposedNote(text, old.id if old else None)
            instead = f"\n\nIt would replace note {old.id}: “{escape(old.text)}”" if old else ""
            parts.append(f"📝 Remember this for this channel? It is not stored yet.\n\n> {escape(text)}{instead}")
    buttons = (Button("Remember", f"remember:{context.turn.id}", "primary"),) if proposed else ()
    reply, parts = replace(reply, proposed=tuple(proposed.values())), list(dict.fromkeys(parts))
    if parts and reply.answer.choices:  # A question back loses its buttons once one is pressed.
        await send_text(context.outbox, "proposal", "\n\n".join(parts), buttons=buttons)
        return reply
    answer = replace(reply.answer, text="\n\n".join([reply.answer.text, *parts]))
    return replace(reply, answer=answer, buttons=(*buttons, *reply.buttons))


async def accept(context: TurnContext) -> Reply:
    """Whoever presses is the note's author."""
    refuse_in_private_thread(context.thread.private)
    offered = await context.db.run(turns.get, context.thread.key, context.target or 0)
    if not (offered and offered.reply and (proposed := offered.reply.proposed)):
        raise CrewError("I no longer have that note. Add it with `/crew remember`.")
    member = await context.look_up_member(fresh=True)
    replaced = [note for note in context.snapshot.channel.notes if any(note.id == each.replaces for each in proposed)]
    for note in replaced:
        require_right(member, note, context.services.settings)

    def store(db: sa.Connection) -> list[Note]:
        turns.confirm(db, context.turn)
        written = (Note(each.text, member.id, member.name, time.time()) for each in proposed)
        return [notes.add(db, context.scope, note, [old.id for old in replaced]) for note in written]

    stored = await context.db.run(store)
    parts = [f"Stored as note {note.id} for this channel:\n\n> {escape(note.text)}" for note in stored]
    parts += [f"Note {note.id} is removed." for note in replaced]
    return Reply.plain("\n\n".join(parts))
