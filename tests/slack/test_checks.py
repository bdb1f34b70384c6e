import asyncio
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from bot.core.platform import Refused, Unavailable
from bot.slack import SlackPlatform
from bot.slack.checks import check, create_app_link
from tests.fakes.slack import FakeSlack
from tests.slack.conftest import settings_for

BOT, APP = FakeSlack.bot_token, FakeSlack.app_token


@pytest.mark.parametrize(
    ("bot", "app", "words"),
    [
        (APP, BOT, "SLACK_BOT_TOKEN and SLACK_APP_TOKEN are swapped"),
        (APP, APP, "SLACK_BOT_TOKEN holds an app-level token"),
        (BOT, BOT, "SLACK_APP_TOKEN holds a bot token"),
        ("xoxb-wrong", APP, "Slack refused SLACK_BOT_TOKEN (invalid_auth)"),
        (BOT, "xapp-wrong", "Slack refused SLACK_APP_TOKEN (invalid_auth)"),
        ("xoxb-wrong\nline", APP, "SLACK_BOT_TOKEN holds characters"),
        (None, APP, "SLACK_BOT_TOKEN is not set"),
    ],
)
async def test_run_and_check_name_a_bad_token_in_the_same_words(slack, inbox, bot, app, words):
    settings = settings_for(slack, slack_bot_token=bot, slack_app_token=app)
    with pytest.raises(Refused) as refusal:
        await SlackPlatform(settings).run(inbox)
    assert await check(settings) == [str(refusal.value)]
    assert words in str(refusal.value)
    assert not any(secret in str(refusal.value) for secret in settings.secrets)


async def test_the_bot_token_can_be_checked_alone_but_cannot_run_alone(slack, inbox):
    assert await check(settings_for(slack)) == []
    alone = settings_for(slack, slack_app_token=None)
    assert await check(alone) == []
    with pytest.raises(Refused, match="SLACK_APP_TOKEN is not set"):
        await SlackPlatform(alone).run(inbox)


async def test_missing_scopes_are_listed(slack):
    slack.scopes -= {"files:read", "im:history"}
    (problem,) = await check(settings_for(slack))
    assert "files:read, im:history" in problem and "reinstall" in problem


async def test_a_wrong_address_is_named(slack):
    problems = await check(settings_for(slack, slack_api_url=slack.url + "/wrong", slack_app_token=None))
    assert len(problems) == 1 and "SLACK_API_URL" in problems[0]


async def test_calls_wait_for_a_login_that_takes_two_tries(slack, inbox):
    slack.fail("auth.test", "500")
    platform = SlackPlatform(settings_for(slack))
    run = asyncio.create_task(platform.run(inbox))
    assert (await platform.member("", slack.user_id("admin"))).admin
    run.cancel()
    await asyncio.wait([run])
    assert not platform.ready
    with pytest.raises(Unavailable):
        await platform.member("", slack.user_id("guest"))


async def test_a_token_revoked_later_ends_the_run(slack, inbox):
    run = asyncio.create_task(SlackPlatform(settings_for(slack)).run(inbox))
    await slack.connected()
    slack.app_token = "xapp-another"
    slack.drop_sockets()
    with pytest.raises(Refused, match="SLACK_APP_TOKEN"):
        await run


@pytest.mark.parametrize("mode", ["http"])
async def test_a_port_in_use_is_named(slack, inbox, platform):
    with pytest.raises(Refused, match="THREADCREW_SLACK_PORT"):
        await SlackPlatform(settings_for(slack)).run(inbox)


def test_the_create_link_carries_a_manifest_within_slacks_limits():
    manifest = json.loads(parse_qs(urlsplit(create_app_link()).query)["manifest_json"][0])
    assert len(manifest["display_information"]["name"]) <= 35
    assert len(manifest["display_information"]["description"]) <= 140
    assert [command["command"] for command in manifest["features"]["slash_commands"]] == ["/crew"]
