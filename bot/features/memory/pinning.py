"""`pin`, and the buttons under a receipt that pin its files or put one in the place of an older export."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from agents.errors import CrewError
from agents.text import shorten
from bot.core.messages import Button, Incoming
from bot.core.platform import PlatformError
from bot.features.memory.privacy import refuse_in_private_thread
from bot.features.memory.unpinning import erase_copies
from bot.features.memory.wording import pin_label
from bot.features.uploads import sources
from bot.markdown import escape
from bot.storage import files, pins, turns
from bot.storage.files import Stored
from bot.storage.records import Pin, Reply
from bot.turn import TurnContext

MAX_PINS = 50  # In one channel. Every question's prompt names them all.
MAX_OFFERS = 3  # Of replacements under one message, which has room for five buttons.
HISTORY_SECONDS = 5
NOTHING = "This thread has no upload to pin. Attach a file here, then say `pin`."


def offer(context: TurnContext, arrived: Sequence[Stored]) -> tuple[str, tuple[Button, ...]]:
    """What to add to the receipt of these files, and its buttons."""
    pinned = context.snapshot.channel.pins
    new = [file for file in arrived if not file.home and all(pin.digest != file.digest for pin in pinned)]
    if not new:
        return "", ()
    text, buttons = _replacements(context, new, pinned)
    ids = [file.id for file in new]
    return text, (*buttons, Button("Pin", f"pin:{min(ids)}-{max(ids)}"))


async def pin(context: TurnContext) -> Reply:
    """A file that may be a newer export is pinned beside the old one, unless it also has its name."""
    refuse_in_private_thread(context.thread.private)
    first, dash, last = context.turn.message.text.partition("-")  # A button's range of ids. The word has none.
    uploads = [file for file in _uploads(context) if not dash or int(first) <= file.id <= int(last)]
    if not uploads:
        return Reply.plain(NOTHING)
    wanted = await _as_pins(context, uploads)

    def store(db: sa.Connection) -> tuple[list[Pin], list[Pin], list[Pin]]:
        turns.confirm(db, context.turn)
        before = pins.lock_scope(db, context.scope)
        held, replaced = {each.name.casefold(): each for each in before}, []
        for file, new in zip(uploads, wanted, strict=True):
            if any(each.digest == new.digest for each in held.values()):
                continue
            old = held.get(new.name.casefold())
            if old and pins.as_file(old).columns == file.columns and old.uploaded_at <= new.uploaded_at:
                held[new.name.casefold()] = pins.supersede(db, old, new)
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
    ours = [by_digest[file.digest] for file in uploads if file.digest in by_digest]
    labels = ", ".join(dict.fromkeys(pin_label(each, settings) for each in ours))
    lines = [f"📌 Pinned for this channel: {labels}. Later threads here need no upload; `/crew files` lists them."]
    lines += [f"It replaces {pin_label(old, settings)}." for old in replaced]
    added = [file for file in uploads if all(old.digest != file.digest for old in others)]
    newest = max(each.uploaded_at for each in ours)
    text, buttons = _replacements(context, added, [old for old in others if old.uploaded_at < newest])
    return Reply.plain("\n".join(lines) + text, buttons=buttons)


async def replace_pin(context: TurnContext) -> Reply:
    refuse_in_private_thread(context.thread.private)
    file_id, _, old_digest = context.turn.message.text.partition(":")
    file = next((file for file in _uploads(context) if str(file.id) == file_id), None)
    if not file:
        raise CrewError("I no longer have that file. Upload it again.")
    [wanted] = await _as_pins(context, [file])

    def store(db: sa.Connection) -> tuple[Pin | None, Pin]:
        turns.confirm(db, context.turn)
        held = pins.lock_scope(db, context.scope)
        old, same = (next((each for each in held if each.digest == d), None) for d in (old_digest, file.digest))
        if not old:
            if same:
                return None, same
            raise CrewError("The file that this was to replace is no longer pinned. Say `pin` to pin this one.")
        if same:
            pins.remove(db, same)
        taken = {each.name.casefold() for each in held if each not in (old, same)}
        return old, pins.supersede(db, old, replace(wanted, name=files.free_name(wanted.name, taken)))

    old, new = await context.db.run(store)
    await erase_copies(context.services, [old] if old else [])
    settings = context.services.settings
    instead = f", in place of {pin_label(old, settings)}" if old else ""
    return Reply.plain(f"📌 Pinned for this channel: {pin_label(new, settings)}{instead}.")


def _replacements(context: TurnContext, new: Sequence[Stored], pinned: Sequence[Pin]) -> tuple[str, tuple[Button, ...]]:
    """Each pin that has the columns of exactly one new file. Of several such files, none is plainly its successor."""
    lines, buttons = [], []
    for old in reversed(pinned):
        columns = pins.as_file(old).columns
        alike = [file for file in new if columns and file.columns == columns]
        if len(alike) == 1:
            name, label = escape(alike[0].name), pin_label(old, context.services.settings)
            lines.append(f"\n📌 **{name}** has the same columns as the pinned {label}, and can replace it.")
            buttons.append(Button(shorten(f"Replace {old.name}", 75), f"repin:{alike[0].id}:{old.digest}"))
    return "".join(lines[:MAX_OFFERS]), tuple(buttons[:MAX_OFFERS])


def _uploads(context: TurnContext) -> list[Stored]:
    """Not what a schedule lent, which is another thread's."""
    return [file for file in context.snapshot.files if file.origin == "upload" and not file.home]


async def _as_pins(context: TurnContext, uploads: Sequence[Stored]) -> list[Pin]:
    """Each with the message that brought it: that gives its date, and deleting it removes the pin."""
    said = await context.db.run(turns.messages, context.thread.key)
    if context.snapshot.known.adopted:  # Files from before we were called came from the thread's history.
        with contextlib.suppress(PlatformError):
            said += await context.outbox.call_with_retries(
                "history", lambda: context.platform.history(context.thread), HISTORY_SECONDS
            )
    origins: dict[str | None, tuple[Incoming, str]] = {}
    for message in reversed(said):
        for index, source in enumerate(sources.of_message(context, message, asking=True)):
            origins[source.handle] = message, message.attachments[index].name if source.kind == "attachment" else ""
    found, member = [], context.member
    for file in uploads:
        # What a tool fetched came with no message. It is no older than the thread.
        new = Pin(file.name, file.digest, context.thread.key, context.snapshot.known.opened_at, member.id, member.name)
        if file.handle in origins:
            message, attachment = origins[file.handle]
            new = replace(new, uploaded_at=message.sent_at, message=message.id, attachment=attachment)
        found.append(replace(new, report=file.report))
    return found
