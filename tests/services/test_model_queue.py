"""Waiting for a model. The clock is virtual, so each duration here is exact and costs nothing."""

import asyncio
import math
import random
from contextlib import asynccontextmanager, contextmanager

import pytest

from agents.clients import make_models
from agents.errors import ModelError
from agents.fairness import show_wait
from agents.meter import Meter
from agents.models.failures import Failure, Names, Transient, explain
from agents.models.queue import Queue
from agents.settings import TeamSettings
from agents.spec import Limits
from tests.fakes.model import MODEL, FakeModel, Rejection, Say
from tests.services.conversation import QUESTION, TOOLS
from tests.services.virtual_time import in_virtual_time, now
from tests.team.host import MemoryHost


@asynccontextmanager
async def default_settings(*brain, **settings):
    async with FakeModel(*brain) as fake:
        models = make_models(TeamSettings(**{name.lower(): value for name, value in fake.env.items()}, **settings))
        try:
            yield fake, models
        finally:
            await models.close()


def in_a_turn(models, host=None, **limits):
    return Meter(Limits(**limits), host or MemoryHost(None)).complete(models, None, QUESTION, TOOLS)


class Bucket:
    """A service's limit. `says` turns the true wait into the one that it names."""

    def __init__(self, rate, burst, says):
        self.rate, self.burst, self.says = rate, burst, says
        self.level, self.at, self.refused = burst, now(), 0

    async def call(self):
        await asyncio.sleep(0.02)
        self.level, self.at = min(self.level + (now() - self.at) * self.rate, self.burst), now()
        wait = (1 - self.level) / self.rate
        self.level -= wait <= 0
        await asyncio.sleep(0.02 if wait > 0 else 1)
        if wait > 0:
            self.refused += 1
            raise Transient("limited", "limited", self.says(wait), shared=True, throttled=True)


@pytest.mark.parametrize("says", [float, math.ceil, lambda wait: None], ids=["exact", "whole seconds", "no wait"])
@pytest.mark.parametrize(("rate", "burst"), [(50, 50), (5, 5), (5, 1), (1, 10), (0.2, 3)])
@in_virtual_time
async def test_a_crowd_is_served_at_nearly_the_services_rate(rate, burst, says):
    random.seed(1)
    queue, service, began, calls = Queue(), Bucket(rate, burst, says), now(), max(100, 6 * burst)
    await asyncio.gather(*(queue.run(service.call, str(n), began + 900, lambda reason: None) for n in range(calls)))
    assert now() - began < 1.5 * ((calls - burst) / rate + 1)
    assert service.refused < 400


@in_virtual_time
async def test_a_hundred_calls_at_five_a_second_are_all_answered():
    async with default_settings() as (fake, models):
        fake.calls_per_second = 5
        await asyncio.gather(*(in_a_turn(models) for _ in range(100)))
        assert len(fake.requests) == 100
        assert fake.throttled < 120  # 95 of them before anything is known.


@in_virtual_time
async def test_an_overloaded_service_that_is_back_is_not_taken_for_a_slow_one():
    queue, back = Queue(), now() + 60

    async def call():
        await asyncio.sleep(0.05)
        if now() < back:
            raise explain(Failure("", "overloaded", 529), MODEL, Names("", ""), 300, True)

    await asyncio.gather(*(queue.run(call, str(n), back + 900, lambda reason: None) for n in range(100)))
    assert now() < back + 15


@in_virtual_time
async def test_people_take_turns():
    queue, service, served = Queue(), Bucket(1, 1, float), []

    async def ask(person):
        await queue.run(service.call, person, now() + 900, lambda reason: None)
        served.append(person)

    crowd = asyncio.gather(*(ask("heavy") for _ in range(30)))
    await asyncio.sleep(2)
    await asyncio.gather(ask("light"), crowd)
    assert served.index("light") < 8


@in_virtual_time
async def test_a_wait_that_one_call_was_given_holds_the_others_and_is_shown():
    shown = []

    @contextmanager
    def show(text):
        shown.append(text)
        yield
        shown.append("over")

    async with default_settings() as (fake, models):
        fake.retry_after, began = 20, now()
        fake.fail("429")
        first = asyncio.create_task(in_a_turn(models))
        await asyncio.sleep(1)
        show_wait.set(show)
        await in_a_turn(models)
        assert 20 <= now() - began < 21
        await first
        assert len(fake.requests) == 3
        await asyncio.sleep(1)
        await in_a_turn(models)  # It has no wait, so a model that thinks for long must not seem to be held up.
        assert shown == ["Waiting for the model: its rate limit is reached.", "over"]

        await asyncio.sleep(120)
        began = now()
        await asyncio.gather(*(in_a_turn(models) for _ in range(10)))
        assert now() - began < 0.01


