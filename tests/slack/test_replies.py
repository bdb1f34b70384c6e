import random
import re

import pytest

from bot import markdown
from bot.core.messages import Button, Outgoing, Sent, Thread
from bot.core.platform import Refused, Throttled, Unavailable
from bot.slack import api
from tests.markdown.samples import table
from tests.slack.conftest import running

STOP = (Button("Stop", "stop:1", "danger"),)
LOUD = "<!channel> <!here|here> <@U012AB> <!subteam^S1> @everyone _@here_ ![x](https://example.com/x.png) https://example.com"
TABLE = "| a | b |\n|---|---|\n| 1 | 2 |"


def draft(text):
    return Outgoing("turn:answer", text, buttons=STOP, kind="draft")


def final(text):
    return Outgoing("turn:answer", text, "2 s · 10 tokens", (Button("Show work", "work:1"),))


async def assert_finished(slack, platform, thread, text):
    (reply,) = slack.replies(thread.id)
    assert (reply.text, reply.footer, list(reply.buttons)) == (text, "2 s · 10 tokens", ["Show work"])
    assert not reply.streaming
    assert await platform.sent(thread, 0) == [Sent(reply.id, platform.tag(final(text)))]


async def test_a_reply_has_its_markdown_footer_buttons_and_tag(slack, platform, thread):
    text = f"**Total** & more\n\n{TABLE}"
    ts = await platform.post(thread, final(text))
    await assert_finished(slack, platform, thread, text)
    assert slack.workspace.messages[ts].wire["text"].startswith("Total &amp; more")


async def test_nothing_pings_or_unfurls_on_any_path(slack, platform, thread):
    text = f"{LOUD}\n\n```\n{LOUD}\n```"
    ts = await platform.post(thread, Outgoing("a", text, LOUD, (Button("<!here>", "x"),)))
    await platform.edit(thread, ts, Outgoing("a", "Again " + text, LOUD))
    ts = await platform.post(thread, draft("So"))
    for end in range(0, len(text), 3):
        await platform.edit(thread, ts, draft("So " + text[:end]))
    await platform.edit(thread, ts, final(text))

    assert slack.pings == slack.unfurls == []
    assert all(reply.text.count("<!channel> <!here|here> <@U012AB>") == 2 for reply in slack.replies(thread.id))


async def test_code_and_addresses_are_sent_exactly(slack, platform, thread):
    text = "```python\n@channel.route('<!DOCTYPE html><!-- -->')\nok = a < b & c\n```\nhttps://example.com/@channel?a=1&b=2"
    ts = await platform.post(thread, Outgoing("a", text))
    assert slack.workspace.messages[ts].wire["blocks"][0]["text"] == text


async def test_markdown_that_slack_refuses_arrives_as_rich_text(slack, platform, thread):
    await platform.post(thread, final(f"{TABLE}\n\n{TABLE}"))
    assert "only_one_table_allowed" in slack.rejected.pop()
    await assert_finished(slack, platform, thread, f"{TABLE}\n\n{TABLE}")


@pytest.mark.parametrize("seed", range(4))
async def test_slack_accepts_every_part_and_nothing_is_lost(slack, platform, thread, seed):
    chance, numbers = random.Random(seed), iter(range(10**6))

    def words(count):
        return [f"w{next(numbers)}x" for _ in range(count)]

    makers = [
        lambda: " ".join(word + chance.choice(["", " <@U1>", " 한국"]) for word in words(chance.choice([5, 1500]))),
        lambda: markdown.fence("\n".join(words(chance.choice([3, 2000]))), "python"),
        lambda: table(["a", "b"], [words(2) for _ in range(chance.choice([2, 99, 150]))]),
        lambda: table(words(25), [words(25)]),
        lambda: "\n\n".join(f"## {word}\n\ntext\n\n---" for word in words(chance.choice([1, 40]))),
    ]
    text = "\n\n".join(make() for make in chance.sample(makers * 2, 10))
    for part in platform.split(text):
        await platform.post(thread, Outgoing("a", part, "f" * 200, STOP))

    arrived = "\n".join(reply.text for reply in slack.replies(thread.id))
    assert slack.rejected == []
    assert set(re.findall(r"w\d+x", arrived)) == set(re.findall(r"w\d+x", text))


async def test_a_second_table_takes_its_heading_into_a_new_message(platform):
    first, second = f"## January\n\n{TABLE}", f"## February\n\n{TABLE}"
    assert platform.split(f"{first}\n\n{second}") == [first, second]


@pytest.mark.parametrize("dm", [False, True])
async def test_a_draft_streams_and_becomes_the_reply(slack, platform, hear, dm):
    question = await hear(dm=dm)
    await platform.open_thread(question)
    ts = await platform.post(question.thread, draft("One"))
    await platform.edit(question.thread, ts, draft("One two"))
    (reply,) = slack.replies(question.id)
    assert reply.streaming and reply.versions == ["One", "One two"] and list(reply.buttons) == ["Stop"]
    assert slack.calls["chat.update"] == 0

    await platform.edit(question.thread, ts, final("Something else"))
    await assert_finished(slack, platform, question.thread, "Something else")


@pytest.mark.parametrize("grown", ["Rewritten", "One, see https://example.com", "One " + "한" * 5000], ids=len)
async def test_a_draft_that_cannot_stream_on_grows_by_edits(slack, platform, thread, grown):
    ts = await platform.post(thread, draft("One"))
    await platform.edit(thread, ts, draft(grown))
    assert slack.replies(thread.id)[0].text == grown
    assert await platform.sent(thread, 0) == [Sent(ts, platform.tag(draft(grown)), unfinished=True)]
    await platform.edit(thread, ts, final(grown + " done"))
    await assert_finished(slack, platform, thread, grown + " done")


