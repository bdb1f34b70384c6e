"""Which of a thread's uploads can be pinned, and as what."""

from collections.abc import Sequence
from dataclasses import replace

from agents.files import NewFile
from bot.core.messages import Incoming
from bot.features.uploads import sources
from bot.markdown import escape
from bot.storage import files
from bot.storage.files import Stored
from bot.storage.records import Pin
from bot.turn import TurnContext

REASONS = {
    "replaced": "a newer file has replaced it",
    "deleted": "its upload was deleted",
    "lost": "I cannot find the message that brought it",
}


def uploads(context: TurnContext) -> list[Stored]:
    """Not what a schedule lent, which is another thread's."""
    return [file for file in context.snapshot.files if file.origin == "upload" and not (file.home or file.withheld)]


async def as_pins(context: TurnContext, wanted: Sequence[Stored]) -> tuple[list[tuple[Stored, Pin]], list[str]]:
    """The files that can be pinned, each with its pin, and a sentence on each of the others."""
    origins = await _origins(context)
    found, skipped, member = [], [], context.member
    for file in wanted:
        # What a tool fetched came with no message. It is no older than the thread.
        new = Pin(file.name, file.digest, context.thread.key, context.snapshot.known.opened_at, member.id, member.name)
        reason: str = file.former.reason if file.former else ""
        if file.handle in origins:
            message, attachment = origins[file.handle]
            new = replace(new, uploaded_at=message.sent_at, message=message.id, attachment=attachment)
        elif not reason and context.snapshot.known.adopted and not await _from_tool(context, file):
            reason = "lost"
        if reason:
            skipped.append(f"I did not pin **{escape(file.name)}**: {REASONS[reason]}. To pin it, upload it again.")
        else:
            found.append((file, replace(new, report=file.report)))
    return found, skipped


async def _origins(context: TurnContext) -> dict[str | None, tuple[Incoming, str]]:
    """By handle, the first message that brought a file, and its name there."""
    origins = dict[str | None, tuple[Incoming, str]]()
    for message in await context.all_messages():
        for index, source in enumerate(sources.of_message(context, message, asking=True)):
            attachment = message.attachments[index].name if source.kind == "attachment" else ""
            origins.setdefault(source.handle, (message, attachment))
    return origins


async def _from_tool(context: TurnContext, file: Stored) -> bool:
    data = await context.db.run(files.content, context.thread.key, file)
    return sources.of_tool(context, NewFile(file.name, data)).handle == file.handle
