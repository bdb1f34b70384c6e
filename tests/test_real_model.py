"""Opt-in: the proof questions against any real endpoint, with scripted search.

    THREADCREW_TEST_MODEL=NAME THREADCREW_TEST_BASE_URL=http://127.0.0.1:11434/v1 pytest -s tests/test_real_model.py

Leave the address out for OpenAI, and give a key as THREADCREW_TEST_API_KEY. However badly the model does, each turn
must end in one reply. Whether that reply is right is printed, not asserted.
"""

import os
import time

import pytest

from tests.fakes import script
from tests.world import Exchange, World

MODEL = os.environ.get("THREADCREW_TEST_MODEL")
TURN_SECONDS = 900

pytestmark = [
    pytest.mark.skipif(not MODEL, reason="needs a real model: set THREADCREW_TEST_MODEL"),
    pytest.mark.timeout(2 * TURN_SECONDS),
]


@pytest.mark.parametrize(
    "questions",
    [
        [script.HELLO],
        [script.CAPITAL],
        [script.SQUARE_ROOT],
        [script.AVERAGE],
        [script.KOREA_CHART],
        [script.UK_CHART, script.BAR_CHART],
    ],
    ids=["greeting", "capital", "root", "average", "korea", "follow-up"],
)
async def test_each_turn_ends_in_a_reply(tmp_path, shared_sandbox, questions):
    endpoint = {
        "THREADCREW_MODEL": MODEL,
        "OPENAI_BASE_URL": os.environ.get("THREADCREW_TEST_BASE_URL", ""),
        "OPENAI_API_KEY": os.environ.get("THREADCREW_TEST_API_KEY", ""),
        "THREADCREW_MODEL_TIMEOUT": "200",
    }
    async with World(tmp_path, "slack", **endpoint) as world:
        await world.start()
        thread = None
        for question in questions:
            began, before = time.monotonic(), len(world.chat.replies(thread)) if thread else 0
            said = await world.chat.say(question, thread=thread)
            thread = said.thread
            await world.settled(said, TURN_SECONDS)
            exchange = Exchange(said, world.chat.replies(thread)[before:])
            print(f"\n> {question} ({time.monotonic() - began:.0f} s, {len(exchange.files)} files)")
            print(*(reply.text for reply in exchange.replies), exchange.answer.footer, sep="\n")
            assert sum(bool(reply.footer or "Retry" in reply.buttons) for reply in exchange.messages) == 1
            assert "Something went wrong" not in exchange.text
            assert not world.chat.pings + world.chat.rejected
