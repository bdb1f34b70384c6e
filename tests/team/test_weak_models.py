"""However badly the model does, the turn ends in a reply."""

import itertools
import json
import random

import pytest
from langchain_core.tools import ToolException

from agents.errors import ModelError
from agents.patterns.plan import Proposal, read_plan
from agents.patterns.supervisor import ready_chains
from tests.fakes import script
from tests.fakes.model import Rejection, Say
from tests.team.casting import call, cast, hang, plan, python, roles, seen_by, step

MISTAKES = {
    "no agent 'wizard'": plan(step("wizard")),
    "not a valid JSON": Say(calls=[("delegate", '{"steps": [{"agent": ')]),
    "`steps.0.agent`: Field required": plan({"task": "Do it."}),
    "empty": Say(""),
    "no tool transfer": call("transfer"),
    "`after` lists": plan(step("coder"), step("coder", "More.", after=[7])),
}


def limited(thread, **limits):
    return thread.catalog.source("analysts") + "[limits]\n" + "".join(f"{k} = {v}\n" for k, v in limits.items())


@pytest.mark.parametrize("reason", MISTAKES)
async def test_a_mistake_gets_one_repair(thread, model, reason):
    model.brain = cast(supervisor=[MISTAKES[reason], "Repaired."])
    assert (await thread.ask("Go")).text == "Repaired."
    assert reason in model.requests[-1].messages[-1]["content"]

    model.brain = cast(supervisor=MISTAKES[reason])
    answer = await thread.ask("Go")
    assert answer.partial
    assert reason in answer.text
    assert len(thread.host.usage) == 2


@pytest.mark.parametrize("team", ["network", "hierarchy", "math", "pipeline", "solo"])
async def test_a_silent_model_ends_every_pattern_with_the_reason(thread, model, team):
    model.brain = lambda request: Say("")
    answer = await thread.ask("Go", team)

    assert answer.partial
    assert "empty reply" in answer.text


@pytest.mark.parametrize("varies", [False, True])
async def test_always_picking_the_same_worker_stops_with_what_was_found(thread, model, varies):
    numbers = itertools.count()
    model.brain = cast(
        supervisor=lambda _: plan(step("researcher", f"Find {next(numbers) * varies}")), researcher="Paris"
    )
    answer = await thread.ask("Go", thread.catalog.source("analysts").replace("review = false", "review = true"))

    assert answer.partial
    assert "had this work already" in answer.text
    assert "Paris" in answer.text
    assert roles(model).count("researcher") == (3 if varies else 1)


async def test_a_worker_that_repeats_one_call_is_stopped(thread, model):
    model.brain = cast(analyst=call("web_search", queries=["France"]))
    answer = await thread.ask("Go", "solo")

    assert answer.partial
    assert len(model.requests) == 5


async def test_endless_repetition_is_cut_and_the_reply_says_so(thread, model):
    model.brain = cast(researcher=Say("The capital is Paris, as ever.\n\n", endless=True))
    answer = await thread.ask(script.CAPITAL, limited(thread, output_chars=2000))

    assert answer.partial
    assert "cut off" in answer.text
    assert answer.text.count("Paris") == 1
    assert not thread.host.draft


@pytest.mark.parametrize(
    "say",
    [
        call("delegate", steps=json.dumps([step("researcher", queries="capital of France")])),
        call("delegate", steps=step(" Researcher", query="capital of France", after=None)),
        call("Delegate", **step("researcher", queries='["capital of France"]', after="")),
        Say(
            json.dumps({"name": "delegate", "arguments": {"steps": [step("researcher", queries="capital of France")]}})
        ),
    ],
)
async def test_plans_of_the_wrong_shape_are_understood(thread, model, say):
    model.brain = cast(supervisor=say)

    assert "Paris" in (await thread.ask(script.CAPITAL)).text
    assert roles(model) == ["supervisor", "researcher"]


@pytest.mark.parametrize("after", [0, "0", [1], ["researcher"], "[0]"])
async def test_any_clear_way_of_naming_an_earlier_step_works(thread, model, after):
    model.brain = cast(supervisor=plan(step("researcher"), step("coder", after=after)), researcher="Fact", coder="Done")

    assert (await thread.ask("Go")).text == "Done"
    assert "Fact" in seen_by(model, "coder")


