import asyncio

from agents.fairness import FairGate


async def test_places_go_round_the_owners_and_a_cancelled_waiter_loses_none():
    gate, order = FairGate(1), []

    async def work(owner):
        async with gate.slot(owner):
            order.append(owner)
            await asyncio.sleep(0)

    tasks = [asyncio.create_task(work(owner)) for owner in "aaaabxc"]
    await asyncio.sleep(0)
    tasks[5].cancel()
    await asyncio.wait(tasks)
    await work("d")
    assert "".join(order) == "aabcaad"


async def test_one_owner_cannot_take_every_place():
    gate, inside, leave = FairGate(3, each=2), [], asyncio.Event()

    async def work(owner):
        async with gate.slot(owner):
            inside.append(owner)
            await leave.wait()

    tasks = [asyncio.create_task(work(owner)) for owner in "aaab"]
    await asyncio.sleep(0)
    assert inside == list("aab")
    leave.set()
    await asyncio.gather(*tasks)
    assert inside == list("aaba")
