"""A deleted message is not run, leaves the conversation, and leaves the disk. An edit counts from then on."""

import asyncio
import io
import time

import pytest
from PIL import Image

from bot.engine import inbox
from bot.storage import threads
from bot.storage.database import Database
from tests.end_to_end.test_channel import Reading, chatter
from tests.end_to_end.test_schedules import fired, make_due
from tests.fakes import script
from tests.fakes.chat import PATIENCE
from tests.fakes.model import Say
from tests.world import eventually

SECRET = "hunter2-Xq9"
only_on_slack = pytest.mark.parametrize("platform", ["slack"])


async def erased(world, secret=SECRET):
    async with asyncio.timeout(PATIENCE):
        while await asyncio.to_thread(world.traces, secret.encode()):  # A search would hold up the bot.
            await world.idle()
    await world.idle()
    assert not world.traces(secret.encode())


async def prompt_after(world, earlier):
    await world.follow_up(earlier, "hello", mention=True, user="colleague")
    return str(next(r for r in reversed(world.model.requests) if script.role(r) == "supervisor").messages)


def coding(code):
    run = Say(calls=[("run_python", {"code": code})])
    return lambda request: run if script.role(request) == "coder" else script.ideal(request)


async def running(world, text, **how):
    """A turn that waits in its model call until the returned event is set."""
    release = asyncio.Event()

    async def brain(request):
        if script.role(request) == "supervisor":
            await release.wait()
        return script.ideal(request)

    world.model.brain = brain
    said = await world.chat.say(text, **how)
    await world.model.until(lambda: world.model.active)
    return said, release


async def stored(world, said, kind):
    await eventually(lambda: world.sql("SELECT 1 FROM turns WHERE message_id = :id AND kind = :k", id=said.id, k=kind))


async def queued_running_and_answered(world):
    first = await world.ask("echo plover")
    answered = await world.follow_up(first, f"echo the password is {SECRET}")
    world.model.brain = lambda request: Say(f"You said {SECRET}.")
    await world.follow_up(first, "what did I say?")
    assert world.traces(SECRET.encode())
    world.chat.delete_message(answered.said.id)
    await erased(world)

    before, asked = len(world.chat.replies(first.thread)), len(world.model.requests)
    run, release = await running(world, "echo running-Zk4", thread=first.thread)
    queued = await world.chat.say(f"echo use {SECRET}", thread=first.thread, mention=False)
    await world.chat.until(lambda: any("Queued" in reply.text for reply in world.chat.replies(first.thread)))
    world.chat.delete_message(queued.id)
    await stored(world, queued, "deleted")
    world.chat.delete_message(run.id)
    await erased(world)
    await erased(world, "running-Zk4")
    assert len(world.chat.replies(first.thread)) == before
    release.set()
    prompt = await prompt_after(world, first)
    assert ("plover" in prompt, "what did I say?" in prompt, "Zk4" in prompt) == (True, True, False)
    assert SECRET not in str([request.messages for request in world.model.requests[asked:]])


@pytest.mark.parametrize("platform", ["discord"])
async def test_a_password_goes_whether_queued_running_or_answered(world):
    await queued_running_and_answered(world)


@only_on_slack
async def test_and_so_it_does_on_replicas(postgres_url, stage):
    await stage.start(replicas=2, THREADCREW_DATABASE_URL=postgres_url)
    await queued_running_and_answered(stage)


@only_on_slack
async def test_a_summary_is_written_again_without_it(world, monkeypatch):
    def brain(request):
        return Say(request.messages[-1]["content"]) if script.role(request) == "archivist" else script.ideal(request)

    monkeypatch.setattr("agents.conversation.SUMMARY_DUE_CHARS", 100)
    world.model.brain = brain
    first = await world.ask("echo plover")
    remark = await world.ask(f"{world.chat.at('admin')} try {SECRET}", thread=first.thread, mention=False)
    for number in range(5):
        await world.follow_up(first, f"echo {number}", mention=True)
    await eventually(lambda: world.sql(f"SELECT 1 FROM threads WHERE summary LIKE '%{SECRET}%'"))
    await world.follow_up(first, "echo 5")
    world.chat.delete_message(remark.said.id)
    await erased(world)
    prompt = await prompt_after(world, first)
    assert "plover" in prompt
    assert SECRET not in prompt


