"""A turn can be cut anywhere and run again."""

import asyncio

import pytest

from agents.events import Drafted
from tests.fakes import script
from tests.team.casting import cast, hang, roles, seen_by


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
async def test_a_crash_after_any_record_repeats_nothing_and_changes_nothing(thread, model, stored, team, question):
    whole = await thread.ask(question, team)
    records, steps = list(thread.host.journal.items()), set(thread.host.started)

    for kept in range(len(records) + 1):
        model.requests.clear()
        assert await thread.resume(records[:kept]) == whole
        assert len(model.requests) == sum(key.startswith("model:") for key, _ in records[kept:])
        assert set(thread.host.journal) == {key for key, _ in records}
        assert set(thread.host.started) == steps
    assert not any(isinstance(event, Drafted) for event in thread.host.events)
    assert [exchange["answer"] for exchange in (await stored(thread))["exchanges"]] == [whole.text]


async def test_steps_may_finish_in_another_order_on_replay(thread, model):
    whole = await thread.ask(script.THREE_LOOKUPS)
    only_the_last_lookup = {k: v for k, v in thread.host.journal.items() if k.split(":")[1][0] in "14"}
    model.requests.clear()

    assert await thread.resume(only_the_last_lookup) == whole
    assert roles(model) == ["researcher", "researcher", "supervisor"]


async def test_a_resumed_turn_without_a_checkpoint_is_not_given_the_previous_answer(thread):
    await thread.ask(script.echo("first"))
    thread.begin(script.echo("second"))

    assert (await thread.resume()).text == "second"


async def test_a_failed_search_is_replayed_as_it_happened(thread, tavily):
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


async def test_a_turn_writes_one_checkpoint_without_tool_output(thread, parts, stored):
    await thread.ask(script.AVERAGE, "hierarchy")

    assert (
        len([saved async for saved in parts["checkpointer"].alist({"configurable": {"thread_id": thread.name}})]) == 1
    )
    assert "official publications" not in str(await stored(thread))
