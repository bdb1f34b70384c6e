"""Notes and pinned files."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _create(
        "notes",
        sa.Column("note", sa.Text, nullable=False),
        sa.Column("removed_by", sa.Text),
        sa.Column("removed_at", sa.Double),
    )
    _create(
        "pins",
        sa.Column("thread", sa.Text, nullable=False, index=True),
        sa.Column("message", sa.Text, nullable=False, index=True),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("pin", sa.Text, nullable=False),
        sa.Column("data", sa.LargeBinary),
    )
    op.create_table(
        "former_pins",
        sa.Column("file", sa.BigInteger, sa.ForeignKey("files.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("former", sa.Text, nullable=False),
    )
    op.add_column("turns", sa.Column("deletion", sa.Text))
    op.create_index("ix_turns_message_id", "turns", ["message_id"])


def _create(table: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        table,
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("workspace", sa.Text, nullable=False),
        sa.Column("channel", sa.Text, nullable=False),
        *columns,
        sqlite_autoincrement=True,
    )
    op.create_index(f"ix_{table}_scope", table, ["workspace", "channel"])