async def test_what_was_said_before_the_bot_was_called_goes_too(world):
    root = await world.chat.say("the figures are in", mention=False, user="colleague")
    remark = await world.chat.say(f"log in with {SECRET}", mention=False, thread=root.thread)
    first = await world.ask("hello", thread=root.thread)
    assert SECRET in str(world.model.requests[-1].messages)
    world.chat.delete_message(remark.id)
    await erased(world)
    world.chat.delete_message(first.said.id)
    await stored(world, first.said, "deleted")
    assert "the figures are in" in await prompt_after(world, first)


async def test_an_upload_goes_with_its_evidence_and_the_threads_name(world, platform):
    first = await world.ask(f"echo {SECRET}", files=[("pay.csv", b"name,n\nZebedee,918273\n")])
    await world.follow_up(first, "", files=[("kept.csv", b"n\n42\n")])
    assert "918" in (await world.follow_up(first, script.total_of("n", "pay.csv"))).text
    await world.follow_up(first, "show work")
    world.chat.delete_message(first.said.id)
    for secret in (SECRET, "Zebedee", "918273", "918,273"):
        await erased(world, secret)
    assert "42" in (await world.follow_up(first, script.total_of("n", "kept.csv"))).text
    assert platform == "slack" or world.chat.thread_name(first.thread) == "Question"


async def test_a_thread_goes_when_it_is_deleted_or_by_its_link(world):
    deleted, linked = [await world.ask("echo a", files=[("a.csv", f"n\n{n}\n".encode())]) for n in ("Zebedee", SECRET)]
    world.chat.delete_thread(deleted.thread)
    await erased(world, "Zebedee")
    reply, _ = await running(world, "echo more", thread=linked.thread)
    command = f"forget {world.chat.link(reply)}"
    assert "started this thread" in (await world.chat.command(command, user="colleague")).text
    assert "Give one link" in (await world.chat.command("forget it")).text
    assert "hold nothing" in (await world.chat.command(command)).text
    await erased(world)
    assert not world.sql("SELECT 1 FROM threads")
    assert "hold nothing" in (await world.chat.command(f"forget {world.chat.link(linked.said)}")).text


async def test_an_edit_counts_from_then_on(world):
    first = await world.ask(f"echo {SECRET}")
    world.chat.edit(first.said, "echo mended")
    await erased(world)
    assert (await world.follow_up(first, "retry")).text == "mended"
    _, release = await running(world, "echo busy", thread=first.thread)
    queued = await world.chat.say(f"echo {SECRET}", thread=first.thread)
    await stored(world, queued, "question")
    world.chat.edit(queued, "echo in time")
    await eventually(lambda: world.sql("SELECT 1 FROM turns WHERE kind = 'purge'"))
    release.set()
    await world.settled(queued)
    assert world.chat.replies(first.thread)[-1].text == "in time"
    assert SECRET not in str([request.messages for request in world.model.requests[1:]])


async def test_what_was_deleted_or_edited_while_the_bot_was_off(world):
    edited, gone, busy = [await world.ask(f"echo {word}") for word in ("old-Yt7", "gone-Wm3", "plover")]
    run, release = await running(world, f"echo {SECRET}", thread=busy.thread)
    await world.stop()
    asked = len(world.model.requests)
    release.set()
    world.chat.edit(edited.said, "echo new")
    world.chat.delete_thread(gone.thread)
    world.chat.delete_message(run.id)
    await world.start()
    for secret in (SECRET, "old-Yt7", "gone-Wm3"):
        await erased(world, secret)
    assert len(world.model.requests) == asked
    assert "plover" in await prompt_after(world, busy)