@pytest.mark.parametrize("more_drafts", [0, 2])
async def test_the_whole_answer_arrives_when_slack_ends_the_stream(slack, platform, thread, more_drafts):
    ts = await platform.post(thread, draft("One"))
    slack.end_stream(ts)
    for count in range(1, more_drafts + 1):
        await platform.edit(thread, ts, draft("One" + " more" * count))
        assert slack.replies(thread.id)[0].text == "One" + " more" * count
    await platform.edit(thread, ts, final("One more more, done"))
    await assert_finished(slack, platform, thread, "One more more, done")


@pytest.mark.parametrize(("how", "error"), [("lost", Unavailable), ("500", Unavailable), ("429", Throttled)])
async def test_a_failed_append_neither_doubles_nor_drops_text(slack, platform, thread, how, error):
    ts = await platform.post(thread, draft("One"))
    slack.fail("edit", how)
    with pytest.raises(error):
        await platform.edit(thread, ts, draft("One two"))
    await platform.edit(thread, ts, draft("One two three"))
    assert slack.replies(thread.id)[0].text == "One two three"


async def test_a_restarted_bot_finds_its_stream_and_finishes_it(slack, inbox, platform, thread):
    ts = await platform.post(thread, draft("One"))
    async with running(slack, inbox) as restarted:
        assert [(found.id, found.unfinished) for found in await restarted.sent(thread, 0)] == [(ts, True)]
        await restarted.edit(thread, ts, final("One two"))
        await assert_finished(slack, restarted, thread, "One two")


@pytest.mark.parametrize("asker", ["member", "outsider"])
async def test_without_native_streams_a_draft_is_posted_and_edited(slack, platform, hear, asker):
    slack.native_streams = asker == "outsider"
    question = await hear(user=asker)
    await platform.member(question.thread.workspace, question.author)
    await platform.open_thread(question)
    ts = await platform.post(question.thread, draft("One"))
    await platform.edit(question.thread, ts, draft("One two"))
    (reply,) = slack.replies(question.id)
    assert reply.versions == ["One", "One two"] and not reply.streaming


async def test_progress_is_unfinished_while_it_offers_stop(platform, thread):
    ts = await platform.post(thread, Outgoing("step", "Searching", buttons=STOP, kind="progress"))
    assert await platform.sent(thread, 0) == [Sent(ts, "step", unfinished=True)]
    await platform.edit(thread, ts, Outgoing("step", "Searched", kind="progress"))
    assert await platform.sent(thread, 0) == [Sent(ts, "step")]


async def test_deleting_and_reacting_can_be_repeated(slack, platform, hear):
    question = await hear()
    await platform.open_thread(question)
    ts = await platform.post(question.thread, draft("One"))
    for _ in range(2):
        await platform.acknowledge(question)
        await platform.delete(question.thread, ts)
    assert slack.reactions == [(question.id, "eyes")]
    assert slack.replies(question.id) == []


async def test_a_post_in_the_channel_opens_a_thread(slack, platform, thread):
    channel = Thread(f"{thread.workspace}:{thread.channel}:", thread.workspace, thread.channel, "")
    ts = await platform.post(channel, Outgoing("run", "Monday's report"))
    opened = platform.thread_under(channel, ts)
    answer = await platform.post(opened, Outgoing("answer", "42"))

    assert [post.id for post in slack.channel_posts()] == [ts]
    assert await platform.sent(channel, 0) == [Sent(ts, "run")]
    assert await platform.sent(opened, 0) == [Sent(answer, "answer")]


@pytest.mark.parametrize(
    ("how", "error", "arrived"),
    [("429", Throttled, 0), ("500", Unavailable, 0), ("lost", Unavailable, 1), ("forbidden", Refused, 0)],
)
async def test_a_failed_post_is_tried_once(slack, platform, thread, how, error, arrived):
    slack.fail("post", how)
    with pytest.raises(error):
        await platform.post(thread, final("42"))
    assert slack.calls["chat.postMessage"] == 1
    assert len(await platform.sent(thread, 0)) == arrived


async def test_a_hanging_call_times_out(slack, inbox, thread, monkeypatch):
    monkeypatch.setattr(api, "CALL_SECONDS", 0.3)
    slack.fail("post", "hang")
    async with running(slack, inbox) as impatient:
        with pytest.raises(Unavailable):
            await impatient.post(thread, final("42"))


async def test_a_burst_passes_and_a_flood_is_throttled(slack, platform, thread):
    slack.rate_limits = True
    with pytest.raises(Throttled) as limit:
        for _ in range(100):
            await platform.post(thread, final("42"))
    assert limit.value.retry_after == 1
    assert len(slack.replies(thread.id)) >= 5


async def test_a_deleted_thread_is_refused(slack, platform, thread):
    slack.delete_thread(thread.id)
    with pytest.raises(Refused, match="thread is gone"):
        await platform.post(thread, draft("One"))


async def test_a_stream_can_be_stopped_from_its_button(slack, inbox, platform, thread):
    await platform.post(thread, draft("One"))
    await slack.press(slack.replies(thread.id)[0], "Stop")
    await slack.until(lambda: inbox.clicks)
    assert [(click.thread, click.action) for click in inbox.clicks] == [(thread, "stop:1")]
