"""Start-up: everything is built here, once, and closed in reverse."""

import asyncio
import gc
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import structlog
from langgraph.checkpoint.base import BaseCheckpointSaver

from agents.clients import load_extensions, model_names, open_clients
from agents.crew import Crew
from agents.sandbox import Sandbox
from agents.settings import reveal
from bot.core.platform import Platform
from bot.engine.catch_up import CatchUp
from bot.engine.dispatch import Dispatcher, LocalDispatcher
from bot.engine.health import serve_health
from bot.engine.housekeeping import run_housekeeping
from bot.engine.inbox import ChatInbox
from bot.engine.runner import Runner
from bot.features import restoring
from bot.services import Services
from bot.settings import Settings
from bot.storage.checkpoints import sqlite_saver
from bot.storage.database import Database, only_bot
from bot.storage.file_cache import FileCache

SUMMARY_SECONDS = 30  # How long a summary that is under way may delay the exit of a terminal chat.
COLLECTIONS = 5000, 3, 3  # Each turn leaves reference cycles, which only a full collection frees.

log = structlog.get_logger()


def chat_platforms(settings: Settings) -> list[Platform]:
    """Every platform that has tokens. The others' libraries are never imported."""
    platforms: list[Platform] = []
    if settings.has_slack:
        from bot.slack import SlackPlatform

        platforms.append(SlackPlatform(settings))
    if settings.discord_token:
        from bot.discord import DiscordPlatform

        platforms.append(DiscordPlatform(settings))
    return platforms


@asynccontextmanager
async def open_services(settings: Settings, platforms: Sequence[Platform]) -> AsyncIterator[Services]:
    folder, url = settings.threadcrew_data_dir, reveal(settings.threadcrew_database_url)
    async with AsyncExitStack() as stack:
        plugins, catalog = load_extensions(settings)
        clients = await stack.enter_async_context(open_clients(settings, plugins))
        db = await Database.open(folder, url)
        stack.push_async_callback(db.close)
        saver: BaseCheckpointSaver[Any]
        if url:
            from bot.storage.postgres import postgres_saver

            saver = await stack.enter_async_context(postgres_saver(url, db))
        else:
            saver = await stack.enter_async_context(sqlite_saver(folder))
        services = Services(
            settings=settings,
            platforms={platform.name: platform for platform in platforms},
            db=db,
            checkpoints=saver,
            file_cache=FileCache(folder / "cache", db),
            catalog=catalog,
            models=model_names(settings),
            model_costs=clients.models.sample_costs,
            crew=Crew(clients, saver),
            sandbox=clients.sandbox,
            databases=clients.databases,
        )
        stack.push_async_callback(services.background.finish)
        await restoring.recover(services)
        yield services


@asynccontextmanager
async def open_terminal(settings: Settings, *, replies: bool = True) -> AsyncIterator[Services]:
    from bot.terminal.platform import TerminalPlatform

    platform = TerminalPlatform(settings.threadcrew_data_dir / "output", replies=replies)
    async with open_services(settings, [platform]) as services:
        yield services
        await services.background.finish(SUMMARY_SECONDS)


async def serve(settings: Settings, stop: asyncio.Event) -> None:
    """Run the bot until `stop` is set, then drain. A platform that refuses us ends it at once."""
    async with AsyncExitStack() as stack:
        if not settings.threadcrew_database_url:
            stack.callback(only_bot(settings.threadcrew_data_dir).release)
        services = await stack.enter_async_context(open_services(settings, chat_platforms(settings)))
        services.crew.warm(services.catalog.load(settings.threadcrew_team))
        catch_ups = {name: CatchUp(services, platform) for name, platform in services.platforms.items()}
        runner = Runner(services, catch_ups)
        dispatcher = await _dispatcher(services, runner)
        inbox = ChatInbox(services, runner, dispatcher.wake, catch_ups)
        await stack.enter_async_context(serve_health(services, stop.is_set))
        gc.freeze()  # A full collection over the libraries' objects would stall every thread.
        gc.set_threshold(*COLLECTIONS)
        start = services.background.start
        listening = [asyncio.create_task(platform.run(inbox)) for platform in services.platforms.values()]
        for catch_up in catch_ups.values():
            start(catch_up.run(inbox))
        start(run_housekeeping(services, dispatcher, catch_ups.values()))
        start(restoring.check_threads(services))
        start(services.databases.warm())
        start(_report_sandbox(services.sandbox))
        try:
            ended, _ = await asyncio.wait([start(stop.wait()), *listening], return_when=asyncio.FIRST_COMPLETED)
            for task in ended:
                task.result()
        finally:
            log.info("draining")
            await dispatcher.drain(settings.threadcrew_drain_seconds if stop.is_set() else 0)
            await services.background.finish()
            for task in listening:
                task.cancel()
            await asyncio.wait(listening)


async def serve_until_signalled(settings: Settings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await serve(settings, stop)


async def _dispatcher(services: Services, runner: Runner) -> Dispatcher:
    if not services.db.shared:
        return LocalDispatcher(runner)
    from bot.engine.replicas import ReplicaDispatcher

    return await ReplicaDispatcher.start(services, runner)


async def _report_sandbox(sandbox: Sandbox) -> None:
    if problem := await sandbox.problem():
        log.error("code execution is off", reason=problem)
