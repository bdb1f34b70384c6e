"""Large files in pieces. Those that are stored already stay in their rows."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("file", sa.BigInteger, sa.ForeignKey("files.id", ondelete="CASCADE"), index=True),
        sa.Column("turn", sa.BigInteger, sa.ForeignKey("turns.id", ondelete="CASCADE"), index=True),
        sa.Column("attempt", sa.Integer),
        sa.Column("size", sa.BigInteger, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "pieces",
        sa.Column("blob", sa.BigInteger, sa.ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
