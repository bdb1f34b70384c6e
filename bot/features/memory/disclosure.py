"""What a reply says of the notes and pins that it rests on."""

from collections.abc import Sequence
from dataclasses import replace

from agents import turn
from bot.features.memory.notes import in_force
from bot.features.memory.wording import note_line, pin_label
from bot.storage import pins, turns
from bot.storage.files import Stored
from bot.storage.records import ANSWERING, FormerPin, Note, Pin, Reply
from bot.turn import TurnContext


def for_team(note: Note) -> turn.Note:
    return turn.Note(note.id, note.text, note.author_name, note.everywhere)


async def used_pins(context: TurnContext, pinned: Sequence[Stored], answer: turn.Answer) -> tuple[Pin, ...]:
    """Those that it read, and those behind the earlier answers whose figures or files it used."""
    used = [replace(file.pin, report=None) for file in pinned if file.pin and file.name in answer.files_read]
    own = [file for file in context.snapshot.files if not file.home]
    pending, seen, earlier = [answer], set[int](), None
    while pending:
        current = pending.pop()
        read = [file for file in own if file.name in current.files_read]
        used += [file.former.pin for file in read if file.former]
        derived = {file.id for file in read if file.origin == "team"}
        if earlier is None and (derived or current.recalled):
            earlier = await context.db.run(turns.past, context.thread.key, ANSWERING)
        for past in earlier or ():
            if past.reply and past.id not in seen:
                made = {file for work in past.reply.answer.work for file in work.files}
                if past.id in current.recalled or made & derived:
                    seen.add(past.id)
                    used += past.reply.pins
                    pending.append(past.reply.answer)
    return tuple({pin.digest: pin for pin in used}.values())


def seen_pins(pinned: Sequence[Stored], answer: turn.Answer) -> tuple[Pin, ...]:
    seen = {*answer.files_seen, *answer.repeats} - answer.files_read
    return tuple(replace(file.pin, report=None) for file in pinned if file.pin and file.name in seen)


def name_pins(context: TurnContext, used: Sequence[Pin]) -> list[str]:
    """The pins that were used and what has become of them, then the data that a schedule's run has lost."""
    settings, pinned = context.services.settings, context.snapshot.channel.pins
    current = [pin_label(pin, settings) for pin in used if any(each.digest == pin.digest for each in pinned)]
    lines = [f"📌 From the pinned file{'s' * (len(current) > 1)} {', '.join(current)}."] if current else []
    for pin in used:
        if all(each.digest != pin.digest for each in pinned):
            successor = next((each for each in pinned if each.id == pin.id), None)
            fate = (
                f"has since been replaced by {pin_label(successor, settings)}" if successor else "is no longer pinned"
            )
            lines.append(f"⚠️ From {pin_label(pin, settings)}, which {fate}.")
    for file in context.snapshot.files:
        if file.home and file.former and not _has_successor(context, file, file.former):
            fate = (
                "was deleted" if file.former.reason == "deleted" else "was replaced by a file that is no longer pinned"
            )
            lines.append(
                f"⚠️ This schedule's data is gone: {pin_label(file.former.pin, settings)} {fate}. "
                "Pin a file in its place, or pause the schedule with `/crew schedules`."
            )
    return lines


def _has_successor(context: TurnContext, file: Stored, former: FormerPin) -> bool:
    """Whether a pin, or a later upload, has taken its place."""
    pinned, likeness = context.snapshot.channel.pins, former.likeness or file.likeness
    later = (each for each in context.snapshot.files if each.id > file.id and each.origin == "upload")
    candidates = [*map(pins.as_file, pinned), *(each for each in later if not each.withheld)]
    return any(pin.id == former.pin.id for pin in pinned) or any(each.likeness & set(likeness) for each in candidates)


def count_notes(notes: Sequence[Note]) -> list[str]:
    return [f"{len(notes)} note{'s' * (len(notes) > 1)} in force"] if notes else []


async def with_visible_notes(context: TurnContext, reply: Reply) -> Reply:
    """The reply without the words of any note that may not be shown now: the channel may have been shared since."""
    shown = (await in_force(context, reply.notes)).notes
    hidden = {for_team(note).label for note in reply.notes if note not in shown}
    traces = tuple(replace(trace, passage="") if trace.ref in hidden else trace for trace in reply.answer.traces)
    return replace(reply, notes=shown, answer=replace(reply.answer, traces=traces))


def list_notes(context: TurnContext, notes: Sequence[Note]) -> list[str]:
    lines = "\n".join(note_line(note, context.services.settings) for note in notes)
    return ["**Notes in force**", lines] if notes else []


def pins_to_export(context: TurnContext, replies: Sequence[Reply]) -> tuple[list[Stored], str]:
    """The pinned files that the replies used, and a sentence on those that the thread can no longer open."""
    used = {pin.digest: pin for reply in replies for pin in reply.pins}
    held = {(file.name, file.digest) for file in (*context.pinned, *context.snapshot.files) if not file.withheld}
    gone = [pin_label(pin, context.services.settings) for pin in used.values() if (pin.name, pin.digest) not in held]
    warning = f" It lacks {', '.join(gone)}, since replaced or removed, so those cells will not give the same results."
    return [file for file in context.pinned if file.digest in used], warning if gone else ""
