"""`pin`, and the buttons under a receipt that pin its files or put one in the place of an older export."""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from agents.errors import CrewError
from agents.text import shorten
from bot.core.messages import Button
from bot.features.memory import candidates
from bot.features.memory.privacy import refuse_in_private_thread
from bot.features.memory.unpinning import erase_copies
from bot.features.memory.wording import pin_label
from bot.markdown import escape
from bot.storage import files, pins, turns
from bot.storage.files import Stored
from bot.storage.records import Pin, Reply
from bot.turn import TurnContext

MAX_PINS = 50  # In one channel. Every question's prompt names them all.
MAX_OFFERS = 3  # Of replacements under one message, which has room for five buttons.
NOTHING = "This thread has no upload to pin. Attach a file here, then say `pin`."


def offer(context: TurnContext, arrived: Sequence[Stored]) -> tuple[str, tuple[Button, ...]]:
    """What to add to the receipt of these files, and its buttons."""
    pinned = context.snapshot.channel.pins
    new = [file for file in arrived if not (file.home or file.former or any(p.digest == file.digest for p in pinned))]
    if not new:
        return "", ()
    text, buttons = _replacements(context, [(file, context.turn.message.sent_at) for file in new], pinned)
    ids = [file.id for file in new]
    return text, (*buttons, Button("Pin", f"pin:{min(ids)}-{max(ids)}"))


async def pin(context: TurnContext) -> Reply:
    """A file that may be a newer export is pinned beside the old one, unless it has its name and columns."""
    refuse_in_private_thread(context.thread.private)
    first, dash, last = context.turn.message.text.partition("-")  # A button's range of ids. The word has none.
    uploads = [file for file in candidates.uploads(context) if not dash or int(first) <= file.id <= int(last)]
    if not uploads:
        return Reply.plain(NOTHING)
    wanted, skipped = await candidates.as_pins(context, uploads)
    if not wanted:
        return Reply.plain("\n".join(skipped))

    def store(db: sa.Connection) -> tuple[list[Pin], list[Pin], list[Pin]]:
        turns.confirm(db, context.turn)
        before = pins.lock_scope(db, context.scope)
        held, replaced = {each.name.casefold(): each for each in before}, []
        for file, new in wanted:
            if any(each.digest == new.digest for each in held.values()):
                continue
            old = held.get(new.name.casefold())
            if old and _same_columns(old, file) and old.uploaded_at <= new.uploaded_at:
                held[new.name.casefold()] = pins.supersede(db, context.scope, old, new)
                replaced.append(old)
            else:
                new = replace(new, name=files.free_name(new.name, held))
                held[new.name.casefold()] = pins.add(db, context.scope, new)
        if len(held) > MAX_PINS:
            raise CrewError(
                f"Nothing was pinned. That would make {len(held):,} files, and the limit for a channel is {MAX_PINS}. "
                "Remove some with `/crew files`."
            )
        return list(held.values()), [each for each in before if each not in replaced], replaced

    now, others, replaced = await context.db.run(store)
    await erase_copies(context.services, replaced)
    settings, by_digest = context.services.settings, {each.digest: each for each in now}
    ours = [by_digest[file.digest] for file, _ in wanted if file.digest in by_digest]
    labels = ", ".join(dict.fromkeys(pin_label(each, settings) for each in ours))
    lines = [f"📌 Pinned for this channel: {labels}. Later threads here need no upload; `/crew files` lists them."]
    lines += [f"It replaces {pin_label(old, settings)}." for old in replaced]
    added = [(file, new.uploaded_at) for file, new in wanted if all(old.digest != file.digest for old in others)]
    text, buttons = _replacements(context, added, others)
    return Reply.plain("\n".join([*lines, *skipped]) + text, buttons=buttons)


async def replace_pin(context: TurnContext) -> Reply:
    refuse_in_private_thread(context.thread.private)
    file_id, _, old_digest = context.turn.message.text.partition(":")
    file = next((file for file in candidates.uploads(context) if str(file.id) == file_id), None)
    if not file:
        raise CrewError("I no longer have that file. Upload it again.")
    found, skipped = await candidates.as_pins(context, [file])
    if skipped:
        return Reply.plain(skipped[0])
    [(_, wanted)] = found

    def store(db: sa.Connection) -> tuple[Pin | None, Pin]:
        turns.confirm(db, context.turn)
        held = pins.lock_scope(db, context.scope)
        old, same = (next((each for each in held if each.digest == d), None) for d in (old_digest, file.digest))
        if not old:
            if same:
                return None, same
            raise CrewError("The file that this was to replace is no longer pinned. Say `pin` to pin this one.")
        if old.uploaded_at > wanted.uploaded_at:
            raise CrewError(f"Nothing was replaced: **{escape(file.name)}** was uploaded before the pinned file.")
        if same:
            pins.remove(db, same)
        taken = {each.name.casefold() for each in held if each not in (old, same)}
        return old, pins.supersede(db, context.scope, old, replace(wanted, name=files.free_name(wanted.name, taken)))

    old, new = await context.db.run(store)
    await erase_copies(context.services, [old] if old else [])
    settings = context.services.settings
    instead = f", in place of {pin_label(old, settings)}" if old else ""
    return Reply.plain(f"📌 Pinned for this channel: {pin_label(new, settings)}{instead}.")


def _replacements(
    context: TurnContext, new: Sequence[tuple[Stored, float]], pinned: Sequence[Pin]
) -> tuple[str, tuple[Button, ...]]:
    """Each pin that exactly one later file resembles. `new` has each file with the time of its upload."""
    lines, buttons = [], []
    for old in reversed(pinned):
        alike = [file for file, uploaded_at in new if old.uploaded_at < uploaded_at and _resembles(old, file)]
        if len(alike) == 1:
            name, label = escape(alike[0].name), pin_label(old, context.services.settings)
            shared = "columns" if alike[0].columns else "name"
            lines.append(f"\n📌 **{name}** has the same {shared} as the pinned {label}, and can replace it.")
            buttons.append(Button(shorten(f"Replace {old.name}", 75), f"repin:{alike[0].id}:{old.digest}"))
    return "".join(lines[:MAX_OFFERS]), tuple(buttons[:MAX_OFFERS])


def _same_columns(old: Pin, file: Stored) -> bool:
    return bool(file.columns) and file.columns == pins.as_file(old).columns


def _resembles(old: Pin, file: Stored) -> bool:
    """A document or a picture has only its name to go by."""
    if file.columns or pins.as_file(old).columns:
        return _same_columns(old, file)
    return file.name.casefold() == old.name.casefold()
