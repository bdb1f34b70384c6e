import io
import json

import openpyxl
from PIL import Image

from tests.fakes import script
from tests.fakes.model import Say
from tests.platforms import on_discord, on_slack
from tests.team.casting import cast, plan, python, step
from tests.world import plotted

EXPORT = "Sales export\n\ncity;b\nMálaga;1,5\nKöln;2,5\nTotal;4,0\n".encode("latin-1")
TOTAL = script.total_of("b", "sales.csv")


def researcher_says(text):
    return lambda request: Say(text) if script.role(request) == "researcher" else script.ideal(request)


@on_discord
async def test_a_messy_export_gives_the_right_total_a_chart_and_the_proof(world):
    first = await world.ask(script.total_of("b", "sales.csv", chart=True), files=[("sales.csv", EXPORT)])
    receipt = first.messages[0].text
    assert "sales.csv" in receipt
    assert "2 columns" in receipt
    assert "total" in receipt.lower()
    assert " 4" in first.answer.text
    assert "Málaga" in str(plotted(first.files[0].data))
    calls = len(world.model.requests)

    await world.restart()
    by_word, by_button = await world.follow_up(first, "Show work!"), await world.press(first, first.answer, "Show work")
    assert by_word.text == by_button.text
    assert "load_table" in by_word.text
    [notebook] = (await world.follow_up(first, "export")).files
    assert notebook.name.endswith(".ipynb")
    assert "load_table" in json.dumps(json.loads(notebook.data)["cells"][-2:])
    assert len(world.model.requests) == calls
    assert " 4" in (await world.follow_up(first, TOTAL)).answer.text


async def test_a_file_posted_earlier_in_the_thread_is_read(world):
    book = openpyxl.Workbook()
    book.active.title = "Jan"
    for sheet in (book.active, book.create_sheet("Feb")):
        sheet.append(["a", "b"])
        sheet.append([1, 2])
    book.save(saved := io.BytesIO())
    parent = await world.chat.say("FYI", mention=False, user="colleague", files=[("book.xlsx", saved.getvalue())])
    receipt = (await world.ask("echo fine", thread=parent.thread)).messages[0].text
    assert "Jan" in receipt
    assert "Feb" in receipt


async def test_an_image_goes_to_the_model(world):
    Image.new("RGB", (40, 30), "red").save(saved := io.BytesIO(), "PNG")
    await world.ask("echo seen", files=[("photo.png", saved.getvalue())])
    assert world.model.requests[0].images == 1


@on_slack
async def test_names_stay_inside_and_both_of_one_name_survive(world):
    first = await world.ask("", files=[("../../a.csv", b"n\n1\n"), ("a.csv", b"n\n5\n"), ("a.csv", b"n\n7\n")])
    assert not world.model.requests
    names = [name for (name,) in world.sql("SELECT name FROM files ORDER BY id")]
    assert len(set(names)) == 3
    assert not any("/" in name for name in names)
    for name, total in zip(names, "157", strict=True):
        assert f" {total}" in (await world.follow_up(first, script.total_of("n", name))).answer.text.replace("*", "")


async def test_unreadable_files_are_named_without_a_model_call(stage):
    await stage.start(THREADCREW_MAX_FILE_MB="0.01")
    text = (await stage.ask(TOTAL, files=[("big.csv", b"a\n" * 9000), ("bad.xlsx", b"PK\x03\x04 broken")])).text
    assert "limit is 0.01 MB" in text
    assert "bad.xlsx" in text
    assert not stage.model.requests


@on_slack
async def test_a_sign_in_page_is_not_taken_for_the_file(world):
    world.chat.scopes.remove("files:read")
    assert "files:read" in (await world.ask(TOTAL, files=[("sales.csv", EXPORT)])).text


async def test_a_link_that_was_never_retrieved_is_removed_also_while_streaming(world, quick_updates):
    claim = (
        "Paris: [made up](https://example.org/b), https://example.net/c, [real](https://example.org/france?utm_x=q)."
    )
    world.model.brain = researcher_says(f"{claim} See https://example.com/mine too. " + "And so on. " * 50)
    said = await world.chat.say("What is the capital of France? https://example.com/mine")

    def claim_unseen(request):
        return script.role(request) == "researcher" and "And so on" not in str(world.chat.replies(said.thread))

    world.model.trickles = claim_unseen
    await world.settled(said)
    answer = world.chat.replies(said.thread)[-1]
    assert len(answer.versions) > 1
    assert not any(bad in text for text in answer.versions for bad in ("example.org/b", "example.net", "utm_x"))
    assert all(good in answer.text for good in ("made up", "example.org/france", "example.com/mine"))
    assert "could not be confirmed" in answer.text


