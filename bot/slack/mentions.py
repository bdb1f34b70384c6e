"""A mention comes as two events, in either order. `app_mention` may lack the files that `message` has."""

import asyncio
from contextlib import suppress

from cachetools import FIFOCache

from bot.core.platform import PlatformError
from bot.slack.api import Api, Json

TWIN_SECONDS = 0.3  # The two are sent together. After this, the other has probably gone to another replica.
LOOK_UP_SECONDS = 1  # An event must be acknowledged within three.
REMEMBERED = 200  # Mentions whose two events may still be on their way.


class Mentions:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._messages = FIFOCache[tuple[str, str], asyncio.Future[Json]](REMEMBERED)

    def notice(self, event: Json) -> None:
        """Call this as soon as any event arrives."""
        if event["type"] == "message" and "<@" in (event.get("text") or "") and not self._twin(event).done():
            self._twin(event).set_result(event)

    async def whole(self, event: Json) -> Json:
        """The event's message with all that it holds, from the other event or else from the history."""
        if event["type"] != "app_mention":
            return event
        twin = self._twin(event)
        if not (twin.done() or event.get("files")):
            await asyncio.wait([twin], timeout=TWIN_SECONDS)
            if not twin.done() and (found := await self._look_up(event)):
                return found
        return twin.result() if twin.done() else event

    def _twin(self, event: Json) -> asyncio.Future[Json]:
        return self._messages.setdefault((event["channel"], event["ts"]), asyncio.get_running_loop().create_future())

    async def _look_up(self, event: Json) -> Json | None:
        ts = event["ts"]
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(LOOK_UP_SECONDS):
                found = await self._api.conversations_replies(
                    channel=event["channel"], ts=event.get("thread_ts") or ts, oldest=ts, latest=ts, inclusive=True
                )
            return next((message for message in found["messages"] if message["ts"] == ts), None)
        return None
