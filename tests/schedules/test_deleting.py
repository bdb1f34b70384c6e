"""What a deletion does to a schedule, and to a run that is due or under way."""

import asyncio

import pytest

from bot.delivery.outbox import Outbox
from tests.end_to_end.test_deleting import SECRET, erased, running, screenshot, stored
from tests.end_to_end.test_schedules import fired, make_due
from tests.fakes import script
from tests.schedules.conftest import WEEKLY, is_reading, run, scheduled
from tests.world import eventually

PAY = ("layoffs.csv", b"severance,n\nZebedee,918273\n")
TOTAL = "answer(f\"It is {load_table('layoffs.csv').n.sum()}\")"


async def under_way(world):
    """A run that waits in its model call until the returned event is set."""
    release, brain = asyncio.Event(), world.model.brain

    async def waiting(request):
        if is_reading(request):
            await release.wait()
        return brain(request)

    world.model.brain = waiting
    await world.chat.command("schedules run 1")
    await world.model.until(lambda: world.model.active)
    return release


async def pinned(world, file):
    upload = await world.ask("", files=[file])
    await world.follow_up(upload, "pin")
    return upload


async def test_a_run_that_fell_due_in_downtime_does_not_ask_what_was_deleted_meanwhile(world):
    first = await world.ask("hello")
    typed = await world.follow_up(first, f"{WEEKLY} echo {SECRET}")
    await world.follow_up(first, f"{WEEKLY} echo plover")
    await world.stop()
    world.chat.delete_message(typed.said.id)
    make_due(world)
    world.model.requests.clear()
    await world.start()
    [root] = await fired(world)
    assert "plover" in root.text
    assert SECRET not in str([request.messages for request in world.model.requests])
    await erased(world)


async def test_a_run_waits_for_a_purge_that_waits_for_a_question(world):
    first = await world.ask("hello")
    typed = await world.follow_up(first, f"{WEEKLY} echo {SECRET}")
    _, release = await running(world, "echo busy", thread=first.thread)
    world.chat.delete_message(typed.said.id)
    await stored(world, typed.said, "deleted")
    await world.chat.command("schedules run 1")
    release.set()
    await erased(world)
    assert not world.chat.channel_posts()


@pytest.mark.parametrize("deleted", ["question", "upload", "pin"])
async def test_a_run_under_way_keeps_nothing_of_what_is_deleted(world, deleted):
    upload = await (pinned(world, PAY) if deleted == "pin" else world.ask("", files=[PAY]))
    thread = {} if deleted == "pin" else {"thread": upload.thread}
    asked, _ = await scheduled(world, f"total for {SECRET}", TOTAL, **thread)
    release = await under_way(world)
    world.chat.delete_message((asked if deleted == "question" else upload).said.id)
    await eventually(lambda: world.sql("SELECT 1 FROM turns WHERE reply LIKE '%answer was erased%'"))
    release.set()
    await world.idle()
    assert "918" not in str(
        [reply.text for root in world.chat.channel_posts() for reply in world.chat.replies(root.id)]
    )
    await erased(world, SECRET if deleted == "question" else "918273")


async def test_a_run_under_way_posts_once_when_something_else_is_deleted(world):
    first, _ = await scheduled(world, "total", TOTAL, files=[PAY])
    remark = await world.follow_up(first, f"{world.chat.at('admin')} try {SECRET}")
    release = await under_way(world)
    world.chat.delete_message(remark.said.id)
    await eventually(lambda: not world.traces(SECRET.encode()))
    release.set()
    await world.idle()
    [root] = world.chat.channel_posts()
    assert "918" in world.chat.replies(root.id)[-1].text


@pytest.mark.parametrize("is_pinned", [False, True])
async def test_the_schedules_of_a_deleted_upload_know_its_successor(world, is_pinned):
    upload = await (pinned(world, PAY) if is_pinned else world.ask("", files=[PAY]))
    await scheduled(world, "total", TOTAL, thread=upload.thread)
    await world.follow_up(upload, 'schedule "0 9 * * 2" total again')
    for number in (1, 2):
        assert "918" in (await run(world, number)).text
    world.chat.delete_message(upload.said.id)
    await erased(world, "918273")
    await pinned(world, ("other.csv", b"k\n1\n"))
    assert "could not run" in (await run(world, 1)).text
    assert "data is gone" in (await run(world, 2)).text
    await pinned(world, (PAY[0], b"severance,n\nJo,77\n"))
    assert "It is 77" in (await run(world, 1)).text
    assert "data is gone" not in (await run(world, 2)).text


@pytest.mark.parametrize("is_pinned", [False, True])
async def test_a_schedule_keeps_no_word_of_an_upload_that_its_code_does_not_read(world, is_pinned):
    upload = await (pinned(world, PAY) if is_pinned else world.ask("", files=[PAY]))
    await world.follow_up(upload, 'schedule "0 9 * * 2" hello')
    await scheduled(world, "product", "answer(f'It is {6 * 7}')", thread=upload.thread)
    world.chat.delete_message(upload.said.id)
    for word in ("918273", "layoffs", "severance"):
        await erased(world, word)
    assert "data is gone: a file (uploaded" in (await run(world, 1)).text
    assert "It is 42" in (await run(world, 2)).text
    assert not world.traces(b"layoffs")
    await pinned(world, ("other name.csv", b"severance,n\nJo,77\n"))
    assert "data is gone" not in (await run(world, 1)).text


