import pytest

from bot.core.messages import Outgoing
from bot.core.platform import Unavailable
from tests.world import missed


def now(slack):
    return float(slack.workspace.new_ts())


async def test_context_is_the_root_and_the_latest_messages_but_ours(slack, platform, thread):
    slack.page_size = 40
    for number in range(130):
        await slack.say(str(number), mention=False, thread=thread.id)
    await platform.post(thread, Outgoing("a", "ours"))
    await slack.say_as_bot("", mention=False, thread=thread.id, attachments=[{"title": "Alert", "text": "Disk full"}])

    messages = await platform.history(thread)
    assert [message.text for message in messages] == ["hello", *map(str, range(31, 130)), "Alert\nDisk full"]
    assert messages[-1].author_name == "another bot"


async def test_history_gives_a_message_as_its_event_did(platform, hear):
    message = await hear("a < b", files=[("sales.csv", b"a")])
    await platform.post(message.thread, Outgoing("a", "ours"))
    assert await platform.history(message.thread) == [message]


async def test_sent_begins_at_the_given_moment_and_spans_pages(slack, platform, thread):
    slack.page_size = 2
    await platform.post(thread, Outgoing("old", "old"))
    since = now(slack)
    for key in "abc":
        await platform.post(thread, Outgoing(key, key))
        await slack.say_as_bot("not ours", thread=thread.id)
    assert [found.tag for found in await platform.sent(thread, since)] == ["a", "b", "c"]


async def test_missed_covers_our_threads_channels_dms_and_other_threads(slack, platform, thread):
    other = await slack.say("Q3 was 42", mention=False, channel="finance")
    since = now(slack)
    await slack.say("follow-up", mention=False, thread=thread.id, subtype="thread_broadcast")
    await slack.say("new question", channel="sales")
    await slack.say("in private", mention=False, dm=True)
    await slack.say("double that", thread=other.thread)
    await slack.say_as_bot("beep")
    await platform.post(thread, Outgoing("a", "ours"))

    found = await missed(platform, since, [thread])
    assert [message.text for message in found] == ["follow-up", "new question", "in private", "double that"]


async def test_only_threads_with_news_are_read(slack, platform, hear):
    slack.page_size = 10
    threads = [(await hear(mention=False)).thread for _ in range(30)]
    for each in threads:
        await slack.say("old reply", mention=False, thread=each.id)
    since = now(slack)
    await slack.say("news", mention=False, thread=threads[0].id)

    assert [message.text for message in await missed(platform, since, threads)] == ["news"]
    assert (slack.calls["conversations.history"], slack.calls["conversations.replies"]) == (3, 1)


async def test_a_thread_far_back_is_read_directly(slack, platform, thread):
    slack.page_size = 2
    for _ in range(10):
        await slack.say("chatter", mention=False)
    since = now(slack)
    await slack.say("news", mention=False, thread=thread.id)
    assert [message.text for message in await missed(platform, since, [thread])] == ["news"]
    assert slack.calls["conversations.history"] == 1


async def test_catching_up_outlasts_a_rate_limit_a_deleted_thread_and_a_missing_scope(slack, platform, hear, thread):
    gone = (await hear()).thread
    slack.delete_thread(gone.id)
    since = now(slack)
    await slack.say("news", mention=False, thread=thread.id)
    slack.fail("history", "429")
    slack.scopes.remove("channels:read")
    assert [message.text for message in await missed(platform, since, [gone, thread])] == ["news"]


async def test_a_thread_of_ours_that_cannot_be_read_is_not_passed_over(slack, platform, thread):
    slack.fail("history", "500")
    with pytest.raises(Unavailable):
        await missed(platform, 0, [thread])


async def test_a_link_to_a_reply_counts_as_deleted_only_once_it_is(slack, platform):
    reply = await slack.say("heron", thread=(await slack.say("morning")).thread)
    links = slack.link(reply), slack.link(reply).partition("?")[0]
    assert [await platform.change_at(link) for link in links] == [None, None]
    slack.delete_message(reply.id)
    assert [(await platform.change_at(link)).reference for link in links] == list(links)
