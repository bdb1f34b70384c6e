import asyncio
import random
from dataclasses import replace

import pytest

from agents.files import NewFile
from agents.retries import retry
from bot.core.messages import Button, Incoming, Outgoing
from bot.core.platform import Refused, Throttled, Unavailable
from bot.discord import rest, threads
from tests.fakes.discord import rules

CHART = NewFile("GDP in Málaga.png", b"\x89PNG", alt="A line chart of GDP")


async def test_a_thread_is_opened_once_under_a_name_that_fits(fake, bot):
    message = await bot.hear("Why\nis " + "this so long " * 12)
    await asyncio.gather(bot.platform.open_thread(message), bot.platform.open_thread(message))
    calls = fake.rest.calls["thread"]
    await bot.platform.open_thread(await bot.hear("more", thread=message.id))
    assert fake.thread_name(message.id).startswith("Why is this so long") and fake.rest.calls["thread"] == calls
    assert fake.thread_name((await bot.thread("", files=[("sales.csv", b"1")])).id) == "sales.csv"


def test_any_question_gives_a_valid_thread_name():
    generator = random.Random(1)
    for _ in range(300):
        name = threads.name_for("".join(generator.choices("a é😀\n\t\u200b\0語", k=generator.choice([0, 2, 99, 600]))))
        assert 1 <= len(name.encode("utf-16-le")) // 2 <= 100 and name == name.strip() and name.isprintable()


@pytest.mark.parametrize("permission", ["create_public_threads", "send_messages_in_threads"])
async def test_without_permission_for_threads_the_channel_is_told_once_what_to_do(fake, bot, permission):
    fake.deny(permission)
    fake.rest.nonce_seconds = 0
    message = await bot.hear("hello")
    for _ in range(2):
        with pytest.raises(Refused):
            await bot.platform.open_thread(message)
    (notice,) = fake.channel_posts()
    assert "Create Public Threads" in notice.text and message.id not in fake.world.channels


async def test_the_channel_is_told_when_discord_refuses_a_thread_unexpectedly(fake, bot):
    fake.fail("thread", "forbidden")
    with pytest.raises(Refused):
        await bot.thread()
    assert "Ask an admin" in fake.channel_posts()[0].text


async def test_a_voice_channels_chat_is_told_where_to_ask(fake, bot):
    fake.add_channel("lounge", "voice")
    with pytest.raises(Refused):
        await bot.thread(channel="lounge")
    assert "text channel" in fake.channel_posts("lounge")[0].text


async def test_a_message_is_acknowledged_where_it_is(fake, bot):
    opening = await bot.hear("one")
    later = await bot.hear("two", thread=opening.id)
    for message in (opening, later):
        await bot.platform.acknowledge(message)
    assert [message for message, _ in fake.reactions] == [opening.id, later.id]


async def test_a_draft_grows_into_the_reply_and_never_pings_or_unfurls(fake, bot):
    thread = await bot.thread()
    text = f"@everyone {fake.at('colleague')} <@&1> https://example.org ![x](https://example.org/x.png)"
    posted = await bot.platform.post(thread, Outgoing("answer", text, kind="draft"))
    (reply,) = fake.replies(thread.id)
    assert reply.streaming
    buttons = tuple(Button(f"Button {n}", str(n) * 90, "danger") for n in range(6))
    await bot.platform.edit(thread, posted, Outgoing("answer", text + " Done.", "my_team · *2 s*", buttons))
    assert reply.text.endswith("Done.") and "![" not in reply.text and not reply.streaming
    assert (reply.footer, len(reply.buttons)) == ("my_team · *2 s*", 6)
    assert (fake.pings, fake.unfurls) == ([], [])


