"""A note that the team proposes is shown with a button. Only a person's press stores it."""

import time
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from agents.errors import CrewError
from agents.turn import Proposal
from bot.core.messages import Button, Outgoing
from bot.delivery.outbox import Outbox
from bot.delivery.replies import send_text
from bot.features.memory.notes import checked, require_right
from bot.features.memory.privacy import refuse_in_private_thread
from bot.features.plain_links import with_known_links
from bot.features.schedules.alerts import unaware_of_notes
from bot.markdown import addresses, escape
from bot.storage import links, notes, posts, turns
from bot.storage.records import Note, ProposedNote, Reply, Turn
from bot.turn import TurnContext

MAX_PROPOSED = 3  # Under one reply. One press stores them all, so they must be few enough to be read.
OFFERED = "📝 Remember this for this channel? It is not stored yet."
STORED = "📝 This was stored for this channel."
UNKNOWN_ADDRESS = "It held an address that I could not confirm, so I do not offer it. Add it with `/crew remember`."


async def offer(context: TurnContext, reply: Reply, proposals: Sequence[Proposal]) -> Reply:
    """The reply, with the exact text that its button would store. `reply.notes` are those in force."""
    own = {note.id: note for note in reply.notes if not note.everywhere}
    known = {note.text: note for note in reply.notes}
    proposed, parts = dict[str, ProposedNote](), list[str]()
    for proposal in proposals:
        try:
            text = await _checked(context, proposal.text, reply.answer.links)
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
    buttons = (Button("Remember", f"remember:{context.turn.id}", "primary"),) if proposed else ()
    reply = replace(reply, proposed=tuple(proposed.values()))
    offers = _offers(reply)
    if offers and reply.answer.choices:  # A question back loses its buttons once one is pressed.
        await send_text(context.outbox, "proposal", offers, buttons=buttons)
        offers, buttons = "", ()
    text = "\n\n".join(filter(None, [reply.answer.text, offers, *dict.fromkeys(parts)]))
    return replace(reply, answer=replace(reply.answer, text=text), buttons=(*buttons, *reply.buttons))


async def _checked(context: TurnContext, text: str, given: Sequence[str]) -> str:
    """A stored note's addresses may be opened and cited in every thread, so even a host alone must be known."""
    text, removed = await with_known_links(context, checked(text), given)
    named = set(addresses(text)).difference(given)
    if removed or (named and named != set(await context.db.run(links.known, context.thread.key, named))):
        raise CrewError(UNKNOWN_ADDRESS)
    return checked(text)


def _offers(reply: Reply) -> str:
    parts = []
    for each in reply.proposed:
        parts += [OFFERED, f"> {escape(each.text)}"]
        replaced = (note for note in reply.notes if note.id == each.replaces)
        parts += [f"It is meant to replace note {note.id}: “{escape(note.text)}”" for note in replaced]
    return "\n\n".join(parts)


async def accept(context: TurnContext) -> Reply:
    """Only the first press that succeeds counts, and whoever made it is the note's author."""
    refuse_in_private_thread(context.thread.private)
    offered = await context.db.run(turns.get, context.thread.key, context.target or 0)
    if not (offered and offered.reply and (proposed := offered.reply.proposed)):
        raise CrewError("I no longer have that note. Add it with `/crew remember`.")
    presses = await context.db.run(turns.past, context.thread.key, ["remember"])
    if any(
        each.message.text == str(offered.id) and each.reply and each.reply.outcome == "answered" for each in presses
    ):
        await _show_stored(context, offered, offered.reply)
        raise CrewError("That button has been used. `/crew notes` lists the notes that are in force now.")
    member = await context.look_up_member(fresh=True)
    replaced = [note for note in context.snapshot.channel.notes if any(note.id == each.replaces for each in proposed)]
    for note in replaced:
        require_right(member, note, context.services.settings)

    def store(db: sa.Connection) -> list[Note]:
        turns.confirm(db, context.turn)
        written = (Note(each.text, member.id, member.name, time.time()) for each in proposed)
        return [notes.add(db, context.scope, note, [old.id for old in replaced]) for note in written]

    stored = await context.db.run(store)
    await _show_stored(context, offered, offered.reply)
    parts = [f"Stored as note {note.id} for this channel:\n\n> {escape(note.text)}" for note in stored]
    parts += [f"Note {note.id} is removed." for note in replaced]
    return Reply.plain("\n\n".join(parts) + await unaware_of_notes(context.db, context.scope))


async def _show_stored(context: TurnContext, offered: Turn, reply: Reply) -> None:
    """Edit the offer, so that it no longer says that nothing is stored, and take its button away."""
    if context.thread.platform == "terminal":  # An edit would print the whole answer again.
        return
    posted = await context.db.run(posts.of_turn, offered.id)
    outbox = Outbox(context.services, Turn(offered.id, offered.kind, offered.message), posted)
    if reply.answer.choices:
        whole = Outgoing("proposal", _offers(reply))
    else:
        others = tuple(button for button in reply.buttons if button.action != f"remember:{offered.id}")
        whole = Outgoing("answer", reply.answer.text, reply.footer, others)
    parts = outbox.platform.split(whole.text)
    for index, part in enumerate(parts):
        key, text, last = f"{whole.key} {index}", part.replace(OFFERED, STORED), index == len(parts) - 1
        if outbox.id_of(key) and (last or text != part):
            await outbox.try_send(replace(whole, key=key, text=text) if last else Outgoing(key, text), permanent=True)
