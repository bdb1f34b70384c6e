"""Discord on loopback: its gateway, its REST API and its file host."""

from tests.fakes.discord.people import FakeDiscord

__all__ = ["FakeDiscord"]
