import base64
import io
import re
import zipfile

import pytest
import sqlalchemy as sa

from agents.sandbox import Sandbox
from tests.end_to_end.test_schedules import fired, make_due
from tests.fakes import script
from tests.fakes.model import Say
from tests.memory.conftest import CORRECTION, GROWTH, NEWER, REVENUE, only_on_slack
from tests.team.casting import cast, plan, python, step
from tests.world import eventually


async def pinned(world, *files, **how):
    upload = await world.ask("", files=files, **how)
    return upload, await world.follow_up(upload, "pin", **how)


async def listing(world, **how):
    return (await world.chat.command("files", **how)).text


@only_on_slack
async def test_a_pin_is_stored_and_parsed_once_and_exported(world, monkeypatch):
    await pinned(world, ("unused.csv", b"n\n1\n"), REVENUE)
    monkeypatch.setattr(Sandbox, "inspect", None)
    for _ in range(2):
        later = await world.ask(GROWTH)
        assert "-5.2%" in later.text
        assert "unused.csv" not in later.text
    sizes = world.sql("SELECT length(data) FROM files UNION ALL SELECT length(data) FROM pins")
    assert sizes.count((len(REVENUE[1]),)) == 1
    assert len(list(world.data.glob("cache/*/*.parsed"))) == 2
    [notebook] = (await world.follow_up(later, "export")).files
    archive = base64.b64decode(max(re.findall(r"[A-Za-z0-9+/=]+", notebook.data.decode()), key=len))
    assert [name.split("/")[-1] for name in zipfile.ZipFile(io.BytesIO(archive)).namelist() if ".csv" in name] == [
        "revenue.csv"
    ]
    assert "or an admin" in (await world.chat.command("files remove Revenue.csv", user="colleague")).text
    await world.chat.pick(await world.chat.command("files"), "Remove revenue.csv")
    assert "lacks" in (await world.follow_up(later, "export")).text


@only_on_slack
async def test_a_newer_export_replaces_the_pin_and_schedules_follow(world):
    first, _ = await pinned(world, REVENUE)
    await world.follow_up(first, f'schedule "0 9 * * 1" {GROWTH}')
    newer = await world.ask("", files=[NEWER], user="colleague")
    assert "same columns" in newer.text
    assert "export-7" not in await listing(world)
    for _ in range(2):
        assert "export-7.csv" in (await world.press(newer, newer.answer, "Replace revenue.csv")).text
    assert "revenue" not in await listing(world)
    make_due(world)
    [root] = await fired(world)
    assert all(part in world.chat.replies(root.id)[-1].text for part in ("+7.1%", "export-7.csv"))

    await world.press(newer, (await world.follow_up(newer, "forget", user="colleague")).answer, "Forget", user="admin")
    await world.chat.until(lambda: "no longer pinned" in world.chat.replies(first.thread)[-1].text)
    assert "schedule 1" in world.chat.replies(first.thread)[-1].text
    assert "No file is pinned" in await listing(world)


@only_on_slack
async def test_pin_loses_no_file_unless_it_has_the_same_name_and_columns(world, monkeypatch):
    assert "no upload" in (await world.ask("pin")).text
    await pinned(world, ("a.csv", b"n\n1\n"))
    assert "replaces" in (await pinned(world, ("a.csv", b"n\n2\n")))[1].text
    assert "a (2).csv" in (await pinned(world, ("a.csv", b"other\n3\n")))[1].text
    upload, reply = await pinned(world, ("b.csv", b"n\n4\n"))
    assert len(world.sql("SELECT id FROM pins")) == 3
    await world.press(upload, reply.answer, "Replace a.csv")
    assert re.findall(r"\w[\w ()]*\.csv", await listing(world)) == ["a (2).csv", "b.csv"]
    monkeypatch.setattr("bot.features.memory.pinning.MAX_PINS", 3)
    assert "Nothing was pinned" in (await pinned(world, ("c.csv", b"c\n1\n"), ("d.csv", b"d\n1\n")))[1].text
    assert len(world.sql("SELECT id FROM pins")) == 2
    own = await world.ask(script.total_of("n", "b.csv"), files=[("b.csv", b"n\n77\n")])
    assert "77" in own.answer.text
    assert "pinned" not in own.answer.text