async def test_and_so_do_an_answer_a_cited_message_and_a_pin_that_has_outlived_its_thread(world, monkeypatch):
    monkeypatch.setattr("bot.engine.catch_up.SWEEP_PAUSE_SECONDS", 0)
    monkeypatch.setattr("bot.engine.catch_up.IDLE_PAUSE_SECONDS", 0)
    upload = await world.ask("", files=[("a.txt", b"Zebedee")])
    kept = await world.follow_up(upload, "", files=[("b.txt", b"plover")])
    await world.follow_up(upload, "pin")
    world.model.brain = lambda request: Say("It is answer-Kp5.")
    asked = await world.ask("what is the key?")
    root = await world.chat.say("the door code is heron", mention=False, user="colleague")
    reply = await world.chat.say(f"now it is {SECRET}", mention=False, thread=root.thread)
    for said, word in ((root, "heron"), (reply, SECRET)):
        Reading(world, write=lambda _, said=said, word=word: f"It is [{word}]({world.chat.link(said)}).")
        await world.ask("catch me up")
    await world.stop()
    database = await Database.open(world.data)
    [(key,)] = world.sql("SELECT DISTINCT thread FROM pins")
    await database.run(threads.erase, key, time.time())  # As retention does.
    await database.close()
    world.sql("UPDATE threads SET active_at = 0")
    for gone in (upload.said, asked.answer, reply):
        world.chat.delete_message(gone.id)
    await world.start()
    for secret in ("answer-Kp5", SECRET):
        await erased(world, secret)
    await eventually(lambda: world.sql("SELECT message FROM pins") == [(kept.said.id,)])
    assert world.traces(b"heron")


@only_on_slack
async def test_a_message_that_arrives_after_its_deletion_is_not_run_and_our_own_answer_goes_too(world):
    first = await world.ask("hello")
    with world.chat.earlier(-1):
        said = await world.chat.say(f"echo {SECRET}", thread=first.thread)
    message = world.chat.workspace.messages[said.id]
    world.chat.delete_message(said.id)
    await world.chat.acknowledged()
    world.chat.announce(message)
    await world.chat.acknowledged()
    assert not world.traces(SECRET.encode())

    world.model.brain = lambda request: Say(f"It is {SECRET}.")
    first = await world.ask("what is the key?")
    world.chat.delete_message(first.answer.id)
    await erased(world)
    assert "what is the key?" in await prompt_after(world, first)


@only_on_slack
async def test_a_schedule_follows_an_edit_and_goes_with_its_question(world):
    first = await world.ask("echo old-Yt7")
    await world.follow_up(first, 'schedule "0 9 * * 1"')
    make_due(world)
    await fired(world)
    world.chat.edit(first.said, f"echo {SECRET}")
    await erased(world, "old-Yt7")
    assert SECRET in (await world.chat.command("schedules")).text
    world.chat.delete_message(first.said.id)
    await erased(world)
    assert "Schedule 1 is removed" in world.chat.replies(first.thread)[-1].text


async def test_an_answer_goes_with_the_channel_message_that_it_cites(world):
    said = await world.chat.say(f"The door code is {SECRET}", mention=False, user="colleague")
    Reading(world, write=lambda messages: f"It is [{SECRET}]({messages[0]['url']}).")
    await world.ask("catch me up")
    assert world.traces(SECRET.encode())
    world.chat.delete_message(said.id)
    await erased(world)


@only_on_slack
async def test_a_pin_takes_other_threads_answers_along_and_a_channel_everything(world):
    upload = await world.ask("", files=[("pay.csv", b"n\n918273\n")])
    await world.follow_up(upload, "pin")
    assert "918" in (await world.ask(script.total_of("n", "pay.csv"))).text
    await world.ask("echo plover", channel="other")
    world.chat.delete_message(upload.said.id)
    for secret in ("918273", "918,273"):
        await erased(world, secret)
    await world.chat.emit({"type": "channel_deleted", "channel": world.chat.channel_id("general")})
    await eventually(lambda: len(world.sql("SELECT 1 FROM threads")) == 1)
    assert world.traces(b"plover")


@only_on_slack
async def test_a_chart_goes_when_its_message_or_its_file_is_deleted(world):
    chat = world.chat
    world.model.brain = coding("open('chart.csv', 'w').write('n\\n1'); answer('Done')")
    first = await world.ask(script.total_of("n", "a.csv"), files=[("a.csv", b"n\n1\n")])
    asked = [first, *[await world.follow_up(first, "retry") for _ in range(3)]]
    whole, file, unheard, _ = [chat.workspace.messages[each.replies[-1].id] for each in asked]

    async def left(count):
        await eventually(lambda: len(world.sql("SELECT 1 FROM files WHERE origin = 'team'")) == count)

    await left(4)
    chat.delete_message(whole.ts)
    await left(3)
    previous = dict(file.wire)
    file.wire["files"] = [{"id": previous["files"][0]["id"], "mode": "tombstone"}]
    chat.announce_edit(file, previous)
    await left(2)
    await world.stop()
    chat.delete_message(unheard.ts)
    chat.workspace.files[unheard.wire["files"][0]["id"]] = None
    await world.start()
    await left(1)


