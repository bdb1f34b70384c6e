import asyncio
from types import SimpleNamespace

import pytest

from bot.core.messages import Thread
from bot.slack import status

THREAD = Thread("slack:T:C:1", "slack:T", "C", "1")


async def pass_loop_turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


@pytest.mark.parametrize("loop_turns", range(4))
async def test_a_turn_that_ends_just_as_it_posts_stops_thinking(monkeypatch, loop_turns):
    monkeypatch.setattr(status, "DELAY_SECONDS", 0)
    shown = []

    async def set_status(status, **where):
        shown.append(status)

    line = status.Status(SimpleNamespace(assistant_threads_setStatus=set_status))
    showing = asyncio.create_task(line.show(THREAD))
    await pass_loop_turns(20)
    line.posted(THREAD)
    await pass_loop_turns(loop_turns)
    showing.cancel()
    await pass_loop_turns(20)
    assert (showing.cancelled(), shown[0], shown[-1]) == (True, status.THINKING, "")
