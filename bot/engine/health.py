"""`/healthz`, `/readyz` and `/metrics`."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from sqlalchemy.exc import DBAPIError

from agents.settings import SettingsError
from bot.services import Services
from bot.storage import disk, marks
from bot.storage.database import StorageError

DEFAULT_PORT = 9464
DATABASE_SECONDS = 2

log = structlog.get_logger()


@asynccontextmanager
async def serve_health(services: Services, draining: Callable[[], bool]) -> AsyncIterator[None]:
    """A port that is in use is an error only if the operator chose it."""

    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        parts = {name: platform.ready for name, platform in services.platforms.items()}
        parts |= {"database": await _database_takes_writes(services), "accepting": not draining()}
        folders = services.settings.threadcrew_data_dir, Path(tempfile.gettempdir())
        parts["disk"] = min(map(disk.free_bytes, folders)) >= disk.FULL_BYTES
        return web.json_response(parts, status=200 if all(parts.values()) else 503)

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(services.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    host, chosen = services.settings.threadcrew_health_host, services.settings.threadcrew_health_port
    try:
        try:
            await web.TCPSite(runner, host, DEFAULT_PORT if chosen is None else chosen).start()
            log.info("health endpoints are up", host=host, port=runner.addresses[0][1])
        except OSError as error:
            if chosen is not None:
                raise SettingsError(f"THREADCREW_HEALTH_PORT: cannot listen there ({error.strerror}).") from error
            log.warning("health endpoints are off: set THREADCREW_HEALTH_PORT to a free port", taken=DEFAULT_PORT)
        yield
    finally:
        await runner.cleanup()


async def _database_takes_writes(services: Services) -> bool:
    try:
        async with asyncio.timeout(DATABASE_SECONDS):
            await services.db.run(marks.put, "probed", time.time())
    except (StorageError, DBAPIError, TimeoutError):
        return False
    return True
