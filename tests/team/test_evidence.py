"""Figures are checked against the thread's evidence, and data passes by reference."""

import re

import pytest

from agents.tools.citations import mark_of
from agents.turn import Remark, Summary
from tests.fakes import script
from tests.team.casting import call, cast, plan, python, roles, seen_by, step

PAGE, OTHER = "https://example.org/churn", "https://example.org/prices"
HITS = [
    {"url": PAGE, "title": "Churn", "content": "Churn was 12.4% in 2025. Revenue: 56.28 in 2024, 61.07 in 2025."},
    {"url": OTHER, "title": "Prices", "content": "Inflation was 0.05% in 2015. Rents rose by 17.3%."},
]
RESEARCH = plan(step("researcher", queries=["churn"]))
CHAIN = plan(step("researcher", queries=["churn"]), step("coder", after=[0]))
CODE = plan(step("coder"))
TRUE = f"Churn was 12.4% ([report]({PAGE}))."
FALSE = f"Churn was 14.2% ([report]({PAGE})). Margins were 6.3%."
TABLE = (
    f"| Year | Revenue |\n|---|---|\n| 2024 | 56.28 |\n| 2025 | {{}} |\n\n[Report]({PAGE})\n\n> 2025 is an estimate."
)
PLOT = "import matplotlib.pyplot as plt\nplt.bar(['a', 'b'], {})\nplt.title('Revenue')\nanswer('Drawn.')"


@pytest.fixture(autouse=True)
def pages(tavily):
    tavily.results = lambda query: HITS


def with_table(code):
    def coder(request):
        name = re.search(r"year-revenue-\w+\.csv", str(request.messages))[0]
        return python(f"table = load_table({name!r})\n{code}")

    return coder


def urls(answer):
    return [source.url for source in answer.sources]


async def test_a_true_answer_costs_no_extra_call(thread, model):
    model.brain = cast(supervisor=RESEARCH, researcher=TRUE)
    answer = await thread.ask("Churn?")

    assert (answer.text, urls(answer), roles(model)) == (TRUE, [PAGE], ["supervisor", "researcher"])
    [trace] = answer.traces
    assert (trace.figure, trace.kind, trace.ref) == ("12.4%", "page", PAGE)
    assert "Churn was 12.4% in 2025" in trace.passage


async def test_a_figure_without_evidence_goes_back_and_can_be_mended(thread, model):
    model.brain = cast(supervisor=RESEARCH, researcher=[FALSE, TRUE])
    answer = await thread.ask("Churn?")

    assert (answer.text, answer.unverified) == (TRUE, ())
    assert "14.2%; 6.3%" in model.requests[-1].messages[-1]["content"]


@pytest.mark.parametrize("team", ["analysts", "solo", "network", "hierarchy", "newsroom"])
async def test_it_goes_back_once_and_is_then_marked_in_every_team(thread, model, team):
    def brain(request):
        if "12.4%" in str(request.messages) and "web_search" in request.tools:
            return cast(**{script.role(request): FALSE})(request)
        return script.ideal(request)

    model.brain = brain
    answer = await thread.ask(script.CAPITAL, team)

    assert answer.unverified == ("14.2%", "6.3%")
    assert "14.2% (unverified)" in answer.text
    assert sum("These figures" in request.messages[-1]["content"] for request in model.requests) == 1


async def test_a_figure_beside_a_link_must_be_on_that_page(thread, model):
    model.brain = cast(supervisor=RESEARCH, researcher=f"Churn was 17.3% ([report]({PAGE})).")

    assert (await thread.ask("Churn?")).unverified == ("17.3%",)


@pytest.mark.parametrize(
    ("question", "true", "typed"), [("Chart it", "56.28", "65.28"), ("Chart 97,700 and 61.07", "97700", "79700")]
)
async def test_a_mistyped_figure_is_named_under_the_answer_and_its_chart(thread, model, question, true, typed):
    findings = "Revenue was 56.28, then 61.07."
    model.brain = cast(supervisor=CHAIN, researcher=findings, coder=python(PLOT.format(f"[{typed}, 61.07]")))
    answer = await thread.ask(question)

    assert roles(model).count("coder") == 2
    assert f"Typed into the code, with no evidence found: {float(typed):,g} (unverified)." in answer.text
    assert len(answer.files) == 1

    model.brain = cast(supervisor=CODE, coder=python(PLOT.format(f"[{true}, 61.07]")))
    assert (await thread.ask("Again")).text == "Drawn."


