"""`make demo`: the real bot, sandbox and database among the test stand-ins. It needs no account."""

import argparse
import asyncio
import os
import sys
import tempfile
import textwrap
from pathlib import Path

from bot.core import logs
from bot.settings import Settings
from tests.fakes import script, shop
from tests.world import CHATS, ROOT, World

CHARTS = ROOT / "build" / "demo"
NOTICE = """\
The model and the web search here are SCRIPTED, and {platform} is a stand-in on this machine. The figures are test data.
The bot, its team, its sandbox and its databases are real: the code really runs, queries and draws the charts.
So this shows how the bot works, and nothing about how well a real model answers."""
QUESTIONS = (script.HELLO, script.SQUARE_ROOT, script.CAPITAL, script.AVERAGE, script.KOREA_CHART, script.UK_CHART)


async def play(platform, folder, charts):
    """Returns the paths of the charts."""
    print(NOTICE.format(platform=platform.title()), flush=True)
    saved = []

    def show(question, exchange):
        print(f"\n› {question}")
        for reply in exchange.replies:
            if text := "\n".join(filter(None, [reply.text, reply.footer])):
                print(textwrap.indent(text, "  "), flush=True)
        for file in exchange.files:
            charts.mkdir(parents=True, exist_ok=True)
            saved.append(charts / f"{len(saved) + 1}-{file.name}")
            saved[-1].write_bytes(file.data)
            print(f"  Saved {saved[-1]}", flush=True)

    async with World(folder, platform) as world:
        shop.declare(world.data)
        await world.start()
        for question in QUESTIONS:
            show(question, last := await world.ask(question))
        granted = await world.chat.command("set databases shop", user="admin")
        print(f"\n› /crew set databases shop\n{textwrap.indent(granted.text, '  ')}")
        show(script.SIGNUPS, signups := await world.ask(script.SIGNUPS))
        show("show work", await world.follow_up(signups, "show work"))
        print("\nThe bot restarts. The next message goes into the thread about the UK, with no mention.", flush=True)
        await world.restart()
        show(script.BAR_CHART, await world.follow_up(last, script.BAR_CHART))
    return saved


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", nargs="?", choices=CHATS, default="slack")
    platform = parser.parse_args().platform
    for name in list(os.environ):  # The person's own tokens and database must stay out of it.
        if name.lower() in Settings.model_fields or name.startswith(("LANGSMITH_", "LANGCHAIN_")):
            del os.environ[name]
    logs.configure(Settings(), quiet=True)
    with tempfile.TemporaryDirectory() as folder:
        if not asyncio.run(play(platform, Path(folder), CHARTS)):
            sys.exit("\nNo chart was drawn. `make doctor` says what the sandbox lacks.")
    print(f"\nThe charts are in {CHARTS}. The model and search were scripted; `make run` uses a model of your choice.")


if __name__ == "__main__":
    main()
