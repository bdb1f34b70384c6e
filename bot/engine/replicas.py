"""Dispatching threads to the runner across replicas, through procrastinate. Needs the `postgres` extra."""

import asyncio
import contextlib
from collections.abc import Collection
from typing import Self

import procrastinate
import sqlalchemy as sa
import structlog
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Status
from procrastinate.schema import SchemaManager

from agents.tasks import Background
from bot.engine.runner import MAX_RUNNING, Runner
from bot.services import Services
from bot.storage import redelivery
from bot.storage.database import lock
from bot.storage.postgres import Saver

STOP_POLL_SECONDS = 0.3  # So that `stop` through another replica takes well under a second.
POLL_SECONDS = 1  # Notifications wake workers at once; this covers the ones that are lost.

log = structlog.get_logger()


class ReplicaDispatcher:
    """A job means "run this thread's next turn", and holds the thread's lock. Turns themselves are in our tables."""

    def __init__(self, services: Services, runner: Runner) -> None:
        self._services = services
        self._runner = runner
        self._takeover_seconds = services.settings.threadcrew_takeover_seconds
        self._app = procrastinate.App(connector=procrastinate.PsycopgConnector())
        self._tasks = Background()

        @self._app.task(name="run_next")
        async def run_next(thread: str) -> None:
            await runner.run_next(thread)
            if job := asyncio.current_task():
                services.background.start(self._wake_after(job, thread))

        self._task = run_next

    @classmethod
    async def start(cls, services: Services, runner: Runner) -> Self:
        self = cls(services, runner)
        assert isinstance(services.checkpoints, Saver)
        await services.db.run(_install)
        await self._app.open_async(services.checkpoints.pool)
        self._tasks.start(self._work())
        services.background.start(self._poll_stops())
        return self

    async def wake(self, thread: str) -> None:
        with contextlib.suppress(ConnectorException):  # The turn is stored, so `ensure_running` finds it.
            job = self._task.configure(lock=thread, queue=thread.partition(":")[0])
            await job.defer_async(thread=thread)

    async def ensure_running(self, threads: Collection[str]) -> None:
        jobs = self._app.job_manager
        for stalled in await jobs.get_stalled_jobs(seconds_since_heartbeat=self._takeover_seconds):
            # Replaced rather than reused: a replica that was only paused will still report this job as finished,
            # which would release the thread's lock from under its successor.
            with contextlib.suppress(ConnectorException):
                await jobs.finish_job(stalled, Status.FAILED, delete_job=True)
                await self.wake(str(stalled.lock))
        locks = {job.lock for job in await jobs.list_jobs_async() if job.status in ("todo", "doing")}
        for thread in set(threads) - locks:
            await self.wake(thread)

    async def drain(self, seconds: float) -> None:
        await self._tasks.finish()

    async def _wake_after(self, job: asyncio.Task[object], thread: str) -> None:
        """No worker is notified when a job gives up its lock, so the next in that thread would wait for a poll."""
        await asyncio.wait([job])
        if await self._services.db.run(redelivery.has_waiting, thread):
            await self.wake(thread)

    async def _work(self) -> None:
        while True:  # A worker ends when it loses the database.
            try:
                await self._app.run_worker_async(
                    queues=list(self._services.platforms),
                    concurrency=5 * MAX_RUNNING,  # The runner has its own limit, which waiting replies are outside.
                    delete_jobs="always",
                    install_signal_handlers=False,
                    fetch_job_polling_interval=POLL_SECONDS,
                    update_heartbeat_interval=self._takeover_seconds / 5,
                    stalled_worker_timeout=24 * 3600,
                    # A stopping worker sends no heartbeats, so it must finish before its jobs count as stalled.
                    shutdown_graceful_timeout=min(
                        self._services.settings.threadcrew_drain_seconds, self._takeover_seconds * 0.7
                    ),
                )
            except Exception as error:
                log.warning("the worker lost the database", exc_info=error)
            if (task := asyncio.current_task()) and task.cancelling():
                return
            await asyncio.sleep(POLL_SECONDS)

    async def _poll_stops(self) -> None:
        while True:
            await asyncio.sleep(STOP_POLL_SECONDS)
            await asyncio.wait([self._services.background.start(self._runner.poll_stops())])


def _install(db: sa.Connection) -> None:
    lock(db, "migrations")
    if not sa.inspect(db).has_table("procrastinate_jobs"):
        db.connection.cursor().execute(SchemaManager.get_schema())
