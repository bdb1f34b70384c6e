import socket

import pytest

from agents import downloads
from tests.end_to_end.conftest import _quick_housekeeping, platform, stage, world  # noqa: F401
from tests.fakes.site import FakeSite


@pytest.fixture
async def site():
    async with FakeSite() as site:
        yield site


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """The names that were looked up. Those that end in `.test` are this machine, and no other exists."""
    names = []

    async def resolve(host):
        names.append(host)
        if not host.endswith(".test"):
            raise socket.gaierror
        return ["127.0.0.1"]

    monkeypatch.setattr(downloads, "resolve", resolve)
    return names


@pytest.fixture
def sheets(site, monkeypatch):
    """The site stands in for Google Sheets."""
    monkeypatch.setattr(downloads, "SHEETS", downloads.URL(site.origin))
    monkeypatch.setattr(downloads, "is_public", lambda address: True)
    return site
