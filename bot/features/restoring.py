"""Going on from a restored database without doing anything twice, and without bringing back what was erased.

Erasures come from their log. Where that was lost with the machine, and for answers, the chat's history tells.
"""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from zoneinfo import ZoneInfo

import sqlalchemy as sa
import structlog

from agents.retries import retry
from bot.core.messages import Deletion, Incoming, Sent, Thread
from bot.core.platform import Refused, Throttled, Unavailable
from bot.delivery.progress import STATE_ICONS
from bot.features.forget import FORGOTTEN, erase_thread
from bot.features.memory.unpinning import unpin_deleted
from bot.features.questions import WHAT_NEXT
from bot.features.schedules import timing
from bot.services import Services
from bot.storage import deletions, erasure_log, marks, options, posts, restores, schedules, schema, threads, turns
from bot.storage.database import digest
from bot.storage.records import Turn

PAUSE_SECONDS = 3  # Between threads that nobody waits for. It leaves most of Slack's 50 calls a minute to turns.
BEFORE_AN_ANSWER = (STATE_ICONS["done"], "📎", "🗜️", "🔐")  # How steps, receipts and requests for approval begin.

log = structlog.get_logger()


async def recover(services: Services) -> None:
    """Call at each start, before any turn. It can be repeated after a crash."""
    db = services.db
    if await db.run(restores.is_copy):
        entries = await asyncio.to_thread(erasure_log.read, services.settings.threadcrew_data_dir)
        await _erase_again(services, entries)
        await db.run(_set_permissions, [entry for entry in entries if isinstance(entry, erasure_log.Permission)])
        await db.run(_skip_due_schedules, time.time())
        await db.run(restores.record, time.time())
        log.info("the database was restored from a backup", erasures=len(entries))
    vars(services.restore).update(vars(await db.run(restores.latest)))


async def settles(services: Services, turn: Turn) -> bool:
    """True if this claimed turn must not run now: it was answered already, or its thread had to be erased first."""
    restore, message = services.restore, turn.message
    earlier = message.sent_at < restore.at and not turn.reply  # The outbox reconciles a reply by itself.
    if turn.kind == "purge" or not (earlier or message.thread.key in restore.unchecked):
        return False
    answered = earlier and turn.kind in ("fire", "stop")  # They can end without a word.
    if message.thread.id:
        sent = await _history(services, message.thread)
        if await _erase_if_forgotten(services, message.thread.key, sent, turn):
            return True
        known = await services.db.run(posts.permanent, message.thread.key)
        answered |= earlier and any(_answers(each, message) for each in sent if each.id not in known)
    if answered:
        await services.drop_run(turn)
        await services.db.run(turns.finish, turn, False)
    return answered


async def check_threads(services: Services) -> None:
    """Find the forgotten threads in which nobody asks again."""
    for key in list(services.restore.unchecked):
        thread = await services.db.run(threads.place, key)
        if thread and thread.id and thread.platform in services.platforms and key in services.restore.unchecked:
            await _erase_if_forgotten(services, key, await _history(services, thread))
            await asyncio.sleep(PAUSE_SECONDS)
        elif not (thread and thread.id):
            await services.db.run(restores.note_checked, key)


async def _erase_again(services: Services, entries: Sequence[erasure_log.Entry]) -> None:
    db = services.db
    keys = await db.run(lambda db: {digest(key): key for key in db.scalars(sa.select(schema.threads.c.key))})
    pinned = await db.run(lambda db: {digest(key): key for key in db.scalars(sa.select(schema.pins.c.thread))})
    for entry in entries:
        if isinstance(entry, Deletion):
            await db.run(deletions.record, entry)
            await unpin_deleted(services, entry)
        elif isinstance(entry, erasure_log.Forgotten) and entry.until > await db.run(
            threads.forgotten_at, entry.thread
        ):
            if key := keys.get(entry.thread) or pinned.get(entry.thread):
                await erase_thread(services, key, entry.until)
            await db.run(marks.put, threads.forgotten_mark(entry.thread), entry.until)


def _set_permissions(db: sa.Connection, logged: Sequence[erasure_log.Permission]) -> None:
    """Each takes its latest value, unless the database has a later change than the log."""
    latest = {(each.workspace, each.channel, each.setting): each for each in sorted(logged, key=lambda each: each.at)}
    for place, each in latest.items():
        if each.at > options.changed_at(db, *place):
            options.change(db, each.workspace, {(each.channel, each.setting): each.value}, "A restore")


def _skip_due_schedules(db: sa.Connection, now: float) -> None:
    """They may have run since the backup, and an alert that stayed silent leaves no trace of that."""
    for schedule in schedules.due(db, now):
        schedules.move(db, schedule.id, timing.next_run(schedule.cron, ZoneInfo(schedule.zone), now))


async def _history(services: Services, thread: Thread) -> Sequence[Sent]:
    """What we posted in the time that the database lacks."""
    read = partial(services.platform(thread.key).sent, thread, services.restore.since)
    try:
        return [sent for sent in await retry(read, (Throttled, Unavailable)) if sent.at < services.restore.at]
    except Refused:
        return ()


async def _erase_if_forgotten(services: Services, key: str, sent: Sequence[Sent], claimed: Turn | None = None) -> bool:
    until = max((each.at for each in sent if each.text == FORGOTTEN and not each.unfinished), default=0)
    forgotten = until > await services.db.run(threads.forgotten_at, digest(key))
    if forgotten:
        if claimed:  # If it outlives the erasure, it must start from what is left.
            await services.db.run(turns.update, claimed, state="queued")
        await erase_thread(services, key, until)
    await services.db.run(restores.note_checked, key)
    services.restore.unchecked.discard(key)
    return forgotten


def _answers(sent: Sent, message: Incoming) -> bool:
    """Discord's history names no question for a thread's first answer, or for a scheduled one."""
    if sent.unfinished or sent.answers is not None:
        return not sent.unfinished and sent.answers == message.id
    first = message.id == message.thread.id or not message.is_written
    final = sent.text.endswith(WHAT_NEXT) or not sent.text.startswith(BEFORE_AN_ANSWER)
    return first and final and sent.at >= message.sent_at and bool(sent.text)
