import asyncio
import time

import pytest

from agents.errors import FileError
from bot.core.messages import Attachment, Outgoing, Thread
from bot.core.platform import Unavailable
from bot.discord import arrivals


async def test_a_mention_names_its_thread_before_the_thread_exists(fake, bot):
    message = await bot.hear("What is 2+2?")
    workspace = f"discord:{fake.join('home')}"
    assert message.thread == Thread(f"{workspace}:{message.id}", workspace, fake.channel_id(), message.id)
    assert (message.text, message.author, message.author_name) == ("What is 2+2?", fake.user_id("member"), "member")
    assert message.mentions_bot and message.starts_thread and not (message.direct or message.mentions_others)
    assert message.sent_at == pytest.approx(time.time(), abs=600)


async def test_a_follow_up_needs_no_mention_after_a_restart(bot, start):
    thread = await bot.thread()
    await bot.stop()
    message = await (await start()).hear("and as a bar chart", thread=thread.id, mention=False)
    assert (message.thread, message.text) == (thread, "and as a bar chart")
    assert not (message.mentions_bot or message.starts_thread)


async def test_the_bots_role_counts_as_a_mention_and_everyone_does_not(fake, bot):
    by_role = await bot.hear(f"{fake.at_bot_role()} hello", mention=False)
    to_all = await bot.hear("@everyone lunch", mention=False)
    assert (by_role.text, by_role.mentions_bot, by_role.mentions_others) == ("hello", True, False)
    assert (to_all.mentions_bot, to_all.mentions_others) == (False, True)


async def test_a_reply_addresses_the_author_of_what_it_replies_to(fake, bot):
    thread = await bot.thread()
    ours = await bot.platform.post(thread, Outgoing("answer", "Four."))
    theirs = await fake.say("I doubt it", thread=thread.id, user="colleague", mention=False)
    to_bot = await bot.hear("why?", thread=thread.id, mention=False, reply_to=ours)
    to_colleague = await bot.hear("why?", thread=thread.id, mention=False, reply_to=theirs.id)
    assert (to_bot.mentions_bot, to_bot.mentions_others) == (True, False)
    assert (to_colleague.mentions_bot, to_colleague.mentions_others) == (False, True)


async def test_markup_arrives_as_it_was_typed(fake, bot):
    message = await bot.hear(
        f"ask {fake.at('colleague')} in <#{fake.channel_id()}> <:wave:123> <https://example.org/a> <t:86400:F> a < b"
    )
    assert message.text == "ask @colleague in #general :wave: https://example.org/a 1970-01-02 00:00 UTC a < b"
    assert message.mentions_others


async def test_bots_webhooks_and_system_messages_never_arrive(fake, bot):
    thread = await bot.thread()
    await bot.platform.post(thread, Outgoing("answer", "Ours."))
    await fake.say("beep", user="alerts", bot=True, thread=thread.id)
    await fake.say("deployed", webhook_id="42", thread=thread.id)
    await fake.say("pinned a message", type=6, thread=thread.id)
    await bot.hear("last", thread=thread.id)
    assert [message.text for message in bot.inbox.messages] == ["A question", "last"]


async def test_a_forum_post_is_a_thread_with_its_title_in_the_question(fake, bot):
    forum = fake.add_channel("help", "forum")
    message = await bot.hear("Details here", channel="help", title="Why is it slow?")
    await bot.platform.open_thread(message)
    await bot.platform.acknowledge(message)
    assert (message.thread.channel, message.thread.id, message.starts_thread) == (forum, message.id, True)
    assert message.text == "Why is it slow?\nDetails here"
    assert fake.rest.calls["thread"] == 0 and fake.reactions == [(message.id, "👀")]
    assert [earlier.id for earlier in await bot.platform.history(message.thread)] == [message.id]


async def test_a_thread_that_the_gateway_never_announced_is_looked_up(fake, bot):
    thread = await bot.thread()
    said = await fake.say("again", thread=thread.id)
    await bot.heard(said)
    bot.inbox.messages.clear()
    fake.archive(thread.id)
    fake.redeliver(said)
    assert (await bot.heard(said)).thread == thread


async def test_a_slow_thread_keeps_its_order_and_holds_up_no_other(fake, bot):
    release = asyncio.Event()
    bot.inbox.on_message = lambda message: release.wait() if message.text == "one" else None
    first = await fake.say("one")
    await fake.say("two", thread=first.thread)
    last = await fake.say("three", thread=first.thread)
    await bot.hear("elsewhere")
    release.set()
    await bot.heard(last)
    assert [message.text for message in bot.inbox.messages] == ["elsewhere", "one", "two", "three"]


async def test_a_message_that_could_not_be_stored_is_offered_again_in_order(fake, bot):
    failures = [OSError("disk full")]

    def store(message):
        if failures:
            raise failures.pop()

    bot.inbox.on_message = store
    first = await fake.say("one")
    await bot.hear("two", thread=first.thread)
    assert [message.text for message in bot.inbox.messages] == ["one", "two"]
    assert bot.inbox.connections == ["discord", "discord"]


async def test_a_message_that_can_never_be_stored_is_left_to_the_catch_up(fake, bot, monkeypatch):
    monkeypatch.setattr(arrivals, "STORE_TRIES", 3)
    bot.inbox.on_message = lambda message: 1 / (message.text != "one")
    first = await fake.say("one")
    await bot.hear("two", thread=first.thread)
    assert len(bot.inbox.messages) == 1 and len(bot.inbox.connections) == 2


async def test_a_file_keeps_its_name_and_downloads_after_its_address_has_expired(fake, bot):
    (attachment,) = (await bot.hear("sum this", files=[("ยอดขาย 2026.csv", b"a;b")])).attachments
    assert (attachment.name, attachment.size) == ("ยอดขาย 2026.csv", 3)
    assert await bot.platform.download(attachment, 3) == b"a;b"
    assert fake.rest.calls["history"] == 0
    fake.expire_links()
    assert await bot.platform.download(attachment, 3) == b"a;b"


async def test_a_forwarded_message_brings_its_text_and_files(fake, bot):
    original = await fake.say("Q3 export", user="colleague", mention=False, files=[("q3.csv", b"42")])
    message = await bot.heard(await fake.forward(original, dm=True))
    fake.expire_links()
    assert (message.text, await bot.platform.download(message.attachments[0], 10)) == ("Q3 export", b"42")


async def test_a_download_stops_at_the_limit_whatever_size_was_claimed(fake, bot):
    (attachment,) = (await bot.hear("", files=[("big.csv", b"x" * 5000)])).attachments
    with pytest.raises(FileError, match=r"big\.csv is larger than the limit"):
        await bot.platform.download(attachment, 1000)
    assert fake.rest.calls["download"] == 0
    with pytest.raises(FileError, match="larger than the limit"):
        await bot.platform.download(Attachment("big.csv", 10, attachment.handle), 1000)


async def test_a_failing_file_host_can_be_retried_and_a_deleted_file_cannot(fake, bot):
    message = await bot.hear("", files=[("a.csv", b"1")])
    fake.fail("download", "500")
    with pytest.raises(Unavailable):
        await bot.platform.download(message.attachments[0], 10)
    fake.delete_message(message.id)
    with pytest.raises(FileError, match="Attach it again"):
        await bot.platform.download(message.attachments[0], 10)
