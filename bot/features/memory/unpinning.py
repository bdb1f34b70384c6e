"""Removing pins, and telling the owners of the schedules that used them."""

import time
from collections.abc import Collection, Iterable, Sequence

import sqlalchemy as sa

from bot.core.messages import Deletion, Incoming
from bot.features.schedules.source import is_alert
from bot.markdown import escape
from bot.services import Services
from bot.storage import deletions, erasing, pins, schedules, threads, turns
from bot.storage.records import FormerPin, Pin, Reply, Scope
from bot.storage.schedules import Schedule
from bot.turn import TurnContext

SEARCHED_TURNS = 1_000  # Of a schedule's owner, for answers that used the pin. Ten hourly schedules make 240 a day.


async def unpin_deleted(services: Services, deletion: Deletion, kept: Collection[str] | None = None) -> set[str]:
    """Returns the other threads that have answers to erase. `kept` names the attachments that an edit has left."""

    def find(db: sa.Connection) -> list[tuple[Scope, Pin]]:
        if not deletion.message:
            return pins.of_thread(db, deletion.thread) if deletion.thread else pins.of_channel(db, deletion.channel)
        found = [*pins.of_message(db, deletion.platform, deletion.message), *pins.of_thread(db, deletion.thread)]
        # A link or a pasted table, which is no attachment, goes only with its whole message.
        taken = (each for each in found if kept is None or each[1].attachment not in ("", *kept))
        return [(scope, pin) for scope, pin in taken if deletion.channel in ("", scope.channel)]

    found = await services.db.run(find)
    citing = [await services.db.run(erasing.withdraw_pinned, pin.thread, [pin.digest]) for _, pin in found]
    await unpin(services, found, forgotten=deletion.thread, deleted=True)
    return set().union(*citing)


async def unpin(
    services: Services, found: Sequence[tuple[Scope, Pin]], *, forgotten: str = "", deleted: bool = False
) -> None:
    """The schedules of the `forgotten` thread are about to go too, so nobody is told of them."""

    def remove(db: sa.Connection) -> None:
        for scope, pin in found:
            if pins.remove(db, pin):
                if deleted:
                    pins.retire(db, scope, FormerPin(pin, "deleted"))
                    deletions.withdraw(db, erasing.running_in(db, scope) - {pin.thread}, pin.digest)
                    erasing.redact_names(db, scope, {pin.digest: pin.name})
                for schedule in schedules.of_workspace(db, scope.workspace):
                    if schedule.channel.channel == scope.channel and schedule.thread != forgotten:
                        _notify(db, schedule, pin, "a deleted file" if deleted else f"**{escape(pin.name)}**")

    if found:
        await services.db.run(remove)
        await erase_copies(services, (pin for _, pin in found))


async def erase_copies(services: Services, gone: Iterable[Pin]) -> None:
    """A former pin may have been the last holder of its file. Whatever is still held is copied out again when used."""
    for thread in {pin.thread for pin in gone}:
        if await services.db.run(threads.find, thread):  # Its purge may have come first, and spared the pin's copies.
            await services.db.run(threads.prune_copies, thread)
            await services.file_cache.prune(thread)
        else:
            await services.db.run(threads.expire_copies, thread)
            await services.file_cache.drop(thread)
        await services.db.scrub()


def _notify(db: sa.Connection, schedule: Schedule, pin: Pin, name: str) -> None:
    """If its runs or its own thread used the pin, queue a turn in that thread, which the owner follows.

    An alert says so itself, once, at its next check.
    """
    used = any(
        turn.message.thread.key == schedule.thread or turn.message.text == schedule.question
        for turn in turns.answered_from_pins(db, schedule.owner, SEARCHED_TURNS)
        if turn.reply and any(each.id == pin.id for each in turn.reply.pins)
    )
    if used and not is_alert(schedule.program) and (place := threads.place(db, schedule.thread)):
        text = f"your schedule {schedule.id} used {name}, which is no longer pinned"
        turns.add_once(
            db, "pin removed", Incoming(place, f"pin {pin.id} {schedule.id}", schedule.owner, text, time.time())
        )


async def tell_owner(context: TurnContext) -> Reply:
    owner = await context.look_up_member()
    return Reply.plain(
        f"⚠️ {escape(owner.name)}, {context.turn.message.text}. "
        "Pin a file in its place, or pause the schedule with `/crew schedules`."
    )
