"""Caveats, warnings and files reach the reply by code."""

import io

import docx
import pytest

from agents.turn import Remark
from tests.fakes import script
from tests.fakes.model import Say
from tests.team.casting import call, cast, plan, python, roles, seen_by, step

CHAIN = plan(step("researcher", queries=["Korea GDP"]), step("coder", after=[0]))


def chart(title, then=""):
    return python(f"import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.title('{title}')\n{then}")


@pytest.mark.parametrize(
    ("findings", "caveat"),
    [
        ("GDP was 1651.42 in 2019, but 2018 is missing.", "2018 is missing"),
        ("- 2018: 자료 없음\n- 2019: 1651.42", "2018: 자료 없음"),
        ("| ปี | GDP |\n|---|---|\n| 2019 | 1651.42 |\n\nไม่มีข้อมูลปี 2018", "ไม่มีข้อมูลปี 2018"),
    ],
)
async def test_a_caveat_survives_in_any_form_and_a_nan_gets_fixed(thread, model, findings, caveat):
    mean = "import numpy as np\nanswer(f'The mean is {{np.{}([np.nan, 1651.42]):.2f}}')"
    model.brain = cast(
        supervisor=CHAIN, researcher=findings, coder=[python(mean.format(f)) for f in ("mean", "nanmean")]
    )
    answer = await thread.ask("Go")

    assert answer.text.startswith("The mean is 1651.42")
    assert caveat in answer.text
    assert roles(model) == ["supervisor", "researcher", "coder", "coder"]


async def test_a_gap_that_was_reported_reaches_the_reply(thread, model):
    model.brain = cast(
        supervisor=[CHAIN, plan(step("coder", "Use what there is."))],
        researcher=call("report_missing", what="the 2018 figure", found="2019: 1651.42"),
        coder=python("answer('Done')"),
    )
    answer = await thread.ask("Go")

    assert "Missing: the 2018 figure" in answer.text
    assert answer.sources


async def test_work_that_a_colleague_did_is_not_missing_and_links_reach_its_code(thread, model):
    found = "Rates rose.\n\n| Year | Source |\n|---|---|\n| 2019 | [Report](https://example.org/a?b=é) |"
    model.brain = cast(
        supervisor=[CHAIN, plan(step("coder", "Work out the growth."))],
        researcher=call("report_missing", what="the growth", found=found, no_fact_missing=True),
        coder=python("answer('Rates rose. ' + str(load_table('year-source-*.csv')['Source URL'][0][-5:]))"),
    )
    answer = await thread.ask("Go")

    assert answer.text.startswith("Rates rose. a?b=é")
    assert "growth" not in answer.text and answer.text.count("Rates rose") == 1


async def test_a_merge_that_drops_a_caveat_has_it_put_back_once(thread, model):
    both = plan(step("researcher", "a", queries=["Japan"]), step("researcher", "b", queries=["Canada"]))
    findings = "Figures:\n- 2019: 5\n\n> Falta 2018.\n\nFuente: https://example.org/japan\n\n> Es una estimación."
    model.brain = cast(supervisor=[both, "Cinco. *Es una estimación*"], researcher=findings)

    assert (await thread.ask("Go")).text == "Cinco. *Es una estimación*\n\n> Falta 2018."


async def test_findings_arrive_as_they_were_written(thread, model):
    table = "```\nYear  GDP\n=====  ====\n2019  1651.42\n```"
    model.brain = cast(supervisor=CHAIN, researcher=table, coder=python("answer('Done.')"))

    assert (await thread.ask("Go")).text == f"Done.\n\n**Researcher:**\n\n{table}"


TABLE = "| Year | GDP |\n|---|---|\n| 2019 | 1651.42 |"


@pytest.mark.parametrize(
    ("reply", "findings", "under"),
    [
        ("GDP was 1,651.4.", f"GDP by year:\n\n{TABLE}\n\nSource: [Bank](https://example.org/korea)", ""),
        ("Done.", f"{TABLE}\n\n{'A long account. ' * 50}", f"\n\n**Researcher:**\n\n{TABLE}"),
        ("Done.", "A long account. " * 50, ""),
    ],
)
async def test_findings_are_shown_only_if_short_and_new(thread, model, reply, findings, under):
    model.brain = cast(supervisor=CHAIN, researcher=f"{findings}\n\n> An estimate.", coder=[python("1"), reply])
    answer = await thread.ask("Is it 1651.42?")

    assert answer.text == f"{reply}{under}\n\n> An estimate."
    assert findings.splitlines()[0].strip() in answer.findings


