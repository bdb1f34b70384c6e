"""Discord, through discord.py."""

from bot.discord.platform import DiscordPlatform

__all__ = ["DiscordPlatform"]
