"""A correction and an upload in one thread settle the same question in the next."""

import shutil
from datetime import datetime

from bot.app import open_services
from bot.storage.backup import back_up
from bot.storage.move import move_to_postgres
from bot.terminal.platform import TerminalPlatform
from bot.terminal.session import Session
from tests.memory.conftest import CORRECTION, GROWTH, REVENUE, RULE, analyst, only_on_slack
from tests.storage.fill import terminal
from tests.world import World, eventually


async def test_the_second_thread_needs_no_upload_and_follows_the_correction(world):
    first = await world.ask(GROWTH, files=[REVENUE])
    assert "-5.2%" in first.answer.text
    corrected = await world.follow_up(first, CORRECTION)
    assert all(part in corrected.answer.text for part in ("+3.4%", RULE, "not stored yet"))
    assert len(world.model.requests) == 2  # The proposal cost no call of its own.
    assert not world.sql("SELECT id FROM notes")
    assert "Stored as note 1" in (await world.press(first, corrected.answer, "Remember")).text
    assert "Pinned" in (await world.press(first, first.messages[0], "Pin")).text

    second = await world.ask(GROWTH, user="colleague")
    assert "+3.4%" in second.answer.text
    assert (
        f"(uploaded {datetime.now(world.settings.threadcrew_timezone).date()})"
        in second.answer.text.partition("revenue.csv")[2]
    )
    assert "1 note in force" in second.answer.footer
    assert RULE in (await world.follow_up(second, "show work", user="colleague")).text

    world.model.requests.clear()
    assert "no data" in (await world.ask(GROWTH, channel="other")).text
    assert not any(word in str(r.raw) for r in world.model.requests for word in (RULE, "revenue.csv"))


async def test_in_the_terminal_and_after_a_backup(tmp_path, shared_sandbox):
    async def agree(offer):
        asked.append(offer.buttons[0].label)
        return True

    asked, path = [], tmp_path / REVENUE[0]
    path.write_bytes(REVENUE[1])
    async with World(tmp_path) as world:
        world.model.brain = analyst
        platform = TerminalPlatform(world.data / "output", replies=False, progress=False)
        async with open_services(world.settings, [platform]) as services:
            first = Session(services, "first", agree)
            await first.say(CORRECTION, [path])
            await first.say("pin")
            assert asked == ["Remember"]
            await back_up(world.settings, tmp_path / "copy")
        shutil.rmtree(world.data)
        shutil.copytree(tmp_path / "copy", world.data)
        async with terminal(world, "second") as second:
            answer = (await second.say(GROWTH)).answer.text
            assert "+3.4%" in answer
            assert "revenue.csv" in answer
            assert RULE in (await second.command("notes")).text


@only_on_slack
async def test_after_retention_and_a_move_to_replicas(postgres_url, world):
    await world.chat.command(f"remember {RULE}")
    await world.follow_up(await world.ask("", files=[REVENUE]), "pin")
    world.sql("UPDATE threads SET active_at = 1")
    await world.restart(THREADCREW_RETENTION_DAYS="30")
    await eventually(lambda: not world.sql("SELECT key FROM threads"))
    await world.stop()
    world.env["THREADCREW_DATABASE_URL"] = postgres_url
    await move_to_postgres(world.settings)
    await world.start(replicas=2, THREADCREW_DATA_DIR=str(world.folder / "another machine"))
    assert "+3.4%" in (await world.ask(GROWTH)).text
    assert "note 2" in (await world.chat.command("remember Weeks start on Monday")).text
    await world.chat.command("files remove revenue.csv")
    assert not world.sql("SELECT id FROM pins")
    assert not list(world.data.glob("cache/*/*"))
