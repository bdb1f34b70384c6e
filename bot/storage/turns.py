"""A turn's life: queued, running (waiting while an approval is open), done."""

import time
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from bot.core.messages import Incoming
from bot.storage import posts, redelivery, threads
from bot.storage.database import lock, upsert
from bot.storage.records import Brief, Kind, Turn
from bot.storage.schema import decisions, files, markers, turns
from bot.storage.schema import threads as thread_table
from bot.storage.threads import OPEN

SUSPECT_CRASHES = 2  # From here on such turns run one at a time, so that one cannot crash the others with it.
STOPPED = "Stopped."  # The reason given when a person stops a turn.
DELETED = "Deleted."  # A turn with this reason ends without a reply.
LONGEST_TALK = 100  # Remarks passed to the team with one question.

current_turn: ContextVar[Turn] = ContextVar("current_turn")  # For writers that are not handed it: the checkpoint saver.


class LeaseLost(Exception):
    """Another replica has taken this turn over, or it was forgotten."""


class Heard(NamedTuple):
    """How far we can be sure of having all a thread's messages."""

    checked_at: float
    opened_at: float
    adopted: bool


Hold = Callable[[Turn, Heard], bool]


def _is(column: str) -> sa.ColumnElement[bool]:
    return turns.c[column] == sa.bindparam(f"_{column}")


def _in(*states: str) -> sa.ColumnElement[bool]:
    return turns.c.state.in_([sa.literal_column(f"'{state}'") for state in states])


# Statements on every turn's path are built once: building one costs more than running it.
_TURN = sa.select(*(turns.c[name] for name in Turn.__annotations__ if name in turns.c))
_IN_ORDER = (turns.c.sent_at, turns.c.id)
_SEEN = sa.select(turns.c.id).where(_is("thread"), _is("message_id"))
_LOAD = sa.select(
    sa.func.count().filter(_is("thread")),
    sa.func.count().filter(_is("person")),
    sa.func.count().filter(_is("thread"), _in("queued", "running"), turns.c.stop_reason.is_(None)),
).where(_in(*OPEN))
_HEARD = sa.func.coalesce(thread_table.c.checked_at, 0), thread_table.c.opened_at, thread_table.c.adopted
_NEXT = (
    _TURN.add_columns(turns.c.state, *_HEARD)
    .select_from(turns.join(thread_table))
    .where(_is("thread"), _in("queued", "running"))
    .order_by(turns.c.state.desc(), *_IN_ORDER)
    .limit(1)
)
_REMARKS = (
    sa.select(turns.c.message).where(_is("thread"), _in("noted")).order_by(turns.c.sent_at.desc()).limit(LONGEST_TALK)
)
_OWNED = turns.update().where(_is("id"), _is("attempt"))
_CLEAR = [table.delete().where(table.c.turn == sa.bindparam("turn")) for table in (decisions, markers)]


def seen(db: sa.Connection, message: Incoming) -> bool:
    return db.scalar(_SEEN, {"_thread": message.thread.key, "_message_id": message.id}) is not None


def load(db: sa.Connection, message: Incoming) -> tuple[int, int, int]:
    """Open turns in the message's thread, open turns of its author, and turns that it would have to wait for."""
    in_thread, by_person, ahead = db.execute(_LOAD, {"_thread": message.thread.key, "_person": message.author}).one()
    return in_thread, by_person, ahead


def add(db: sa.Connection, kind: Kind, message: Incoming, state: str = "queued") -> Turn:
    now = time.time()
    row = {"thread": message.thread.key, "message_id": message.id, "person": message.author, "message": message}
    added = db.execute(
        turns.insert(), row | {"kind": kind, "state": state, "sent_at": message.sent_at, "created_at": now}
    )
    assert added.inserted_primary_key
    return Turn(added.inserted_primary_key[0], kind, message, created_at=now)


def add_once(db: sa.Connection, kind: Kind, message: Incoming, state: str = "queued") -> None:
    """Store a turn of our own making, unless it is there already."""
    lock(db, message.thread.key)
    if not threads.find(db, message.thread.key):
        threads.add(db, message)
    if not seen(db, message):
        add(db, kind, message, state)


def get(db: sa.Connection, thread: str, turn: int) -> Turn | None:
    row = db.execute(_TURN.where(turns.c.id == turn, turns.c.thread == thread)).first()
    return Turn(*row) if row else None


def by_message(db: sa.Connection, message: Incoming) -> Turn | None:
    row = db.execute(_TURN.where(turns.c.thread == message.thread.key, turns.c.message_id == message.id)).first()
    return Turn(*row) if row else None


