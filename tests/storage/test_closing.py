import asyncio
import threading

from bot.storage.database import Database
from tests.world import eventually


async def test_closing_waits_for_a_transaction_whose_caller_was_cancelled(url, tmp_path):
    db, steps, go_on = await Database.open(tmp_path, url), [], threading.Event()
    caller = asyncio.create_task(db.run(lambda _: (steps.append("began"), go_on.wait(), steps.append("ended"))))
    await eventually(lambda: steps)
    caller.cancel()
    asyncio.get_running_loop().call_later(0.05, go_on.set)
    await db.close()

    assert steps == ["began", "ended"]
