"""Looking up Slack users, with a cache."""

from collections.abc import Collection
from contextlib import suppress

from cachetools import TTLCache

from agents.tasks import SingleFlight
from bot.core.messages import Member
from bot.core.platform import PlatformError, Throttled
from bot.slack.api import Api, Identity, Json, SlackRefusal, pages

CACHE_SECONDS = 300  # How late a change of role counts, if its event is lost.
DIRECTORY_PAGES = 5  # About 5,000 people; a longer listing takes longer than the rate limit that it avoids.
SEARCHED_PAGES = 20  # For a name: as many as Slack gives in a minute.
MAX_LOOKUPS = 20  # For more people at once, the directory is read: `users.info` allows 100 calls a minute.
CACHE_SIZE = 10_000  # Holds the whole directory and then some.


def _member(user: Json, me: Identity) -> Member:
    profile = user.get("profile") or {}
    name = profile.get("display_name") or profile.get("real_name") or user.get("name") or user["id"]
    on_grid = user.get("enterprise_user") or {}
    if user.get("deleted"):
        return Member(user["id"], name, "stranger")
    if me.team not in (user.get("team_id"), *on_grid.get("teams", ())) or user.get("is_stranger"):
        # Their admin flags are about their own workspace.
        colleague = me.enterprise and me.enterprise in (on_grid.get("enterprise_id"), user.get("enterprise_id"))
        return Member(user["id"], name, "guest" if colleague else "outsider", timezone=user.get("tz"))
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

    def drop(self, person: str) -> None:
        self._cache.pop(person, None)

    async def get(self, person: str, *, fresh: bool) -> Member:
        if not fresh and (member := self.cached(person)):
            return member
        return await self._lookups.run(person, lambda: self._look_up(person))

    async def preload(self, people: Collection[str]) -> None:
        """Call before asking for many people."""
        if sum(person not in self._cache for person in people) > MAX_LOOKUPS:
            await self._listing.run("directory", self._read_directory)

    async def named(self, name: str) -> list[Member]:
        """Those with this user name or display name, or failing that, this full name."""
        me, wanted = await self._api.identity(), name.casefold()
        by_handle, by_full_name = [], []
        async for page in pages(self._api.users_list, "members", SEARCHED_PAGES):
            for user in (user for user in page if not (user.get("deleted") or user.get("is_bot"))):
                profile = user.get("profile") or {}
                if wanted in (user.get("name", "").casefold(), (profile.get("display_name") or "").casefold()):
                    by_handle.append(_member(user, me))
                elif wanted == (profile.get("real_name") or "").casefold():
                    by_full_name.append(_member(user, me))
        return by_handle or by_full_name

    async def _look_up(self, person: str) -> Member:
        try:
            me = await self._api.identity()
            self._cache[person] = _member((await self._api.users_info(user=person))["user"], me)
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
                    self._cache[user["id"]] = _member(user, me)
                    listed.add(user["id"])
        return listed
