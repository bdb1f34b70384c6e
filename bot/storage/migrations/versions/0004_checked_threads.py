"""When each thread was last compared with its platform, and indexes by which a deleted message is found."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("threads", sa.Column("checked_at", sa.Double))
    op.create_index("ix_posts_message_id", "posts", ["message_id"])
    op.create_index("ix_links_digest", "links", ["digest"])
