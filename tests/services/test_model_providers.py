"""Each provider's real SDK against a fake of that provider."""

import asyncio
import math
from contextlib import AsyncExitStack

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from agents.clients import make_models
from agents.errors import CrewError, ModelError
from agents.models import ContextOverflow
from agents.settings import TeamSettings, provider_of
from tests.fakes.model import FakeModel, Say
from tests.fakes.model_compatible import FakeDeepSeek, FakeOpenRouter
from tests.fakes.model_providers import (
    THOUGHT,
    THOUGHT_TOKENS,
    FakeAnthropic,
    FakeGoogle,
    FakeOllama,
)
from tests.services.conversation import PICTURE, QUESTION, TOOLS, answered

pytestmark = pytest.mark.slow_to_start

NATIVE = [FakeAnthropic, FakeGoogle, FakeOllama]
CALLS = [("run_python", {"code": "42 ** 0.5"}), ("run_python", {"code": "print('é')"})]
ANSWER = "It is about 6.48 — ประมาณ 🙂"


def brain(request):
    return Say(ANSWER) if request.messages[-1]["role"] == "tool" else Say("Computing.", CALLS)


def settings(env):
    return TeamSettings.load(**{name.lower(): value for name, value in env.items()})


@pytest.fixture
async def start():
    async with AsyncExitStack() as stack:

        async def start(kind, **env):
            fake = await stack.enter_async_context(kind(brain)) if isinstance(kind, type) else kind
            models = make_models(settings(fake.env | env))
            stack.push_async_callback(models.close)
            return fake, models

        yield start


@pytest.mark.parametrize("kind", [*NATIVE, FakeOpenRouter, FakeDeepSeek])
async def test_a_streamed_tool_round_trip(start, kind):
    fake, models = await start(kind)
    first = await models.complete(None, QUESTION, TOOLS)
    assert (first.message.content, [(c["name"], c["args"]) for c in first.message.tool_calls]) == ("Computing.", CALLS)
    pieces, stored = [], AIMessage.model_validate_json(first.message.model_dump_json())
    second = await models.complete(None, answered(stored), TOOLS, on_text=pieces.append)
    assert "".join(pieces) == second.message.content == ANSWER

    request = fake.requests[1]
    assert (fake.rejected, request.system, request.tools) == ([], "Be brief.", ["run_python"])
    assert [message["content"] for message in request.messages[1:]] == ["Computing.", "6.48", "6.48"]
    written = math.ceil(len(ANSWER) / 4) + (THOUGHT_TOKENS if kind is FakeGoogle else 0)
    assert (second.usage.input_tokens, second.usage.output_tokens) == (request.input_tokens, written)


async def test_deepseek_takes_over_a_history_that_another_model_began(start):
    _, other = await start(FakeModel)
    history = answered((await other.complete(None, QUESTION, TOOLS)).message)
    fake, models = await start(FakeDeepSeek)
    for _ in range(2):
        assert (await models.complete(None, history, TOOLS)).message.content == ANSWER
    assert len(fake.rejected) == 1


@pytest.mark.parametrize("kind", NATIVE)
async def test_passing_failures_are_waited_out_and_their_text_withdrawn(start, kind, pauses):
    fake, models = await start(kind)
    fake.brain, fake.retry_after, shown = lambda request: Say(ANSWER), 7, []
    for how in ("429", "500", "cut", "cut-clean", "cut-error"):
        fake.fail(how)
    done = await models.complete(None, QUESTION, on_text=shown.append, on_restart=shown.clear)
    assert "".join(shown) == done.message.content == ANSWER
    assert len(fake.requests) == 6  # The SDK made no tries of its own.
    assert kind is FakeOllama or pauses[0] == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("kind", NATIVE)
async def test_final_failures_name_their_cause(start, kind, dead_url):
    fake, models = await start(kind)
    prefix = models.default.partition(":")[0]
    with pytest.raises(ModelError, match=f"no model named {prefix}:missing"):
        await models.complete(f"{prefix}:missing", QUESTION)
    fake.brain = lambda request: Say("It is", finish="length")
    assert (await models.complete(None, QUESTION)).overran
    assert await models.available() == sorted(fake.models)

    address = next(name for name, value in fake.env.items() if value == fake.origin)
    with pytest.raises(ModelError, match=f"could not be reached.*{address}"):
        await (await start(fake, **{address: dead_url}))[1].complete(None, QUESTION)
    if kind is not FakeOllama:
        fake.brain = lambda request: Say("First, take", finish="content_filter")
        with pytest.raises(ModelError, match="content filter"):
            await models.complete(None, QUESTION)
        fake.key = "another"
        with pytest.raises(ModelError, match=f"refused the key. Check {prefix.upper()}_API_KEY"):
            await models.complete(None, QUESTION)


@pytest.mark.parametrize("kind", NATIVE)
async def test_a_stop_and_endless_text_hang_up(start, kind):
    fake, models = await start(kind)
    fake.brain, fake.tokens_per_second, started = lambda request: Say(ANSWER), 0.01, asyncio.Event()
    call = asyncio.create_task(models.complete(None, QUESTION, on_text=lambda text: started.set()))
    await started.wait()
    call.cancel()
    await fake.until(lambda: fake.active == 0)
    assert (await models.complete(None, QUESTION, max_chars=2)).overran
    await fake.until(lambda: fake.active == 0)


async def test_googles_daily_quota_is_final(start):
    fake, models = await start(FakeGoogle)
    fake.fail("quota")
    with pytest.raises(ModelError, match="quota is spent"):
        await models.complete(None, QUESTION)