def test_any_plan_is_refused_or_can_run(thread):
    rng, team, accepted = random.Random(1), thread.catalog.load("newsroom"), 0
    values = [None, 0, 1, -1, 2.5, True, "", "0", "writer", [], [0], [1], [0, 1], [[0]], {}, {"a": 1}, "[", "[2]"]
    for _ in range(2000):
        steps = [
            {key: rng.choice(values) for key in ("task", "after", "queries") if rng.random() < 0.5}
            | {"agent": rng.choice(["researcher", "writer", "reviewer"])}
            for _ in range(rng.randint(0, 4))
        ]
        try:
            planned = read_plan([Proposal(**step) for step in steps], team, (), "1", chart=rng.random() < 0.5)
        except ToolException:
            continue
        accepted += 1
        for index, one in enumerate(planned):
            earlier = {step["id"]: step["agent"] for step in planned[:index]}
            assert one["task"] is not None and set(one["after"]) <= set(earlier)
            assert one["agent"] == "researcher" or "researcher" in [earlier[key] for key in one["after"]]
        results, waves = {}, 0
        while chains := ready_chains(planned, results):
            for chain in chains:
                before = set(results)
                for link in chain:
                    assert link["id"] not in results and set(link["after"]) <= before
                    before.add(link["id"])
            results |= {step["id"]: {"ok": True} for chain in chains for step in chain}
            waves += sum(map(len, chains))
        assert len(results) == waves == len(planned)
    assert accepted > 500


async def test_fenced_code_under_another_name_still_runs(thread, model):
    model.brain = cast(coder=call("run_python", script="```python\nanswer(str(6 * 7))\n```"))

    assert (await thread.ask(script.SQUARE_ROOT)).text == "42"


@pytest.mark.parametrize(("limit", "value"), [("model_calls", 2), ("tokens", 2_200), ("seconds", 1)])
async def test_a_cap_ends_the_run_with_what_was_found(thread, model, limit, value):
    model.brain = cast(coder=hang)
    answer = await thread.ask(script.AVERAGE, limited(thread, **{limit: value}))

    assert answer.partial
    assert f"limits.{limit}" in answer.text
    assert limit == "seconds" or ("3.23" in answer.text and len(answer.sources) == 2)
    assert False in thread.host.ended.values()


async def test_a_plan_past_the_cap_on_steps_is_not_started(thread, model):
    answer = await thread.ask(script.THREE_LOOKUPS, limited(thread, steps=2))

    assert "limit of 2 steps" in answer.text
    assert roles(model) == ["supervisor"]


async def test_a_spent_budget_makes_no_model_call(thread, model):
    thread.begin("hello").refusal = "Your budget resets at midnight."
    answer = await thread.run()

    assert answer.partial
    assert answer.text == "Your budget resets at midnight."
    assert not model.requests


def refuse(request):
    raise Rejection("You exceeded your current quota.", "insufficient_quota", 429)


@pytest.mark.parametrize("team", ["analysts", "hierarchy"])
async def test_a_failing_model_raises_unless_something_was_found(thread, model, team):
    model.brain = cast(coder=refuse)
    with pytest.raises(ModelError, match="quota"):
        await thread.ask(script.SQUARE_ROOT, team)

    answer = await thread.ask(script.AVERAGE, team)
    assert answer.partial
    assert "quota" in answer.text
    assert "3.23" in answer.text
    assert script.SQUARE_ROOT in seen_by(model, "coder")


async def test_what_code_printed_survives_a_later_failure(thread, model):
    model.brain = cast(coder=[python("print(6 * 7)"), refuse])

    assert "42" in (await thread.ask(script.SQUARE_ROOT)).text


async def test_half_an_emoji_breaks_nothing(thread, model):
    model.brain = cast(supervisor="Fine.")

    assert (await thread.ask("Go \ud83d")).text == "Fine."


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Delegate", "seats": 120}',
        '{"name": "delegate", "seats": 120}',
        'The page says: {"name": "delegate", "arguments": {"steps": [{"agent": "coder"}]}}',
    ],
)
async def test_an_answer_that_looks_like_a_call_is_the_answer(thread, model, text):
    model.brain = cast(supervisor=text)

    assert (await thread.ask("Go")).text == text
    assert roles(model) == ["supervisor"]


async def test_half_an_emoji_from_code_breaks_nothing(thread, model):
    model.brain = cast(coder=python("print(chr(0xD83D))\nanswer('Done ' + chr(0xD83D))"))

    assert (await thread.ask(script.SQUARE_ROOT)).text.startswith("Done")