@only_on_slack
async def test_a_pasted_cell_goes_from_the_runs_of_a_schedule_that_is_gone(world):
    first = await world.ask("", files=[("a.csv", b"n\n1\n")])
    pasted = await world.chat.paste_cells("", [["user", "key"], ["bob", SECRET]], thread=first.thread)
    world.model.brain = coding(f"answer(f'{SECRET} {{len(load_table(\"a.csv\"))}}')")
    await world.follow_up(first, script.total_of("n", "a.csv"))
    await world.follow_up(first, 'schedule "0 9 * * 1"')
    make_due(world)
    await fired(world)
    world.sql("DELETE FROM schedules")
    world.chat.delete_message(pasted.id)
    await erased(world)


@pytest.mark.parametrize("whole_thread", [False, True])
async def test_a_former_pin_takes_other_threads_answers_along(world, whole_thread):
    first = await world.ask("hello")
    upload = await world.follow_up(first, "", files=[("pay.csv", b"n\n918273\n")])
    await world.follow_up(first, "pin")
    assert "918" in (await world.ask(script.total_of("n", "pay.csv"))).text
    await world.chat.command("files remove pay.csv")
    if whole_thread:
        world.chat.delete_thread(first.thread)
    else:
        world.chat.delete_message(upload.said.id)
    for secret in ("918273", "918,273"):
        await erased(world, secret)


async def test_a_pin_takes_along_an_answer_that_is_being_written_in_another_thread(world):
    upload = await world.ask("", files=[("pay.csv", b"n\n918273\n")])
    await world.follow_up(upload, "pin")
    has_read, release = asyncio.Event(), asyncio.Event()

    async def brain(request):
        if script.role(request) != "coder" or request.messages[-1]["role"] != "tool":
            return coding("print(load_table('pay.csv').n.sum())")(request)
        has_read.set()
        await release.wait()
        return Say("It is 918273.")

    world.model.brain = brain
    said = await world.chat.say(script.total_of("n", "pay.csv"))
    await eventually(has_read.is_set)
    world.chat.delete_message(upload.said.id)
    await eventually(lambda: not world.sql("SELECT 1 FROM pins"))
    release.set()
    await world.settled(said)
    await erased(world, "918273")


def screenshot():
    Image.new("RGB", (40, 40)).save(picture := io.BytesIO(), "PNG")
    return "shot.png", picture.getvalue()


@only_on_slack
@pytest.mark.parametrize("is_pinned", [False, True])
async def test_what_was_read_from_an_image_goes_with_it(world, is_pinned):
    first = await world.ask("hello")
    upload = await world.follow_up(first, "", files=[screenshot()])
    if is_pinned:
        await world.follow_up(first, "pin")
        first = await world.ask("hello")
    world.model.brain = lambda request: Say("Zebedee's key: horsestaple" if request.images else "Still horsestaple")
    assert "Zebedee" in (await world.follow_up(first, "what is in shot.png?")).text
    while "Still" not in (await world.follow_up(first, "and now?")).text:
        pass
    world.chat.delete_message(upload.said.id)
    for secret in ("horsestaple", "Zebedee"):
        await erased(world, secret)


@only_on_slack
@pytest.mark.parametrize("read", ["description", "failed code"])
async def test_a_pin_takes_along_what_was_read_of_it_without_a_figure(world, read):
    upload = await world.ask("", files=[("pay.csv", b"name,n\nZebediah,1\n")])
    await world.follow_up(upload, "pin")
    other = await world.ask("echo plover")

    def brain(request):
        if script.role(request) != "coder":
            return script.ideal(request)
        if read == "failed code" and request.messages[-1]["role"] != "tool":
            return Say(calls=[("run_python", {"code": "print(load_table('pay.csv')); 1 / 0"})])
        return Say("It lists Zebediah." if read == "description" else "That did not work.")

    world.model.brain = brain
    assert "📌" not in (await world.follow_up(other, script.total_of("n", "pay.csv"))).text
    world.chat.delete_message(upload.said.id)
    await erased(world, "Zebediah")
    assert world.sql("SELECT 1 FROM turns WHERE reply LIKE '%plover%'")


