"""Each way in, through the whole bot."""

import json

import pytest

from agents.files import NewFile
from agents.sandbox import Sandbox
from bot.features import questions
from bot.features.uploads import inspection, take_files
from bot.settings import Settings
from tests.fakes import script
from tests.fakes.model import Say
from tests.fakes.site import WEB_PAGE, responding
from tests.platforms import on_discord, on_slack
from tests.team.casting import call, cast, plan, python, seen_by, step
from tests.uploads.test_archives import last_encrypted, zipped
from tests.world import World

SALES = b"region,sales\nnorth,1200\nsouth,3550\n"
CELLS = SALES.decode().replace(",", "\t")


def names(world):
    return [name for (name,) in world.sql("SELECT name FROM files WHERE origin = 'upload' ORDER BY id")]


def prompt(world, n=0):
    return "\n".join(message["content"] or "" for message in world.model.requests[n].messages)


def runs(world, code):
    """Whatever is asked, the coder runs this."""

    def brain(request):
        if script.role(request) == "supervisor":
            return Say(calls=[("delegate", {"steps": [{"agent": "coder", "task": "Add it up."}]})])
        return Say(calls=[("run_python", {"code": code})])

    world.model.brain = brain


def adds_up(world, name):
    runs(world, f"answer(f\"Total {{load_table({name!r})['sales'].sum()}}\")")


async def test_a_pasted_table_is_a_file_once_across_a_restart_and_a_retry(world):
    adds_up(world, "pasted.csv")
    first = await world.ask(f"Add up\n{CELLS}please")
    assert "**pasted.csv**: 2 rows, 2 columns" in first.messages[0].text
    assert "Add up\n[table: pasted.csv]\nplease" in prompt(world)
    assert "Total 4750" in first.answer.text
    await world.restart()
    assert "Total 4750" in (await world.follow_up(first, "retry")).answer.text
    assert names(world) == ["pasted.csv"]
    await world.follow_up(first, f"And this?\n{CELLS}east\t1")
    assert "And this?\n[table: pasted (2).csv]" in prompt(world, -1)


async def test_a_table_alone_gets_a_receipt_and_one_posted_earlier_is_read(world):
    alone = await world.ask(CELLS.removeprefix("region"))
    assert "What would you like to know?" in alone.text
    assert not world.model.requests
    assert bytes(world.sql("SELECT data FROM files")[0][0]).startswith(b",sales\r\nnorth")
    root = await world.chat.say(f"Q3:\n{CELLS}", mention=False, user="colleague")
    assert "4750" in (await world.ask(script.total_of("sales", "pasted.csv"), thread=root.thread)).answer.text
    assert "Q3:\n[table: pasted.csv]" in prompt(world)


@on_slack
async def test_two_thousand_lines_pass_the_length_limit_only_as_a_table(world):
    adds_up(world, "pasted.csv")
    lines = [f"customer number {n:05}\t{n}" for n in range(2000)]
    assert "Total 1999000" in (await world.ask("\n".join(["Add up", "name\tsales", *lines]))).answer.text
    assert "01000" not in prompt(world)
    refused = await world.chat.say("\n".join(lines).replace("\t", " "))
    assert "over my limit" in (await world.chat.until(lambda: world.chat.replies(refused.thread)))[0].text


@on_slack
async def test_a_table_that_cannot_be_stored_stays_in_the_question(stage):
    await stage.start(THREADCREW_MAX_FILE_MB="0.00001")
    assert "too large" in (await stage.ask(f"echo\n{CELLS}")).messages[0].text
    assert "north\t1200" in prompt(stage)


@on_slack
async def test_cells_pasted_into_slack(world):
    adds_up(world, "pasted.csv")
    said = await world.chat.paste_cells("Add up", [["region", "sales"], ["north", "1,200"], ["south", 3550]])
    await world.settled(said)
    assert "Add up\n[table: pasted.csv]" in prompt(world)
    assert "Total 4750" in world.chat.replies(said.thread)[-1].text


