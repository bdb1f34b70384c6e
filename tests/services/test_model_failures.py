import math
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from structlog.testing import capture_logs

from agents.errors import ModelError
from agents.models import ContextOverflow, service
from agents.retries import retry_after
from tests.fakes.model import KEY, MODEL, Rejection, Say
from tests.fakes.service import FakeService
from tests.services.conversation import QUESTION, TOOLS

ANSWER = "The square root of 42 is about 6.48."


@pytest.mark.parametrize("how", ["429", "500", "cut", "cut-clean", "cut-error", "failed"])
async def test_a_passing_failure_is_retried_and_its_text_withdrawn(models, fake, how):
    fake.brain = lambda request: Say(ANSWER)
    fake.fail(how)
    shown, withdrawn = [], []

    def restart():
        withdrawn.append("".join(shown))
        shown.clear()

    done = await models.complete(None, QUESTION, on_text=shown.append, on_restart=restart)
    assert "".join(shown) == done.message.content == ANSWER
    assert set(withdrawn) <= {ANSWER[:20]}


@pytest.mark.parametrize(
    ("how", "named", "tries"),
    [
        ("429", "rate limit", 2),
        ("500", "failing .HTTP 500", None),
        ("cut-clean", "cut off", 5),
        ("401", "refused the key.*OPENAI_API_KEY", 1),
        ("quota", "quota is spent", 1),
        ("filter", "content filter", 1),
    ],
)
async def test_a_lasting_failure_is_named_without_the_key(models, fake, how, named, tries):
    fake.retry_after = 40
    fake.fail(how, math.inf)
    with capture_logs() as logs, pytest.raises(ModelError, match=named) as raised:
        await models.complete(None, QUESTION)
    assert len(fake.requests) == tries if tries else len(fake.requests) > 8
    assert KEY not in f"{raised.value}{logs}"


@pytest.mark.parametrize("how", ["hang", "stall"])
async def test_silence_times_out(connect, fake, how):
    fake.fail(how, math.inf)
    with pytest.raises(ModelError, match="THREADCREW_MODEL_TIMEOUT"):
        await connect(timeout=0.05).complete(None, QUESTION)
    await fake.until(lambda: fake.active == 0)


async def test_retry_after_is_honoured_unless_nobody_would_wait(connect, fake, pauses):
    models = connect()
    fake.retry_after = 7
    fake.fail("429")
    await models.complete(None, QUESTION)
    fake.retry_after = 3600
    fake.fail("429")
    with pytest.raises(ModelError, match="in about 60 minutes"):
        await models.complete(None, QUESTION)
    assert sum(pauses) == pytest.approx(7, abs=0.1)


def test_retry_after_may_be_a_date_or_nonsense():
    assert retry_after({"retry-after": formatdate(time.time() + 600, usegmt=True)}) == pytest.approx(600, abs=60)
    assert [retry_after({"retry-after": value}) for value in ("2", "-1", "soon", "a:b")] == [2, 0, None, None]


async def test_an_answer_that_the_filter_ends_is_not_returned(models, fake):
    fake.brain = lambda request: Say("First, take", finish="content_filter")
    with pytest.raises(ModelError, match="content filter"):
        await models.complete(None, QUESTION)


async def test_mistakes_in_the_settings_name_the_setting(connect, fake, api, dead_url):
    address = "base_url" if api == "chat" else "openai_url"
    fake.takes_tools = False
    for options, named in [
        ({"api_key": "sk-wrong"}, "refused the key"),
        ({"api_key": "sk-…"}, "refused the key"),
        ({"default": "gpt-missing"}, "no model named gpt-missing.*THREADCREW_MODEL"),
        ({address: fake.origin}, "OPENAI_BASE_URL, which usually ends in /v1"),
        ({address: dead_url}, "could not be reached.*OPENAI_BASE_URL"),
        ({}, "cannot call tools.*THREADCREW_MODEL"),
    ]:
        with pytest.raises(ModelError, match=named):
            await connect(api, **options).complete(None, QUESTION, TOOLS)


async def test_no_key_and_no_endpoint_says_what_to_set(connect, fake):
    models = connect("responses", api_key=None)
    await models.warm()
    with pytest.raises(ModelError, match="Set OPENAI_API_KEY"):
        await models.complete(None, QUESTION)