@pytest.mark.parametrize("kind", NATIVE)
async def test_an_image_and_half_an_emoji_are_sent(start, kind):
    fake, models = await start(kind)
    await models.complete(None, [HumanMessage([{"type": "text", "text": "Málaga \ud83d"}, PICTURE])])
    assert (fake.requests[0].images, fake.requests[0].messages[0]["content"]) == (1, "Málaga ?")


@pytest.mark.parametrize(
    ("kind", "model", "tier", "effort_in", "tier_in"),
    [
        (FakeModel, "scripted", "flex", lambda raw: raw["reasoning_effort"], "service_tier"),
        (FakeModel, "gpt-6.2-sol", "flex", lambda raw: raw["reasoning"]["effort"], "service_tier"),
        (FakeAnthropic, None, "standard_only", lambda raw: raw["output_config"]["effort"], "service_tier"),
        (FakeGoogle, None, "flex", lambda raw: str(raw["generationConfig"]["thinkingConfig"]), "serviceTier"),
        (FakeOllama, "ollama:qwen3:latest", None, lambda raw: raw["think"], "service_tier"),
    ],
)
async def test_effort_and_tier_are_sent(start, kind, model, tier, effort_in, tier_in):
    fake, models = await start(kind, THREADCREW_REASONING_EFFORT="Low", THREADCREW_SERVICE_TIER=tier or "flex")
    reply = (await models.complete(model, QUESTION, TOOLS)).message
    await models.complete(model, answered(reply), TOOLS, effort="high")
    usual, own = (request.raw for request in fake.requests)
    assert ("low" in effort_in(usual).lower(), "high" in effort_in(own).lower()) == (True, True)
    assert usual.get(tier_in) == tier
    assert kind is not FakeOllama or own["messages"][2]["thinking"] == THOUGHT


@pytest.mark.parametrize(
    ("kind", "model", "refused"),
    [
        (FakeAnthropic, "anthropic:claude-haiku-4-5-20251001", ["reasoning effort", "service tier"]),
        (FakeOllama, "ollama:llama3:8b", ["reasoning effort", "service tier"]),
    ],
)
async def test_a_model_that_refuses_an_option_is_asked_without_it(start, kind, model, refused):
    fake, models = await start(kind, THREADCREW_REASONING_EFFORT="high", THREADCREW_SERVICE_TIER="flex")
    await models.complete(model, QUESTION, TOOLS)
    fake.rejected.clear()
    await models.complete(model, QUESTION, TOOLS)
    assert (models.refused_options(model), fake.rejected) == (refused, [])


@pytest.mark.parametrize("way", ["native", "an old version", "compatible"])
async def test_ollama_never_answers_from_a_prompt_that_it_cut(start, way):
    fake, models = await start(FakeOllama)
    fake.knows_truncate = way == "native"
    if way == "compatible":
        _, models = await start(fake, OPENAI_BASE_URL=fake.url, THREADCREW_MODEL="llama3:8b")
    else:
        await models.complete(None, [HumanMessage("word " * 10_000)])  # More than Ollama's own context holds.
    with pytest.raises(ContextOverflow):
        await models.complete(None, [HumanMessage("word " * 20_000)])


async def test_the_fallback_may_be_at_another_service(start):
    local, _ = await start(FakeOllama)
    fake, models = await start(FakeAnthropic, OLLAMA_HOST=local.origin, THREADCREW_FALLBACK_MODEL="ollama:llama3:8b")
    history = answered((await models.complete(None, QUESTION, TOOLS)).message)
    fake.fail("401")
    assert (await models.complete(None, history, TOOLS)).usage.model == "ollama:llama3:8b"
    assert THOUGHT not in str(local.requests[0].raw)


@pytest.mark.parametrize("kind", [FakeModel, FakeAnthropic])
async def test_the_cache_is_priced_both_ways(start, kind):
    fake, _ = await start(kind)
    _, models = await start(fake, THREADCREW_PRICES=f"other=1/1, {fake.env['THREADCREW_MODEL']} = $2/10/0.2")
    fake.brain = lambda request: Say("word" * 100, cached_tokens=1000, cache_write_tokens=3000)
    usage = (await models.complete(None, [HumanMessage("word" * 5000)])).usage
    assert usage.cost == pytest.approx((1000 * 2 + 100 * 10 + 1000 * 0.2 + 3000 * 2.5) / 1e6)


@pytest.mark.parametrize("prices", ["m=2", "m=2,5/10", "m", "m=-1/2", "m=1/2/3/4/5", "m=1/2x"])
def test_a_price_that_cannot_be_read_is_refused(prices):
    with pytest.raises(CrewError, match="THREADCREW_PRICES: must be MODEL=INPUT/OUTPUT"):
        settings({"THREADCREW_PRICES": prices})


def test_only_a_providers_name_is_a_prefix():
    names = ["llama3:8b", "ollama:llama3:8b", "google/gemma:free", "google_genai:g", "openai:anthropic:c", "ollama"]
    assert list(map(provider_of, names)) == [
        ("openai", "llama3:8b"),
        ("ollama", "llama3:8b"),
        ("openai", "google/gemma:free"),
        ("google", "g"),
        ("openai", "anthropic:c"),
        ("openai", "ollama"),
    ]


def test_a_missing_key_or_extra_is_named_at_the_start(monkeypatch):
    with pytest.raises(CrewError, match="ANTHROPIC_API_KEY is not set"):
        make_models(settings({"THREADCREW_MODEL": "anthropic:claude", "OPENAI_API_KEY": "sk-other"}))
    monkeypatch.setattr("agents.settings.find_spec", lambda name: None)
    with pytest.raises(CrewError, match=r"\[ollama\]"):
        make_models(settings({"THREADCREW_MODEL": "ollama:llama3"}))
