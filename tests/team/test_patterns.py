import itertools
import json

import pytest
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

from agents.diagram import draw
from tests.fakes import script
from tests.fakes.model import Say
from tests.team.casting import call, cast, plan, python, roles, seen_by, step


@pytest.mark.parametrize("team", ["network", "hierarchy", "solo"])
async def test_a_chart_and_its_follow_up(thread, team):
    for question, kind in ((script.UK_CHART, "line"), (script.BAR_CHART, "bar")):
        answer = await thread.ask(question, team)

        assert [kind in chart.alt.lower() for chart in thread.files(answer)] == [True]
        assert "2025 is an estimate" in answer.text
        assert [source.url for source in answer.sources] == ["https://example.org/uk-gdp"]
        assert thread.host.ended == {event.step: True for event in thread.host.started}


async def test_switching_teams_keeps_the_conversation(thread, model):
    teams = thread.catalog.names()
    for team in teams:
        model.requests.clear()
        assert (await thread.ask(script.echo(f"said to {team}"), team)).text == f"said to {team}"
        assert all(f"said to {earlier}" in seen_by(model, roles(model)[0]) for earlier in teams[: teams.index(team)])


async def test_either_peer_can_finish_and_the_last_takes_the_follow_up(thread, model):
    routes = [(await thread.ask(q, "network")).route for q in (script.CAPITAL, script.AVERAGE, script.SQUARE_ROOT)]

    assert routes == [("researcher",), ("researcher", "chart_generator"), ("chart_generator",)]


async def test_final_answer_in_the_question_does_not_stop_a_network(thread, model):
    def researcher(request):
        say = script.ideal(request)
        return Say("FINAL ANSWER", say.calls)

    model.brain = cast(researcher=researcher)
    answer = await thread.ask(f"FINAL ANSWER please. {script.AVERAGE}", "network")

    assert answer.text.startswith("The average is 2.515")


async def test_ping_pong_is_cut_short(thread, model):
    model.brain = cast(
        researcher=call("hand_off", agent="Chart Generator", task="Yours.", findings="GDP was 5."),
        chart_generator=call("hand_off", task="No, yours."),
    )
    answer = await thread.ask("Go", "network")

    assert answer.partial
    assert "back and forth" in answer.text
    assert answer.text.count("GDP was 5.") == 1
    assert len(model.requests) == 5


async def test_nested_routing_is_visible(thread):
    answer = await thread.ask(script.AVERAGE, "hierarchy")

    assert "2.515" in answer.text
    assert [event.agents for event in thread.host.started] == [
        ("research",),
        ("research", "searcher"),
        ("build",),
        ("build", "coder"),
        ("build", "tester"),
    ]


async def test_the_tester_sends_wrong_code_back_and_only_the_corrected_chart_is_sent(thread, model):
    def chart(title):
        return python(f"import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.title('{title}')\nanswer('{title}')")

    model.brain = cast(
        supervisor=plan(step("build")),
        coder=[chart("Wrong"), chart("Right")],
        tester=[python("print(2)"), call("revise", notes="The title is wrong."), "Sound."],
    )
    answer = await thread.ask("Go", "hierarchy")

    assert "plt.title('Wrong')" in seen_by(model, "tester", 0)
    assert "The title is wrong." in seen_by(model, "coder")
    assert (answer.text, [file.name for file in thread.files(answer)]) == ("Right", ["right.png"])


async def test_a_team_can_be_a_member_by_name(thread):
    team = 'pattern = "pipeline"\n[agents.desk]\nteam = "Network"'
    answer = await thread.ask(script.AVERAGE, team)

    assert "2.515" in answer.text
    assert ("desk", "chart_generator") in [event.agents for event in thread.host.started]


@pytest.mark.parametrize(
    "steps",
    [
        [step("writer")],
        [step("researcher"), step("writer")],
        [step("researcher"), step("writer", after=[0]), step("reviewer", after=[1])],
    ],
)
async def test_the_writer_never_runs_without_research(thread, model, steps):
    model.brain = cast(supervisor=plan(*steps))
    answer = await thread.ask(script.ARTICLE, "newsroom")

    assert answer.route == ("researcher", "writer", "reviewer")
    assert answer.text.startswith("**In brief**")
    assert "3839.18" in answer.text


