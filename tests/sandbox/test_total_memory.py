import asyncio
import sys

import pytest

from agents.errors import CrewError
from agents.sandbox.capacity import Capacity
from agents.sandbox.limits import MB
from tests.world import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


@pytest.fixture
def small(box, monkeypatch):
    monkeypatch.setattr(box, "_capacity", Capacity(100 * MB))
    monkeypatch.setattr("agents.sandbox.forks.WATCH_SECONDS", 0.01)
    return box


async def test_runs_that_do_not_fit_together_all_finish(small):
    release = asyncio.Event()

    async def wait(query, database):
        await release.wait()
        raise CrewError("Go on.")

    code = "data = b'x' * 70 * 2**20\ntry: sql('wait')\nexcept SQLError: print(len(data) >> 20)"
    runs = asyncio.gather(*(small.run(code, owner=owner, sql=wait) for owner in "ab"))
    await eventually(lambda: small._capacity._waiting)  # One was evicted.
    release.set()
    assert [outcome.output.strip() for outcome in await runs] == ["70", "70"]


async def test_a_run_that_can_never_fit_says_so(small):
    outcome = await small.run("import time\ndata = b'x' * 130 * 2**20\ntime.sleep(30)")
    assert "more memory than the sandbox has for all runs: 100 MB" in outcome.error


async def test_what_a_runs_query_holds_counts_as_its_own(small):
    async def endless(query, database):
        await asyncio.Event().wait()

    outcome = await small.run("sql('everything')", sql=endless, held=lambda: 130 * MB)
    assert "more memory than the sandbox has for all runs" in outcome.error
