"""Writes a small installation in today's format: `python -m tests.storage.fill FOLDER`, once for each new format."""

import asyncio
import sys
import tempfile
from contextlib import asynccontextmanager, chdir
from pathlib import Path
from unittest.mock import patch

from bot.app import open_services
from bot.storage.backup import back_up
from bot.terminal.platform import TerminalPlatform
from bot.terminal.session import Session
from tests.fakes import script
from tests.world import World


@asynccontextmanager
async def terminal(world, thread="kept"):
    async def decline(offer):
        return False

    platform = TerminalPlatform(world.data / "output", replies=False, progress=False)
    async with open_services(world.settings, [platform]) as services:
        yield Session(services, thread, decline)


async def fill(target):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), patch.object(Path, "absolute", lambda path: path):
        Path("sales.csv").write_text("a;b\nx;1,5\ny;2,5\n")
        async with World(folder, "slack") as world:
            await world.start()
            await world.follow_up(await world.ask(script.CAPITAL), 'schedule "0 9 1 1 *"')
            await world.stop()
            async with terminal(world) as session:
                await session.command("set progress compact")
                await session.say(script.UK_CHART)
                await session.say(script.total_of("b", "sales.csv", chart=True), [Path("sales.csv")])
            await back_up(world.settings, target)


if __name__ == "__main__":
    asyncio.run(fill(Path(sys.argv[1]).absolute()))
