"""All that is stored for a channel: its settings, notes and pins. Every turn reads it, so it is one statement."""

from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter

from bot.storage.records import Note, Pin, Scope
from bot.storage.schema import notes, options, pins


@dataclass(frozen=True)
class Channel:
    options: tuple[dict[str, str], dict[str, str]]  # Its own values, and the workspace's.
    notes: list[Note]  # With the workspace's, whether or not they may be shown there. Oldest first.
    pins: list[Pin]


def _rows(table: sa.Table, key: sa.Column[Any], value: sa.Column[Any], channel: str) -> sa.Select[str, str, str, str]:
    source = sa.literal_column(f"'{table.name}'", sa.Text)
    columns = source, table.c.channel, sa.cast(key, sa.Text), sa.cast(value, sa.Text)
    here = sa.or_(table.c.channel == "", table.c.channel == sa.bindparam(channel))
    return sa.select(*columns).where(table.c.workspace == sa.bindparam("workspace"), here)


_ALL = sa.union_all(
    _rows(options, options.c.name, options.c.value, "channel"),
    _rows(notes, notes.c.id, notes.c.note, "scope").where(notes.c.removed_at.is_(None)),
    _rows(pins, pins.c.id, pins.c.pin, "scope"),
)
_NOTE, _PIN = TypeAdapter(Note), TypeAdapter(Pin)


def read(db: sa.Connection, workspace: str, channel: str) -> Channel:
    found = Channel(({}, {}), [], [])
    place = {"workspace": workspace, "channel": channel, "scope": Scope.of(workspace, channel).channel}
    for table, own, key, value in db.execute(_ALL, place):
        if table == options.name:
            found.options[0 if own else 1][key] = value
        elif table == notes.name:
            found.notes.append(replace(_NOTE.validate_json(value), id=int(key)))
        else:
            found.pins.append(replace(_PIN.validate_json(value), id=int(key)))
    found.notes.sort(key=lambda note: note.id)
    found.pins.sort(key=lambda pin: (pin.uploaded_at, pin.id))
    return found