@pytest.mark.parametrize(("then", "name"), [(call("send_answer"), "people.csv"), (None, "people.xlsx")])
async def test_a_csv_that_will_be_escaped_is_replaced_or_explained(thread, model, then, name):
    table = "import pandas\ndf = pandas.DataFrame({'handle': ['@ann']})\nanswer('Here.')\n"
    first, second = python(table + "df.to_csv('people.csv')"), python(table + "save_workbook('people.xlsx', df)")
    model.brain = cast(coder=[first, then or second])
    answer = await thread.ask(script.SQUARE_ROOT)

    assert "save a workbook" in seen_by(model, "coder", 1)
    assert [file.name for file in thread.files(answer)] == [name]
    assert ("people.csv: Text that starts with" in answer.text) == bool(then)


async def test_a_later_question_is_shown_the_columns_of_files_made_earlier(thread, model):
    model.brain = cast(coder=python("open('clean.csv', 'w').write('shop' + ';takings\\na;1'); answer('Done.')"))
    await thread.ask(script.SQUARE_ROOT)
    await thread.ask(script.SQUARE_ROOT)

    assert "clean.csv: made earlier\nColumns: ['shop', 'takings']" in seen_by(model, "coder", 1)


async def test_a_deliverable_cites_the_pages_behind_its_data(thread, model):
    code = "import glob\nsave_document('a.docx', load_table(glob.glob('*.csv')[0]))\nanswer('Done.')"
    model.brain = cast(supervisor=CHAIN, researcher=TABLE, coder=python(code))
    answer = await thread.ask("Go")

    (file,) = thread.files(answer)
    links = [
        link.address for paragraph in docx.Document(io.BytesIO(file.data)).paragraphs for link in paragraph.hyperlinks
    ]
    assert links == [source.url for source in answer.sources] != []


@pytest.mark.parametrize(("team", "finder"), [("analysts", "researcher"), ("hierarchy", "research")])
async def test_a_chart_that_is_owed_is_drawn_although_the_plan_left_it_out(thread, model, team, finder):
    forgetful = call("delegate", steps=[step(finder, "Find UK's GDP over the past 5 years")], chart=True)
    model.brain = cast(supervisor=[forgetful, script.ideal])

    assert [file.name for file in thread.files(await thread.ask(script.UK_CHART, team))] == ["uk-gdp.png"]


@pytest.mark.parametrize("team", ["analysts", "network"])
@pytest.mark.parametrize("question", ["What is a Helm chart?", "UK GDP, no chart please"])
async def test_the_word_chart_orders_no_chart(thread, model, team, question):
    lookup = {"analysts": ["Found."], "network": [call("web_search", queries=["UK"]), "Found."]}[team]
    model.brain = cast(supervisor=plan(step("researcher", queries=["UK"])), researcher=lookup)

    assert (await thread.ask(question, team)).text == "Found."
    assert len(model.requests) == 2


async def test_every_chart_arrives_unless_it_failed_or_was_redrawn(thread, model):
    bars = python("import matplotlib.pyplot as plt\nplt.bar([1], [2])\nplt.title('U.S. GDP')")
    attempts = [
        chart("Doubted", "plt.plot([1, float('nan')])\nopen('rows.csv', 'w').write('a')"),
        chart("U.S. GDP"),
        chart("U.S. debt"),
        bars,
        chart("U.S. GDP", "plt.xlabel('Year')"),
        chart("Broken", "1 / 0"),
    ]
    model.brain = cast(coder=[*attempts, "Here."])
    rows, *charts = thread.files(await thread.ask(script.SQUARE_ROOT))

    assert rows.name == "rows.csv"
    assert [file.heading for file in charts] == ["Line chart: U.S. debt", "Bar chart: U.S. GDP", "Line chart: U.S. GDP"]
    assert "Year" in charts[-1].alt


async def test_the_model_gets_the_hints_and_the_person_gets_the_warning_once_a_turn(thread, model):
    await thread.upload("sales.csv", b"region;amount\nnorth;1,5\nsouth;2,5\nTotal;4\n")
    report = thread.cards["sales.csv"].report
    answer = await thread.ask(script.total_of("amount", "sales.csv"))

    assert answer.text == "The total of amount is 4.0."  # The receipt has the warning.
    assert "Left out as totals" in answer.warnings[0]
    assert all(text in seen_by(model, "coder", 0) for text in (report.profile.partition("\n")[2], *report.warnings))
    assert seen_by(model, "coder", 0).count(report.profile.partition("\n")[0]) == 1
    assert "totals=True" in seen_by(model, "coder", 1).partition("<warnings>")[2]

    later = await thread.ask(script.total_of("amount", "sales.csv"))
    assert later.text.endswith(
        "\n\n> sales.csv: Left out as totals, so that nothing is counted twice: row 4 (“Total, 4”)."
    )


