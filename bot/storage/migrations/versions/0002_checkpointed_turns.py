"""Turns resume from checkpoints, so the journal goes.

A turn in flight starts again. What its journal says of calls that needed approval becomes markers, so that none of
them is made twice, and a request that still waits is asked again.
"""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

RESULT_CHARS = 2_000
JOURNAL = sa.table("journal", sa.column("id"), sa.column("turn"), sa.column("key"), sa.column("value", sa.JSON))
MARKERS = sa.table("markers", sa.column("turn"), sa.column("key"), sa.column("text", sa.JSON))
DECISIONS = sa.table("decisions", sa.column("turn"), sa.column("key"), sa.column("approved", sa.Boolean))
POSTS = sa.table("posts", sa.column("turn"), sa.column("part", sa.Text), sa.column("provisional", sa.Boolean))


def upgrade() -> None:
    op.add_column("calls", sa.Column("key", sa.Text))
    op.drop_index("ix_calls_turn", "calls")
    op.create_index("ix_calls_turn_key", "calls", ["turn", "key"], unique=True)
    op.create_table("decisions", *_key(), sa.Column("approved", sa.Boolean, nullable=False))
    op.create_table("markers", *_key(), sa.Column("text", sa.JSON, nullable=False))
    op.drop_column("threads", "researched")  # Links are checked in every thread.
    db = op.get_bind()
    in_flight = "SELECT id, brief, reply FROM turns WHERE brief IS NOT NULL"
    for turn, brief, reply in db.execute(sa.text(in_flight)).all():
        entries = sa.select(JOURNAL.c.key, JOURNAL.c.value).filter_by(turn=turn).order_by(JOURNAL.c.id)
        journal: dict[str, Any] = dict(db.execute(entries).all())
        decided = {key: value["approved"] for key, value in journal.items() if key.startswith("approval:")}
        for key, approved in decided.items():  # Or delivery would label their requests as not decided.
            db.execute(DECISIONS.insert(), {"turn": turn, "key": key, "approved": approved})
        if reply is None:
            _restart(db, turn, json.loads(brief), _markers(journal))
            _withdraw_posts(db, turn, decided)
    op.drop_table("journal")


def _key() -> tuple[sa.Column[Any], ...]:
    turn = sa.Column("turn", sa.BigInteger, sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True)
    return turn, sa.Column("key", sa.Text, primary_key=True)


def _markers(journal: dict[str, Any]) -> dict[str, str]:
    """What became of each call that was made or denied, by the digest of its tool and arguments."""
    markers = {}
    for key, value in journal.items():
        kind, _, call = key.partition(":")
        place, _, digest = call.partition(":")
        if kind == "started":
            outcome = journal.get(f"tool:{call}", {})
            gave = outcome.get("text", outcome.get("refusal"))
            result = "Whether it took effect is unknown." if gave is None else f"It gave: {gave[:RESULT_CHARS]}"
            markers[digest] = f"{_describe(journal, place)} was made before an upgrade, and is not repeated. {result}"
        elif kind == "approval" and not value["approved"]:
            markers.setdefault(digest, f"{_describe(journal, place)} was not approved, so it did not run.")
    # The journal could hold half an emoji, which would make the brief unreadable.
    return {digest: text.encode(errors="replace").decode() for digest, text in markers.items()}


def _describe(journal: dict[str, Any], place: str) -> str:
    """A tool call's place is that of the model's reply, then its index among the reply's calls."""
    reply, _, index = place.rpartition(".")
    for key, value in journal.items():
        if key.startswith(f"model:{reply}:") and (calls := value["message"]["tool_calls"]):
            call = calls[int(index)]
            return f"The call `{call['name']} {json.dumps(call['args'], ensure_ascii=False)[:RESULT_CHARS]}`"
    return "A tool call"  # The model wrote it as text.


def _restart(db: sa.Connection, turn: int, brief: dict[str, Any], markers: dict[str, str]) -> None:
    for digest, text in markers.items():
        db.execute(MARKERS.insert(), {"turn": turn, "key": digest, "text": text})
    # The model is told as well, since it might otherwise ask for the same thing with other arguments.
    brief["remarks"] = [
        *brief.get("remarks", ()),
        *({"author": "Threadcrew", "text": text} for text in markers.values()),
    ]
    state = "CASE state WHEN 'waiting' THEN 'queued' ELSE state END"
    restart = sa.text(f"UPDATE turns SET brief = :brief, approvals = NULL, state = {state} WHERE id = :turn")
    db.execute(restart, {"turn": turn, "brief": json.dumps(brief)})


def _withdraw_posts(db: sa.Connection, turn: int, decided: dict[str, bool]) -> None:
    """Progress and undecided requests become provisional, and so are removed. A decided one shows who decided."""
    part, tickets = POSTS.c.part, (hashlib.sha256(key.encode()).hexdigest()[:12] for key in decided)
    undecided = sa.and_(part.startswith("approval "), *(~part.startswith(f"approval {each} ") for each in tickets))
    db.execute(POSTS.update().where(POSTS.c.turn == turn, part.startswith("step") | undecided).values(provisional=True))
