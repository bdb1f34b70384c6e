import json
import os
import re
from functools import partial

import pytest

from agents.errors import CrewError
from agents.models import DEFAULT_MODEL, Models
from bot.admin import checks, env_file
from bot.settings import Settings
from tests.fakes import script
from tests.fakes.model import KEY, MODEL, FakeModel, Rejection, Say
from tests.fakes.model_providers import FakeAnthropic, FakeGoogle, FakeOllama

pytestmark = pytest.mark.slow_to_start

SKIP_THE_REST = ("", "n", "n")
SECRETS = ("OPENAI_API_KEY", "TAVILY_API_KEY", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "DISCORD_TOKEN")


def saved():
    return {name: value for name, value in env_file.read().items() if value}


async def test_piped_answers_give_an_installation_that_the_doctor_passes(fakes, threadcrew, env):
    env.write_text("# Mine\nTHREADCREW_TEAM=solo\n")
    _, search, bot, app, discord = secrets = [fakes.env[name] for name in SECRETS]
    answers = ["4", fakes.model.origin, f' "{KEY}" \r', MODEL, "1", search, "y", bot, app, "yes", discord]
    result = await threadcrew("setup", answers=answers)
    assert saved() == dict(zip(SECRETS, secrets, strict=True)) | fakes.model.env | {
        "THREADCREW_TEAM": "solo",
        "THREADCREW_KEYLESS_SEARCH": "false",
    }
    assert env.read_text().startswith("# Mine\n")
    assert "scripted-large" in result.out
    assert "https://api.slack.com/apps?new_app=1&manifest_json=" in result.out
    assert "permissions=309237763136" in result.out
    doctor = await threadcrew("doctor")
    assert (result.status, doctor.status) == (0, 0)
    assert "skip" not in doctor.out
    assert not [secret for secret in secrets if secret in f"{result}{doctor}"]


async def test_a_person_is_asked_again_after_each_wrong_value_and_types_secrets_unseen(fakes, threadcrew):
    _, search, bot, app, discord = (fakes.env[name] for name in SECRETS)
    url = fakes.model.url
    model = ["9", "4", "no address", url, "bad-1", "4", url, KEY, "unlisted", MODEL]
    answers = [*model, "1", "bad-2", "1", search, "y", app, bot, "xapp-bad-3", app, "y", "bad-4", discord]
    result = await threadcrew("setup", answers=answers, terminal=True)
    refusals = re.findall("✗ (.*)", result.out)
    named = ["1 to 6", "BASE_URL", "OPENAI_API_KEY", "not one of", "TAVILY", "app-level", "SLACK_APP", "DISCORD_TOKEN"]
    assert [name in refusal for name, refusal in zip(named, refusals, strict=True)] == [True] * len(named)
    assert {name: saved()[name] for name in SECRETS} == {name: fakes.env[name] for name in SECRETS}
    assert threadcrew.keyboard.hidden == ["bad-1", KEY, "bad-2", search, app, bot, "xapp-bad-3", app, "bad-4", discord]


async def test_piped_answers_stop_at_a_wrong_one_so_that_no_secret_goes_astray(fakes, threadcrew):
    with pytest.raises(CrewError, match="TAVILY_API_KEY"):
        await threadcrew("setup", answers=["4", fakes.model.url, KEY, MODEL, "1", "bad", "1", "meant-for-slack"])
    assert len(fakes.search.rejected) == 1
    assert saved() == fakes.model.env
    with pytest.raises(CrewError, match="input ended"):
        await threadcrew("setup", answers=[""])


async def test_openai_needs_only_its_key(fakes, threadcrew, monkeypatch, env):
    monkeypatch.setattr("agents.clients.Models", partial(Models, openai_url=fakes.model.url))
    env.write_text(f"OPENAI_BASE_URL={fakes.model.origin}/earlier\nTHREADCREW_MODEL=earlier\n")
    await threadcrew("setup", answers=["1", KEY, "", *SKIP_THE_REST])
    assert saved() == {"OPENAI_API_KEY": KEY, "THREADCREW_MODEL": DEFAULT_MODEL}
    assert fakes.model.requests[-1].api == "responses"


async def test_azure_takes_the_address_that_its_portal_shows(fakes, threadcrew):
    shown = f"{fakes.model.origin}/openai/deployments/{MODEL}/chat/completions?api-version=2025-01-01"
    await threadcrew("setup", answers=["azure", shown, KEY, MODEL, *SKIP_THE_REST])
    assert saved()["OPENAI_BASE_URL"] == f"{fakes.model.origin}/openai/v1"


