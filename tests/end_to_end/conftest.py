import pytest

from tests.world import World


@pytest.fixture(params=["slack", "discord"])
def platform(request):
    return request.param


@pytest.fixture
async def stage(platform, tmp_path, shared_sandbox, monkeypatch):
    """The fakes, with no bot yet. Nothing may ping, unfurl or be rejected as invalid, in any test."""
    monkeypatch.setattr("agents.retries.FIRST_PAUSE", 0.05)
    async with World(tmp_path, platform) as world:
        yield world
    assert not world.chat.pings
    assert not world.chat.unfurls
    assert not world.chat.rejected


@pytest.fixture
async def world(stage):
    await stage.start()
    return stage


@pytest.fixture
def quick_updates(monkeypatch):
    monkeypatch.setattr("bot.delivery.progress.UPDATE_SECONDS", 0.05)


@pytest.fixture(autouse=True)
def _quick_housekeeping(monkeypatch):
    monkeypatch.setattr("bot.engine.housekeeping.OFTEN_SECONDS", 0.25)
