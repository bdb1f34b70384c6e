import json

import pytest

from agents.conversation import MAX_STATE_CHARS, revise
from agents.errors import ModelError
from agents.turn import Remark, Summary
from tests.fakes import script
from tests.fakes.model import Say
from tests.team.casting import cast, seen_by
from tests.team.host import MemoryHost


async def chat(thread, count, chars=1000):
    return [await thread.ask(script.echo(f"note-{number} " + "x" * chars)) for number in range(count)]


async def summarise(thread):
    host = MemoryHost(thread)
    try:
        return await thread.crew.summarise(thread.name, thread.summary, host)
    finally:
        assert host.reserved == 0


async def test_a_summary_replaces_the_older_turns_and_only_those(thread, model, stored):
    await thread.upload("sales.csv", b"a,b\n1,2\n")
    await thread.ask(script.THREE_LOOKUPS)
    assert await summarise(thread) is None
    answers = await chat(thread, 6)
    assert [answer.needs_summary for answer in answers] == [False] * 5 + [True]

    before = await stored(thread)
    summary = await summarise(thread)
    assert all(kept in seen_by(model, "archivist") for kept in ("8848.86", "example.org/everest", "sales.csv"))
    assert await stored(thread) == before

    await thread.ask(script.echo("asked meanwhile"))
    thread.summary = summary
    assert not (await thread.ask("hello")).needs_summary
    assert len((await stored(thread))["exchanges"]) == 5
    assert all(kept in seen_by(model, "supervisor") for kept in ("8848.86", "note-3", "asked meanwhile"))

    thread.summary = await summarise(thread)
    assert "8848.86" in thread.summary.text
    assert "Look up" not in seen_by(model, "archivist").partition("</summary>")[2]


async def test_a_summary_covers_turns_by_their_order_in_the_thread(thread, stored):
    for turn in (5, 9, 7, 8):
        await thread.ask("hello", turn=turn)
    await thread.ask("hello", turn=10, summary=Summary("So far", through=9))

    assert [exchange["turn"] for exchange in (await stored(thread))["exchanges"]] == [7, 8, 10]


@pytest.mark.parametrize("say", [Say(""), Say("Half a summ", finish="length")])
async def test_a_bad_summary_is_not_used(thread, model, say):
    await chat(thread, 4)
    model.brain = cast(archivist=say)

    assert await summarise(thread) is None


async def test_without_summaries_the_prompt_is_bounded_and_the_state_keeps_everything(thread, model, stored):
    await chat(thread, 8, chars=8000)

    assert model.requests[-1].chars < 75_000
    assert "left out" in seen_by(model, "supervisor")
    assert len((await stored(thread))["exchanges"]) == 8

    thread.summary = await summarise(thread)
    assert "note-0" in thread.summary.text


def test_the_state_has_a_hard_ceiling():
    conversation = {}
    for turn in range(300):
        conversation = revise(conversation, {"exchanges": [{"turn": turn, "asked": "x" * 5000}]})

    assert MAX_STATE_CHARS * 0.9 < len(json.dumps(conversation)) < MAX_STATE_CHARS
    assert conversation["exchanges"][-1]["turn"] == 299


async def test_a_flood_of_remarks_keeps_the_first_and_the_latest(thread, model):
    await thread.ask("hello", remarks=tuple(Remark("colleague", f"remark-{n}. " + "x" * 500) for n in range(500)))

    assert model.requests[0].chars < 25_000
    assert all(f"remark-{number}." in seen_by(model, "supervisor") for number in (0, 499))


async def test_an_overflow_recovers_and_asks_for_a_summary(thread, model):
    await chat(thread, 5)
    model.context_chars = 5000
    answer = await thread.ask(script.AVERAGE)

    assert "2.515" in answer.text
    assert answer.needs_summary
    assert "note-0" in (await summarise(thread)).text


async def test_a_model_too_small_for_anything_says_so(thread, model):
    model.context_chars = 100

    with pytest.raises(ModelError, match="more than the model"):
        await thread.ask("hello")
