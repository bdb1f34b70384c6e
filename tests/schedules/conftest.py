import sqlite3
from contextlib import closing

import pytest

from agents.repetition import WORD
from tests.end_to_end.conftest import _quick_housekeeping, platform, stage  # noqa: F401
from tests.fakes import shop
from tests.fakes.model import Say
from tests.fakes.script.reading import Prompt
from tests.fakes.site import FakeSite
from tests.team.casting import call, plan, python, step
from tests.world import Exchange, Said

WEEKLY = 'schedule "0 9 * * 1"'
COUNT = "n = int(sql('SELECT count(*) AS n FROM customers').n[0])\n"
only_slack = pytest.mark.parametrize("platform", ["slack"])


@pytest.fixture
async def world(stage):  # noqa: F811
    """A channel that has been given the shop's database, with its 150 customers."""
    shop.declare(stage.data)
    await stage.start()
    await stage.chat.command("set databases shop", user="admin")
    return stage


@pytest.fixture
async def site():
    site = FakeSite()
    await site.start()
    yield site
    await site.close()


def is_reading(request):
    return WORD in str(request.messages[-1]["content"])


def only_read(world):
    """The run's one model call was the reading of its wording."""
    return [is_reading(request) for request in world.model.requests] == [True]


def coder(world, *replies):
    """The supervisor delegates, and the coder gives these replies in each step. A string is code.

    A report's wording is found to hold.
    """

    def brain(request):
        prompt = Prompt(request)
        if is_reading(request) and "send_answer" in request.tools:
            return call("send_answer")
        if prompt.role != "coder":
            return plan(step("coder"))
        reply = replies[min(len(prompt.calls), len(replies) - 1)]
        return python(reply) if isinstance(reply, str) else reply if isinstance(reply, Say) else reply(prompt)

    world.model.brain = brain


async def scheduled(world, question, *replies, **how):
    """The question's exchange, and that of `schedule` under it."""
    coder(world, *replies)
    first = await world.ask(question, **how)
    return first, await world.follow_up(first, WEEKLY, dm=how.get("dm", False))


def change(world, statement):
    with closing(sqlite3.connect(world.data / "shop.db")) as db, db:
        db.execute(statement)


async def run(world, number=1):
    """Run a schedule. Gives its post in the channel and that post's thread, if any. The model's log starts afresh."""
    before = len(world.chat.channel_posts())
    world.model.requests.clear()
    await world.chat.command(f"schedules run {number}")
    await world.idle()
    if not (new := world.chat.channel_posts()[before:]):
        return None
    [root] = new
    return Exchange(Said(root.id, root.id), [root, *(r for r in world.chat.replies(root.id) if r.id != root.id)])
