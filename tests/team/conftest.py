import uuid

import pytest

from agents.catalog import Catalog
from agents.crew import Crew
from agents.databases import Databases
from agents.models import Models
from agents.tools.context import Clients
from agents.tools.mcp import Servers
from agents.tools.plugins import Plugins
from agents.tools.web import Web
from bot.storage.checkpoints import sqlite_saver
from tests.fakes import script
from tests.fakes.model import KEY, MODEL, FakeModel
from tests.fakes.tavily import FakeTavily
from tests.team.host import Thread


def _crew(checkpointer, **clients):
    return Crew(Clients(**clients), checkpointer)


@pytest.fixture(scope="session")
async def _services(_warm_sandbox, tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    async with FakeModel() as model, FakeTavily() as tavily, sqlite_saver(folder) as saver:
        models = Models(api_key=KEY, base_url=model.url, default=MODEL)
        web = Web(api_key=tavily.key, base_url=tavily.url, keyless=False)
        parts = {"models": models, "web": web, "sandbox": _warm_sandbox, "checkpointer": saver}
        parts |= {"servers": Servers.load(folder / "mcp.toml"), "plugins": Plugins(folder / "tools")}
        parts["databases"] = Databases.load(folder / "databases.toml")
        catalog = Catalog(folder, models=[MODEL, "scripted-large"], servers=["company", "dead"])
        yield model, tavily, parts, _crew(**parts), catalog
        await models.close()
        await web.close()


@pytest.fixture
def model(_services):
    model = _services[0]
    model.brain, model.context_chars = script.ideal, float("inf")
    model.requests.clear()
    model.rejected.clear()
    yield model
    model.recover()
    assert not [reason for reason in model.rejected if "context window" not in reason]


@pytest.fixture
def tavily(_services):
    tavily = _services[1]
    tavily.results, tavily.pages = script.results, {}
    tavily.queries.clear()
    tavily.extracted.clear()
    yield tavily
    tavily.recover()


@pytest.fixture
def parts(_services):
    """The arguments of the shared crew."""
    return _services[2]


@pytest.fixture
def new_thread(_services, parts, model, tavily, tmp_path):
    """Makes threads. Any argument replaces that part of the crew."""

    def make(**changes):
        crew = _crew(**parts | changes) if changes else _services[3]
        return Thread(crew, _services[4], parts["sandbox"], tmp_path, uuid.uuid4().hex)

    return make


@pytest.fixture
def thread(new_thread):
    return new_thread()


@pytest.fixture
def stored(parts):
    """Reads a thread's conversation from its checkpoint."""

    async def read(thread):
        checkpoint = await parts["checkpointer"].aget({"configurable": {"thread_id": thread.name}})
        return checkpoint["channel_values"]["conversation"]

    return read