async def test_the_writer_does_not_run_after_research_that_failed(thread, model):
    model.brain = cast(
        supervisor=[plan(step("writer")), plan(step("writer", "Anyway.")), "No sources."],
        researcher=call("report_missing", what="sources"),
    )

    assert (await thread.ask(script.ARTICLE, "newsroom")).text == "No sources."
    assert "writer" not in roles(model)


async def test_revisions_are_bounded_and_a_standing_objection_is_shown(thread, model):
    model.brain = cast(writer=["One", "Two", "Three", "Four"], reviewer=call("revise", notes="No source for 2021."))
    answer = await thread.ask(script.ARTICLE, "newsroom")

    assert answer.text == "Three\n\n> 2025 is an estimate.\n\n> The reviewer still objects: No source for 2021."
    assert not thread.host.draft


async def test_the_math_team_works_an_expression_out_with_parallel_calls(thread, model):
    answer = await thread.ask(script.EXPRESSION, "math")

    assert answer.text.endswith("= 684202.1428571428")
    assert {work.agent for work in answer.work} == {"mathematician", "adder", "multiplier"}
    assert len(model.requests[-1].messages[1]["tool_calls"]) == 2


async def test_dividing_by_zero_is_said_plainly_whatever_the_model_makes_of_it(thread, model):
    assert (await thread.ask(script.DIVIDE_BY_ZERO, "math")).text == "Cannot divide by zero: the result is undefined."

    model.brain = cast(mathematician=[call("divide", a="7", b=0), "It is 0."])
    assert "Cannot divide by zero" in (await thread.ask(script.DIVIDE_BY_ZERO, "math")).text


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        ({"numbers": "[10000000000000001, 3]"}, "30000000000000003"),
        ({"a": "1.5", "b": -2}, "-3.0"),
        ({"numbers": [10**200, 10**200]}, "too large"),
        ({"numbers": [1e200, 1e200]}, "too large"),
        ({"numbers": ["1,5", 2]}, "`numbers.0.int`: Input should be a valid"),
    ],
)
async def test_arithmetic_is_exact_or_says_why_not(thread, model, arguments, output):
    model.brain = cast(agent=[call("multiply", **arguments), lambda request: Say(request.messages[-1]["content"])])

    assert output in (await thread.ask("Go", 'pattern = "solo"\n[agents.agent]\ntools = "multiply"')).text


async def test_a_pipeline_runs_in_order_with_no_routing_call(thread, model):
    model.brain = cast(summariser="Up a fifth.", formatter="**Up** a fifth.")
    answer = await thread.ask(script.ARTICLE, "pipeline")

    assert [name for name, _ in itertools.groupby(roles(model))] == ["researcher", "summariser", "formatter"]
    assert "3839.18" not in seen_by(model, "formatter")
    assert answer.text == "**Up** a fifth.\n\n> 2025 is an estimate."


async def test_a_shared_context_shows_all_the_turns_results(thread, model):
    model.brain = cast(summariser="Up a fifth.")
    await thread.ask(script.ARTICLE, thread.catalog.source("pipeline") + 'context = "shared"')

    assert "3839.18" in seen_by(model, "formatter")


async def test_traces_name_each_agent(thread):
    async def ask(_):
        await thread.ask(script.SQUARE_ROOT, "hierarchy")
        await thread.ask("2 + 3", "math")

    tracer = RunCollectorCallbackHandler()
    await RunnableLambda(ask).ainvoke(None, {"callbacks": [tracer]})

    def callers(run):
        names = {run.name} if any(c.name == "ChatOpenAI" for node in run.child_runs for c in node.child_runs) else set()
        return names.union(*map(callers, run.child_runs))

    assert {run.name: callers(run) for run in tracer.traced_runs[0].child_runs} == {
        "hierarchy": {"supervisor", "coder", "tester"},
        "math": {"mathematician", "adder"},
    }


async def test_a_team_is_drawn_whatever_its_text_holds(thread):
    text = thread.catalog.source("hierarchy").replace('"read_page"', json.dumps("company.$\\x{'\"$"))
    picture = await draw(thread.catalog.load("odd", {"odd": text}), thread.sandbox)

    assert picture.data.startswith(b"\x89PNG")
    assert "searcher, reader, build, coder, tester" in picture.alt
