import json

import pytest
from pydantic import TypeAdapter

from agents.patterns.plan import start_searches
from agents.results import Draft
from agents.series import tables
from agents.tools.citations import mark_of, with_links, without_marks
from agents.tools.code import Edits
from tests.end_to_end.conftest import stage  # noqa: F401
from tests.fakes import script
from tests.fakes.model import Say
from tests.team.casting import call, cast, plan, python, roles, seen_by
from tests.world import eventually

SALES = b"region,amount\nnorth,150\nsouth,250\n"
TOTAL = script.total_of("amount", "sales.csv")
PROGRAM = 't = load_table("sales.csv")\nanswer(f"Sum: {t.amount.sum()}")'
NETWORK = """description = "Peers."
pattern = "network"
[agents.researcher]
description = "Searches."
tools = ["web_search"]
[agents.coder]
description = "Computes."
tools = ["run_python"]
"""


def edit(*pairs):
    return call("edit_python", edits=list(pairs))


async def test_a_table_and_its_follow_ups_go_straight_to_the_coder(thread, model):
    await thread.upload("sales.csv", SALES)
    for _ in range(2):
        answer = await thread.ask(TOTAL)
        assert "400" in answer.text
        assert [(event.agents, event.task) for event in thread.host.started] == [(("coder",), TOTAL)]

    assert roles(model) == ["coder", "coder"]
    assert {"ask_person", "report_missing"} <= set(model.requests[0].tools)


async def test_the_coder_gives_back_what_is_not_its_job_and_that_shows_no_failure(thread, model):
    await thread.ask(script.SQUARE_ROOT)
    answer = await thread.ask(script.CAPITAL)

    assert "Paris" in answer.text and "Missing" not in answer.text
    assert answer.route == ("researcher",)
    assert list(thread.host.ended.values()) == [True]
    await thread.ask(script.CAPITAL)
    assert roles(model)[2:] == ["coder", "supervisor", "researcher", "supervisor", "researcher"]


async def test_a_team_without_the_field_asks_its_supervisor_who_sees_no_cells(thread, model):
    await thread.upload("sales.csv", SALES)
    await thread.ask(TOTAL, thread.catalog.source("analysts").replace("direct =", "#"))

    assert roles(model) == ["supervisor", "coder"]
    assert thread.cards["sales.csv"].report.receipt in seen_by(model, "supervisor")
    assert "north" not in seen_by(model, "supervisor")


async def test_a_researcher_can_read_a_table_that_the_coder_would_load(thread, model):
    await thread.upload("sales.csv", SALES)
    reads = [call("read_file", name="sales.csv"), "North and south."]
    model.brain = cast(
        coder=call("report_missing", what="Search"), supervisor=plan({"agent": "researcher"}), researcher=reads
    )
    await thread.ask("Look up the regions in this file")

    assert ["read_file" in model.requests[index].tools for index in (0, 2)] == [False, True]
    assert "north" in seen_by(model, "researcher")


async def test_a_step_needs_no_task(thread, model):
    model.brain = cast(supervisor=plan({"agent": "coder"}))
    answer = await thread.ask(script.SQUARE_ROOT)

    assert "6.4807" in answer.text
    assert thread.host.started[0].task == script.SQUARE_ROOT
    assert "<task>" not in seen_by(model, "coder")
    assert "ask_person" not in model.requests[1].tools


async def test_a_repair_and_a_follow_up_edit_the_last_program(thread, model):
    await thread.upload("sales.csv", SALES)
    mean = edit(("Sum", "Mean"), (".sum()", ".mean()"))
    model.brain = cast(coder=[python(PROGRAM.replace("amount", "amonut")), edit(("amonut", "amount")), mean])

    assert (await thread.ask("The sum?")).text == "Sum: 400"
    answer = await thread.ask("And the mean?")
    assert answer.text == "Mean: 200.0"
    assert answer.work[0].request == PROGRAM.replace("Sum", "Mean").replace(".sum", ".mean")


