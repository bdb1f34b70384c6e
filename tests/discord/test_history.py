import time
from dataclasses import replace

import pytest

from agents.files import NewFile
from bot.core.messages import Button, Outgoing, Sent
from bot.core.platform import Unavailable
from tests.discord.conftest import eventually
from tests.world import missed


def texts(messages):
    return [message.text for message in messages]


async def moment():
    """A time after everything said so far, and before anything said next."""
    now = time.time() + 0.002
    await eventually(lambda: time.time() > now)
    return now


async def test_history_has_the_opening_message_and_other_bots_but_not_us(fake, bot):
    opening = await fake.say("Q3 was 42", user="colleague", mention=False, files=[("q3.csv", b"42")])
    await fake.say("", user="alerts", bot=True, mention=False, thread=opening.thread, embeds=[{"title": "CPU high"}])
    message = await bot.hear("double that", thread=opening.thread)
    await bot.platform.post(message.thread, Outgoing("answer", "84"))
    history = await bot.platform.history(message.thread)
    assert texts(history) == ["Q3 was 42", "CPU high", "double that"] and not message.starts_thread
    assert await bot.platform.download(history[0].attachments[0], 10) == b"42"
    assert history[-1] == message


async def test_a_mention_that_replies_to_someone_shows_their_message(fake, bot):
    earlier = await fake.say("Q3 was 42", user="colleague", mention=False)
    message = await bot.hear("double that", reply_to=earlier.id)
    assert message.mentions_bot and not message.starts_thread
    assert texts(await bot.platform.history(message.thread)) == ["Q3 was 42", "double that"]


async def test_a_long_thread_gives_its_opening_and_its_latest_hundred(fake, bot):
    thread = await bot.thread("opening")
    for n in range(130):
        await fake.say(str(n), thread=thread.id, mention=False)
    assert texts(await bot.platform.history(thread)) == ["opening", *map(str, range(30, 130))]
    fake.delete_message(thread.id)
    assert texts(await bot.platform.history(thread))[0] == "30"


async def test_our_messages_are_recognised_from_history_alone(fake, bot, start):
    thread = await bot.thread()
    await bot.platform.post(thread, Outgoing("old", "An earlier answer."))
    since = await moment()
    messages = [
        Outgoing("running", "Searching", buttons=(Button("Stop", "stop"),), kind="progress"),
        Outgoing("draft", "Fo", kind="draft"),
        Outgoing("done", "Searching", kind="progress"),
        Outgoing("answer", " |a|b|\n|-|-|\n|1|2|\n", "2 s", (Button("Show work", "work"),)),
        Outgoing("chart", file=NewFile("กราฟ 1.png", b"png", alt=" A chart ")),
        Outgoing("table", file=NewFile("a b.csv", b"1")),
        Outgoing("longer table", file=NewFile("a b.csv", b"12")),
    ]
    ids = [await bot.platform.post(thread, message) for message in messages]
    await fake.say("a person's", thread=thread.id)
    await bot.stop()
    platform = (await start()).platform
    tags = [platform.tag(message) for message in messages]
    assert len(set(tags)) == len(messages)
    assert await platform.sent(thread, since) == [Sent(ids[n], tags[n], n < 2) for n in range(len(messages))]


async def test_an_edit_changes_the_tag_and_finishes_a_draft(bot):
    thread, draft = await bot.thread(), Outgoing("answer", "Four.", kind="draft")
    posted = await bot.platform.post(thread, draft)
    await bot.platform.edit(thread, posted, reply := replace(draft, kind="reply"))
    assert await bot.platform.sent(thread, 0) == [Sent(posted, bot.platform.tag(reply))]
    assert bot.platform.tag(reply) != bot.platform.tag(draft)


async def test_what_was_said_while_away_is_found_with_a_call_for_each_place_that_stirred(fake, bot, start):
    quiet, known, archived, direct = [await bot.thread() for _ in range(3)] + [await bot.thread(dm=True)]
    other = await fake.say("old", channel="random", mention=False)
    await fake.say("old", channel="quiet")
    fake.deny("view_channel", channel="secret")
    fake.archive(archived.id)
    await bot.stop()
    since = await moment()
    await fake.say("1", thread=known.id, mention=False)
    await fake.say("2", dm=True)
    mention = await fake.say("3")
    await fake.say("4", thread=other.thread)
    await fake.say("hidden", channel="secret")
    await fake.say("beep", user="alerts", bot=True)
    await fake.say("not served", user="outsider")
    restarted = await start(wait=False)
    restarted.inbox.home_servers = bot.inbox.home_servers
    found = await missed(restarted.platform, since, [quiet, known, archived, direct])
    assert texts(found) == ["1", "2", "3", "4"] and restarted.inbox.messages == []
    assert [found[0].thread, found[1].thread] == [known, direct]
    assert found[2].thread.id == mention.thread and found[2].mentions_bot and found[2].starts_thread
    assert fake.rest.calls["history"] == 4


async def test_catching_up_pages_and_waits_out_limits(fake, bot):
    thread = await bot.thread()
    await bot.hear("old", dm=True)
    since = await moment()
    for n in range(230):
        await fake.say(str(n), thread=thread.id)
    await bot.hear("direct", dm=True)
    fake.fail("history", "429")
    assert texts(await missed(bot.platform, since, [])) == [*map(str, range(230)), "direct"]


async def test_after_a_long_gap_threads_archived_meanwhile_are_read_and_deleted_ones_skipped(fake, bot):
    archived, gone = await bot.thread(), await bot.thread()
    await fake.say("hours ago", thread=archived.id)
    fake.archive(archived.id)
    fake.delete_thread(gone.id)
    await bot.hear("now")
    assert texts(await missed(bot.platform, 0, [archived, gone])) == ["A question", "hours ago", "now"]


async def test_an_outage_is_not_taken_for_silence(fake, bot):
    await bot.hear("hello")
    fake.fail("history", "500")
    with pytest.raises(Unavailable):
        await missed(bot.platform, 0, [])
