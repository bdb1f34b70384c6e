"""Slack on loopback: the Web API, Socket Mode and the HTTP Events API."""

from tests.fakes.slack.fake import FakeSlack

__all__ = ["FakeSlack"]
