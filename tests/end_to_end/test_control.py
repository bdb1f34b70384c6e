"""Order, stopping, failing services and forgetting."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from bot.engine.addressing import MAX_OPEN_IN_THREAD
from bot.storage import posts
from bot.storage.database import StorageError
from tests.fakes import script
from tests.fakes.model import Say
from tests.platforms import on_discord, on_slack
from tests.world import Exchange, eventually

QUICK_TEAM = 'description = "Quick"\npattern = "solo"\n[limits]\nseconds = 0.2\n[agents.solo]\nprompt = "Help."\n'


def texts(world, said):
    return [reply.text for reply in Exchange(said, world.chat.replies(said.thread)).messages]


def offering(world, said, label):
    return world.chat.until(lambda: next((r for r in world.chat.replies(said.thread) if label in r.buttons), None))


def held(world):
    """Keep the model's replies back until the event is set."""
    release = asyncio.Event()

    async def brain(request):
        if "hold" in request.messages[-1]["content"] and script.role(request) != "receptionist":
            await release.wait()
        return script.ideal(request)

    world.model.brain = brain
    return release


async def test_messages_sent_mid_run_are_visibly_queued_and_answered_in_order(world):
    first = await world.ask("echo zero")
    release = held(world)
    for text in ("hold", "two", "three"):
        last = await world.chat.say(script.echo(text), thread=first.thread, mention=False)
    await world.chat.until(lambda: sum("Queued" in r.text for r in world.chat.replies(first.thread)) == 2)
    release.set()
    await world.settled(last)
    assert [reply.text for reply in world.chat.replies(first.thread)] == ["zero", "hold", "two", "three"]


@on_slack
async def test_a_flood_is_refused_past_the_limit_and_starves_nobody(world):
    first = await world.ask("hello")
    held(world)
    for _ in range(MAX_OPEN_IN_THREAD + 1):
        await world.chat.say("echo hold", thread=first.thread)
    await world.chat.until(lambda: any("queue is full" in text for text in texts(world, first.said)))
    assert "Hello" in (await world.ask("hello", user="colleague")).text


@on_discord
async def test_a_hung_run_times_out_and_the_next_is_answered(world):
    (world.data / "teams").mkdir()
    (world.data / "teams" / "quick.toml").write_text(QUICK_TEAM)
    await world.chat.command("use quick", user="admin")
    held(world)
    first = await world.chat.say("echo hold")
    await eventually(lambda: world.sql("SELECT 1 FROM turns WHERE state != 'queued'"))
    await world.chat.command("use solo", user="admin")  # The next turn has all the time that it needs.
    await world.settled(await world.chat.say("echo 4", thread=first.thread))
    notice, answer = texts(world, first)
    assert "time limit" in notice
    assert answer == "4"


@on_discord
async def test_stop_kills_the_code_and_leaves_the_thread_usable(world, quick_updates):
    coder = Say(calls=[("run_python", {"code": "while True: pass"})])
    world.model.brain = lambda request: coder if script.role(request) == "coder" else script.ideal(request)
    first = await world.chat.say(script.SQUARE_ROOT)
    await world.chat.until(lambda: any("running code" in reply.text for reply in world.chat.replies(first.thread)))
    await world.chat.say("Stop!", thread=first.thread, mention=False)
    await world.settled(first)
    world.model.brain = script.ideal
    assert [reply.text[:2] for reply in world.chat.replies(first.thread)] == ["⏹️", "St"]
    assert "6.4807" in (await world.ask("retry", thread=first.thread, mention=False)).text
    assert "Hello" in (await world.ask("hi", thread=first.thread, mention=False)).text
    assert "Nothing is running" in (await world.ask("stop", thread=first.thread)).text
    assert not world.model.rejected


async def test_the_stop_button_hangs_up_on_the_service(world):
    world.search.fail("hang")
    first = await world.chat.say(script.CAPITAL)
    await world.search.until(lambda: world.search.active)
    await world.chat.press(await offering(world, first, "Stop"), "Stop", user="colleague")
    await world.settled(first)
    assert texts(world, first)[0].startswith("Stopped.")


