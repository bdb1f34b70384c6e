"""What one process shares between its turns. `bot.app` builds it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from agents.catalog import Catalog
from agents.crew import Crew, run_id
from agents.databases import Databases
from agents.fairness import FairGate
from agents.sandbox import Sandbox
from agents.tasks import Background
from bot.core.metrics import Metrics
from bot.core.options import Options
from bot.core.platform import Platform
from bot.core.rate_limits import RateLimiter
from bot.settings import Settings
from bot.storage import checkpoints, options
from bot.storage.database import Database
from bot.storage.file_cache import FileCache
from bot.storage.records import Turn
from bot.storage.restores import Restore

# Messages whose files are being fetched, read and stored. The bot holds those in memory meanwhile.
MAX_INTAKES, MAX_INTAKES_PER_PERSON = 12, 2


@dataclass(frozen=True)
class Services:
    settings: Settings
    platforms: Mapping[str, Platform]
    db: Database
    checkpoints: BaseCheckpointSaver[Any]
    file_cache: FileCache
    catalog: Catalog
    models: tuple[str, ...]  # Those that the operator defined, the default first.
    model_costs: Callable[[], Awaitable[Mapping[str, float | None]]]  # Of a small call to each; None if unknown.
    crew: Crew
    sandbox: Sandbox
    databases: Databases  # The company's, which the team queries. The bot's own is `db`.
    rate_limiter: RateLimiter = field(default_factory=RateLimiter)
    intakes: FairGate = field(default_factory=lambda: FairGate(MAX_INTAKES, each=MAX_INTAKES_PER_PERSON, shown=True))
    restore: Restore = field(default_factory=Restore)
    metrics: Metrics = field(default_factory=Metrics)
    background: Background = field(default_factory=Background)

    def platform(self, key: str) -> Platform:
        """The platform of a thread's key or a workspace."""
        return self.platforms[key.partition(":")[0]]

    async def options(self, workspace: str, channel: str) -> Options:
        return Options(self.settings, *await self.db.run(options.in_force, workspace, channel))

    async def drop_run(self, turn: Turn) -> None:
        """Delete the checkpoints of a turn that will not be resumed."""
        await self.checkpoints.adelete_thread(run_id(turn.message.thread.key, turn.id))

    async def flush(self) -> None:
        """Before we tell anyone anything, so that a power cut cannot undo it. They are told even if the disk fails."""
        if isinstance(self.checkpoints, checkpoints.Saver):
            await self.db.flush()
            await self.checkpoints.flusher.flush()

    async def scrub(self) -> None:
        """Empty SQLite's logs, which still hold the pages of what was erased."""
        await self.db.scrub()
        if isinstance(self.checkpoints, checkpoints.Saver):
            await self.checkpoints.scrub()

    def today(self) -> date:
        """The day that budgets are counted in."""
        return datetime.now(self.settings.threadcrew_timezone).date()