async def test_a_forwarded_message_brings_its_text_and_its_file(world):
    adds_up(world, "q3.csv")
    text = f"Q3 for {world.chat.at('admin')}"
    original = await world.chat.say(text, user="colleague", mention=False, files=[("q3.csv", SALES)])
    said = await world.chat.forward(original, dm=True)
    await world.settled(said)
    assert "Q3 for @admin" in prompt(world)
    assert "Total 4750" in world.chat.replies(said.thread)[-1].text


@on_discord
async def test_a_forwarded_alert_brings_its_embeds_and_components(world):
    embed = {"type": "rich", "title": "Disk", "fields": [{"name": "Free", "value": "3 GB", "inline": False}]}
    box = {"type": 17, "components": [{"type": 10, "content": f"See <#{world.chat.channel_id('ops')}>"}]}
    alert = await world.chat.say("", user="app", bot=True, mention=False, embeds=[embed], components=[box])
    first = await world.ask("hello")
    await world.settled(await world.chat.forward(alert, thread=first.thread))
    assert "Disk\nFree: 3 GB\nSee #ops" in prompt(world, -1)


@on_slack
async def test_files_that_come_after_their_mention_was_answered_are_there_for_retry(world):
    world.chat.mention_events = ["app_mention"]
    world.chat.fail("conversations.replies", "500")
    first = await world.ask("hello", files=[("q3.csv", SALES)])
    assert names(world) == []
    world.chat.mention_events = ["message"]
    world.chat.redeliver(first.said)
    await world.chat.acknowledged()
    assert "**q3.csv**: 2 rows" in (await world.follow_up(first, "retry")).text


@on_discord
async def test_a_zip_gets_a_line_for_each_layout_and_retry_repeats_what_was_left_out(world):
    months = [(f"2026/m{n}.csv", SALES + b"east,0\n" * n) for n in range(5)]
    extras = [("2026/staff.csv", b"name,age\nAnn,31\n"), ("2026/empty.csv", b""), ("2026/pay.csv", SALES)]
    adds_up(world, "m*.csv")
    first = await world.ask("Add up", files=[("year.zip", last_encrypted(zipped(months + extras)))])
    receipt = first.messages[0].text.splitlines()
    assert [line.partition(":")[0] for line in receipt] == [
        "🗜️ **year.zip**",
        "📎 **m0.csv**, **m1.csv**, **m2.csv** and 2 more",
        "📎 **staff.csv**",
        "⚠️ I could not read **pay.csv**",
        "⚠️ I could not read **empty.csv**",
    ]
    assert "6 of 8 files read" in receipt[0]
    assert "Total 23750" in first.answer.text
    await world.restart()
    again = await world.follow_up(first, "retry")
    assert again.messages[0].text.splitlines() == receipt
    assert "pay.csv could not be read" in prompt(world, -2)
    assert len(names(world)) == 6


@on_slack
async def test_many_members_are_read_in_a_few_forks(world, monkeypatch):
    monkeypatch.setattr(inspection, "BATCH_FILES", 10)
    monkeypatch.delattr(Sandbox, "inspect")
    adds_up(world, "day*.csv")
    archive = zipped((f"day{n}.csv", f"region,sales\nnorth,{n}\nsouth,0\n") for n in range(40))
    said = await world.chat.say("Add up", files=[("days.zip", archive)])
    await world.settled(said)
    receipt, *_, answer = world.chat.replies(said.thread)
    assert "and 37 more: 40 files with the same columns, each 2 rows" in receipt.text
    assert "Total 780" in answer.text


@on_slack
@pytest.mark.filterwarnings("ignore:Duplicate name")
async def test_members_are_read_singly_if_their_batch_fails(world, monkeypatch):
    monkeypatch.setattr(inspection, "_READ_ALL", "raise MemoryError")
    await world.ask("", files=[("a.zip", zipped([("a.csv", SALES), ("a.csv", SALES + b"east,1\n")]))])
    assert names(world) == ["a.csv", "a (2).csv"]