@pytest.mark.parametrize("edits", [["Sum", "All"], {"old": "Sum", "new": "All"}, '[["Sum", "All"]]'])
def test_edits_are_read_in_the_shapes_that_weak_models_give(edits):
    assert TypeAdapter(Edits).validate_python(edits) == [["Sum", "All"]]


async def test_an_edit_that_does_not_fit_changes_and_runs_nothing(thread, model):
    await thread.upload("sales.csv", SALES)
    padded = PROGRAM + "\n# padding" * 2000
    unfit = [edit(("Sum", "Mean"), ("t", "u")), edit(("median", "mean"))]
    model.brain = cast(coder=[edit(("a", "b")), python(PROGRAM), *unfit, python(padded), edit(("Sum", "All")), "No."])
    answers = [await thread.ask(text) for text in ("The sum?", "The mean?", "Again?")]

    assert [len(answer.work) for answer in answers] == [1, 1, 0]
    assert all("no whole program" in seen_by(model, "coder", index) for index in (1, -1))
    assert all(f"occurs {count} times" in seen_by(model, "coder", 4) for count in (PROGRAM.count("t"), 0))


async def test_a_search_starts_while_the_plan_is_still_written_and_is_made_once(thread, model, tavily, monkeypatch):
    searched_by_then = []

    async def finish_plan(*arguments):
        await eventually(lambda: tavily.queries)
        searched_by_then.extend(tavily.queries)
        return await accept(*arguments)

    accept = Draft.accept
    monkeypatch.setattr(Draft, "accept", finish_plan)
    await thread.ask(script.UK_CHART)

    assert searched_by_then[0] == "UK's GDP over the past 5 years"
    assert len(tavily.queries) == 1


async def test_a_program_starts_while_its_answer_is_still_written_and_runs_once(thread, model, parts, monkeypatch):
    run, started = parts["sandbox"].run, []
    monkeypatch.setattr(parts["sandbox"], "run", lambda code, *a, **k: started.append(code) or run(code, *a, **k))
    await thread.upload("sales.csv", SALES)
    await eventually(lambda: parts["sandbox"].idle)
    start, doubled = 't = load_table("sales.csv")\n', 't = load_table("sales.csv") * 2\n'
    edits = edit((start, doubled), ("Sum", "Twice the sum")), edit(("Twice the", "The"), (doubled, start))
    model.brain = cast(coder=[python(PROGRAM), *edits])

    assert (await thread.ask("The sum?")).text == "Sum: 400"
    assert (await thread.ask("Twice that?")).text == "Twice the sum: 800"
    assert started == [start, doubled]
    assert (await thread.ask("Once?")).text == "The sum: 400"
    assert started[-1] == PROGRAM.replace("Sum", "The sum")


def test_only_whole_queries_of_a_member_that_searches_are_started(thread, monkeypatch):
    started = set()
    monkeypatch.setattr("agents.patterns.plan.search_ahead", lambda _, qs, news: started.update((q, news) for q in qs))
    steps = [{"agent": "researcher", "queries": ['say "é"', "two"]}, {"agent": "coder", "queries": ["private"]}]
    steps.append({"agent": "researcher", "queries": ["strike"], "news_of_last": "week"})
    for text in (json.dumps({"steps": steps}), "[1]", '{"steps": [3]}', '{"steps": "no"}', "}"):
        for end in range(len(text)):
            start_searches(thread.catalog.load("analysts"), None, "delegate", text[:end])

    assert started == {('say "é"', "any"), ("two", "any"), ("strike", "week")}


