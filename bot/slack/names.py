"""The names of people and channels, which a message gives only as ids."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from cachetools import TTLCache

from agents.tasks import SingleFlight
from bot.core.platform import PlatformError
from bot.slack.api import Api, Json
from bot.slack.members import CACHE_SECONDS, CACHE_SIZE, Members

LOOK_UP_SECONDS = 1  # An event must be acknowledged within three.
MAX_NAMES = 50  # For one message: half of what Slack lets us look up in a minute.


class Names:
    def __init__(self, api: Api, members: Members) -> None:
        self._api = api
        self._members = members
        self._channels: TTLCache[str, Json] = TTLCache(CACHE_SIZE, CACHE_SECONDS)
        self._lookups = SingleFlight[Json]()

    async def of(self, ids: Collection[str], channel: str) -> dict[str, str]:
        """By id, each of which starts with `@` or `#`. One that Slack does not name in time is left out."""
        names = {}

        async def look_up(id: str) -> None:
            with suppress(PlatformError, TimeoutError):
                async with asyncio.timeout(LOOK_UP_SECONDS):
                    names[id] = await (self._person(id[1:]) if id[0] == "@" else self._channel(id[1:], channel))

        if ids:
            await asyncio.gather(*map(look_up, sorted(ids)[:MAX_NAMES]))
        return names

    async def _person(self, id: str) -> str:
        return (await self._members.get(id, fresh=False)).name

    async def _channel(self, id: str, here: str) -> str:
        """We may be in a private channel whose name the people here must not learn."""
        if not (found := self._channels.get(id)):
            found = self._channels[id] = await self._lookups.run(id, lambda: self._read_channel(id))
        return "private-channel" if found.get("is_private") and id != here else str(found.get("name") or id)

    async def _read_channel(self, id: str) -> Json:
        return dict((await self._api.conversations_info(channel=id))["channel"])
