import socket
import time

import pytest

from agents import retries
from agents.models import DEFAULT_MODEL, Models, queue, service
from tests.fakes.model import KEY, MODEL, FakeModel


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between tries, recorded instead of taken. The models' clock counts them as taken."""
    taken = []

    def monotonic():
        return time.monotonic() + sum(taken)

    async def sleep(seconds):
        taken.append(seconds)

    monkeypatch.setattr(retries, "sleep", sleep)
    monkeypatch.setattr(queue, "sleep", sleep)
    monkeypatch.setattr(queue, "monotonic", monotonic)
    monkeypatch.setattr(service, "monotonic", monotonic)
    return taken


@pytest.fixture
def dead_url():
    """An address of ours at which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
async def fake():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
async def connect(fake):
    made = []

    def connect(api="chat", **options):
        chat = {"base_url": fake.url, "default": MODEL}
        responses = {"base_url": None, "openai_url": fake.url, "default": DEFAULT_MODEL}
        made.append(Models(**{"api_key": KEY} | (chat if api == "chat" else responses) | options))
        return made[-1]

    yield connect
    for models in made:
        await models.close()


@pytest.fixture(params=["chat", "responses"])
def api(request):
    return request.param


@pytest.fixture
def models(connect, api):
    return connect(api)
