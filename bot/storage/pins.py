"""Uploads that are kept for a whole channel.

A pin refers to the upload, so its bytes and its parsed form exist once. It takes the bytes over only when retention
erases their thread.
"""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from bot.storage.database import lock
from bot.storage.files import Stored
from bot.storage.records import FormerPin, Pin, Scope
from bot.storage.schema import files, former_pins, pins, threads

_PINS = sa.select(pins.c.id, pins.c.pin, pins.c.workspace, pins.c.channel).order_by(pins.c.id)


def lock_scope(db: sa.Connection, scope: Scope) -> list[Pin]:
    """The channel's pins, which no other transaction changes until this one ends."""
    lock(db, f"pins {scope}")
    return [pin for _, pin in where(db, pins.c.workspace == scope.workspace, pins.c.channel == scope.channel)]


def of_thread(db: sa.Connection, thread: str) -> list[tuple[Scope, Pin]]:
    """Those that were uploaded in this thread."""
    return where(db, pins.c.thread == thread)


def of_channel(db: sa.Connection, channel: str) -> list[tuple[Scope, Pin]]:
    return where(db, pins.c.channel == channel)


def of_message(db: sa.Connection, platform: str, message: str) -> list[tuple[Scope, Pin]]:
    """Those that came with a message of this id. On Slack, another channel's message can have the same."""
    return where(db, pins.c.message == message, pins.c.thread.startswith(f"{platform}:"))


def where(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[tuple[Scope, Pin]]:
    rows = db.execute(_PINS.where(*conditions))
    return [(Scope(row.workspace, row.channel), replace(row.pin, id=row.id)) for row in rows]


def add(db: sa.Connection, scope: Scope, pin: Pin) -> Pin:
    added = db.execute(pins.insert().returning(pins.c.id), scope._asdict() | _row(pin))
    return replace(pin, id=added.scalar_one())


def supersede(db: sa.Connection, scope: Scope, old: Pin, new: Pin) -> Pin:
    """The new file keeps the old one's id, so whatever used the old one goes on with it."""
    new = replace(new, id=old.id)
    retire(db, scope, FormerPin(old, "replaced"))
    db.execute(pins.update().filter_by(id=old.id).values(_row(new)))
    return new


def retire(db: sa.Connection, scope: Scope, former: FormerPin) -> None:
    """A replacement outdates every upload of the file in the channel; a deletion, only its own and the lent copies."""
    former = replace(former, pin=replace(former.pin, report=None))
    copies = sa.select(files.c.id, threads.c.place).join(threads)
    copies = copies.where(files.c.digest == former.pin.digest, files.c.origin == "upload")
    if former.reason == "deleted":
        copies = copies.where(sa.func.coalesce(files.c.home, files.c.thread) == former.pin.thread)
    for file, place in db.execute(copies).all():
        if Scope.of(place.workspace, place.channel) == scope:
            db.execute(former_pins.delete().filter_by(file=file))
            db.execute(former_pins.insert(), {"file": file, "former": former})


def remove(db: sa.Connection, pin: Pin) -> bool:
    """False if it is gone, or is another file by now."""
    return bool(db.execute(pins.delete().filter_by(id=pin.id, digest=pin.digest)).rowcount)


def _row(pin: Pin) -> dict[str, object]:
    return {"thread": pin.thread, "message": pin.message, "digest": pin.digest, "pin": pin, "data": None}


def with_pins(own: Sequence[Stored], pinned: Sequence[Pin]) -> list[Stored]:
    """A thread's files, after the channel's pins.

    Its own file hides a pin of the same name or content. A file that a schedule lent gives way to the pin that was
    made from it, so that runs follow the pin's replacements.
    """
    followed = {pin.digest for pin in pinned}
    own = [file for file in own if not (file.withheld or (file.home and file.digest in followed))]
    names, digests = {file.name.casefold() for file in own}, {file.digest for file in own if file.origin == "upload"}
    shown = (pin for pin in pinned if pin.name.casefold() not in names and pin.digest not in digests)
    return [*map(as_file, shown), *own]


def as_file(pin: Pin) -> Stored:
    return Stored(0, pin.name, "upload", pin.digest, None, pin.report, pin.thread, pin=pin)