async def test_what_was_taken_from_a_channel_message_goes_though_it_was_not_cited(world):
    used = await world.chat.say(f"The door code is {SECRET}", mention=False, user="colleague")
    unused = await world.chat.say("see https://example.com/?key=link-Vb3", mention=False, user="colleague")
    Reading(world, write=lambda messages: f"It is {SECRET}.")
    await world.ask("catch me up")
    world.chat.delete_message(unused.id)
    await erased(world, "link-Vb3")
    assert world.traces(SECRET.encode())
    world.chat.delete_message(used.id)
    await erased(world)


@pytest.mark.parametrize("heard", [True, False])
async def test_an_answer_loses_what_an_edit_takes_out_of_a_message_that_it_cites(world, monkeypatch, heard):
    monkeypatch.setattr("bot.engine.catch_up.SWEEP_PAUSE_SECONDS", 0)
    before = await world.chat.say("The bird is a heron", mention=False, user="colleague")
    after = await world.chat.say(f"The door code is {SECRET}", mention=False, user="colleague")
    for said, word in ((after, SECRET), (before, "heron")):
        Reading(world, write=lambda _, said=said, word=word: f"It is [{word}]({world.chat.link(said)}).")
        await world.ask("catch me up")
    if not heard:
        await world.stop()
    world.chat.edit(before, "The bird is a heron!")
    world.chat.edit(after, "The door code has changed")
    if not heard:
        await world.start()
    await erased(world)
    assert world.traces(b"heron")


@only_on_slack
async def test_a_word_of_many_channel_messages_goes_from_follow_ups_and_after_other_deletions(world):
    said = [await chatter(world, f"{number}: the wifi is horsestaple") for number in range(4)]
    first = await world.ask("hello")
    remark = await world.follow_up(first, f"{world.chat.at('admin')} see {world.chat.link(first.said)}")
    Reading(world, write=lambda messages: "It is horsestaple.")
    await world.follow_up(first, "catch me up", mention=True)
    world.model.brain = lambda request: Say("Still horsestaple.")
    await world.follow_up(first, "again?", mention=True)
    for gone in (remark.said, *said):
        world.chat.delete_message(gone.id)
        await world.idle()
    await erased(world, "horsestaple")


async def test_an_edit_reaches_an_answer_that_is_being_written_from_the_old_words(world):
    said, release = await chatter(world, f"The door code is {SECRET}"), asyncio.Event()
    reading = Reading(world, write=lambda messages: f"It is {SECRET}.")
    brain = world.model.brain

    async def slow(request):
        reply = brain(request)
        if reading.outputs:
            await release.wait()
        return reply

    world.model.brain = slow
    asked = await world.chat.say("catch me up")
    await eventually(lambda: reading.outputs)
    world.chat.edit(said, "The door code has changed")
    await eventually(lambda: world.sql("SELECT 1 FROM turns WHERE kind = 'purge'"))
    release.set()
    await world.settled(asked)
    await erased(world)


@only_on_slack
async def test_a_files_name_goes_from_the_question_that_came_after_it(world):
    first = await world.ask("hello")
    remark = await world.follow_up(first, f"{world.chat.at('admin')} look", files=[("layoffs.png", screenshot()[1])])
    await world.follow_up(first, "hello", mention=True)
    world.chat.delete_message(remark.said.id)
    await erased(world, "layoffs")


@only_on_slack
async def test_images_that_are_sent_one_by_one_are_all_in_view_until_they_are_deleted(world):
    first, (_, image) = await world.ask("hello"), screenshot()
    sent = [await world.follow_up(first, "", files=[(f"{n}.png", image + bytes(n))], mention=True) for n in range(5)]
    await prompt_after(world, first)
    assert world.model.requests[-1].images == 5
    world.chat.delete_message(sent[0].said.id)
    await erased(world, "0.png")
    await prompt_after(world, first)
    assert world.model.requests[-1].images == 4


@only_on_slack
async def test_a_pins_copies_go_though_its_thread_was_purged_before_it_was_unpinned(world, monkeypatch):
    upload = await world.ask("", files=[("pay.csv", b"n\n918273\n")])
    await world.follow_up(upload, "pin")
    unpin_deleted, purged = inbox.unpin_deleted, asyncio.Event()

    async def late(*arguments):
        await purged.wait()
        return await unpin_deleted(*arguments)

    monkeypatch.setattr(inbox, "unpin_deleted", late)
    world.chat.delete_message(upload.said.id)
    await stored(world, upload.said, "deleted")
    await world.follow_up(upload, "hello", mention=True)
    purged.set()
    await erased(world, "918273")