@on_slack
async def test_retry_means_its_own_question_and_never_a_refused_one(world):
    refused = await world.ask("echo from outside", user="outsider")
    assert "no question" in (await world.follow_up(refused, "retry", mention=True)).text
    world.model.fail("401", times=2)
    failed = await world.follow_up(refused, "echo first", mention=True)
    again = await world.press(failed, failed.answer, "Retry")
    await world.follow_up(refused, "echo second")
    assert (await world.press(again, again.answer, "Retry")).text == "first"
    assert (await world.follow_up(refused, "`retry`")).text == "second"
    assert "Forget" in (await world.follow_up(refused, "forget")).answer.buttons


@on_slack
async def test_a_queued_mention_ends_the_colleagues_talk_and_a_stopped_call_is_charged(world):
    held(world)
    first = await world.chat.say("echo hold")
    await world.model.until(lambda: world.model.active)
    await world.chat.say(f"{world.chat.at('admin')} look", thread=first.thread, mention=False, user="colleague")
    await world.chat.say("echo one", thread=first.thread)
    last = await world.chat.say("echo two", thread=first.thread, mention=False)
    await world.chat.until(lambda: any("Queued behind 2" in r.text for r in world.chat.replies(first.thread)))
    await world.chat.say("stop", thread=first.thread)
    await world.settled(last)
    assert texts(world, first)[1:] == ["one", "two"]
    assert "4 model calls" in (await world.chat.command("usage")).text  # One decided on the "queued" notice.


@on_discord
async def test_an_answer_whose_record_failed_is_not_tidied_away(world, quick_updates, monkeypatch):
    put, failures = posts.put, [StorageError()]

    def put_but_once(db, post):
        if post.part == "answer 0" and failures:
            raise failures.pop()
        put(db, post)

    monkeypatch.setattr(posts, "put", put_but_once)
    world.model.brain = lambda request: Say("More words. " * 60)
    assert len((await world.ask("tell me", drafts=1)).answer.versions) > 1
    assert world.sql("SELECT part, provisional FROM posts") == [("answer 0", False)]


@on_slack
async def test_only_a_whole_message_is_a_word(world):
    first = await world.ask("hello")
    for text in ("forget the 2020 figure", "schedule a meeting", "stop losses explained", "run it for every region"):
        await world.follow_up(first, text)
    assert len(world.model.requests) == 5


@pytest.mark.parametrize("how", ["429", "500", "lost"])
async def test_a_failing_platform_still_gets_each_message_once(world, how):
    await world.chat.command("set progress quiet", user="admin")
    world.chat.fail("post", how)
    world.chat.fail("upload", how)
    exchange = await world.ask(script.UK_CHART)
    assert (len(exchange.messages), len(exchange.files)) == (1, 1)


async def test_progress_that_arrived_unheard_is_tidied(world):
    world.chat.fail("post", "lost")
    world.model.first_token = 0.1
    exchange = await world.ask(script.CAPITAL)
    assert not any("Stop" in reply.buttons for reply in exchange.replies)
    assert len(exchange.messages) == 1


async def test_a_cut_stream_is_never_shown_as_the_answer(world, quick_updates):
    whole = "One more sentence. " * 40 + "The end."
    world.model.brain = lambda request: Say(whole)
    world.model.fail("cut-clean")
    assert [reply.text for reply in (await world.ask("tell me", drafts=1)).replies] == [whole]


@pytest.mark.parametrize("trouble", ["ended", "throttled"])
async def test_a_stream_that_the_platform_ends_still_arrives_whole(world, platform, quick_updates, trouble):
    whole = "One more sentence. " * 40 + "The end."
    world.model.brain, world.model.tokens_per_second = (lambda request: Say(whole)), 300
    world.model.trickles = lambda request: True
    said = await world.chat.say("tell me")
    draft = await world.chat.until(lambda: next((r for r in world.chat.replies(said.thread) if r.streaming), None))
    if trouble == "throttled":
        world.chat.fail("edit", "429", times=50)
    else:
        (world.chat.end_stream if platform == "slack" else world.chat.delete_message)(draft.id)
    world.model.trickles = lambda request: False
    await world.settled(said)
    assert [reply.text for reply in world.chat.replies(said.thread)] == [whole]