async def test_a_mended_chart_replaces_the_wrong_one(thread, model):
    runs = [python(PLOT.format(data)) for data in ("[65.28, 61.07]", "[56.28, 61.07]")]
    model.brain = cast(supervisor=CHAIN, researcher="Revenue was 56.28, then 61.07.", coder=runs)
    answer = await thread.ask("Chart it")

    assert (answer.unverified, answer.files) == ((), (1,))


@pytest.mark.parametrize("code", ["print(1140)\nanswer('About 1,140 orders.')", "n = 1140\nanswer(f'{n:,} orders.')"])
async def test_printing_a_literal_does_not_make_it_evidence(thread, model, code):
    model.brain = cast(supervisor=plan(step("coder", "There were 1,140 orders.")), coder=python(code))

    assert "(unverified)" in (await thread.ask("How many?")).text


async def test_the_supervisor_is_checked_and_a_mark_outlasts_the_turn(thread, model):
    said = "With 12.4% churn, that is about 1,140 lost orders."
    model.brain = cast(supervisor=[RESEARCH, said], researcher=TRUE)
    await thread.ask("Churn?")
    for calls in (2, 1):
        model.requests.clear()
        answer = await thread.ask("So?")

        assert answer.text == said.replace("1,140", "1,140 (unverified)")
        assert ([trace.ref for trace in answer.traces], len(model.requests)) == ([PAGE], calls)


async def test_what_people_wrote_is_evidence_but_a_notice_is_not(thread, model):
    remarks = (Remark("colleague", "We had 4,310 orders."), Remark("Threadcrew", "Spent 7,777 tokens.", notice=True))
    team = 'pattern = "tools"\n[agents.analyst]\nprompt = "VAT is 19.5%."\ntools = ["web_search"]'
    model.brain = cast(analyst=[call("web_search", queries=["churn"]), "4,310 orders, 19.5% VAT, 82.5 kg, 7,777 more."])
    answer = await thread.ask("It weighs 82.5 kg.", team, remarks=remarks)

    assert answer.unverified == ("7,777",)
    assert [trace.ref for trace in answer.traces] == ["colleague", "the team's author", "analyst"]


async def test_nothing_goes_back_where_no_tool_has_run(thread, model):
    model.brain = cast(supervisor="Everest is 8,849 m high.")
    answer = await thread.ask("How high?")

    assert (answer.text, answer.looked_up, len(model.requests)) == ("Everest is 8,849 m high.", False, 1)


async def test_unused_hits_are_not_sources(thread, model):
    model.brain = cast(supervisor=RESEARCH, researcher="The results did not say. From memory it is Paris.")

    assert (await thread.ask("Capital?")).sources == ()


async def test_a_table_is_a_file_whose_sources_and_caveats_follow_it(thread, model):
    chart = with_table(PLOT.format("table.Revenue"))
    model.brain = cast(supervisor=[CHAIN, CODE], researcher=TABLE.format("61.07"), coder=chart)
    first, second = await thread.ask("Chart it"), await thread.ask("As bars")

    assert [len(first.files), len(second.files)] == [1, 1]
    assert (second.text, urls(second)) == ("Drawn.\n\n> 2025 is an estimate.", [PAGE])


async def test_equal_digits_bring_no_source_or_caveat(thread, model):
    findings = f"Inflation was 0.05% ([prices]({OTHER})).\n\n> It is provisional."
    test = (
        "from scipy import stats\np = stats.ttest_ind([1, 2, 3], [7, 8, 9]).pvalue\nanswer(f'{p < 0.05}: p = {p:.4f}')"
    )
    model.brain = cast(supervisor=[RESEARCH, CODE], researcher=findings, coder=python(test))
    await thread.ask("Inflation?")
    answer = await thread.ask("Is 1, 2, 3 different from 7, 8, 9?")

    assert (answer.text, answer.sources) == ("True: p = 0.0018", ())


