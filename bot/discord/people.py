"""Which servers we serve, and who people are in them, without the privileged members intent."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

import discord
from cachetools import TLRUCache

from bot.core.messages import Member
from bot.core.platform import Inbox, PlatformError, Refused
from bot.discord.connection import Connection
from bot.discord.errors import DiscordRefusal, unreachable
from bot.discord.threads import NO_WORKSPACE, PLATFORM, server_of, workspace_of
from bot.settings import Settings

MEMBER_CACHE_SECONDS = 300.0  # Each of the person's messages renews it.
STRANGER_CACHE_SECONDS = 30.0  # Someone who is refused may join and try again.
CACHE_SIZE = 5000
NAMES_SECONDS = 2  # For all the names in one message. Later messages of its thread wait meanwhile.


def listed_servers(settings: Settings) -> list[str]:
    if not all(server.isdecimal() for server in settings.threadcrew_discord_servers):
        raise Refused(
            "THREADCREW_DISCORD_SERVERS takes ids, which are numbers. "
            "Turn on Developer Mode in Discord, then right-click the server and choose Copy Server ID."
        )
    return list(settings.threadcrew_discord_servers)


class People:
    def __init__(self, connection: Connection, settings: Settings) -> None:
        self._connection = connection
        self._settings = settings
        self._homes: list[str] = []
        self._cache = TLRUCache[tuple[str, str], Member](CACHE_SIZE, _expiry)
        self.inbox: Inbox

    async def find_homes(self) -> None:
        present = [str(server.id) for server in self._connection.guilds]
        self._homes = sorted(await self.inbox.homes(PLATFORM, present), key=int)

    async def served(self) -> list[str]:
        """Server ids: the homes, oldest first, and then those that the operator listed."""
        await self._connection.wait_for_servers()
        if not self._homes:
            await self.find_homes()
        return list(dict.fromkeys(self._homes + listed_servers(self._settings)))

    def remember_author(self, person: discord.User | discord.Member) -> None:
        """Events carry their author's roles, which saves an API call."""
        if isinstance(person, discord.Member):
            self._cache[str(person.guild.id), str(person.id)] = _member(person)

    def recheck(self, person: discord.User | discord.Member) -> None:
        """Nothing tells us when someone leaves a server, and they can still send direct messages."""
        for key in ((str(server.id), str(person.id)) for server in self._connection.guilds):
            if (known := self._cache.get(key)) and known.standing != "stranger":
                del self._cache[key]

    async def member(self, workspace: str, person: str, *, fresh: bool = False) -> Member:
        server = server_of(workspace)
        served = server in await self.served()
        member = self._cache.get((server, person))
        if not served:
            return Member(person, member.name if member else person, "stranger")
        if fresh or not member:
            member = self._cache[server, person] = await self._fetch(server, person)
        return member

    async def names(self, workspace: str, people: Collection[int]) -> dict[int, str]:
        """Leaves out whoever is not in the server, or is not found in time."""
        found = {}
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(NAMES_SECONDS):
                for person in people:
                    if (member := await self.member(workspace, str(person))).standing != "stranger":
                        found[person] = member.name
        return found

    async def workspace(self, person: str) -> str:
        """Whose settings and budget this person's direct messages come under."""
        for server in await self.served():
            if (await self.member(workspace_of(server), person)).standing != "stranger":
                return workspace_of(server)
        return NO_WORKSPACE

    async def _fetch(self, server_id: str, person: str) -> Member:
        server = self._connection.get_guild(int(server_id))
        if server and server.unavailable:
            raise unreachable()
        try:
            if server:
                return _member(await server.fetch_member(int(person)))
        except DiscordRefusal as rejection:
            if rejection.status != 404:
                raise
        return Member(person, person, "stranger")


def _expiry(_key: object, member: Member, now: float) -> float:
    return now + (STRANGER_CACHE_SECONDS if member.standing == "stranger" else MEMBER_CACHE_SECONDS)


def _member(person: discord.Member) -> Member:
    # discord.py gives owners and administrators every permission.
    return Member(str(person.id), person.display_name, admin=person.guild_permissions.manage_guild)