@in_virtual_time
async def test_a_wait_in_the_text_of_a_failed_response_is_kept():
    async with default_settings() as (fake, models):
        await models.complete("gpt-6.2-sol", QUESTION, TOOLS)  # Which only the Responses API serves.
        fake.retry_after, began = 11.054, now()
        fake.fail("failed")
        assert (await models.complete("gpt-6.2-sol", QUESTION, TOOLS)).message.text == "Hello."
        assert 11.054 <= now() - began < 11.5
        assert len(fake.requests) == 3


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("Please try again in 11.054s. Visit the docs", 11.054),
        ("Please try again in 20ms.", 0.02),
        ("try again in 1m2.5s", 62.5),
        ("Please retry after 26 seconds.", 26),
        ("Try again in 2 minutes", 120),
        ("wait 500 milliseconds", 0.5),
        ("{'retryDelay': '36s'}", 36),
        ("Limit 30000 per min, used 29000. Try again later", None),
    ],
)
def test_waits_are_read_from_an_errors_text(said, seconds):
    assert Failure.of(ValueError(said), ()).wait == pytest.approx(seconds)


@pytest.mark.parametrize("seconds", [3, 200])
@in_virtual_time
async def test_an_outage_is_waited_out(seconds):
    async with default_settings() as (fake, models):
        fake.fail("500", math.inf)
        asyncio.get_running_loop().call_later(seconds, fake.recover)
        began = now()
        await in_a_turn(models)
        assert seconds <= now() - began <= seconds + 8


@in_virtual_time
async def test_a_prompt_that_breaks_the_server_holds_nobody_else():
    def brain(request):
        if request.tools:
            raise Rejection("The server had an error.", status=500)
        return Say("Hello.")

    async with default_settings(brain) as (_, models):
        broken = asyncio.create_task(in_a_turn(models, seconds=100))
        await asyncio.sleep(50)
        began = now()
        await models.complete(None, QUESTION)
        assert now() - began < 0.01
        with pytest.raises(ModelError, match="HTTP 500"):
            await broken


@in_virtual_time
async def test_a_turn_that_only_waited_is_told_why_and_charged_nothing():
    async with default_settings() as (fake, models):
        fake.retry_after, host, began = 7, MemoryHost(None), now()
        fake.fail("429", math.inf)
        with pytest.raises(ModelError, match="rate limit"):
            await in_a_turn(models, host, seconds=100)
        assert 90 < now() - began < 100
        stopped = asyncio.create_task(in_a_turn(models, host))
        await asyncio.sleep(10)
        stopped.cancel()
        await asyncio.wait([stopped])
        assert (host.usage, host.reserved) == ([], 0)


@in_virtual_time
async def test_tries_that_gave_no_reply_are_charged_at_their_price():
    async with default_settings(lambda request: Say("word " * 80), threadcrew_prices=f"{MODEL}=1/1") as (fake, models):
        fake.fail("cut")
        await in_a_turn(models, host := MemoryHost(None))
        fake.fail("hang")
        stopped = asyncio.create_task(in_a_turn(models, host))
        await asyncio.sleep(10)
        stopped.cancel()
        await asyncio.wait([stopped])
    assert sorted(usage.output_tokens for usage in host.usage) == [50, 100, 500]
    assert all(usage.cost == pytest.approx((usage.input_tokens + usage.output_tokens) / 1e6) for usage in host.usage)


@in_virtual_time
async def test_the_chosen_model_is_tried_again_when_the_fallback_is_down_too():
    async with default_settings(threadcrew_fallback_model="scripted-fallback") as (fake, models):
        back = now() + 30

        def brain(request):
            if request.model != MODEL or now() < back:
                raise Rejection("The server had an error.", status=500)
            return Say("Hello.")

        fake.brain = brain
        assert (await in_a_turn(models)).usage.model == MODEL
        assert now() < back + 40


@pytest.mark.parametrize("keep_alives", [True, False], ids=["thinks behind keep-alives", "one last chunk"])
@in_virtual_time
async def test_a_model_may_take_minutes_over_each_call_of_a_turn(keep_alives):
    call = {"tool_calls": [{"index": 0, "id": "a", "function": {"name": "run_python", "arguments": '{"code": "1"}'}}]}
    deltas = [*[": keep-alive"] * 80, call] if keep_alives else [{"content": "Computing."}, call]
    async with default_settings(lambda request: Say(deltas=deltas)) as (fake, models):
        fake.tokens_per_second = 1 if keep_alives else 1 / 200
        meter = Meter(Limits(), MemoryHost(None))
        for _ in range(4):
            assert (await meter.complete(models, None, QUESTION, TOOLS)).message.tool_calls[0]["args"] == {"code": "1"}
        assert len(fake.requests) == 4
