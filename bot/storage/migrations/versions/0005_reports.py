"""Schedules that keep code, and the threads of their runs."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# A schedule's turns wait in a thread of their own, whose "root" posts opened the threads of its runs.
OPENED = """
SELECT run.thread, run.message FROM turns fire
JOIN posts ON posts.turn = fire.id AND posts.part = 'root'
JOIN turns run ON run.message_id = posts.message_id AND run.person = fire.person
WHERE fire.thread = :queue"""


def upgrade() -> None:
    op.add_column("schedules", sa.Column("through", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("schedules", sa.Column("program", sa.Text))
    op.add_column("schedules", sa.Column("state", sa.Text, nullable=False, server_default="{}"))
    runs = op.create_table(
        "runs",
        sa.Column("thread", sa.Text, sa.ForeignKey("threads.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("home", sa.Text, nullable=False, index=True),
    )
    db = op.get_bind()
    homes = dict(db.execute(sa.text("SELECT thread, home FROM files WHERE home IS NOT NULL")).all())
    for schedule in db.execute(sa.text("SELECT id, thread, workspace, channel FROM schedules")).all():
        for thread, message in db.execute(sa.text(OPENED), {"queue": f"{schedule.workspace}:schedule-{schedule.id}"}):
            if json.loads(message)["thread"]["channel"] == json.loads(schedule.channel)["channel"]:
                homes[thread] = schedule.thread
    op.bulk_insert(runs, [{"thread": thread, "home": home} for thread, home in homes.items() if thread != home])