async def test_a_marked_cell_stays_marked_when_code_puts_it_out(thread, model):
    coder = with_table("answer(f'The peak is {table.Revenue.max()}.')")
    model.brain = cast(supervisor=[CHAIN, CODE], researcher=TABLE.format("71.07"), coder=coder)
    for question in ("Peak?", "Again"):
        assert (await thread.ask(question)).text.startswith("The peak is 71.07 (unverified).")


async def test_a_traced_figure_outlasts_the_summary_of_its_turn(thread, model):
    model.brain = cast(supervisor=[RESEARCH, "It was 12.4%, not 13.9%."], researcher=TRUE)
    await thread.ask("Churn?")
    thread.summary = Summary("Churn was 12.4%, or perhaps 13.9%.", thread.question.turn)
    await thread.ask("Again?")
    answer = await thread.ask("And again?")

    assert (answer.unverified, urls(answer)) == (("13.9%",), [PAGE])


async def test_an_invented_link_in_a_document_goes_back_and_is_then_named(thread, model):
    write = "import docx\nd = docx.Document()\nd.add_paragraph('See {}')\nd.save('report.docx')\nanswer('Written.')"
    model.brain = cast(supervisor=CHAIN, researcher=TRUE, coder=python(write.format("https://example.net/made-up")))
    answer = await thread.ask("Write it up")

    assert roles(model).count("coder") == 2
    assert "could not be confirmed: `https://example.net/made-up`" in answer.text

    model.brain = cast(supervisor=CODE, coder=python(write.format(PAGE)))
    answer = await thread.ask("Again")
    assert (answer.text, urls(answer)) == ("Written.", [PAGE])


@pytest.mark.parametrize(
    "words",
    ["Revenue fell {x:,} this year, which explains the drop.", "The change is {abs(x):,}. " + "And so on. " * 9],
)
async def test_a_conclusion_is_read_before_it_is_sent(thread, model, words):
    code = python(f"x = sum(range(50)) - sum(range(99))\nanswer(f{words!r})")
    model.brain = cast(supervisor=CODE, coder=[code, "Revenue rose by 3,626."])
    assert (await thread.ask("Why?")).text == "Revenue rose by 3,626."

    model.brain = cast(supervisor=CODE, coder=[code, call("send_answer")])
    assert (await thread.ask("Why?")).text.startswith(words[:10])
    assert "send_answer" not in model.requests[-2].tools


async def test_a_reviewer_sees_the_evidence(thread, model):
    await thread.ask(script.CAPITAL, "newsroom")
    model.requests.clear()
    model.brain = cast(researcher=[call("web_search", queries=["churn"]), TRUE])
    await thread.ask("Churn?", "newsroom")

    assert "Churn was 12.4% in 2025" in seen_by(model, roles(model)[-1])


async def test_typed_data_stays_unverified_through_a_file_and_a_later_turn(thread, model):
    save = python("import pandas as pd\npd.DataFrame({'v': [65.28, 71.07]}).to_csv('d.csv')\nanswer('Saved.')")
    load = python("v = load_table('d.csv').v\nanswer(f'Peak {v.max():.1f}, total {v.sum():.2f}')")
    model.brain = cast(supervisor=[CODE, CODE, "The total was 136.35."], coder=[save, save, load])
    await thread.ask("Save it")
    loaded, repeated = await thread.ask("Add it up"), await thread.ask("What was that?")

    assert loaded.text.startswith("Peak 71.1 (unverified), total 136.35\n")
    assert all("includes 65.28 (unverified); 71.07 (unverified)" in each.text for each in (loaded, repeated))


async def test_asking_about_a_figure_does_not_verify_it(thread, model):
    model.brain = cast(supervisor=[RESEARCH, "Yes, it is 14.2%."], researcher=FALSE)
    await thread.ask("Churn?")

    assert (await thread.ask("Are you sure of 14.2%?")).unverified == ("14.2%",)


