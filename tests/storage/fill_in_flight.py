"""Writes `in-flight-0001/`: an installation killed with turns in flight, and the Slack messages that it left.

Commit 738e4ed runs it. In a checkout of that commit: `PYTHONPATH=. python THIS_FILE FOLDER [EMPTY_POSTGRES_URL]`.
"""

import asyncio
import json
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path

from bot.storage.backup import back_up
from tests.fakes import mcp_server, script
from tests.fakes.model import Say
from tests.world import World, eventually

TEAM = 'description = "Billing"\npattern = "solo"\n[agents.clerk]\nprompt = "Help."\ntools = ["company"]\n'


def brain(request):
    """The clerk makes the call that it is asked for, whatever it has been told, and repeats the result."""
    if "company_send_invoice" not in str(request.tools):
        return script.ideal(request)
    last = request.messages[-1]
    if last["role"] == "tool":
        return Say(last["content"])
    customer = last["content"].rpartition("invoice! ")[2].split()[0]
    name, arguments = "company_send_invoice", {"customer": customer, "amount": 12}
    if customer == "written":  # As a small model does.
        return Say(json.dumps({"name": name, "arguments": arguments}))
    return Say(calls=[("company_slow", {}) if customer == "under-way" else (name, arguments)])


async def converse(world):
    first = await world.ask(script.CAPITAL)
    await world.follow_up(first, script.echo("long " * 700))
    await world.follow_up(first, script.total_of("b", "sales.csv"), files=[("sales.csv", b"a;b\nx;1,5\ny;2,5\n")])
    await world.follow_up(first, script.HELLO)
    await world.follow_up(first, script.UK_CHART)
    await eventually(lambda: world.sql("SELECT 1 FROM threads WHERE summary IS NOT NULL"))
    await world.ask('schedule "0 9 1 1 *" echo yearly')
    editor = await world.chat.command("edit solo", user="admin")
    await world.chat.submit(editor, name="billing", toml=TEAM)
    await world.chat.command("use billing", user="admin", channel="billing")
    return {"conversation": first.thread}


async def leave_in_flight(world, effects):
    chat, stuck = world.chat, []

    async def stalling(request):
        last = request.messages[-1]
        if script.role(request) == "researcher" or (last["role"] == "tool" and "unsent" not in last["content"]):
            stuck.append(request)
            await asyncio.Event().wait()
        return brain(request)

    world.model.brain = stalling
    research = await chat.say(script.AVERAGE)
    await chat.until(lambda: chat.replies(research.thread))
    await chat.say(script.echo("queued"), thread=research.thread)
    await chat.until(lambda: len(chat.replies(research.thread)) == 2)
    names = "waiting", "finished", "written", "under-way", "denied", "unsent"
    asked = {name: await world.ask(f"invoice! {name}", channel="billing") for name in names}
    for name in names[1:-1]:
        await chat.press(asked[name].answer, "Deny" if name == "denied" else "Approve")
    await eventually(lambda: len(stuck) == 4 and "slow" in effects.read_text())
    await eventually(lambda: all(len(chat.replies(asked[name].thread)) == 2 for name in names[1:-1]))
    chat.fail("post", "hang", times=100)
    await chat.press(asked["unsent"].answer, "Approve")
    await eventually(lambda: world.sql("SELECT 1 FROM turns WHERE state = 'running' AND reply IS NOT NULL"))
    return {"research": research.thread} | {name: exchange.thread for name, exchange in asked.items()}


async def fill(target, url=None):
    with tempfile.TemporaryDirectory() as folder:
        effects, env = Path(folder) / "effects", {"THREADCREW_DATABASE_URL": url} if url else {}
        async with mcp_server.over_http(EFFECTS=str(effects)) as company, World(folder, "slack", **env) as world:
            world.data.mkdir()
            (world.data / "mcp.toml").write_text(mcp_server.declaration(url=company))
            bot = await world.spawn()
            threads = await converse(world) | await leave_in_flight(world, effects)
            await world.kill(bot)
            (world.data / "mcp.toml").unlink()
            if url:
                dump_postgres(url, target)
            else:
                await back_up(world.settings, target)
            messages = [
                asdict(replace(message, reply=message.reply and replace(message.reply, files=[], versions=[])))
                for message in world.chat.workspace.messages.values()
            ]
            (target / "slack.json").write_text(json.dumps({"threads": threads, "messages": messages}) + "\n")


def dump_postgres(url, target):
    """Without comments and psql's own commands, so that any client can run it."""
    dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", "--no-privileges", url], text=True)
    lines = (line for line in dump.splitlines() if line and not line.startswith(("--", "\\restrict", "\\unrestrict")))
    target.mkdir(parents=True)
    (target / "dump.sql").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    asyncio.run(fill(Path(sys.argv[1]), *sys.argv[2:]))