async def test_a_mark_becomes_its_link_and_is_checked_like_one(thread, model):
    japan, canada = (mark_of(f"https://example.org/{page}") for page in ("japan", "canada"))
    queries = plan({"agent": "researcher", "queries": ["Japan", "Canada"]})
    model.brain = cast(supervisor=queries, researcher=[f"123.8 million {canada}", f"123.8 million{japan}[^aaaaa]."])
    answer = await thread.ask("How many live in Japan?")

    assert f"(https://example.org/japan) {japan}" in seen_by(model, "researcher", 0)
    assert roles(model).count("researcher") == 2
    assert answer.text == "123.8 million [example.org](https://example.org/japan)."
    assert without_marks(thread.host.draft) == "123.8 million."


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("5 MARK(estimate)", "5 [example.org](URL)(estimate)"),
        ("5 MARK(https://example.org/miscopied)", "5 [example.org](URL)"),
        ("See [the census](MARK).", "See [the census](URL)."),
        ("Use `x[^abcde]` MARK", "Use `x[^abcde]` [example.org](URL)"),
        ("```\n[^abcde]\n```", "```\n[^abcde]\n```"),
    ],
)
def test_a_mark_takes_no_text_with_it(written, shown):
    url = "https://example.org/japan"
    assert with_links(written.replace("MARK", mark_of(url)), [url]) == shown.replace("URL", url)


def test_a_mark_in_a_table_leaves_a_plain_number_for_code():
    url = "https://www.example.org/japan"
    text = "|People MARK|Source|\n|-|-|\n|123.8 MARK|MARK|".replace("MARK", mark_of(url))
    assert list(tables(with_links(text, [url]))) == [
        [["People", "Source", "People URL", "Source URL"], ["123.8", "example.org", url, url]]
    ]


async def test_no_bare_mark_leaves_a_researcher_that_found_no_page_or_hands_off(thread, model):
    model.brain = cast(supervisor=plan({"agent": "researcher"}), researcher="Tokyo [^abcde].")
    assert (await thread.ask("The capital of Japan?")).text == "Tokyo."

    hand_off = call("hand_off", task=f"Chart it {mark_of('https://example.org/japan')}")
    model.brain = cast(researcher=[call("web_search", queries=["Japan"]), hand_off], coder="Done.")
    await thread.ask("Chart Japan", NETWORK)
    assert "Chart it [example.org](https://example.org/japan)" in seen_by(model, "coder")


async def test_a_program_that_was_shown_in_part_is_not_edited(thread, model):
    await thread.upload("sales.csv", SALES)
    model.brain = cast(coder=[python(PROGRAM + "\n# padding" * 1000), edit(("Sum", "All")), "No."])
    await thread.ask("The sum?")

    assert not (await thread.ask("Again?")).work


async def test_a_give_back_after_some_work_leaves_proposals_to_the_supervisor(thread, model):
    await thread.ask(script.SQUARE_ROOT)
    note = ("propose_note", {"text": "Years start in April"})
    gives_back = Say(calls=[note, ("report_missing", {"what": "Not for me."})])
    model.brain = cast(coder=[python("1"), gives_back], supervisor=Say("Noted.", calls=[note]))

    assert len((await thread.ask("Years start in April", notes=())).proposals) == 1


async def test_a_nested_team_with_no_task_is_told_to_do_only_its_part(thread, model):
    outer = plan({"agent": "research"}, {"agent": "build", "after": [0]})
    model.brain = cast(supervisor=[outer, "Found."], coder="Done.", tester=call("approve"))
    await thread.ask("Find and chart it", "hierarchy")

    assert "Do only your part" in seen_by(model, "supervisor", 1)


async def test_after_a_give_back_the_supervisor_starts_afresh(thread, model):
    await thread.ask(script.SQUARE_ROOT)
    note = ("propose_note", {"text": "Years start in April"})
    gives_back = Say(calls=[note, ("report_missing", {"what": "Not for me."})])
    model.brain = cast(coder=gives_back, supervisor=Say("Noted.", calls=[note]))
    answer = await thread.ask("Years start in April", notes=(), aside=True)

    assert len(answer.proposals) == 1
    assert set(model.requests[-2].tools) - set(model.requests[-1].tools) == {
        "run_python",
        "edit_python",
        "report_missing",
    }


@pytest.mark.parametrize("platform", ["slack"])
async def test_sharing_a_note_keeps_its_last_word(stage):  # noqa: F811
    await stage.start()
    await stage.chat.command("remember Mail is on Google Workspace", user="admin")
    assert "Google Workspace" in (await stage.chat.command("notes share 1", user="admin")).text
