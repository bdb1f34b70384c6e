"""One use of `/crew`, as its handler sees it."""

import asyncio
import difflib
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from agents.errors import CrewError
from bot.core.access import is_admin
from bot.core.dialogs import Command
from bot.core.messages import ChannelKind, Member
from bot.core.options import CHOICES, Options
from bot.core.platform import Inbox, PlatformError
from bot.markdown import escape
from bot.services import Services
from bot.storage import channels, erasure_log, options
from bot.storage.records import Scope

EVERYWHERE = ("workspace", "--workspace", "server", "everywhere")
HERE = ("channel", "here")
FILLER = ("for", "in", "this", "the", "whole")  # "use solo for this channel"


@dataclass(frozen=True)
class Call:
    services: Services
    inbox: Inbox
    command: Command
    member: Member
    options: Options
    words: list[str]  # After the subcommand.

    @property
    def admin(self) -> bool:
        return is_admin(self.member, self.services.settings)

    @property
    def scope(self) -> Scope:
        return Scope.of(self.command.workspace, self.command.channel)

    async def stored(self) -> channels.Channel:
        return await self.services.db.run(channels.read, self.command.workspace, self.command.channel)

    async def channel_kind(self) -> ChannelKind:
        return await self.services.platform(self.command.workspace).channel_kind(self.command.channel)

    def scoped(self) -> tuple[list[str], str]:
        """The words without a closing `workspace` or `channel`, and the channel that they apply to, empty for all."""
        last = self.words[-1].lower() if self.words else ""
        words = self.words[:-1] if last in EVERYWHERE + HERE else self.words
        while len(words) < len(self.words) and words and words[-1].lower() in FILLER:
            words = words[:-1]
        return words, "" if last in EVERYWHERE else self.command.channel

    async def change(self, values: Mapping[tuple[str, str], str | None]) -> None:
        await self.services.db.run_durably(
            lambda db: options.change(db, self.command.workspace, values, self.member.name)
        )
        await self.log_permissions(values)

    async def log_permissions(self, values: Mapping[tuple[str, str], str | None]) -> None:
        """So that restoring a backup gives nobody back what was taken from them."""
        for (channel, name), value in values.items():
            if name in erasure_log.PERMISSIONS:
                entry = erasure_log.Permission(self.command.workspace, channel, name, value, time.time())
                await asyncio.to_thread(erasure_log.record, self.services.settings.threadcrew_data_dir, entry)

    async def name_of(self, person: str) -> str:
        try:
            return (await self.services.platform(self.command.workspace).member(self.command.workspace, person)).name
        except PlatformError:
            return person

    async def display_value(self, name: str, value: str) -> str:
        """A setting's value, with people's names for their ids."""
        if name == "access" and value not in (*CHOICES[name], "default"):
            value = ", ".join([await self.name_of(person) for person in value.split()])
        return escape(value)


def channel_label(channel: str, current: str) -> str:
    """Slack and Discord both show `<#ID>` as the channel's name."""
    if channel in ("", current):
        return "this channel" if channel else "the whole workspace"
    return f"<#{channel}>" if re.fullmatch(r"[CDG][A-Z0-9]+|\d{15,}", channel) else escape(channel)


def one_of(word: str, choices: Collection[str], what: str) -> str:
    """The choice that the word names, in any letter case."""
    by_lower = {choice.lower(): choice for choice in choices}
    if word.lower() in by_lower:
        return by_lower[word.lower()]
    close = difflib.get_close_matches(word.lower(), by_lower, 1)
    hint = f"Did you mean `{by_lower[close[0]]}`? " if close else ""
    listed = ", ".join(f"`{choice}`" for choice in choices)
    raise CrewError(f"There is no {what} “{escape(word[:60])}”. {hint}The choices are {listed}.")
