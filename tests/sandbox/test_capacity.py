import asyncio
import random
from contextlib import AsyncExitStack, contextmanager

import pytest

from agents.fairness import show_wait
from agents.sandbox import capacity
from agents.sandbox.capacity import Capacity, Evicted
from agents.sandbox.limits import MB


@pytest.fixture
async def crowd():
    """Starts jobs that run until they are cancelled. `running` holds their claims."""

    class Crowd:
        def __init__(self):
            self.room, self.running, self.tasks = Capacity(3072 * MB), [], []

        async def start(self, owners, mb=32):
            self.tasks += [asyncio.create_task(self._hold(owner, mb)) for owner in owners]
            return await self.owners()

        async def owners(self):
            for _ in range(3):
                await asyncio.sleep(0)
            return "".join(claim.owner for claim in self.running)

        async def _hold(self, owner, mb):
            async with self.room.claim(owner, mb * MB) as claim, AsyncExitStack() as stack:
                self.running.append(claim)
                stack.callback(self.running.remove, claim)
                await asyncio.Event().wait()

    yield (crowd := Crowd())
    for task in crowd.tasks:
        task.cancel()
    await asyncio.wait(crowd.tasks)


async def test_heavy_users_leave_room_for_light_ones_and_share_the_rest(crowd):
    assert await crowd.start("aaaaabbbb") == "aaaabb"
    crowd.tasks[0].cancel()
    assert await crowd.owners() == "aaabbb"
    assert await crowd.start("ccd") == "aaabbbcd"


async def test_large_reads_take_turns_and_a_small_job_passes_them(crowd):
    assert await crowd.start("abcdefgh", mb=600) == "abcd"
    assert await crowd.start("z") == "abcdz"


async def test_the_job_furthest_over_its_reservation_is_evicted(crowd):
    await crowd.start("a", mb=2048)
    await crowd.start("bc")
    reserved, greedy, modest = crowd.running
    crowd.room.report(reserved, 2000 * MB)
    crowd.room.report(greedy, 900 * MB)
    crowd.room.report(modest, 300 * MB)
    with pytest.raises(Evicted):
        crowd.room.report(greedy, 900 * MB)
    crowd.room.report(reserved, 2040 * MB)


async def test_reservations_never_pass_the_total_and_every_job_gets_its_turn(crowd):
    rng = random.Random(1)
    for _ in range(300):
        await crowd.start(rng.choice("abcdefghijklmnopqrstuvwxyz"), rng.choice([32, 32, 250, 600, 2048, 9000]))
        if rng.random() < 0.8:
            rng.choice([task for task in crowd.tasks if not task.done()]).cancel()
        await crowd.owners()
        assert sum(claim.reserved for claim in crowd.running) <= crowd.room.total
        assert len(crowd.running) <= capacity.MAX_JOBS
        assert crowd.running or all(task.done() for task in crowd.tasks)


async def test_only_a_real_wait_is_shown(crowd):
    shown = []

    @contextmanager
    def show(text):
        shown.append("began")
        yield
        shown.append("ended")

    token = show_wait.set(show)
    await crowd.start("aaaaa")
    show_wait.reset(token)
    assert shown == ["began"]
    crowd.tasks[0].cancel()
    await crowd.owners()
    assert shown == ["began", "ended"]


def test_a_containers_limit_lowers_the_default(tmp_path, monkeypatch):
    (tmp_path / "none").write_text("max\n")
    (tmp_path / "limit").write_text(f"{300 * MB}\n")
    monkeypatch.setattr(capacity, "CONTAINER_LIMITS", (tmp_path / "none", tmp_path / "absent", tmp_path / "limit"))
    assert (capacity.default_bytes(2048 * MB), capacity.default_bytes(100 * MB)) == (200 * MB, 150 * MB)
