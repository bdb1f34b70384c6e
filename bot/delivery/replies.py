"""Sending a final reply: its text in parts that fit, then its files."""

import asyncio

import structlog

from agents.files import NewFile
from agents.spreadsheets import escape_formulas
from agents.tasks import cancel_and_wait
from bot.core.messages import Button, Outgoing
from bot.core.platform import PlatformError, Refused, Unavailable
from bot.delivery.outbox import Outbox
from bot.markdown import escape
from bot.storage import files
from bot.storage.records import Reply

UPLOAD_SECONDS = 2  # The thread's next turn waits this long for an upload, which is then tried again later.
POLL_SECONDS = 0.5  # How often a slow upload looks for such a turn.
LATE_UPLOAD_SECONDS = 3600  # Past this, a file would surprise more than help.
LONG_TEXT = 4000  # Longer text is split off the event loop.
LATE = "Uploads are slow or failing just now. I will keep trying to attach what belongs to this answer."

log = structlog.get_logger()


async def deliver(outbox: Outbox, reply: Reply, draft: str) -> None:
    """`draft` names the streamed message that the answer replaces."""
    try:
        # A draft is not rewritten into a failure: it is deleted, so that its reader notices.
        over = draft if reply.outcome in ("answered", "partial") else None
        await send_text(outbox, "answer", reply.answer.text, reply.footer, reply.buttons, over=over)
    except Refused as refusal:
        await outbox.send(Outgoing("undelivered", f"I could not post my answer. {refusal}"))
    if reply.answer.files:
        for index, file in enumerate(await outbox.services.db.run(files.read, outbox.thread.key, reply.answer.files)):
            safe = file if file.alt else await asyncio.to_thread(escape_formulas, file)
            await _send_file(outbox, f"file {index}", safe)


async def send_text(
    outbox: Outbox, name: str, text: str, footer: str = "", buttons: tuple[Button, ...] = (), over: str | None = None
) -> None:
    """The footer and the buttons go on the last part."""
    split = outbox.platform.split
    parts = (await asyncio.to_thread(split, text) if len(text) > LONG_TEXT else split(text)) or ["…"]
    for index, part in enumerate(parts):
        ending = (footer, buttons) if index == len(parts) - 1 else ("", ())
        await outbox.send(Outgoing(f"{name} {index}", part, *ending), over=None if index else over)


async def _send_file(outbox: Outbox, part: str, file: NewFile) -> None:
    limit = outbox.platform.max_file_bytes
    if outbox.id_of(f"{part} failed"):
        return
    if len(file.data) > limit:
        cause = f"It is too large: {len(file.data) / 2**20:.1f} MB, and the limit here is {limit / 2**20:.0f} MB."
        cause += " Ask for a smaller extract."
    else:
        try:
            await _upload(outbox, Outgoing(part, file=file), 0 if outbox.id_of("late") else UPLOAD_SECONDS)
            return
        except PlatformError as error:
            log.warning("a file was not delivered", exc_info=error)
            if isinstance(error, Unavailable) and await outbox.postpone(LATE_UPLOAD_SECONDS):
                await outbox.send(Outgoing("late", LATE))
                return
            cause = str(error)
    await outbox.send(Outgoing(f"{part} failed", f"I could not attach {escape(file.name)}. {cause}"))


async def _upload(outbox: Outbox, message: Outgoing, seconds: float) -> None:
    """Failures are retried for `seconds`. A call that is slow or throttled goes on for as long as nobody waits."""
    sending = asyncio.create_task(outbox.send(message, seconds=seconds))
    try:
        await asyncio.wait([sending], timeout=max(seconds, POLL_SECONDS))
        while not sending.done() and not await outbox.is_holding_up():
            await asyncio.wait([sending], timeout=POLL_SECONDS)
    finally:
        await cancel_and_wait(sending)
    if sending.cancelled():
        raise Unavailable("The upload took too long.")
    sending.result()
