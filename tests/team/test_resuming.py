"""A turn can be cut anywhere and resumed from its checkpoints."""

import asyncio
import itertools
import json
from collections import Counter
from dataclasses import replace

import pytest

from agents.crew import run_id
from tests.fakes import script
from tests.team.casting import cast, hang, roles, seen_by
from tests.world import eventually


class Killed(Exception):
    pass


@pytest.fixture
def kill_after(parts, monkeypatch):
    """From that many more writes on, nothing reaches the checkpoints, as if the process had died."""
    saver, left = parts["checkpointer"], [float("inf")]

    def mortal(write):
        async def wrapped(*arguments):
            left[0] -= 1
            if left[0] < 0:
                raise Killed
            return await write(*arguments)

        return wrapped

    for name in ("aput", "aput_writes"):
        monkeypatch.setattr(saver, name, mortal(getattr(saver, name)))
    return lambda writes: left.__setitem__(0, writes)


@pytest.mark.parametrize(
    ("team", "question"),
    [
        ("analysts", script.THREE_LOOKUPS),
        ("analysts", script.AVERAGE),
        ("network", script.AVERAGE),
        ("hierarchy", script.AVERAGE),
        ("newsroom", script.ARTICLE),
        ("math", "1 + 2 + 6 / 3"),
    ],
)
async def test_a_crash_at_any_write_changes_nothing_and_bills_once(
    new_thread, model, stored, kill_after, team, question
):
    thread = new_thread()
    whole = await thread.ask(question, team)
    calls, hand_offs = len(model.requests), Counter(event.agents for event in thread.host.started)

    for writes in itertools.count(1, 7):
        thread = new_thread()
        kill_after(writes)
        try:
            await thread.ask(question, team)
            break
        except Killed:
            kill_after(float("inf"))
        assert await thread.resume() == whole
        assert sum(isinstance(key, str) for key in thread.host.charges) == calls
        assert Counter(event.agents for event in thread.host.started) == hand_offs
        assert [exchange["answer"] for exchange in (await stored(thread))["exchanges"]] == [whole.text]
    assert writes > 15


async def test_a_crash_inside_one_parallel_step_repeats_no_finished_call(thread, model, tavily, parts):
    def researcher(request):
        return hang(request) if "Find height" in request.messages[-1]["content"] else script.ideal(request)

    model.brain = cast(researcher=researcher)
    turn = asyncio.create_task(thread.ask(script.THREE_LOOKUPS))
    await eventually(lambda: len(model.requests) == 4 and len(thread.host.ended) == 2)
    turn.cancel()
    await asyncio.wait([turn])
    model.brain = script.ideal
    model.requests.clear()
    thread.question = replace(thread.question, workspace="one in which no search is cached")

    answer = await thread.resume()
    assert all(figure in answer.text for figure in ("123.8", "9.98", "8848.86"))
    assert (roles(model), len(tavily.queries)) == (["researcher", "supervisor"], 3)
    assert list(thread.host.ended.values()) == [True] * 3


async def test_a_resumed_turn_without_a_checkpoint_is_not_given_the_previous_answer(thread):
    await thread.ask(script.echo("first"))
    thread.begin(script.echo("second"))

    assert (await thread.resume()).text == "second"


async def test_a_finished_turn_gives_the_same_answer_again(thread, tavily):
    tavily.fail("quota")
    failed = await thread.ask(script.CAPITAL)

    assert await thread.resume() == failed
    assert len(tavily.queries) == 1


async def test_caps_count_the_calls_of_earlier_attempts(thread, model):
    await thread.ask(script.AVERAGE, thread.catalog.source("analysts") + "[limits]\nmodel_calls = 2")

    assert (await thread.resume()).partial
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("team", "stuck", "next_team"),
    [("analysts", "researcher", "analysts"), ("hierarchy", "searcher", "solo"), ("network", "researcher", "analysts")],
)
async def test_a_cancelled_turn_leaves_its_question_and_a_valid_thread(thread, model, team, stuck, next_team):
    model.brain = cast(**{stuck: hang})
    turn = asyncio.create_task(thread.ask(script.AVERAGE, team))
    await model.until(lambda: stuck in roles(model))
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    await model.until(lambda: not model.active)

    model.brain = script.ideal
    for following in (next_team, team):
        model.requests.clear()
        assert (await thread.ask(script.echo("hi"), following)).text == "hi"
        assert len(model.requests) == 1
        assert script.AVERAGE in seen_by(model, roles(model)[0])


async def test_the_plan_and_results_are_state_and_the_conversation_holds_no_tool_output(thread, parts, stored):
    await thread.ask(script.AVERAGE)
    run = await parts["checkpointer"].aget({"configurable": {"thread_id": run_id(thread.name, 1)}})
    state = json.loads(json.dumps(run["channel_values"]))

    researching, coding = state["plan"]
    assert coding["after"] == [researching["id"]]
    assert state["results"][coding["id"]]["text"].startswith("The average is 2.515")
    assert "before comparing one series" not in str(await stored(thread))
