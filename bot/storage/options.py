"""What admins have set from chat, and the history of it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

import sqlalchemy as sa

from bot.storage.database import lock
from bot.storage.schema import changes, options


@dataclass(frozen=True)
class Change:
    channel: str  # Empty for the whole workspace.
    name: str
    old: str | None  # None: not set here.
    new: str | None
    author: str
    at: float
    undoable: bool = True
    command: str | None = None  # Set when an `undo` made it.


_CHANGES = sa.select(*(changes.c[name] for name in Change.__annotations__)).order_by(changes.c.id.desc())
_IN_FORCE = sa.select(options.c.channel, options.c.name, options.c.value).where(
    options.c.workspace == sa.bindparam("workspace"),
    sa.or_(options.c.channel == "", options.c.channel == sa.bindparam("channel")),
)


def in_force(db: sa.Connection, workspace: str, channel: str) -> tuple[dict[str, str], dict[str, str]]:
    """The channel's own values, and the workspace's."""
    rows = db.execute(_IN_FORCE, {"workspace": workspace, "channel": channel}).all()
    return {r.name: r.value for r in rows if r.channel}, {r.name: r.value for r in rows if not r.channel}


def change(db: sa.Connection, workspace: str, values: Mapping[tuple[str, str], str | None], author: str) -> None:
    """Set values by channel and name. Setting what is already so leaves no trace."""
    lock(db, workspace)
    for (channel, name), new in values.items():
        old = db.scalar(sa.select(options.c.value).where(*_at(workspace, channel, name)))
        if old != new:
            _apply(db, workspace, Change(channel, name, old, new, author, time.time()))


def undo(db: sa.Connection, workspace: str, author: str, command: str) -> Change | None:
    """Take back the latest change that still stands. Repeating a `command` takes back nothing more."""
    lock(db, workspace)
    ours = _CHANGES.where(changes.c.workspace == workspace).limit(1)
    if command and (repeat := db.execute(ours.where(changes.c.command == command)).first()):
        return Change(*repeat)
    row = db.execute(ours.add_columns(changes.c.id).where(changes.c.undoable)).first()
    if not row:
        return None
    db.execute(changes.update().where(changes.c.id == row.id).values(undoable=False))
    last = Change(*row[:-1])
    back = replace(last, old=last.new, new=last.old, author=author, at=time.time(), undoable=False, command=command)
    _apply(db, workspace, back)
    return back


def history(db: sa.Connection, workspace: str, limit: int) -> list[Change]:
    return [Change(*row) for row in db.execute(_CHANGES.where(changes.c.workspace == workspace).limit(limit))]


def changed_at(db: sa.Connection, workspace: str, channel: str, name: str) -> float:
    latest = sa.select(sa.func.max(changes.c.at)).filter_by(workspace=workspace, channel=channel, name=name)
    return db.scalar(latest) or 0


def _at(workspace: str, channel: str, name: str) -> tuple[sa.ColumnElement[bool], ...]:
    return options.c.workspace == workspace, options.c.channel == channel, options.c.name == name


def _apply(db: sa.Connection, workspace: str, change: Change) -> None:
    db.execute(options.delete().where(*_at(workspace, change.channel, change.name)))
    if change.new is not None:
        row = {"workspace": workspace, "channel": change.channel, "name": change.name, "value": change.new}
        db.execute(options.insert(), row)
    db.execute(changes.insert(), {"workspace": workspace, **vars(change)})