async def test_a_web_page_is_not_taken_for_a_model_service(connect):
    class Site(FakeService):
        def routes(self):
            async def page(http):
                return web.Response(text="<html>Sign in</html>", content_type="text/html")

            return [web.route("*", "/{path:.*}", page)]

    async with Site() as site:
        models = connect(base_url=site.origin)
        for call in (models.available(), models.complete(None, QUESTION)):
            with pytest.raises(ModelError, match="no model service at that address"):
                await call


async def test_overflow_is_its_own_error_and_is_not_retried(connect, fake, api):
    fake.context_chars = 10
    with pytest.raises(ContextOverflow):
        await connect(api, fallback="scripted-fallback").complete(None, QUESTION)
    assert len(fake.rejected) == 1


async def test_other_servers_wording_is_understood_and_never_repeated(connect, fake, pauses):
    def refuse(request):
        raise Rejection(f"{said} [verbatim]", status=status)

    fake.brain, models = refuse, connect()
    for status, said, named in [  # noqa: B007 - read by `refuse`.
        (400, "This model's maximum context length is 4096 tokens.", "can read at once"),
        (400, "the request exceeds the available context size", "can read at once"),
        (400, "prompt is too long: 210000 tokens > 200000 maximum", "can read at once"),
        (429, "Request too large for gpt-4o on tokens per min (TPM)", "can read at once"),
        (429, "Too many tokens, please wait before trying again.", "rate limit"),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', "cannot call tools"),
        (500, "tools param requires --jinja flag", "cannot call tools"),
        (404, 'model "llama" not found, try pulling it first', "no model named"),
        (400, "API key not valid. Please pass a valid API key.", "refused the key"),
        (402, "Insufficient Balance", "quota is spent"),
        (403, "Country, region, or territory not supported", "denied access"),
        (404, "No endpoints found matching your data policy", "is there, but will not serve"),
        (429, "Rate limit exceeded. Reduce the length of the prompt, or try again later.", "rate limit"),
        (400, "Something new", "refused the request .HTTP 400"),
    ]:
        with pytest.raises(ModelError, match=named) as raised:
            await models.complete(None, QUESTION, patience=0)
        pauses.append(100)
        assert "verbatim" not in str(raised.value)


async def test_the_fallback_takes_over_until_the_chosen_model_has_rested(connect, fake, pauses):
    models = connect(fallback="scripted-fallback")
    fake.fail("500", math.inf, model=MODEL)
    used = [(await models.complete(None, QUESTION)).usage.model for _ in range(2)]
    assert used == [request.model for request in fake.requests[-2:]] == ["scripted-fallback"] * 2
    assert sum(pauses) <= service.FALLBACK_SECONDS

    fake.recover()
    pauses.append(service.REST_SECONDS)
    assert (await models.complete(None, QUESTION)).usage.model == MODEL


async def test_when_both_fail_the_chosen_models_failure_is_told(connect, fake):
    fake.fail("quota")
    with pytest.raises(ModelError, match="quota"):
        await connect(fallback="gpt-missing").complete(None, QUESTION)
    assert len(fake.rejected) == 1


async def test_the_fallback_takes_over_after_any_404(connect, fake):
    def brain(request):
        if request.model == MODEL:
            raise Rejection("No endpoints found matching your data policy", status=404)
        return Say("Hello.")

    fake.brain = brain
    assert (await connect(fallback="scripted-fallback").complete(None, QUESTION)).usage.model == "scripted-fallback"


async def test_the_fallback_is_not_asked_what_a_filter_blocked(connect, fake):
    fake.fail("filter")
    with pytest.raises(ModelError):
        await connect(fallback="scripted-fallback").complete(None, QUESTION)
    assert len(fake.requests) == 1


async def test_a_model_that_does_not_fit_in_memory_is_not_waited_for(connect, fake):
    def brain(request):
        raise Rejection("model requires more system memory (5.3 GiB) than is available (3.3 GiB)", status=500)

    fake.brain = brain
    with pytest.raises(ModelError, match="too little memory"):
        await connect().complete(None, QUESTION)
    assert len(fake.requests) == 1


async def test_a_model_that_cannot_be_used_is_logged_at_the_start(connect):
    with capture_logs() as logs:
        await connect(fallback="other", api_key="ключ").warm()
    assert [log["model"] for log in logs if "OPENAI_API_KEY" in log["reason"]] == [MODEL, "other"]