@on_slack
async def test_one_doubt_about_many_members_is_one_line(world):
    archive = zipped((f"m{n}.csv", SALES + f"east,{n}\nTotal,{4750 + n}\n".encode()) for n in range(1, 9))
    [warning] = [line for line in (await world.ask("", files=[("a.zip", archive)])).text.splitlines() if "⚠️" in line]
    assert "and 5 more" in warning


@on_slack
async def test_what_a_tool_fetched_is_taken_in_once(world, monkeypatch):
    fetched = [NewFile("../q.zip", zipped([("a.csv", SALES), ("b.csv", SALES)]))]
    monkeypatch.setattr(questions, "take_in", lambda context, *_: take_files(context, fetched))
    again = await world.follow_up(await world.ask("hello"), "hello")
    assert "**q.zip**: 2 files read" in again.text
    assert names(world) == ["a.csv", "b.csv"]


@on_slack
async def test_a_link_is_fetched_once_for_each_message_and_stored_when_it_has_changed(stage, site):
    await stage.start(THREADCREW_LINK_HOSTS="127.0.0.1")
    adds_up(stage, "q3.csv")
    link = site.put("/q3.csv", SALES) + "?a=1&b=2"
    first = await stage.ask(f"Add up {link}, please")
    assert "**q3.csv**: 2 rows" in first.messages[0].text
    assert "was downloaded as q3.csv" in prompt(stage)
    assert "Total 4750" in first.answer.text
    await stage.restart()
    await stage.follow_up(first, "retry")
    assert [request.path_qs for request in site.requests] == ["/q3.csv?a=1&b=2"]
    await stage.follow_up(first, f"Again {link}")
    assert names(stage) == ["q3.csv"]
    site.put("/q3.csv", SALES + b"east,1\n")
    assert "What would you like to know?" in (await stage.follow_up(first, link)).text
    assert names(stage) == ["q3.csv", "q3 (2).csv"]


@on_slack
async def test_a_scheduled_question_reads_its_link_afresh(stage, site):
    await stage.start(THREADCREW_LINK_HOSTS="127.0.0.1")
    adds_up(stage, "q3.csv")
    first = await stage.ask(f"Add up {site.put('/q3.csv', SALES)}")
    await stage.follow_up(first, 'schedule "0 9 * * 1"')
    site.put("/q3.csv", SALES + b"east,1\n")
    stage.sql("UPDATE schedules SET next_run = 1")
    await stage.restart()
    [root] = await stage.chat.until(stage.chat.channel_posts)
    await stage.chat.until(lambda: any("Total" in reply.text for reply in stage.chat.replies(root.id)))
    assert "Total 4751" in stage.chat.replies(root.id)[-1].text


async def test_a_private_host_is_reached_only_if_listed_and_typed(stage, site):
    link = site.put("/q3.csv", SALES)
    await stage.start()
    refused = await stage.ask(f"echo why does {link} fail?")
    assert "not a public address" in refused.messages[0].text
    assert "why does" in refused.answer.text
    await stage.restart(THREADCREW_LINK_HOSTS="127.0.0.1")
    alert = await stage.chat.say(link, mention=False, user="colleague", channel="other")
    await stage.settled(await stage.chat.forward(alert, dm=True))
    assert not site.requests


@on_slack
async def test_links_to_pages_and_links_in_cells_add_nothing(stage, site, lookups):
    await stage.start(THREADCREW_LINK_HOSTS="127.0.0.1")
    page = await stage.ask(f"echo {site.put('/about', WEB_PAGE)} and https://news.test/story")
    await stage.ask(f"echo\nname\tlink\na\t{site.origin}/a.csv")
    assert (len(page.messages), site.requests, lookups) == (1, [], [])
    assert len((await stage.ask(f"echo {site.put('/blob/package.json', WEB_PAGE)}")).messages) == 1


