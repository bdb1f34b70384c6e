"""Replies that are delivered later."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("turns", sa.Column("redeliver_at", sa.Double))
    op.create_index("ix_turns_redeliver_at", "turns", ["redeliver_at"])
