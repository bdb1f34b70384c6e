"""What a reply says of the notes and pins that it rests on."""

from collections.abc import Sequence
from dataclasses import replace

from agents import turn
from bot.features.memory.notes import in_force
from bot.features.memory.wording import note_line, pin_label
from bot.storage.files import Stored
from bot.storage.records import Note, Pin, Reply
from bot.turn import TurnContext


def for_team(note: Note) -> turn.Note:
    return turn.Note(note.id, note.text, note.author_name, note.everywhere)


def used_pins(pinned: Sequence[Stored], answer: turn.Answer) -> tuple[Pin, ...]:
    """Those that code or a tool opened, and those whose description gave a figure."""
    names = {name for work in answer.work if work.ok for name in work.opened}
    names |= {trace.ref for trace in answer.traces if trace.kind == "file"}
    names |= {name for trace in answer.traces if trace.kind == "picture" for name in trace.ref.split(", ")}
    return tuple(replace(file.pin, report=None, supersedes=()) for file in pinned if file.pin and file.name in names)


def name_pins(context: TurnContext, used: Sequence[Pin]) -> list[str]:
    labels = ", ".join(pin_label(pin, context.services.settings) for pin in used)
    return [f"📌 From the pinned file{'s' * (len(used) > 1)} {labels}."] if used else []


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
    held = {(file.name, file.digest) for file in (*context.pinned, *context.snapshot.files)}
    gone = [pin_label(pin, context.services.settings) for pin in used.values() if (pin.name, pin.digest) not in held]
    warning = f" It lacks {', '.join(gone)}, since replaced or removed, so those cells will not give the same results."
    return [file for file in context.pinned if file.digest in used], warning if gone else ""
