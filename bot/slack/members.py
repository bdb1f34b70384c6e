"""Who people are."""

import asyncio
from contextlib import suppress

from cachetools import TTLCache

from bot.core.messages import Member
from bot.core.platform import PlatformError, Throttled
from bot.slack.api import Api, Json, SlackRefusal, pages

CACHE_SECONDS = 300  # How long someone who has just become a guest can still ask.
DIRECTORY_PAGES = 5  # About 5,000 people; a longer listing takes longer than the rate limit that it avoids.
CACHE_SIZE = 10_000  # Holds the whole directory and then some.


def _member(user: Json, home: str) -> Member:
    profile = user.get("profile") or {}
    name = profile.get("display_name") or profile.get("real_name") or user.get("name") or user["id"]
    teams = [user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", [])]
    if user.get("deleted"):
        return Member(user["id"], name, "stranger")
    if home not in teams or user.get("is_stranger"):  # Their admin flags are about their own workspace.
        return Member(user["id"], name, "outsider", timezone=user.get("tz"))
    if user.get("is_restricted") or user.get("is_ultra_restricted"):
        return Member(user["id"], name, "guest", timezone=user.get("tz"))
    admin = any(user.get(flag) for flag in ("is_admin", "is_owner", "is_primary_owner"))
    return Member(user["id"], name, "member", admin, user.get("tz"))


class Members:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._known: TTLCache[str, Member] = TTLCache(CACHE_SIZE, CACHE_SECONDS)
        self._lookups: dict[str, asyncio.Task[Member]] = {}
        self._listing: asyncio.Task[set[str]] | None = None

    def known(self, person: str) -> Member | None:
        return self._known.get(person)

    async def get(self, person: str, *, fresh: bool) -> Member:
        if not fresh and (member := self.known(person)):
            return member
        if person not in self._lookups:
            self._lookups[person] = asyncio.create_task(self._look_up(person))
            self._lookups[person].add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._lookups[person])  # One caller's `stop` must not fail the others.

    async def _look_up(self, person: str) -> Member:
        try:
            me = await self._api.identity()
            self._known[person] = _member((await self._api.users_info(user=person))["user"], me.team)
        except SlackRefusal as refusal:
            if refusal.code not in ("user_not_found", "user_not_visible"):
                raise
            self._known[person] = Member(person, person, "outsider")
        except Throttled:
            # A crowd has used up the single look-ups. The directory has a limit of its own and answers for them all.
            if self._listing is None or self._listing.done():
                self._listing = asyncio.create_task(self._read_directory())
            if person not in await self._listing:
                raise
        finally:
            del self._lookups[person]
        return self._known[person]

    async def _read_directory(self) -> set[str]:
        listed = set()
        with suppress(PlatformError):
            me = await self._api.identity()
            async for page in pages(self._api.users_list, "members", DIRECTORY_PAGES):
                for user in page:
                    self._known[user["id"]] = _member(user, me.team)
                    listed.add(user["id"])
        return listed
