"""Other tests rely on the fake to notice what a careless bot does."""

import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient


@pytest.fixture
def careless(slack):
    client = AsyncWebClient(slack.bot_token, slack.env["SLACK_API_URL"])
    client.proxy = None
    yield client
    for record in (slack.pings, slack.unfurls, slack.rejected):
        record.clear()


async def test_pings_and_unfurls_are_recorded(slack, careless):
    channel, said = slack.channel_id("general"), await slack.say("hi")
    await careless.chat_postMessage(channel=channel, text="<!here> https://example.com/post")
    reader = {
        "recipient_user_id": slack.user_id("member"),
        "recipient_team_id": (await careless.auth_test())["team_id"],
    }
    stream = await careless.chat_startStream(channel=channel, thread_ts=said.id, markdown_text="`<@U", **reader)
    await careless.chat_appendStream(channel=channel, ts=stream["ts"], markdown_text="1>` https://example.com/stream")

    assert slack.pings == ["<!here>", "<@U1>"]
    assert slack.unfurls == ["https://example.com/post", "https://example.com/stream"]


@pytest.mark.parametrize(
    ("blocks", "code"),
    [
        ([{"type": "markdown", "text": "x" * 7000}] * 2, "msg_blocks_too_long"),
        ([{"type": "markdown", "text": "# a\n\nb\n\n" * 26}], "invalid_blocks"),
        ([{"type": "section", "text": {"type": "mrkdwn", "text": "x" * 3001}}], "invalid_blocks"),
        ([{"type": "actions", "elements": []}], "invalid_blocks"),
    ],
)
async def test_what_slack_rejects_is_rejected(slack, careless, blocks, code):
    with pytest.raises(SlackApiError, match=code):
        await careless.chat_postMessage(channel=slack.channel_id("general"), text="x", blocks=blocks)
    assert len(slack.rejected) == 1 and slack.channel_posts() == []