async def test_deleting_the_upload_removes_its_pin(world):
    kept, _ = await pinned(world, ("kept.csv", b"k\n1\n"))
    before = await world.chat.say("here it is", files=[REVENUE], mention=False, thread=kept.thread, user="colleague")
    await world.settled(before)
    await world.follow_up(kept, "hello", mention=True)
    await world.follow_up(kept, "pin")
    assert len(world.sql("SELECT id FROM pins")) == 2
    world.chat.delete_message(before.id)
    await eventually(lambda: len(world.sql("SELECT id FROM pins")) == 1)
    assert "kept.csv" in await listing(world)
    world.chat.delete_thread(kept.thread)
    await eventually(lambda: not world.sql("SELECT id FROM pins"))


async def test_deleting_one_attachment_removes_only_its_pin(world, platform):
    upload, _ = await pinned(world, REVENUE, ("kept.csv", b"k\n1\n"))
    if platform == "slack":
        message = world.chat.workspace.messages[upload.said.id]
        previous, (gone, kept) = dict(message.wire), message.wire["files"]
        message.wire["files"] = [{"id": gone["id"], "mode": "tombstone"}, kept]
        world.chat.announce_edit(message, previous)
    else:
        channel = world.chat.world.homes[upload.said.id]
        message = channel.messages[upload.said.id]
        del message["attachments"][0]
        world.chat.world.announce("MESSAGE_UPDATE", message)
    await eventually(lambda: len(world.sql("SELECT id FROM pins")) == 1)
    assert "kept.csv" in await listing(world)


@only_on_slack
async def test_a_pin_from_before_the_bot_was_called_goes_with_its_message(world):
    root = await world.chat.say("for later", files=[REVENUE], mention=False)
    called = await world.ask("hello", thread=root.thread)
    assert "revenue.csv" in (await world.follow_up(called, "Pin!")).text
    message = world.chat.workspace.messages[root.id]
    previous, message.wire = message.wire, {"type": "message", "subtype": "tombstone", "ts": root.id}
    world.chat.announce_edit(message, previous)
    await eventually(lambda: not world.sql("SELECT id FROM pins"))


@only_on_slack
async def test_a_greeting_reads_notes_and_pins_with_the_settings(world):
    def record(connection, cursor, statement, *_):
        statements.append(statement)

    statements = []
    await pinned(world, REVENUE)
    await world.chat.command("remember Be brief")
    sa.event.listen(sa.Engine, "before_cursor_execute", record)
    try:
        greeting = await world.ask("hello")
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", record)
    [read] = [statement for statement in statements if re.search(r"FROM (options|notes|pins)\b", statement)]
    assert read.count("UNION ALL") == 2
    assert "not looked up" in greeting.answer.footer
    assert "pinned" not in greeting.text


@pytest.mark.parametrize("platform", ["discord"])
async def test_a_private_thread_reads_its_channels_memory_and_adds_nothing(world):
    await pinned(world, REVENUE)
    thread = world.chat.private_thread()
    corrected = await world.ask(CORRECTION, thread=thread)
    assert "pinned file" in corrected.text
    upload = await world.ask("", files=[NEWER], thread=thread)
    refusals = [
        await world.press(corrected, corrected.answer, "Remember"),
        await world.press(upload, upload.answer, "Pin"),
        await world.press(upload, upload.answer, "Replace revenue.csv"),
        await world.follow_up(upload, "pin"),
        await world.follow_up(upload, 'schedule "0 9 * * 1"'),
        await world.chat.command("remember Layoffs in March", thread=thread),
    ]
    assert all("this thread is private" in refusal.text for refusal in refusals)
    assert not world.sql("SELECT id FROM notes")
    assert "export-7" not in await listing(world)


def coding(code):
    return cast(supervisor=plan(step("coder")), coder=[python(code)])


async def replaced(world):
    newer = await world.ask("", files=[NEWER])
    await world.press(newer, newer.answer, "Replace revenue.csv")


