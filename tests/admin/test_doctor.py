import os
import re

import pytest

from agents.errors import CrewError
from tests.fakes.mcp_server import declaration
from tests.fakes.model import Say


def findings(result, verdict):
    """What was said of each part that got this verdict."""
    found = {}
    for part, words in re.findall(rf"^{verdict} +(\w+) +(.*(?:\n {{8}}.*)*)", result.out, re.MULTILINE):
        found[part] = found.get(part, "") + words
    return found


async def test_with_nothing_set_the_model_fails_and_what_is_off_is_not_passed(fakes, threadcrew):
    result = await threadcrew("doctor")
    assert result.status == 1
    assert list(findings(result, "FAIL")) == ["Model"]
    assert list(findings(result, "ok")) == ["Settings", "Teams", "Database", "Sandbox"]
    assert list(findings(result, "skip")) == ["Search", "Slack", "Discord"]


async def test_every_failure_is_reported_at_once_with_its_setting_and_without_its_secret(fakes, threadcrew, env):
    wrong = {"OPENAI_API_KEY": "sk-wrong-key", "TAVILY_API_KEY": "tvly-wrong-key", "DISCORD_TOKEN": "wrong-token"}
    swapped = {"SLACK_BOT_TOKEN": fakes.env["SLACK_APP_TOKEN"], "SLACK_APP_TOKEN": fakes.env["SLACK_BOT_TOKEN"]}
    os.environ |= fakes.env | wrong | swapped
    env.write_text("THREADCREW_TIME_ZONE=UTC\nTHREADCREW_TEAM=analyst\nTHREADCREW_MCP_FILE=none.toml\nEDITOR=vi")
    (fakes.data / "teams").mkdir(parents=True)
    (fakes.data / "teams" / "mine.toml").write_text("patern = 'solo'")
    (fakes.data / "threadcrew.db").write_text("not a database, but long enough to be taken for one" * 9)
    result = await threadcrew("doctor")
    failed = findings(result, "FAIL")
    expected = {
        "Settings": "Rename it to THREADCREW_TIMEZONE",
        "Teams": r"mine\.toml: patern.*\n.*THREADCREW_TEAM: .*analysts",
        "Database": "THREADCREW_DATA_DIR",
        "Model": "OPENAI_API_KEY",
        "Search": "TAVILY_API_KEY",
        "MCP": "THREADCREW_MCP_FILE",
        "Slack": "are swapped",
        "Discord": "DISCORD_TOKEN",
    }
    assert (result.status, list(failed)) == (1, list(expected))
    assert [failed[part] for part, words in expected.items() if not re.search(words, failed[part])] == []
    assert not [secret for secret in (wrong | swapped).values() if secret in f"{result}"]


async def test_good_keys_are_not_enough(fakes, threadcrew, shared_sandbox, monkeypatch):
    async def problem():
        return "Code is off: the kernel has no Landlock."

    os.environ |= fakes.env | {"SLACK_APP_TOKEN": "", "THREADCREW_FALLBACK_MODEL": "retired"}
    monkeypatch.setattr(shared_sandbox, "problem", problem)
    fakes.model.brain = lambda request: Say("About six.")
    fakes.chats["slack"].scopes -= {"files:read"}
    fakes.chats["discord"].gateway.message_content = False
    failed = findings(await threadcrew("doctor"), "FAIL")
    assert "Landlock" in failed["Sandbox"]
    assert "without calling the tool" in failed["Model"] and "no model named retired" in failed["Model"]
    assert "files:read" in failed["Slack"] and "SLACK_APP_TOKEN is not set" in failed["Slack"]
    assert "Message Content Intent" in failed["Discord"]


async def test_a_malformed_setting_is_all_that_is_reported(threadcrew, env):
    env.write_text("THREADCREW_KEYLESS_SEARCH=maybe")
    result = await threadcrew("doctor")
    assert (result.status, findings(result, "ok")) == (1, {})
    assert findings(result, "FAIL") == {"Settings": "THREADCREW_KEYLESS_SEARCH: must be true or false."}


async def test_each_mcp_server_is_started(fakes, threadcrew):
    pytest.importorskip("mcp")
    fakes.data.mkdir()
    (fakes.data / "mcp.toml").write_text(declaration() + '[servers.dead]\ncommand = "./missing"\n')
    result = await threadcrew("doctor")
    assert "company listed its tools" in findings(result, "ok")["MCP"]
    assert "dead" in findings(result, "FAIL")["MCP"]


async def test_postgres_is_opened_and_its_password_kept_back(fakes, threadcrew, postgres_url):
    os.environ["THREADCREW_DATABASE_URL"] = postgres_url
    assert "Postgres" in findings(await threadcrew("doctor"), "ok")["Database"]
    os.environ["THREADCREW_DATABASE_URL"] = re.sub("//.*@", "//nobody:hunter2@", postgres_url)
    result = await threadcrew("doctor")
    assert "THREADCREW_DATABASE_URL" in findings(result, "FAIL")["Database"]
    assert "hunter2" not in f"{result}"


@pytest.mark.parametrize(("name", "part"), [("SLACK_BOT_TOKEN", "Slack"), ("DISCORD_TOKEN", "Discord")])
async def test_run_fails_on_a_bad_token_in_the_doctors_words(fakes, threadcrew, monkeypatch, name, part):
    monkeypatch.setattr("asyncio.SelectorEventLoop.add_signal_handler", lambda *_: None)  # They are pytest's.
    os.environ |= fakes.env | {name: "xoxb-wrong"}
    words = findings(await threadcrew("doctor"), "FAIL")[part]
    with pytest.raises(CrewError) as error:
        await threadcrew("run")
    assert str(error.value) == words
