"""What a deletion must leave alone, and what must not be taken for one."""

import re
import time

import pytest

from agents.erasure import REDACTED
from tests.end_to_end.test_channel import Reading, chatter, linked
from tests.end_to_end.test_deleting import coding, erased, prompt_after
from tests.end_to_end.test_schedules import fired, make_due
from tests.fakes import script
from tests.world import eventually

only_on_slack = pytest.mark.parametrize("platform", ["slack"])
SALES = [("a.csv", b"customer_id,n\n1,20\n2,22\n")]


def erased_answers(world):
    return [id for [id] in world.sql("SELECT message_id FROM turns WHERE reply LIKE '%answer was erased%'")]


async def taken_in(world):
    await world.chat.acknowledged()
    await world.idle()


async def compared_after_restart(world):
    await world.stop()
    world.sql("UPDATE threads SET checked_at = NULL")
    await world.start()
    await eventually(lambda: not world.sql("SELECT 1 FROM threads WHERE checked_at IS NULL AND key NOT LIKE '%sched%'"))
    await world.idle()


@only_on_slack
async def test_words_that_the_thread_had_anyway_erase_no_answer_and_no_schedule(world):
    code = "t = load_table('a.csv').sort_values('customer_id'); answer(f'Altogether they come to {len(t)}')"
    world.model.brain = coding(code)
    first = await world.ask(script.total_of("n", "a.csv"), files=SALES)
    await world.follow_up(first, 'schedule "0 9 * * 1"')
    remark = await world.follow_up(first, f"{world.chat.at('admin')} answered: sort_values by customer_id")
    again = await world.follow_up(first, "retry")
    assert "Altogether" in again.text
    world.chat.delete_message(remark.said.id)
    await taken_in(world)
    assert (erased_answers(world), len(world.sql("SELECT 1 FROM schedules"))) == ([], 1)
    world.chat.delete_message(first.answer.id)
    await taken_in(world)
    assert (erased_answers(world), len(world.sql("SELECT 1 FROM schedules"))) == ([first.said.id], 1)

    world.model.brain = script.ideal
    short = await world.ask("echo we sold a lot")
    world.chat.edit(short.said, "echo we sold quite a lot")
    await taken_in(world)
    assert erased_answers(world) == [first.said.id]
    brief = await world.ask("echo up")
    await world.follow_up(brief, "echo up and away")
    await world.follow_up(brief, "retry")
    world.chat.delete_message(brief.said.id)
    await taken_in(world)
    assert erased_answers(world) == [first.said.id, brief.said.id]


@only_on_slack
async def test_a_shared_word_costs_only_itself_and_pauses_the_schedule_that_has_it(world):
    year = time.gmtime().tm_year
    code = "t = load_table('a.csv'); t.to_csv('out.csv'); answer(f'Quarterly total: {t.n.sum()}')"
    world.model.brain = coding(f"for internal in [{year}]: continue\n{code}")
    await world.chat.command("remember Exclude internal accounts")
    first = await world.ask("", files=SALES)
    common = await world.follow_up(first, f"{world.chat.at('admin')} internal talks continue in {year}")
    remark = await world.follow_up(first, f"{world.chat.at('admin')} quarterly lunch?")
    await world.follow_up(first, script.total_of("n", "a.csv"))
    await world.follow_up(first, 'schedule "0 9 * * 1"')
    typed = await world.follow_up(first, 'schedule "0 9 * * 2" echo up')
    for said in (common.said, typed.said, remark.said):
        world.chat.delete_message(said.id)
        await taken_in(world)
    told = [
        reply.text[:20] for reply in world.chat.replies(first.thread) if re.match("Schedule . is (pa|re)", reply.text)
    ]
    assert told == ["Schedule 2 is remove", "Schedule 1 is paused"]
    assert (erased_answers(world), world.sql("SELECT id, next_run FROM schedules")) == ([typed.said.id], [(1, None)])
    assert not world.traces(b"uarterly")
    assert world.sql("SELECT name FROM files") == [("a.csv",)]
    assert "total: 42" in (await world.follow_up(first, "show work")).text
    await world.follow_up(first, "hello")
    assert f"{REDACTED} total: 42" in str(world.model.requests[-1].messages)


