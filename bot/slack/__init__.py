"""Slack, through async Bolt: events come in by Socket Mode or HTTP, and replies go out by the Web API."""

from bot.slack.platform import SlackPlatform

__all__ = ["SlackPlatform"]