async def test_a_long_answer_arrives_whole_with_its_tables_aligned(fake, bot):
    thread = await bot.thread()
    code = "\n".join(f"value_{n} = {n}" for n in range(400))
    table = "| City | GDP |\n|---|--:|\n" + "\n".join(f"| Town {n} | {n * 1001} |" for n in range(300))
    for index, part in enumerate(bot.platform.split(f"{'Word ' * 700}\n\n```python\n{code}\n```\n\n{table}")):
        await bot.platform.post(thread, Outgoing(f"part {index}", part, "f" * 200))
    replies = fake.replies(thread.id)
    whole = "\n".join(reply.text for reply in replies)
    assert whole.count("Word") == 700 and all(line in whole for line in code.splitlines())
    assert whole.count("Town") == 300 and "|--" not in whole
    assert all(reply.text.count("```") % 2 == 0 and reply.footer == "f" * 200 for reply in replies)
    assert all("City" in reply.text and "```" in reply.text for reply in replies if "Town" in reply.text)


async def test_a_footer_full_of_markup_and_an_overlong_draft_still_fit(fake, bot):
    thread = await bot.thread()
    await bot.platform.post(thread, Outgoing("a", bot.platform.split("x" * 5000)[0], "*_" * 100))
    await bot.platform.post(thread, Outgoing("b", "word " * 1000, kind="draft"))
    assert len(fake.replies(thread.id)) == 2


async def test_markdown_that_discord_lacks_is_put_in_its_terms(fake, bot):
    thread = await bot.thread()
    await bot.platform.post(thread, Outgoing("a", "#### Deep\n\n````md\n#### kept\n```py\nx\n```\n````"))
    text = fake.replies(thread.id)[0].text
    assert text.count("```") == 2
    assert text.replace("\u200b", "") == "### Deep\n\n```md\n#### kept\n```py\nx\n```\n```"


async def test_a_chart_carries_its_alt_text(fake, bot):
    thread = await bot.thread()
    await bot.platform.post(thread, Outgoing("chart", file=CHART))
    (upload,) = fake.replies(thread.id)[0].files
    assert (upload.name, upload.data, upload.alt) == ("GDP_in_Malaga.png", CHART.data, CHART.alt)


async def test_a_file_over_the_limit_is_refused_as_such(fake, bot):
    file = NewFile("big.csv", bytes(bot.platform.max_file_bytes + 1))
    with pytest.raises(Refused, match="larger than Discord accepts"):
        await bot.platform.post(await bot.thread(), Outgoing("file", file=file))
    fake.rejected.clear()


@pytest.mark.parametrize(
    ("how", "error"), [("429", Throttled), ("500", Unavailable), ("hang", Unavailable), ("forbidden", Refused)]
)
async def test_a_failed_call_is_tried_once_and_named_by_kind(fake, bot, monkeypatch, how, error):
    thread = await bot.thread()
    if how == "hang":
        monkeypatch.setattr(rest, "CALL_SECONDS", 0.1)
    fake.fail("post", how)
    with pytest.raises(error):
        await bot.platform.post(thread, Outgoing("answer", "Four."))
    assert fake.replies(thread.id) == [] and fake.rest.calls["post"] <= 1


@pytest.mark.parametrize(("operation", "file"), [("post", None), ("upload", CHART)])
async def test_repeating_a_post_whose_response_was_lost_makes_no_second_message(fake, bot, operation, file):
    thread, message = await bot.thread(), Outgoing("answer", "" if file else "Four.", file=file)
    fake.fail(operation, "lost")
    with pytest.raises(Unavailable):
        await bot.platform.post(thread, message)
    posted = await bot.platform.post(thread, message)
    assert [reply.id for reply in fake.replies(thread.id)] == [posted]


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_reply_is_not_swallowed_by_the_nonce_of_its_draft(fake, bot, deleted):
    thread = await bot.thread()
    draft = await bot.platform.post(thread, Outgoing("answer", "Fo", kind="draft"))
    if deleted:
        await bot.platform.delete(thread, draft)
        await bot.platform.delete(thread, draft)
    await bot.platform.post(thread, Outgoing("answer", "Four."))
    assert [reply.text for reply in fake.replies(thread.id)] == ["Four."]


