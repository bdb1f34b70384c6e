"""The shapes of these payloads follow public samples, which docs/data.md names."""

import pytest
from yarl import URL

from bot.slack import files
from tests.fakes.site import FakeSite, redirecting
from tests.slack.conftest import both_modes, hear, inbox, mode, platform, slack  # noqa: F401

# ruff: noqa: F811

ALERT = [
    {"type": "header", "text": {"type": "plain_text", "text": "Disk > 90%"}},
    {"type": "section", "fields": [{"type": "mrkdwn", "text": "*Host*\n<https://a.test/db1|db1>"}]},
    {"type": "context", "elements": [{"type": "image", "alt_text": "icon"}, {"type": "mrkdwn", "text": "since 09:00"}]},
    {"type": "actions", "elements": [{"type": "button", "text": {"type": "plain_text", "text": "Mute"}}]},
]


async def test_pasted_cells_arrive_as_written(slack, inbox, platform):
    await slack.paste_cells("sum", [["Name", "<b> & <@U1>"], ["Ann", 0], ["Bob", ""], ["Cy", 1.5]])
    await slack.acknowledged()
    [table] = inbox.messages[0].attachments
    assert table.cells == (("Name", "<b> & <@U1>"), ("Ann", "0"), ("Bob", ""), ("Cy", "1.5"))
    assert inbox.messages[0].text == "sum"


async def test_an_alert_made_of_blocks_is_read_in_its_thread_and_when_forwarded(slack, inbox, platform, hear):
    card = {"fallback": "x", "fields": [{"title": "Free", "value": "3 GB"}]}
    alert = await slack.say_as_bot("Disk", mention=False, blocks=ALERT, attachments=[card])
    said = "Disk > 90%\n*Host*\ndb1 (https://a.test/db1)\nsince 09:00\nFree: 3 GB"
    root, _ = await platform.history((await hear("why?", thread=alert.thread)).thread)
    assert (root.text, root.typed) == (said, "")
    await slack.forward(alert, "why?")
    await slack.acknowledged()
    assert inbox.messages[-1].text == f"why?\n\nForwarded from another bot:\n{said}"
    assert inbox.messages[-1].typed.strip() == "why?"


async def test_a_forwarded_mention_and_a_links_preview_are_not_the_persons_words(slack, inbox, hear):
    await slack.forward(await slack.say("hello"))
    await slack.acknowledged()
    assert not inbox.messages[-1].mentions_bot
    preview = {"from_url": "https://a.test", "title": "A page", "text": "Its summary"}
    assert (await hear("see this", attachments=[preview])).text == "see this"


async def test_ids_become_names_but_for_private_channels(slack, hear):
    secret = slack.workspace.channel("merger", "group").id
    text = f"ask {slack.at('colleague')} in <#{slack.channel_id('sales')}|> or <#{secret}> or <#C404>"
    await hear(text, mention=False)
    assert not slack.calls["users.info"] + slack.calls["conversations.info"]
    assert (await hear(text)).text == "ask @colleague in #sales or #private-channel or #C404"


@both_modes
@pytest.mark.parametrize("events", [["app_mention", "message"], ["message", "app_mention"], ["app_mention"]])
async def test_a_mention_has_its_files_whichever_event_comes(slack, inbox, hear, events):
    slack.mention_events = events
    root = await slack.say("Figures", mention=False)
    await hear("sum", files=[("sales.csv", b"a\n1\n")], thread=root.thread)
    assert [len(message.attachments) for message in inbox.messages if message.id != root.id] == [1] * len(events)


async def test_the_token_follows_a_redirect_to_slacks_other_file_host_and_no_further(
    slack, platform, hear, site, monkeypatch
):
    assert URL("https://files-origin.slack.com") in files.FILE_HOSTS
    monkeypatch.setattr(files, "FILE_HOSTS", (URL(site.origin),))
    async with FakeSite() as elsewhere:
        away = elsewhere.put("/away", redirecting(site.put("/back", b"a\n1\n")))
        slack.redirects["sales.csv"] = site.put("/origin", redirecting(away))
        [file] = (await hear(files=[("sales.csv", b"a\n1\n")])).attachments
        assert await platform.download(file, 100) == b"a\n1\n"
    tokens = {request.path: request.headers.get("Authorization") for request in site.requests + elsewhere.requests}
    assert tokens == {"/origin": f"Bearer {slack.bot_token}", "/away": None, "/back": None}