@pytest.mark.parametrize(("said", "marked"), [("Yes, 14.2%", ("14.2%",)), ("No, not 14.2% but 12.4%", ())])
async def test_a_persons_figure_does_not_borrow_a_link(thread, model, said, marked):
    model.brain = cast(supervisor=RESEARCH, researcher=f"{said} ([report]({PAGE})).")

    assert (await thread.ask("Is churn 14.2%?")).unverified == marked


async def test_a_source_line_holds_for_the_table_above_it(thread, model):
    model.brain = cast(supervisor=RESEARCH, researcher=TABLE.format("17.3%"))
    answer = await thread.ask("Revenue?")

    assert (answer.unverified, urls(answer)) == (("17.3%",), [PAGE])


async def test_thresholds_and_labels_are_the_method(thread, model):
    code = """import pandas as pd
v = pd.Series(range(1, 2000)) * 3
bands = pd.cut(v, [0, 550, 1250], labels=['0-550', '550-1250']).value_counts()
print(bands, v.gt(1000).sum(), v.quantile(0.75))
"""
    said = "Over $1,000: 1,666. 75% are under 4,498.5. Band 550-1250: 233."
    model.brain = cast(supervisor=CODE, coder=[python(code), said])

    assert ((await thread.ask("Bands?")).text, len(model.requests)) == (said, 3)


async def test_a_figure_that_may_match_by_chance_is_loose_and_costs_no_call(thread, model, tavily):
    tavily.results = lambda query: [*HITS, {"url": OTHER + "/2", "title": "Rates", "content": "It was 12.6%."}]
    model.brain = cast(supervisor=RESEARCH, researcher="Churn was 12.4%.")
    answer = await thread.ask("Churn?")

    assert (answer.text, answer.traces[0].loose, urls(answer), len(model.requests)) == ("Churn was 12.4%.", True, [], 2)


@pytest.mark.parametrize(
    ("asked", "numbers"),
    [
        ("Add 7.25% tax to $1,250", [1250, 1.0725]),
        ("Take 12.5% off $1,250", [1250, 0.875]),
        ("What is 12.5% of 1.25 million?", [1250000.0, 0.125]),
        ("1234x5678", [1234.0, 5678.0]),
    ],
)
async def test_an_operand_may_be_a_given_figure_in_another_form(thread, model, asked, numbers):
    model.brain = cast(agent=[call("multiply", numbers=numbers), f"{numbers[0] * numbers[1]:,.2f}"])
    answer = await thread.ask(asked, 'pattern = "solo"\n[agents.agent]\ntools = ["multiply"]')

    assert (answer.unverified, len(model.requests)) == ((), 2)


@pytest.mark.parametrize(("price", "marked"), [(1234, ()), (1243, ("14,916", "3,729"))])
async def test_a_calculation_is_only_as_good_as_its_operands(thread, model, price, marked):
    year = price * 12
    model.brain = cast(
        mathematician=[
            call("multiplier", task=f"{price} times 12"),
            call("divide", dividend=year, divisor=4),
            f"{year:,} a year, {year // 4:,} a quarter.",
        ],
        multiplier=[call("multiply", numbers=[price, 12]), str(year)],
    )
    assert (await thread.ask("What is 1234x12, and a quarter of it?", "math")).unverified == marked


async def test_a_colleague_that_is_a_tool_gets_links_and_their_evidence(thread, model, tavily):
    barred = f"{PAGE}?years=2024|2025"
    tavily.results = lambda query: [HITS[0] | {"url": barred}]
    team = 'pattern = "tools"\n[agents.lead]\ntools = ["web_search"]\n[agents.writer]\nprompt = "You write."'
    table = f"| Churn | Source |\n|---|---|\n| 12.4% | {mark_of(barred)} |"
    model.brain = cast(lead=[call("web_search", queries=["churn"]), call("writer", task=table), table], writer="Fine.")
    answer = await thread.ask("Churn?", team)

    assert all("years=2024%7C2025)" in text for text in (seen_by(model, "writer"), answer.text))
    assert (answer.unverified, urls(answer)) == ((), [barred])