async def test_a_warning_goes_once_the_table_is_loaded_another_way(thread, model):
    await thread.upload("sales.csv", b"region,amount\nnorth,1\nsouth,2\nTotal,3\n")
    model.brain = cast(
        coder=[python(f"answer(str(len(load_table('sales.csv'{how}))))") for how in ("", ", totals=True")]
    )
    answer = await thread.ask(script.SQUARE_ROOT)

    assert answer.text.startswith("3")
    assert "Left out" not in answer.text


async def test_an_unrelated_follow_up_does_not_inherit_sources_or_caveats(thread, model):
    model.brain = cast(coder=python("answer(str(3839.18 - 3643.83)[:6])"))
    await thread.ask(script.UK_CHART)
    model.brain = script.ideal
    answer = await thread.ask(script.SQUARE_ROOT)

    assert (answer.text, answer.sources) == ("The square root of 42 is 6.4807.", ())


@pytest.mark.parametrize(
    ("findings", "kept"),
    [
        ("B is 3.64.\n\n> These cannot be compared.", "\n\n> These cannot be compared."),
        ("- B: 3.64\n> 2018: 자료 없음\n> ไม่มีข้อมูล", "\n\n> 2018: 자료 없음\n\n> ไม่มีข้อมูล"),
        ("- B: 3.64\n\nThe court gave a preliminary injunction.", ""),
        ("```\n> npm install\n```", ""),
    ],
)
async def test_a_merge_keeps_what_was_marked_as_a_caveat_and_nothing_else(thread, model, findings, kept):
    both = plan(step("researcher", "a", queries=["Japan"]), step("researcher", "b", queries=["Canada"]))
    model.brain = cast(supervisor=[both, "Merged."], researcher=findings)

    assert (await thread.ask("Go")).text == "Merged." + kept


async def test_a_caveat_follows_its_figures_to_the_next_chart(thread, model):
    findings = "It was 1651.42 and then 1644.31.\n\n> 2018 is an estimate."
    code = chart("GDP", "plt.plot([1651.42, 1644.31])\nanswer('Drawn.')")
    model.brain = cast(supervisor=[CHAIN, plan(step("coder"))], researcher=findings, coder=code)
    await thread.ask("Go")

    assert (await thread.ask(script.BAR_CHART)).text == "Drawn.\n\n> 2018 is an estimate."


@pytest.mark.parametrize(("findings", "listed"), [("It was 1,651.42.", 1), ("It fell in 2019.", 0)])
async def test_uncited_sources_are_those_that_hold_the_figures(thread, model, findings, listed):
    model.brain = cast(supervisor=plan(step("researcher", queries=["Korea GDP"])), researcher=findings)
    sources = (await thread.ask("Go")).sources

    assert [source.url for source in sources] == ["https://example.org/korea-gdp"] * listed


async def test_only_who_takes_the_question_is_told_of_the_threads_words(thread, model):
    await thread.ask(script.SQUARE_ROOT)

    assert ["`export`" in request.system for request in model.requests] == [True, False]
    assert all("no LaTeX" in request.system for request in model.requests)


async def test_a_retry_is_not_shown_the_answers_that_it_replaces(thread, model):
    await thread.ask(script.echo("unrelated"))
    await thread.ask(script.SQUARE_ROOT, remarks=(Remark("colleague", "Use four decimals."),))
    original = thread.question.turn
    for _ in range(2):
        await thread.ask(script.SQUARE_ROOT, retries=original)
        for role in ("supervisor", "coder"):
            assert not any(old in seen_by(model, role) for old in ("6.4807", "math.sqrt"))
            assert all(kept in seen_by(model, role) for kept in ("unrelated", "four decimals"))


async def test_findings_whose_data_the_reply_holds_leave_only_their_remarks(thread, model):
    rows = ("japan | 123.8", "canada | 9.98")
    tables = [f"| Place | Size |\n|---|---|\n| {row} |\n\nIt is {row.split()[0]}'s own count." for row in rows]
    steps = [step("researcher", queries=[row.split()[0]]) for row in rows]
    model.brain = cast(
        supervisor=plan(*steps, step("coder", after=[0, 1])),
        researcher=lambda request: Say(tables["canada" in request.messages[-1]["content"]]),
        coder=python("answer('Sizes: 123.8 and 9.98')"),
    )
    text = (await thread.ask("Sizes?")).text

    assert text == "Sizes: 123.8 and 9.98\n\n> It is japan's own count.\n\n> It is canada's own count."
