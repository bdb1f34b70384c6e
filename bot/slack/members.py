"""Looking up Slack users, with a cache."""

from collections.abc import Collection
from contextlib import suppress

from cachetools import TTLCache

from agents.tasks import SingleFlight
from bot.core.messages import Member
from bot.core.platform import PlatformError, Throttled
from bot.slack.api import Api, Json, SlackRefusal, pages

CACHE_SECONDS = 300  # How long someone who has just become a guest can still ask.
DIRECTORY_PAGES = 5  # About 5,000 people; a longer listing takes longer than the rate limit that it avoids.
MAX_LOOKUPS = 20  # For more people at once, the directory is read: `users.info` allows 100 calls a minute.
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
        self._cache: TTLCache[str, Member] = TTLCache(CACHE_SIZE, CACHE_SECONDS)
        self._lookups = SingleFlight[Member]()
        self._listing = SingleFlight[set[str]]()

    def cached(self, person: str) -> Member | None:
        return self._cache.get(person)

    async def get(self, person: str, *, fresh: bool) -> Member:
        if not fresh and (member := self.cached(person)):
            return member
        return await self._lookups.run(person, lambda: self._look_up(person))

    async def preload(self, people: Collection[str]) -> None:
        """Call before asking for many people."""
        if sum(person not in self._cache for person in people) > MAX_LOOKUPS:
            await self._listing.run("directory", self._read_directory)

    async def _look_up(self, person: str) -> Member:
        try:
            me = await self._api.identity()
            self._cache[person] = _member((await self._api.users_info(user=person))["user"], me.team)
        except SlackRefusal as refusal:
            if refusal.code not in ("user_not_found", "user_not_visible"):
                raise
            self._cache[person] = Member(person, person, "outsider")
        except Throttled:
            # `users.list` has its own rate limit, and one listing answers for everyone who is waiting.
            if person not in await self._listing.run("directory", self._read_directory):
                raise
        return self._cache[person]

    async def _read_directory(self) -> set[str]:
        listed = set()
        with suppress(PlatformError):
            me = await self._api.identity()
            async for page in pages(self._api.users_list, "members", DIRECTORY_PAGES):
                for user in page:
                    self._cache[user["id"]] = _member(user, me.team)
                    listed.add(user["id"])
        return listed
