"""Caveats, warnings and files reach the reply by code."""

import pytest

from tests.fakes import script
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


async def test_a_merge_that_drops_a_caveat_has_it_put_back_once(thread, model):
    both = plan(step("researcher", "a", queries=["Japan"]), step("researcher", "b", queries=["Canada"]))
    findings = "Figures:\n- 2019: 5\n\nFalta 2018.\n\nFuente: https://example.org/japan\n\n> Es una estimación."
    model.brain = cast(supervisor=[both, "Cinco. *Es una estimación*"], researcher=findings)

    assert (await thread.ask("Go")).text == "Cinco. *Es una estimación*\n\n> Falta 2018."


@pytest.mark.parametrize("drawing", ["```\n2019 ██████\n2020 █████\n```", "I cannot draw charts."])
async def test_the_coder_still_draws_after_a_researcher_that_tried_or_refused(thread, model, drawing):
    model.brain = cast(researcher=f"- UK GDP, 2019: 6 billion\n- UK GDP, 2020: 5 billion\n\n{drawing}")
    answer = await thread.ask(script.UK_CHART)

    assert [file.name for file in thread.files(answer)] == ["uk-gdp.png"]
    assert "█" not in answer.text


async def test_charts_of_failed_and_earlier_attempts_are_not_sent(thread, model):
    attempts = [chart("Early", "open('rows.csv', 'w').write('a')"), chart("Good"), chart("Broken", "1 / 0"), "Here."]
    model.brain = cast(coder=attempts)
    answer = await thread.ask(script.SQUARE_ROOT)

    assert [file.name for file in thread.files(answer)] == ["rows.csv", "good.png"]
    assert [work.ok for work in answer.work] == [True, True, False]


async def test_the_coder_gets_the_profile_and_the_person_gets_the_warning(thread, model):
    await thread.upload("sales.csv", b"region;amount\nnorth;1,5\nsouth;2,5\nTotal;4\n")
    report = thread.cards["sales.csv"].report
    answer = await thread.ask(script.total_of("amount", "sales.csv"))

    assert answer.text.startswith("The total of amount is 4.0.\n\n> sales.csv: ")
    assert all(text in seen_by(model, "coder", 0) for text in (report.profile, *report.warnings))
    assert "<warnings>" in seen_by(model, "coder", 1)
    assert report.receipt in seen_by(model, "supervisor")
    assert "north" not in seen_by(model, "supervisor")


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