async def test_a_question_that_did_without_an_upload_does_not_miss_it(world):
    upload = await world.ask("", files=[PAY])
    await world.follow_up(upload, "", files=[("k.csv", b"k\n1\n2\n")], mention=True)
    await world.follow_up(upload, f'schedule "0 9 * * 2" {script.total_of("k", "k.csv")}')
    assert "is 3" in (await run(world, 1)).text
    world.chat.delete_message(upload.said.id)
    await erased(world, "layoffs")
    again = (await run(world, 1)).text
    assert "is 3" in again and "data is gone" not in again


async def test_an_upload_that_is_sent_again_is_not_missed(world):
    upload = await world.ask("", files=[PAY])
    await world.follow_up(upload, 'schedule "0 9 * * 2" hello')
    world.chat.delete_message(upload.said.id)
    await erased(world, "918273")
    assert "data is gone" in (await run(world, 1)).text
    await world.follow_up(upload, "", files=[(PAY[0], b"severance,n\nJo,77\n")], mention=True)
    assert "data is gone" not in (await run(world, 1)).text


@pytest.mark.parametrize("before", ["upload", "pin", "former pin"])
async def test_a_deleted_files_name_goes_with_the_schedule_that_read_it(world, before):
    upload = await (world.ask("", files=[PAY]) if before == "upload" else pinned(world, PAY))
    await scheduled(world, "total", TOTAL, **{"thread": upload.thread} if before == "upload" else {})
    await world.ask("", files=[("alike.csv", b"severance,n\nJo,77\n")] if before == "pin" else [("k.csv", b"k\n1\n")])
    if before == "former pin":
        await world.chat.command("files remove layoffs.csv")
        assert "layoffs.csv" in (await run(world, 1)).text
    world.chat.delete_message(upload.said.id)
    await erased(world, "918273")
    if before != "pin":
        await erased(world, "severance")
    assert "A file that it reads" in (await run(world, 1)).text
    await world.chat.command("schedules remove 1")
    assert not world.sql("SELECT reply FROM turns WHERE reply LIKE '%layoffs%' OR message LIKE '%layoffs%'")


async def test_a_scheduled_question_is_shown_its_threads_image(world):
    upload = await world.ask("", files=[screenshot()])
    await world.follow_up(upload, "hello")
    await world.follow_up(upload, 'schedule "0 9 * * 2"')
    assert world.model.requests.pop().images == 1
    await run(world, 1)
    assert world.model.requests.pop().images == 1


async def test_a_run_that_begins_again_takes_down_what_it_had_posted(world, monkeypatch):
    upload = await world.ask("", files=[PAY])
    await scheduled(world, "watch", TOTAL.replace("answer", "alert"), thread=upload.thread)
    send, posted = Outbox.send, asyncio.Event()

    async def stalling(outbox, message, **options):
        sent = await send(outbox, message, **options)
        if "918" in message.text:
            posted.set()
            await asyncio.Event().wait()
        return sent

    monkeypatch.setattr(Outbox, "send", stalling)
    await world.chat.command("schedules run 1")
    await eventually(posted.is_set)
    world.chat.delete_message(upload.said.id)
    await eventually(lambda: ["could not be checked" in root.text for root in world.chat.channel_posts()] == [True])


@pytest.mark.parametrize("platform", ["slack"])
async def test_a_run_that_waited_its_turn_after_two_crashes_waits_for_a_purge_too(world):
    first = await world.ask("hello")
    typed = await world.follow_up(first, f"{WEEKLY} echo {SECRET}")
    world.sql(
        "CREATE TRIGGER crashed AFTER INSERT ON turns WHEN NEW.kind = 'fire' OR NEW.message LIKE '%echo crashed%' "
        "BEGIN UPDATE turns SET crashes = 2 WHERE id = NEW.id; END"
    )
    crashed, release_crashed = await running(world, "echo crashed")
    _, release = await running(world, "echo busy", thread=first.thread)
    await world.model.until(lambda: world.model.active == 2)
    await world.chat.command("schedules run 1")
    await eventually(lambda: world.sql("SELECT 1 FROM turns WHERE kind = 'fire' AND attempt > 0"))
    world.chat.delete_message(typed.said.id)
    await stored(world, typed.said, "deleted")
    release_crashed.set()
    await world.chat.until(lambda: any("crashed" in reply.text for reply in world.chat.replies(crashed.thread)))
    await asyncio.sleep(0.2)  # Long enough for a run that did not wait to post.
    release.set()
    await erased(world)
    assert not world.chat.channel_posts()


async def test_a_report_that_names_a_deleted_pins_column_goes_on_with_its_successor(world):
    upload = await pinned(world, PAY)
    await scheduled(world, "count", "answer(f\"It is {load_table('layoffs.csv')['severance'].count() * 77}\")")
    world.chat.delete_message(upload.said.id)
    await erased(world, "918273")
    await pinned(world, (PAY[0], b"severance,n\nJo,1\nAl,2\n"))
    assert "It is 154" in (await run(world, 1)).text