@on_slack
async def test_show_work_gives_queries_and_sources(world):
    first = await world.ask(script.AVERAGE)
    await world.follow_up(first, "hello")
    work = (await world.follow_up(first, "show work")).text
    assert all(query in work for query in world.search.queries)
    assert all(part in work for part in ("https://example.org/california-gdp", "2.515", "model alone"))


async def test_a_large_table_is_attached_with_its_text_kept_as_text(world):
    rows = "".join(f"| =cmd{n} | -{n} |\n" for n in range(1, 61))
    world.model.brain = lambda request: Say(f"| What | Change |\n|---|---|\n{rows}")
    exchange = await world.ask("list them")
    lines = exchange.files[0].data.decode("utf-8-sig").splitlines()
    assert lines[-1] == "'=cmd60,-60"
    assert "cmd1 " in exchange.text
    assert "cmd60" not in exchange.text


@on_slack
async def test_spreadsheets_that_code_writes_keep_text_as_text(world):
    code = (
        "import pandas; t = pandas.DataFrame({'=name': ['=1+1', '@a;b', '+x'], 'n': [-1.5, 2, 3]});"
        "t.to_csv('t.csv', sep=';', index=False); t.to_excel('t.xlsx', index=False); answer('Made them.')"
    )
    coder = Say(calls=[("run_python", {"code": code})])
    world.model.brain = lambda request: coder if script.role(request) == "coder" else script.ideal(request)
    text, book = (await world.ask(script.SQUARE_ROOT)).files
    assert text.data.decode().split() == ["'=name;n", "'=1+1;-1.5", '"\'@a;b";2.0', "'+x;3.0"]
    row = openpyxl.load_workbook(io.BytesIO(book.data)).active[2]
    assert [(cell.value, cell.data_type) for cell in row] == [("=1+1", "s"), (-1.5, "n")]


@on_discord
async def test_a_file_too_large_for_the_platform_gets_a_message(world):
    code = "open('big.bin', 'wb').write(b'x' * 11 * 2**20); answer('Made it.')"
    coder = Say(calls=[("run_python", {"code": code})])
    world.model.brain = lambda request: coder if script.role(request) == "coder" else script.ideal(request)
    assert "big.bin. It is too large" in (await world.ask(script.SQUARE_ROOT)).text


@on_slack
async def test_an_analysis_that_retyped_its_figures_is_not_offered_again(world):
    runs = iter(["print(load_table('sales.csv'))", "answer(f'Total: {1.5 + 2.5}')"])

    def brain(request):
        coding = script.role(request) == "coder"
        return Say(calls=[("run_python", {"code": next(runs)})]) if coding else script.ideal(request)

    world.model.brain = brain
    first = await world.ask(TOTAL, files=[("sales.csv", b"b\n1.5\n2.5\n")])
    assert list((await world.follow_up(first, "", files=[("may.csv", b"b\n7\n")])).answer.buttons) == ["Pin"]


@on_discord
async def test_the_last_analysis_runs_again_on_a_newer_export(world):
    first = await world.ask(script.total_of("b", "sales.csv", chart=True), files=[("sales.csv", EXPORT)])
    calls = len(world.model.requests)
    newer = await world.follow_up(first, "", files=[("sales.csv", b"city,b,extra\nOslo,10,x\nRome,32,y\n")])
    again = await world.press(first, newer.answer, "Run again on this file")
    assert "42" in again.text
    assert plotted(again.files[0].data)[0]["y"] == [10, 32]
    other = await world.follow_up(first, "", files=[("other.csv", b"city,c\nOslo,1\n")])
    assert "lacks b" in (await world.press(first, other.answer, "Run again on this file")).text
    assert len(world.model.requests) == calls
    await world.follow_up(first, "hello")
    assert "42" in str(world.model.requests[-1].messages)