async def test_a_deleted_thread_or_a_missing_permission_harms_no_other(world):
    first = await world.ask("hello")
    release = held(world)
    doomed = await world.chat.say("echo hold", thread=first.thread)
    await world.model.until(lambda: world.model.active)
    world.chat.delete_thread(first.thread)
    release.set()
    await eventually(lambda: not world.sql("SELECT 1 FROM turns WHERE message_id = :id", id=doomed.id))
    world.chat.fail("upload", "forbidden")
    assert "could not attach" in (await world.ask(script.UK_CHART)).text
    assert "Hello" in (await world.ask("hello")).text


@on_slack
async def test_a_full_disk_is_named_and_passes(world, monkeypatch):
    limit = "PRAGMA max_page_count = 150"
    monkeypatch.setattr("bot.storage.database.SQLITE_PRAGMAS", ("PRAGMA foreign_keys = ON", limit))
    await world.restart()
    table = b"n\n" + b"1234567\n" * 100_000
    assert "no room left" in (await world.ask("", files=[("big.csv", table)])).text
    assert "Hello" in (await world.ask("hello")).text


async def test_answers_go_first_under_the_real_rate_limits(world):
    await world.caught_up()
    world.chat.rate_limits = True
    exchanges = await asyncio.gather(*(world.ask(script.CAPITAL, user=f"member{n}") for n in range(4)))
    assert [exchange.text.count("Paris") for exchange in exchanges] == [1] * 4
    await eventually(lambda: not any(r.text[0] == "🔄" for e in exchanges for r in world.chat.replies(e.thread)))


async def test_forget_removes_all_that_is_held_of_the_thread(world):
    kept = await world.ask("echo plover")
    first = await world.ask("echo heron", files=[("birds.csv", b"bird,n\nheron,1\n")])
    await world.follow_up(first, 'schedule "0 9 * * 1"')
    assert "started this thread" in (await world.follow_up(first, "forget", user="colleague")).text
    question = (await world.follow_up(first, "forget")).answer
    refusal = await world.chat.press(question, "Forget", user="colleague")
    await world.chat.until(lambda: "started this thread" in refusal.text)
    assert world.traces(b"heron")
    assert "Forgotten" in (await world.press(first, question, "Forget")).text
    await eventually(lambda: not world.traces(b"heron") + world.traces(first.thread.encode()))

    await world.restart()
    await world.follow_up(first, "hello", mention=True)
    assert "heron" not in str(world.model.requests[-1].messages)
    await world.follow_up(kept, "hello")
    assert "plover" in str(world.model.requests[-1].messages)


@on_slack
async def test_idle_threads_go_only_when_retention_is_set(world):
    await world.ask("echo heron")
    world.sql("UPDATE threads SET active_at = active_at - 40 * 86400")
    await world.restart()
    await world.ask("echo plover")
    assert world.traces(b"heron")
    await world.restart(THREADCREW_RETENTION_DAYS="30")
    await eventually(lambda: not world.traces(b"heron"))
    assert world.traces(b"plover")


@on_slack
async def test_a_long_thread_is_summarised_and_stays_small(world, monkeypatch):
    monkeypatch.setattr("agents.conversation.SUMMARY_DUE_CHARS", 600)
    await world.chat.command("set progress quiet", user="admin")
    first = await world.ask(script.AVERAGE)
    for _ in range(12):
        await world.follow_up(first, script.CAPITAL)
    asked = [str(request.messages) for request in world.model.requests if script.role(request) == "supervisor"]
    assert "<summary>" in asked[-1]
    assert "2.515" in asked[-1]
    assert max(prompt.count(script.CAPITAL) for prompt in asked) < 9
    with closing(sqlite3.connect(world.data / "checkpoints.db")) as db:
        assert [len(db.execute(f"SELECT 1 FROM {name}").fetchall()) for name in ("checkpoints", "writes")] == [1, 0]
    assert sum(path.stat().st_size for path in world.data.rglob("*")) < 3_000_000