async def test_a_message_in_an_archived_thread_can_be_edited(fake, bot):
    thread = await bot.thread()
    posted = await bot.platform.post(thread, Outgoing("approval", "Approve?"))
    fake.archive(thread.id)
    await bot.platform.edit(thread, posted, Outgoing("approval", "Expired."))
    assert fake.replies(thread.id)[0].versions == ["Approve?", "Expired."]


async def test_a_deleted_or_locked_thread_is_refused(fake, bot):
    deleted, locked = await bot.thread(), await bot.thread()
    fake.delete_thread(deleted.id)
    fake.archive(locked.id, locked=True)
    for thread, reason in ((deleted, "no longer exists"), (locked, "locked")):
        with pytest.raises(Refused, match=reason):
            await bot.platform.post(thread, Outgoing("answer", "Four."))


async def test_progress_leaves_room_for_the_answer_and_its_chart(fake, bot):
    thread = await bot.thread()
    fake.rate_limits = True
    steps = [bot.platform.post(thread, Outgoing(f"step {n}", "Searching", kind="progress")) for n in range(8)]
    results = await asyncio.gather(*steps, return_exceptions=True)
    await bot.platform.post(thread, Outgoing("answer", "Four."))
    await bot.platform.post(thread, Outgoing("chart", file=CHART))
    assert sum(isinstance(result, Throttled) for result in results) == 5
    with pytest.raises(Throttled) as throttled:
        await bot.platform.post(thread, Outgoing("more", "A sixth message."))
    assert 0 < throttled.value.retry_after < 5.1 and not fake.rest.throttled
    await bot.platform.post(await bot.thread(), Outgoing("other", "Another thread has its own limit."))


async def test_drafts_leave_room_for_the_last_edit(fake, bot):
    thread = await bot.thread()
    fake.rate_limits = True
    posted = await bot.platform.post(thread, Outgoing("answer", "0", kind="draft"))
    with pytest.raises(Throttled):
        for n in range(1, 9):
            await bot.platform.edit(thread, posted, Outgoing("answer", str(n), kind="draft"))
    await bot.platform.edit(thread, posted, Outgoing("answer", "Whole."))
    assert fake.replies(thread.id)[0].versions == ["0", "1", "2", "3", "Whole."]


async def test_after_the_global_limit_answers_resume_before_progress(fake, bot, monkeypatch):
    thread = await bot.thread()
    monkeypatch.setitem(rules.RATES, "global", (0, 0.05))
    fake.rate_limits = True
    with pytest.raises(Throttled):
        await bot.platform.post(thread, Outgoing("answer", "Four."))
    fake.rate_limits = False
    await retry(lambda: bot.platform.post(thread, Outgoing("answer", "Four.")), Throttled)
    with pytest.raises(Throttled):
        await bot.platform.post(thread, Outgoing("step", "Searching", kind="progress"))
    assert fake.rest.throttled.total() == 1


@pytest.mark.parametrize("place", ["text", "forum", "dm"])
async def test_a_schedule_opens_a_thread_from_a_message_of_ours(fake, bot, place):
    fake.add_channel("reports", "forum" if place == "forum" else "text")
    channel = replace(await bot.thread(channel="reports", dm=place == "dm"), id="")
    opening = Outgoing("run", "Weekly sales")
    posted = await bot.platform.post(channel, opening)
    await bot.hear("The gateway has told of that post by the time it tells of this.")
    assert [(sent.id, sent.tag) for sent in await bot.platform.sent(channel, 0)] == [
        (posted, bot.platform.tag(opening))
    ]
    thread = bot.platform.thread_under(channel, posted)
    await bot.platform.open_thread(Incoming(thread, posted, fake.user_id("member"), "Weekly sales", 0))
    await bot.platform.post(thread, Outgoing("answer", "Up."))
    assert fake.replies(thread.id)[-1].text == "Up."
    assert (await bot.hear("why?", thread=thread.id)).thread == thread
