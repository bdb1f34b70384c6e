"""`/crew forget LINK`, for a thread in which `forget` cannot be said."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable

from agents.errors import CrewError
from agents.text import addresses
from bot.core.dialogs import Response
from bot.core.messages import Deletion, Incoming, Outgoing, Thread
from bot.core.platform import PlatformError
from bot.delivery.outbox import Outbox
from bot.features.commands.call import Call
from bot.features.forget import FORGOTTEN, require_right
from bot.storage import threads
from bot.storage.database import Database, digest
from bot.storage.records import Turn

WAIT_SECONDS = 2  # A command is due within three.
POLL_SECONDS = 0.02


async def forget(call: Call) -> Response:
    db, workspace = call.services.db, call.command.workspace
    platform = call.services.platform(workspace)
    links = addresses(" ".join(call.words))
    if not (keys := platform.linked_threads(workspace, links[0]) if len(set(links)) == 1 else ()):
        raise CrewError(
            "Give one link to the thread, or to a message in it: `/crew forget LINK`. Or say `forget` there."
        )
    for key in keys:
        place, known = await db.run(threads.place, key), await db.run(threads.find, key)
        if place and known and place.workspace == workspace:
            require_right(call.member, known, call.services.settings)
            break
    else:
        return Response("I hold nothing of that thread.")
    began = time.time()
    await call.inbox.deleted(Deletion(platform.name, thread=key))
    erased = call.services.background.start(_until_forgotten(db, key, began))
    call.services.background.start(_say_so(call, place, erased))
    if not (await asyncio.wait([erased], timeout=WAIT_SECONDS))[0]:
        return Response("I am stopping the work in that thread, and then I will hold nothing of it.")
    erased.result()
    return Response("Forgotten. I hold nothing of that thread now.")


async def _until_forgotten(db: Database, key: str, began: float) -> None:
    while await db.run(threads.forgotten_at, digest(key)) < began:  # noqa: ASYNC110  Any replica may do it.
        await asyncio.sleep(POLL_SECONDS)


async def _say_so(call: Call, thread: Thread, erased: Awaitable[None]) -> None:
    """In the thread, as `forget` does. That outlives the machine, so a restored backup forgets the thread again."""
    await erased
    request = Incoming(thread, f"forget {time.time()}", call.member.id, "", time.time())
    with contextlib.suppress(PlatformError):
        await Outbox(call.services, Turn(0, "erase", request)).send(Outgoing("forgotten", FORGOTTEN))