@on_slack
async def test_a_private_sheet_says_how_to_share_it_and_retry_then_reads_it(world, sheets):
    sheets.put("/spreadsheets/d/KEY/export", responding(status=401))
    first = await world.ask("Add up https://docs.google.com/spreadsheets/d/KEY/edit#gid=7")
    assert "Anyone with the link" in first.text
    assert not world.model.requests
    sheets.put("/spreadsheets/d/KEY/export", responding(body=SALES, content_type="text/csv"))
    adds_up(world, "Google Sheet.csv")
    again = await world.follow_up(first, "retry")
    assert "Total 4750" in again.answer.text and "Google rounds" in again.text


def test_link_hosts_are_taken_as_people_write_them():
    hosts = Settings(threadcrew_link_hosts="Files.corp, https://bi.corp:8443/").threadcrew_link_hosts
    assert hosts == ("files.corp", "bi.corp:8443")
    for wrong in ("*.corp", "10.0.0.0/8", "files.corp/exports"):
        with pytest.raises(ValueError, match="no wildcard, range or path"):
            Settings(threadcrew_link_hosts=wrong)


async def test_a_table_in_the_terminal(tmp_path, threadcrew, shared_sandbox, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with World(tmp_path) as world:
        adds_up(world, "pasted.csv")
        asked = (await threadcrew("ask", "-", "--json", answers=["Add up", CELLS.rstrip("\n")], env=world.env)).out
        chatted = (await threadcrew("chat", answers=[f"Add up ```\n{CELLS}```"], env=world.env)).out
    assert "Total 4750" in json.loads(asked)["answer"]
    assert chatted.count("Total 4750") == chatted.count("2 rows, 2 columns") == 1


@on_slack
@pytest.mark.parametrize("public", [True, False])
async def test_a_data_file_that_a_search_returned_is_a_file_and_a_source(stage, site, monkeypatch, public):
    monkeypatch.setattr("agents.downloads.is_public", lambda address: public)
    site.put("/sales.csv", SALES)
    url = f"http://data.test:{site.port}/sales.csv"
    stage.search.results = lambda query: [{"url": url, "title": "Sales", "content": "region,sales"}]
    stage.model.brain = cast(
        supervisor=plan(step("researcher", queries=["sales"]), step("coder", after=[0])),
        researcher=[call("read_page", url=f"{url}?mine=1"), call("read_page", url=url), "Done."],
        coder=[python("answer(f\"Total {load_table('sales.csv').sales.sum()}\")"), "No data."],
    )
    await stage.start(THREADCREW_LINK_HOSTS="data.test")
    asked = await stage.ask("Total sales?")

    assert [request.raw_path for request in site.requests] == ["/sales.csv"] * public
    assert [part in asked.text for part in ("2 rows, 2 columns", "Total 4750", url)] == [public] * 3


@on_slack
async def test_files_with_one_layout_are_described_once(world):
    adds_up(world, "m*.csv")
    month = b"Sales\n\n" + SALES + b"Total,4750\n"
    asked = await world.ask("Total?", files=[(f"m{n}.csv", month.replace(b"north", b"n%d" % n)) for n in range(8)])

    assert asked.answer.text.startswith("Total 38000")
    shown = seen_by(world.model, "coder", 0)
    assert sum(f"n{n}" in shown for n in range(8)) == 1
    assert all(f"m{n}.csv" in shown for n in range(8))


@on_slack
async def test_the_person_is_told_when_the_model_cannot_read_all_that_they_wrote(world):
    world.model.brain, world.model.context_chars = cast(supervisor="Read."), 12_000
    asked = await world.ask("Some words. " * 3000)
    world.model.rejected.clear()

    assert "a part was left out" in asked.answer.text
