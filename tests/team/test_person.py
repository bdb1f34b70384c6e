"""A question back and a silence end the turn, whoever takes the message."""

import pytest

from tests.fakes.model import Say
from tests.team.casting import call, step

REVIEWED = 'pattern = "solo"\n[agents.author]\nreviewer = "critic"\n[agents.critic]\n'
NESTED = 'pattern = "pipeline"\n[agents.first]\nteam = "analysts"\n[agents.second]\n'
TEAMS = ["analysts", "network", "pipeline", REVIEWED, NESTED]


@pytest.mark.parametrize("team", TEAMS)
async def test_nothing_runs_after_a_question_back_or_a_silence(thread, model, team):
    model.brain = lambda request: call("stay_silent")
    assert (await thread.ask("lol nice", team, aside=True)).silent
    assert not thread.host.started
    model.brain = lambda request: call("ask_person", question="Which year?", choices=["Fiscal", "Calendar"])
    answer = await thread.ask("Sales last year?", team)
    assert (answer.text, answer.choices, answer.partial) == ("Which year?", ("Fiscal", "Calendar"), False)
    assert len(model.requests) == 2 and "stay_silent" not in model.requests[1].tools


async def test_a_plan_beside_a_question_is_dropped_and_a_silence_beside_a_plan(thread, model):
    delegate = "delegate", {"steps": [step("researcher")]}
    model.brain = lambda request: (
        Say(calls=[("stay_silent", {}), delegate]) if "delegate" in request.tools else Say("Found.")
    )
    assert (await thread.ask("ok, and Spain?", aside=True)).text == "Found."
    assert "ask_person" not in model.requests[-1].tools
    model.brain = lambda request: Say(calls=[delegate, ("ask_person", {"question": "Which?", "choices": []})])
    answer = await thread.ask("Sales?")
    assert (answer.text, answer.choices, answer.work) == ("Which?", (), ())


async def test_choices_that_do_not_fit_buttons_are_listed_whole(thread, model):
    choices = ["Net " + "of refunds and " * 10 + "tax", *"bcdef", "b"]
    model.brain = lambda request: call("ask_person", question="Which?", choices=choices)
    answer = await thread.ask("Sales?")
    assert f"1. {choices[0]}\n" in answer.text and answer.text.endswith("6. f")
    assert len(answer.choices) == 5 and max(map(len, answer.choices)) <= 75