@on_slack
async def test_plain_wording_runs_again_with_no_model_and_keeps_the_evidence_of_what_was_typed(world):
    look = "b = load_table('sales.csv').b\nprint(b.describe())"
    code = "b = load_table('sales.csv').b * 0.9234\nb.plot(title='Sales over time')\n"
    code += "answer(f'The total was {b.sum():.1f} euros across {len(b)} orders.')"
    world.model.brain = cast(supervisor="Noted.")
    first = await world.ask("A dollar is 0.9234 euros")
    world.model.brain = cast(supervisor=plan(step("coder")), coder=[python(look), python(code)])
    await world.follow_up(first, "Sum?", files=[("sales.csv", b"b\n100\n200\n")])
    newer = await world.follow_up(first, "", files=[("may.csv", b"b\n300\n700\n")])
    calls = len(world.model.requests)
    again = await world.press(first, newer.answer, "Run again on this file")
    assert again.text.startswith("The total was 923.4 euros") and "written for the earlier file" in again.text
    assert "unverified" not in again.text and len(again.files) == 1 and len(world.model.requests) == calls


@on_slack
async def test_a_conclusion_is_read_again_beside_a_newer_export(world):
    look = "b = load_table('sales.csv').b\nprint(b)"
    code = "b = load_table('sales.csv').b\nb.plot(title='Sales are up')\n"
    code += "answer(f'Sales are up, to {b.iloc[-1]}, because the second month was so much better than the first')"
    world.model.brain = cast(supervisor=plan(step("coder")), coder=[python(look), python(code)])
    first = await world.ask("Trend?", files=[("sales.csv", b"b\n100\n200\n")])
    newer = await world.follow_up(first, "", files=[("may.csv", b"b\n300\n125\n")])
    edit = {"edits": [{"old": "are up", "new": "are down"}], "report": "Down, to 125"}
    world.model.brain = cast(coder=Say(calls=[("reword", edit)]))
    again = await world.press(first, newer.answer, "Run again on this file")
    assert again.text.startswith("Down, to 125\n") and [file.name for file in again.files] == ["sales-are-down.png"]
    work = (await world.follow_up(first, "show work")).text
    assert '{"sales.csv": "may.csv"}' in work and "put out by the code above" in work

    world.model.fail("401")
    newest = await world.follow_up(first, "", files=[("june.csv", b"b\n1\n777\n")])
    unread = await world.press(first, newest.answer, "Run again on this file")
    assert "777" in unread.text and "No model could read this" in unread.text and len(unread.files) == 1


@on_slack
async def test_a_long_table_arrives_whole_and_its_caveat_is_said_again_on_a_newer_export(world):
    coder = Say(calls=[("run_python", {"code": "answer(load_table('sales.csv'))"})])
    world.model.brain = lambda request: coder if script.role(request) == "coder" else script.ideal(request)
    first = await world.ask(TOTAL, files=[("sales.csv", b"who,b\n" + b"@ann,1.234567\n" * 30)])
    newer = await world.follow_up(first, "", files=[("may.csv", b"who,b\n" + b"@bob,7.654321\n" * 30)])
    again = await world.press(first, newer.answer, "Run again on this file")
    for reply, row in (first, b"'@ann,1.234567"), (again, b"'@bob,7.654321"):
        assert [file.data.count(row) for file in reply.files] == [30] and "does not run it" in reply.text


async def test_figures_are_marked_counted_and_shown_with_their_passages(world):
    text = "GDP was **1,651.42** in 2019, then 1,464.31 ([data](https://example.org/korea-gdp))."
    world.model.brain = cast(supervisor=plan(step("researcher", queries=["Korea GDP"])), researcher=text)
    asked = await world.ask("Korea's GDP?")
    assert "1,464.31 (unverified)" in asked.answer.text
    assert "1 of 2 figures traced" in asked.answer.footer

    work = (await world.follow_up(asked, "show work")).text
    traced, marked = work.splitlines()[-2:]
    assert all(part in traced for part in ("1,651.42", "example.org/korea-gdp", "2019: 1651.42 billion"))
    assert all(part in marked for part in ("1,464.31", "unverified"))


@on_slack
async def test_with_no_tool_the_footer_says_so_and_an_invented_link_goes(world):
    world.model.brain = cast(supervisor="It is 8,849 m high: https://example.org/made-up")
    answer = (await world.ask("Everest?")).answer
    assert "not looked up" in answer.footer
    assert "8,849 m" in answer.text
    assert "made-up" not in answer.text


@on_slack
async def test_a_figure_from_a_picture_says_so(world):
    Image.new("RGB", (40, 40)).save(picture := io.BytesIO(), "PNG")
    world.model.brain = cast(supervisor="The bar reaches 4,310.")
    answer = (await world.ask("How high?", files=[("bar.png", picture.getvalue())])).answer
    assert (answer.text, len(world.model.requests)) == ("The bar reaches 4,310.", 1)
    assert "1 read from a picture" in answer.footer