@only_on_slack
async def test_what_a_workspace_s_retention_removed_is_not_taken_for_deleted(stage):
    chat = stage.chat
    with chat.earlier(60):
        oldest = await chat.say("morning", mention=False)
    with chat.earlier(50):
        upload = await chat.say("echo plover", files=SALES)
    with chat.earlier(40):
        asked = await chat.say("echo heron")
    with chat.earlier(20):
        await chat.say("still here", mention=False)
    with chat.earlier(10):
        deleted = await chat.say("echo hunter2")
    await stage.start(THREADCREW_CATCH_UP_HOURS="0")
    for said in (upload, asked, deleted):
        chat.redeliver(said)
        await stage.settled(said)
    await stage.follow_up(upload, "pin")
    await stage.follow_up(asked, 'schedule "0 9 * * 1"')
    await stage.stop()
    for said in (oldest, upload, deleted):
        chat.delete_thread(said.id)
    chat.delete_message(asked.id)  # Its later replies stay, under a tombstone.
    await stage.start()
    await eventually(lambda: len(stage.sql("SELECT 1 FROM threads WHERE checked_at > 0")) >= 2)
    await eventually(lambda: not stage.traces(b"hunter2"))
    await stage.idle()
    assert [len(stage.sql(f"SELECT 1 FROM {table}")) for table in ("pins", "schedules", "threads")] == [1, 1, 2]


async def test_a_scheduled_run_of_the_first_release_is_not_taken_for_deleted(world):
    """It stored the question under the id of our own post, as if its owner had written that."""
    await world.follow_up(await world.ask("echo plover"), 'schedule "0 9 * * 1"')
    make_due(world)
    await fired(world)
    unmark = "UPDATE turns SET message = json_remove(message, '$.scheduled'), kind = 'question'"
    assert world.sql(f"{unmark} WHERE json_extract(message, '$.scheduled') RETURNING id")
    await compared_after_restart(world)
    assert not world.sql("SELECT 1 FROM turns WHERE kind = 'deleted'")


@pytest.mark.parametrize("platform", ["discord"])
async def test_a_message_outlives_a_reply_to_it_and_a_closed_history_but_not_its_channel(world):
    upload = await world.ask("echo plover", files=SALES)
    await world.follow_up(upload, "pin")
    reply = await world.ask("echo heron", reply_to=upload.said.id)
    await world.ask("echo curlew", channel="other")
    world.chat.delete_message(reply.said.id)
    await eventually(lambda: not world.traces(b"heron"))
    await compared_after_restart(world)
    assert (len(world.sql("SELECT 1 FROM pins")), erased_answers(world)) == (1, [reply.said.id])

    await world.follow_up(upload, "echo avocet")
    world.chat.deny("read_message_history")  # Discord then lists nothing, as for an empty thread.
    await compared_after_restart(world)
    await world.follow_up(upload, "hello")
    assert all(word in str(world.model.requests[-1].messages) for word in ("plover", "avocet"))

    fake = world.chat.world
    fake.dispatch("CHANNEL_DELETE", fake.channel_payload(fake.channels[world.chat.channel_id("general")]))
    await eventually(lambda: not world.traces(b"plover") and not world.traces(b"customer_id"), 10)
    assert world.traces(b"curlew")


@only_on_slack
async def test_a_chance_word_of_a_pin_or_a_channel_message_erases_no_answer(world):
    upload = await world.ask("", files=[("pay.csv", b"name,n\nZebediah,1\n")])
    await world.follow_up(upload, "pin")
    lunch = await chatter(world, "anyone want sandwiches for lunch?")
    await chatter(world, "Churn was 4.7% in March")
    text = f"Churn was 4.7% in {time.strftime('%Y')}, separated from [sandwiches]"
    Reading(world, write=lambda messages: f"{text}({linked(messages, 'Churn')}) to watch.")
    await world.ask("catch me up")
    for gone in (upload.said, lunch):
        world.chat.delete_message(gone.id)
    await erased(world, "sandwiches")
    assert world.sql("SELECT 1 FROM turns WHERE reply LIKE :text", text=f"%{text.removesuffix('sandwiches]')}%watch%")


async def test_an_edit_erases_an_answer_only_with_its_figure(world):
    said = await chatter(world, "Churn was 4.7% in March")
    Reading(world, write=lambda messages: f"Churn was [4.7%]({linked(messages, 'Churn')}).")
    first = await world.ask("catch me up")
    world.chat.edit(said, "Churn was 4.7% in March (thanks, Ben)")
    assert "4.7%" in await prompt_after(world, first)
    assert not erased_answers(world)
    world.chat.edit(said, "Churn was 4.1% in March")
    await eventually(lambda: erased_answers(world))


async def test_words_stay_while_a_message_that_was_read_has_them(world):
    lunch = await chatter(world, "lunch with customers?")
    text = f"Our customers are in the care of {world.chat.at('colleague')} from now"
    said = await chatter(world, text, user="admin", files=[("forecast_2031.csv", b"a\n1")])
    reading = Reading(world, write=lambda messages: messages[-1]["text"].replace("\n[file:", ", see").strip("]"))
    first = await world.ask("catch me up")
    assert "forecast_2031" in reading.texts[-1]
    world.chat.delete_message(lunch.id)
    world.chat.edit(said, f"{text}!")
    await world.idle()
    prompt = await prompt_after(world, first)
    assert "customers" in prompt and REDACTED not in prompt
