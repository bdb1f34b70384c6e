"""Turning due schedules into stored turns, so that each run happens once, across restarts and replicas."""

from collections.abc import Collection
from dataclasses import replace
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from bot.core.messages import Incoming
from bot.features.schedules import timing
from bot.storage import runs, schedules, turns
from bot.storage.database import lock
from bot.storage.schedules import Schedule

CLOCK_SKEW_SECONDS = 600  # A replica whose clock is this far behind must not bring back a run that has just begun.


def queue_due(db: sa.Connection, platforms: Collection[str], now: float) -> None:
    """The next run is counted from now, so runs missed during downtime collapse into one."""
    for schedule in schedules.due(db, now):
        if schedule.channel.platform in platforms:
            schedules.move(db, schedule.id, timing.next_run(schedule.cron, ZoneInfo(schedule.zone), now))
            queue(db, schedule, f"{schedule.next_run:.0f}", now)


def queue(db: sa.Connection, schedule: Schedule, occasion: str, now: float) -> bool:
    """A schedule's runs wait in a thread of their own, which stands for the channel. False if one is under way."""
    place = replace(schedule.channel, key=f"{schedule.workspace}:schedule-{schedule.id}")
    lock(db, place.key)
    if turns.open_turns(db, place.key):
        return False
    runs.prune(db, place.key)
    turns.add_once(db, "fire", Incoming(place, f"{schedule.id}@{occasion}", schedule.owner, str(schedule.id), now))
    runs.add(db, place.key, schedule.thread)
    return True


def follow_clock(db: sa.Connection, now: float) -> None:
    """Bring forward the runs that were timed by a clock which has since been set back."""
    for number, cron, zone, next_run in schedules.timings(db):
        if next_run > timing.next_run(cron, ZoneInfo(zone), now + CLOCK_SKEW_SECONDS):
            schedules.move(db, number, timing.next_run(cron, ZoneInfo(zone), now), instead_of=next_run)