def heard(db: sa.Connection, thread: str) -> Heard | None:
    row = db.execute(sa.select(*_HEARD).where(thread_table.c.key == thread)).first()
    return Heard(*row) if row else None


def claim(
    db: sa.Connection, thread: str, hold: Hold | None, suspects: bool
) -> Turn | Literal["suspect", "held"] | None:
    """Take the thread's next turn. One found running has lost its process."""
    lock(db, thread)
    row = db.execute(_NEXT, {"_thread": thread}).first()
    if not row:
        return None
    turn = Turn(*row[: -1 - len(_HEARD)])
    if hold and hold(turn, Heard(*row[-len(_HEARD) :])):
        return "held"
    attempt, crashes = turn.attempt + 1, turn.crashes + (row.state == "running")
    held_back = crashes >= SUSPECT_CRASHES and not suspects
    update(db, turn, state="queued" if held_back else "running", attempt=attempt, crashes=crashes)
    if held_back:
        return "suspect"
    decided, marked = (_by_key(db, table, turn.id) if turn.attempt else {} for table in (decisions, markers))
    return replace(turn, attempt=attempt, crashes=crashes, decisions=decided, markers=marked)


def _by_key(db: sa.Connection, table: sa.Table, turn: int) -> dict[str, Any]:
    return {key: value for _, key, value in db.execute(table.select().where(table.c.turn == turn))}


def update(db: sa.Connection, turn: Turn, /, **values: object) -> None:
    """Every write for a running turn goes through here first, which proves that it is still ours."""
    if not db.execute(_OWNED, {"_id": turn.id, "_attempt": turn.attempt, **values}).rowcount:
        raise LeaseLost


def confirm(db: sa.Connection, turn: Turn) -> None:
    update(db, turn, attempt=turn.attempt)


def remove(db: sa.Connection, turn: Turn) -> None:
    db.execute(turns.delete().filter_by(id=turn.id))


def mark(db: sa.Connection, turn: Turn, key: str, text: str) -> None:
    confirm(db, turn)
    db.execute(upsert(db, markers), {"turn": turn.id, "key": key, "text": text})


def remarks(db: sa.Connection, thread: str) -> list[Incoming]:
    """What people have said to each other since the team was last asked, oldest first."""
    return list(db.scalars(_REMARKS, {"_thread": thread}))[::-1]


def talkers(db: sa.Connection, thread: str) -> set[str]:
    """Who has spoken to a colleague since the last question was put to us."""
    if not (said := [remark for remark in remarks(db, thread) if remark.author]):
        return set()
    asked = db.scalar(
        sa.select(sa.func.max(turns.c.sent_at)).where(turns.c.thread == thread, turns.c.kind == "question")
    )
    return {remark.author for remark in said if remark.sent_at > (asked or 0)}


def begin(db: sa.Connection, turn: Turn, brief: Brief, had_remarks: bool) -> None:
    """Fix a question's terms. The remarks before it are now part of them."""
    update(db, turn, brief=brief)
    key = turn.message.thread.key
    threads.note_question(db, key, turn.message.author)
    if had_remarks:
        earlier = (turns.c.thread == key, _in("noted"), turns.c.sent_at <= turn.message.sent_at)
        db.execute(turns.update().where(*earlier).values(state="done"))


def finish(db: sa.Connection, turn: Turn, had_files: bool, unrecorded: Iterable[posts.Post] = ()) -> None:
    update(db, turn, state="done", brief=None, approvals=None)
    for post in unrecorded:
        posts.put(db, post)
    for clear in _CLEAR:
        db.execute(clear, {"turn": turn.id})
    if had_files and not redelivery.is_pending(db, turn.message.thread.key):
        db.execute(files.delete().where(files.c.thread == turn.message.thread.key, files.c.origin == "reply"))


def park(db: sa.Connection, turn: Turn, expires_at: float) -> None:
    """Let a turn wait for its approvals, unless they were decided, or it was stopped, while they were being posted."""
    lock(db, turn.message.thread.key)
    update(db, turn, state="waiting", expires_at=expires_at)
    _release(db, turn.id)


def decide(db: sa.Connection, turn: Turn, key: str, approved: bool) -> bool:
    """Record a decision. False if there was one already, or the turn is over."""
    lock(db, turn.message.thread.key)
    if not db.scalar(sa.select(turns.c.id).where(turns.c.id == turn.id, _in(*OPEN), turns.c.stop_reason.is_(None))):
        return False
    entry = {"turn": turn.id, "key": key, "approved": approved}
    first = db.scalar(upsert(db, decisions).returning(decisions.c.key), entry) is not None
    _release(db, turn.id)
    return first


