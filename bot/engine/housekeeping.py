"""Periodic tasks. Each is idempotent, so all replicas may run it at once."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Iterable

import structlog

from bot.delivery.outbox import remove
from bot.engine.catch_up import CatchUp
from bot.engine.dispatch import Dispatcher
from bot.features.approvals import EXPIRED
from bot.features.forget import forget
from bot.features.schedules.queueing import follow_clock, queue_due
from bot.services import Services
from bot.storage import blobs, deletions, marks, posts, redelivery, threads, turns

OFTEN_SECONDS = 1
SELDOM_SECONDS = 60

log = structlog.get_logger()


async def run_housekeeping(services: Services, dispatcher: Dispatcher, catch_ups: Iterable[CatchUp]) -> None:
    db, platforms = services.db, list(services.platforms)
    dropped: dict[str, float] = {}

    async def start_what_is_due() -> None:
        await db.run(turns.expire, EXPIRED)
        await db.run(queue_due, platforms, time.time())
        await db.run(redelivery.queue_due, time.time())
        unfinished = await db.run(turns.unfinished, platforms)
        services.metrics.queue.set(len(unfinished))
        await dispatcher.ensure_running(unfinished)

    async def retime_schedules() -> None:
        await db.run(follow_clock, time.time())

    async def remove_stale_progress() -> None:
        for thread, post in await db.run(posts.stale, platforms):
            await remove(services, thread, post)

    async def drop_changed_members() -> None:
        nonlocal dropped
        changed = (db.shared and await db.run(marks.get, marks.CHANGED_MEMBERS)) or {}
        for name, _ in changed.items() - dropped.items():
            platform, _, person = name.partition(":")
            if platform in platforms:
                services.platforms[platform].drop_member(person)
        dropped = changed

    async def forget_idle_threads() -> None:
        if days := services.settings.threadcrew_retention_days:
            for thread, last in (await db.run(threads.idle, time.time() - days * 24 * 3600)).items():
                await forget(services, thread, math.nextafter(last, math.inf))

    async def expire_tombstones() -> None:
        await db.run(marks.expire, deletions.TOMBSTONE, time.time() - deletions.TOMBSTONE_SECONDS)

    async def sweep_blobs() -> None:
        await blobs.sweep(db)

    await asyncio.gather(
        _every(OFTEN_SECONDS, start_what_is_due),
        _every(OFTEN_SECONDS, remove_stale_progress),
        _every(OFTEN_SECONDS, drop_changed_members),
        _every(OFTEN_SECONDS, services.file_cache.free_full_disk),
        _every(SELDOM_SECONDS / 6, retime_schedules),
        _every(SELDOM_SECONDS / 6, sweep_blobs),
        _every(SELDOM_SECONDS, expire_tombstones),
        _every(SELDOM_SECONDS, forget_idle_threads),
        _every(SELDOM_SECONDS, services.file_cache.sweep),
        *(_every(SELDOM_SECONDS / 6, catch_up.advance_watermark) for catch_up in catch_ups),
    )


async def _every(seconds: float, task: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await task()
        except Exception as error:
            log.warning("a periodic task failed", task=task.__name__, exc_info=error)
        await asyncio.sleep(seconds)
