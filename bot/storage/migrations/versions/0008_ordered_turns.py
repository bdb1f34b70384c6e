"""A thread's latest turns are found without sorting them all."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.drop_index("ix_turns_state", "turns")
    op.create_index("ix_turns_state", "turns", ["state", "thread", "sent_at", "id"])
