"""Turns resume from checkpoints, so the journal goes.

A turn in flight starts again. What its journal says of calls that needed approval becomes markers, so that none of
them is made twice, and a request that still waits is asked again.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

RESULT_CHARS = 2_000
JOURNAL = sa.table("journal", sa.column("turn"), sa.column("key"), sa.column("value", sa.JSON))


def upgrade() -> None:
    op.add_column("calls", sa.Column("key", sa.Text))
    op.drop_index("ix_calls_turn", "calls")
    op.create_index("ix_calls_turn_key", "calls", ["turn", "key"], unique=True)
    op.create_table("decisions", *_key(), sa.Column("approved", sa.Boolean, nullable=False))
    op.create_table("markers", *_key(), sa.Column("text", sa.JSON, nullable=False))
    db = op.get_bind()
    in_flight = "SELECT id, brief FROM turns WHERE brief IS NOT NULL AND reply IS NULL"
    for turn, brief in db.execute(sa.text(in_flight)).all():
        _restart(db, turn, json.loads(brief))
    op.drop_table("journal")


def _key() -> tuple[sa.Column[Any], ...]:
    turn = sa.Column("turn", sa.BigInteger, sa.ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True)
    return turn, sa.Column("key", sa.Text, primary_key=True)


def _restart(db: sa.Connection, turn: int, brief: dict[str, Any]) -> None:
    journal: dict[str, Any] = dict(db.execute(sa.select(JOURNAL.c.key, JOURNAL.c.value).filter_by(turn=turn)).all())
    markers = {}
    for key, value in journal.items():
        kind, _, call = key.partition(":")
        place, _, digest = call.partition(":")
        if kind == "started":
            outcome = journal.get(f"tool:{call}", {})
            gave = outcome.get("text") or outcome.get("refusal")
            result = f"It gave: {gave[:RESULT_CHARS]}" if gave else "Whether it took effect is unknown."
            markers[digest] = f"{_describe(journal, place)} was made before an upgrade, and is not repeated. {result}"
        elif kind == "approval" and not value["approved"]:
            markers.setdefault(digest, f"{_describe(journal, place)} was not approved, so it did not run.")
    table = sa.table("markers", sa.column("turn"), sa.column("key"), sa.column("text", sa.JSON))
    for digest, text in markers.items():
        db.execute(table.insert(), {"turn": turn, "key": digest, "text": text})
    # The model is told as well, since it might otherwise ask for the same thing with other arguments.
    brief["remarks"] = [
        *brief.get("remarks", ()),
        *({"author": "Threadcrew", "text": text} for text in markers.values()),
    ]
    values = {"turn": turn, "brief": json.dumps(brief), "yes": True}
    state = "CASE state WHEN 'waiting' THEN 'queued' ELSE state END"
    db.execute(sa.text(f"UPDATE turns SET brief = :brief, approvals = NULL, state = {state} WHERE id = :turn"), values)
    # Its progress, and requests whose buttons no longer work, are removed like any provisional message.
    stale = "part LIKE 'step%' OR part LIKE 'approval %'"
    db.execute(sa.text(f"UPDATE posts SET provisional = :yes WHERE turn = :turn AND ({stale})"), values)


def _describe(journal: dict[str, Any], place: str) -> str:
    """A tool call's place is that of the model's reply, then its index among the reply's calls."""
    reply, _, index = place.rpartition(".")
    for key, value in journal.items():
        if key.startswith(f"model:{reply}:"):
            call = value["message"]["tool_calls"][int(index)]
            return f"The call `{call['name']} {json.dumps(call['args'], ensure_ascii=False)[:RESULT_CHARS]}`"
    return "This call"
