"""`/crew forget LINK`, for a thread in which `forget` cannot be said."""

import asyncio
import time

from agents.errors import CrewError
from agents.text import addresses
from bot.core.dialogs import Response
from bot.core.messages import Deletion
from bot.features.commands.call import Call
from bot.features.forget import require_right
from bot.storage import threads
from bot.storage.database import digest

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
    while await db.run(threads.forgotten_at, digest(key)) < began:
        if time.time() > began + WAIT_SECONDS:
            return Response("I am stopping the work in that thread, and then I will hold nothing of it.")
        await asyncio.sleep(POLL_SECONDS)
    return Response("Forgotten. I hold nothing of that thread now.")