async def test_a_local_model_gets_no_earlier_key_and_the_environment_is_named_where_it_wins(fakes, threadcrew, env):
    fakes.model.key, fakes.model.models = "no-key", ["small:latest", "nomic-embed-text"]
    env.write_text("OPENAI_API_KEY=sk-earlier\n")
    os.environ["THREADCREW_MODEL"] = "outer"
    result = await threadcrew("setup", answers=["3", fakes.model.origin, "small", *SKIP_THE_REST])
    assert saved() == {"OPENAI_BASE_URL": fakes.model.url, "THREADCREW_MODEL": "small:latest"}
    assert "# OPENAI_API_KEY=sk-earlier" in env.read_text()
    assert "unset THREADCREW_MODEL" in result.out
    assert "nomic" not in result.out


async def test_a_model_that_calls_no_tool_is_kept_only_if_the_person_insists(fakes, threadcrew):
    fakes.model.brain = lambda request: Say("About six.")
    answers = ["4", fakes.model.url, KEY, "scripted-large", "n", MODEL, "y", *SKIP_THE_REST]
    await threadcrew("setup", answers=answers, terminal=True)
    assert saved()["THREADCREW_MODEL"] == MODEL


async def test_enter_at_every_question_changes_nothing(fakes, threadcrew, env):
    env.write_text(before := "".join(f"{name} = '{value}'\n" for name, value in fakes.env.items()))
    assert (await threadcrew("setup", answers=[""] * 4)).status == 0
    assert env.read_text() == before


async def test_a_first_question_on_a_terminal_asks_for_a_model_and_offers_keyless_search(fakes, threadcrew):
    answers = ["4", fakes.model.url, KEY, MODEL, "2"]
    result = await threadcrew("ask", script.CAPITAL, "--json", answers=answers, terminal=True)
    assert "Paris" in json.loads(result.out)["answer"]
    assert fakes.search.keyless_requests == len(fakes.search.queries) == 2
    assert saved() == fakes.model.env | {"THREADCREW_KEYLESS_SEARCH": "true"}


@pytest.mark.parametrize("command", [["run"], ["chat"], ["ask", "hello"], ["eval", "cases.jsonl"]])
async def test_without_a_terminal_the_variable_is_named(threadcrew, env, command):
    with pytest.raises(CrewError, match="OPENAI_API_KEY"):
        await threadcrew(*command, answers=["1"])
    assert not env.exists()


@pytest.mark.parametrize(
    ("kind", "choice", "address"),
    [
        (FakeAnthropic, "anthropic", "ANTHROPIC_BASE_URL"),
        (FakeAnthropic, "openai", "ANTHROPIC_BASE_URL"),
        (FakeGoogle, "google", "GOOGLE_GEMINI_BASE_URL"),
        (FakeOllama, "ollama", None),
    ],
)
async def test_a_native_provider_is_set_up_and_checked(threadcrew, kind, choice, address):
    async with kind(script.ideal) as fake:
        os.environ.update({address: fake.origin} if address else {})
        result = await threadcrew("setup", answers=[choice, fake.key or fake.origin, kind.NAME, *SKIP_THE_REST])
        assert saved() == {name: value for name, value in fake.env.items() if name != address}
        assert fake.models[-1] in result.out
        assert "made a tool call" in await checks.model(Settings.load(**{n.lower(): v for n, v in fake.env.items()}))


@pytest.mark.parametrize("extra", [True, False])
async def test_an_anthropic_key_works_at_its_compatible_endpoint(threadcrew, monkeypatch, extra):
    async with FakeAnthropic(script.ideal) as fake:
        os.environ["ANTHROPIC_BASE_URL"] = fake.origin
        if not extra:
            monkeypatch.setattr("agents.settings.find_spec", lambda name: None)
        where = ["other", fake.url] if extra else ["anthropic"]
        await threadcrew("setup", answers=[*where, fake.key, fake.NAME, *SKIP_THE_REST])
        assert saved() == {"OPENAI_BASE_URL": fake.url, "OPENAI_API_KEY": fake.key, "THREADCREW_MODEL": fake.NAME}


async def test_a_refusal_of_no_known_kind_is_quoted_to_the_operator(threadcrew):
    def refuse(request):
        raise Rejection(f"No endpoints found matching your data policy, for {KEY}", status=404)

    async with FakeModel(refuse) as fake:
        with pytest.raises(CrewError, match=r"will not serve.*data policy, for \[key\]"):
            await threadcrew("setup", answers=["other", fake.url, KEY, MODEL])