@only_on_slack
@pytest.mark.parametrize("fate", ["replaced", "deleted"])
async def test_a_schedule_never_goes_back_to_a_former_pin(world, fate):
    first, _ = await pinned(world, REVENUE)
    await world.follow_up(first, f'schedule "0 9 * * 1" {GROWTH}')
    if fate == "replaced":
        await replaced(world)
        await world.chat.command("files remove export-7.csv")
    else:
        world.chat.delete_message(first.said.id)
    await eventually(lambda: not world.sql("SELECT id FROM pins"))
    make_due(world)
    [root] = await fired(world)
    run = world.chat.replies(root.id)[-1].text
    assert all(part in run for part in ("I have no data", "data is gone", fate))
    await pinned(world, ("fresh.csv", NEWER[1]))
    make_due(world, 5)
    run = world.chat.replies((await fired(world))[-1].id)[-1].text
    assert "+7.1%" in run
    assert "gone" not in run


@only_on_slack
async def test_a_replaced_upload_is_not_pinned_again_and_its_thread_is_told(world):
    first, _ = await pinned(world, REVENUE)
    before = await world.follow_up(first, GROWTH)
    await replaced(world)
    assert "has replaced it" in (await world.press(first, first.answer, "Pin")).text
    await world.follow_up(first, "", files=[("costs.csv", b"c\n1\n")])
    assert "has replaced it" in (await world.follow_up(first, "pin")).text
    assert re.findall(r"[\w-]+\.csv", await listing(world)) == ["export-7.csv", "costs.csv"]
    for brain in (lambda _: Say("Growth is -5.2%."), coding("answer(str(load_table('revenue.csv').after.sum()))")):
        world.model.brain = brain
        assert "since been replaced" in (await world.follow_up(before, "and now?")).text
    again = await world.ask("", files=[REVENUE])
    assert "in place of" in (await world.press(again, again.answer, "Replace export-7.csv")).text


@only_on_slack
async def test_an_older_upload_is_not_offered_for_a_newer_pin(world):
    old = await world.ask("", files=[REVENUE])
    await pinned(world, NEWER)
    await world.follow_up(old, "", files=[("costs.csv", b"c\n1\n")])
    assert "can replace" not in (await world.follow_up(old, "pin")).text


async def test_a_deleted_upload_is_not_pinned(world):
    root = await world.chat.say("look", mention=False)
    unheard = await world.chat.say("old", files=[("old.csv", b"o\n1\n")], mention=False, thread=root.thread)
    upload = await world.ask("", files=[REVENUE], thread=root.thread)
    world.chat.delete_message(unheard.id)
    world.chat.delete_message(upload.said.id)
    await eventually(lambda: not world.sql("SELECT id FROM files"))
    await world.follow_up(upload, "", files=[("costs.csv", b"c\n1\n")], mention=True)
    await world.follow_up(upload, "pin", mention=True)
    assert re.findall(r"\w+\.csv", await listing(world)) == ["costs.csv"]


@only_on_slack
async def test_a_document_of_the_same_name_replaces_a_pin_only_on_request(world):
    await pinned(world, ("notes.txt", b"Pricing policy for the EU."))
    upload, reply = await pinned(world, ("notes.txt", b"Lunch order for Friday."), user="colleague")
    assert len(world.sql("SELECT id FROM pins")) == 2
    await world.press(upload, reply.answer, "Replace notes.txt")
    assert re.findall(r"\w[\w ()]*\.txt", await listing(world)) == ["notes.txt"]


@only_on_slack
async def test_a_pin_is_named_through_earlier_figures_and_derived_files(world):
    async def run(code):
        world.model.brain = coding(code)
        return (await world.follow_up(asked, "go")).text

    await pinned(world, REVENUE)
    asked = await world.ask(GROWTH)
    await run("load_table('revenue.csv').to_csv('clean.csv'); answer('Cleaned')")
    assert "From the pinned file" in await run("answer(str(load_table('clean.csv').after.sum()))")
    await replaced(world)
    assert "since been replaced" in await run("answer(str(load_table('clean.csv').before.sum()))")
    assert "revenue.csv" not in await run("answer(str(load_table('export-7.csv').after.sum()))")
    world.model.brain = lambda _: Say("Growth is -5.2%.")
    assert "since been replaced" in (await world.follow_up(asked, "so what is growth?")).text
