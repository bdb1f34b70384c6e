"""Schedules' runs: the files that they work on, and the threads that they open.

Such a thread is forgotten with the one in which its schedule was made.
"""

from dataclasses import replace

import sqlalchemy as sa

from bot.storage import files as stored_files
from bot.storage import links as known_links
from bot.storage.database import upsert
from bot.storage.files import Stored
from bot.storage.records import Turn
from bot.storage.schema import files, links, markers, posts, runs, turns
from bot.storage.threads import OPEN
from bot.storage.turns import confirm

POSTING = "posting"  # The key of the marker that holds what a run is about to post.


def add(db: sa.Connection, thread: str, home: str) -> None:
    if thread != home:
        db.execute(upsert(db, runs), {"thread": thread, "home": home})


def home_of(db: sa.Connection, thread: str) -> str | None:
    home: str | None = db.scalar(sa.select(runs.c.home).filter_by(thread=thread))
    return home


def restart(db: sa.Connection, thread: str) -> list[int]:
    """Take back the runs that have begun in this queue, or for this thread's schedules, with their files and results.

    Returns their turns. Their present holders can write nothing more.
    """
    queues = (turns.c.thread == thread) | turns.c.thread.in_(sa.select(runs.c.thread).filter_by(home=thread))
    begun = turns.update().where(queues, turns.c.kind == "fire", turns.c.state.in_(OPEN), turns.c.attempt > 0)
    taken = db.execute(begun.values(state="queued", attempt=turns.c.attempt + 1).returning(turns.c.id, turns.c.thread))
    found: dict[int, str] = dict(taken.all())
    for turn, queue in found.items():
        db.execute(markers.delete().filter_by(turn=turn, key=POSTING))
        _empty(db, queue)
    return list(found)


def of_thread(db: sa.Connection, home: str) -> list[str]:
    """The threads to erase with this one: its schedules' runs, and the runs of any schedules made in those."""
    found, latest = list[str](), [home]
    while latest := list(db.scalars(sa.select(runs.c.thread).where(runs.c.home.in_(latest)))):
        found += latest
    return found


def made_files(db: sa.Connection, thread: str) -> dict[int, str]:
    """The names of all that the team has made in the thread, by id, with those that were written again."""
    return dict(db.execute(sa.select(files.c.id, files.c.name).filter_by(thread=thread, origin="team")).all())


def lend(db: sa.Connection, file: Stored, home: str, thread: str) -> Stored:
    """The data stays with its own thread, and goes when that is forgotten."""
    name = stored_files.free_name(file.name, {each.name.casefold() for each in stored_files.listing(db, thread)})
    lent = replace(file, name=name, origin="upload", home=file.home or home)
    row = {field: getattr(lent, field) for field in ("name", "origin", "digest", "handle", "report", "home")}
    db.execute(files.insert(), row | {"thread": thread, "data": b""})
    return lent


def hand_over(db: sa.Connection, queue: str, thread: str, turn: int) -> None:
    """Move a run's files to the thread that it opened, and copy its addresses and its posting for that thread's turn.

    In a Discord DM that is the schedule's own thread, whose uploads nothing may hide.
    """
    uploads = {file.name.casefold() for file in stored_files.listing(db, thread) if file.origin == "upload"}
    for file in stored_files.listing(db, queue):
        if file.origin == "team" and file.name.casefold() in uploads:
            db.execute(files.update().filter_by(id=file.id).values(name=stored_files.free_name(file.name, uploads)))
    db.execute(
        files.update().where(files.c.thread == queue, files.c.home.is_distinct_from(thread)).values(thread=thread)
    )
    known_links.add(db, thread, set(db.scalars(sa.select(links.c.url).filter_by(thread=queue))) - {""})
    text = db.scalar(sa.select(markers.c.text).join(turns).where(turns.c.thread == queue, markers.c.key == POSTING))
    db.execute(markers.insert(), {"turn": turn, "key": POSTING, "text": text})


def posting(db: sa.Connection, turn: int) -> str:
    text: str = db.execute(sa.select(markers.c.text).filter_by(turn=turn, key=POSTING)).scalar_one()
    return text


def clear(db: sa.Connection, turn: Turn) -> None:
    """Empty a schedule's queue of data, so that no run reads another's files and a quiet check leaves no rows."""
    confirm(db, turn)
    _empty(db, turn.message.thread.key)


def _empty(db: sa.Connection, queue: str) -> None:
    for table in (files, links):
        db.execute(table.delete().filter_by(thread=queue))


def prune(db: sa.Connection, queue: str) -> None:
    """Drop the finished runs that posted nothing. An hourly alert would leave thousands a year."""
    silent = ~sa.exists().where(posts.c.turn == turns.c.id)
    db.execute(turns.delete().where(turns.c.thread == queue, turns.c.state == "done", silent))