def _release(db: sa.Connection, turn: int) -> None:
    row = db.execute(sa.select(turns.c.approvals, turns.c.stop_reason).where(turns.c.id == turn)).one()
    decided = _by_key(db, decisions, turn)
    if row.stop_reason or all(approval.key in decided for approval in row.approvals or ()):
        db.execute(turns.update().where(turns.c.id == turn, _in("waiting")).values(state="queued"))


def current(db: sa.Connection, thread: str, before: float) -> Turn | None:
    """The turn that `stop` means: the one running, else the oldest open one."""
    query = _TURN.where(turns.c.thread == thread, _in(*OPEN), turns.c.sent_at <= before, turns.c.stop_reason.is_(None))
    row = db.execute(query.order_by(turns.c.state != "running", *_IN_ORDER).limit(1)).first()
    return Turn(*row) if row else None


def request_stop(db: sa.Connection, thread: str, turn: int) -> bool:
    lock(db, thread)
    target = (turns.c.id == turn, turns.c.thread == thread, _in(*OPEN), turns.c.reply.is_(None))
    reason = sa.func.coalesce(turns.c.stop_reason, STOPPED)
    if not db.execute(turns.update().where(*target).values(stop_reason=reason)).rowcount:
        return False
    _release(db, turn)
    return True


def expire(db: sa.Connection, reason: str) -> None:
    overdue = turns.update().where(_in("waiting"), turns.c.expires_at < time.time())
    db.execute(overdue.values(state="queued", stop_reason=reason))


def standing(db: sa.Connection, ids: Collection[int]) -> dict[int, tuple[int, str | None]]:
    """Each turn's present attempt and stop reason."""
    rows = db.execute(sa.select(turns.c.id, turns.c.attempt, turns.c.stop_reason).where(turns.c.id.in_(ids)))
    return {row.id: (row.attempt, row.stop_reason) for row in rows}


def unfinished(db: sa.Connection, platforms: Collection[str]) -> list[str]:
    """The thread of each turn that should be running."""
    query = sa.select(turns.c.thread).join(thread_table).where(_in("queued", "running"))
    return list(db.scalars(query.where(thread_table.c.platform.in_(platforms)).order_by(turns.c.id)))


def open_turns(db: sa.Connection, thread: str) -> list[Turn]:
    return [Turn(*row) for row in db.execute(_TURN.where(turns.c.thread == thread, _in(*OPEN)))]


def waiting(db: sa.Connection, thread: str) -> list[Turn]:
    """The turns that wait for an approval, with the decisions made so far."""
    found = [Turn(*row) for row in db.execute(_TURN.where(turns.c.thread == thread, _in("waiting")))]
    return [replace(turn, decisions=_by_key(db, decisions, turn.id)) for turn in found]


def has_asked(db: sa.Connection, thread: str, person: str) -> bool:
    mine = sa.exists().where(turns.c.thread == thread, turns.c.person == person, turns.c.kind != "note")
    return bool(db.scalar(sa.select(mine)))


def past(db: sa.Connection, thread: str, kinds: Collection[Kind], limit: int | None = None) -> list[Turn]:
    """The thread's latest finished turns of these kinds, oldest first."""
    query = _TURN.where(turns.c.thread == thread, _in("done"), turns.c.kind.in_(kinds))
    rows = db.execute(query.order_by(turns.c.sent_at.desc(), turns.c.id.desc()).limit(limit))
    return [Turn(*row) for row in rows][::-1]


def messages(db: sa.Connection, thread: str) -> list[Incoming]:
    """All that we hold of what people said in the thread, oldest first."""
    said = sa.select(turns.c.message).where(turns.c.thread == thread, turns.c.kind.in_(("question", "note")))
    return list(db.scalars(said.order_by(*_IN_ORDER)))


def of_thread(db: sa.Connection, thread: str) -> list[Turn]:
    return [Turn(*row) for row in db.execute(_TURN.where(turns.c.thread == thread).order_by(*_IN_ORDER))]


def answered_from_pins(db: sa.Connection, person: str, limit: int) -> list[Turn]:
    """The person's latest turns whose replies used a pinned file."""
    used = sa.cast(turns.c.reply, sa.Text).contains('"pins":[')
    query = _TURN.where(turns.c.person == person, used).order_by(turns.c.id.desc()).limit(limit)
    return [Turn(*row) for row in db.execute(query)]
