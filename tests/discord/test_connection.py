import asyncio

import pytest

from bot.core.messages import Outgoing
from bot.core.platform import Refused
from bot.discord import checks, connection
from tests.discord.conftest import eventually, settings_for
from tests.world import missed


async def refusal(bot):
    with pytest.raises(Refused) as refused:
        await bot.task
    return str(refused.value)


async def test_a_bad_token_stops_the_bot_in_the_words_of_the_check(fake, start):
    reason = await refusal(await start(wait=False, discord_token="wrong-secret"))
    assert "DISCORD_TOKEN" in reason and "Reset Token" in reason and "wrong-secret" not in reason
    assert await checks.check(settings_for(fake, discord_token="wrong-secret")) == [reason]


async def test_a_missing_intent_stops_the_bot_in_the_words_of_the_check(fake, start):
    fake.gateway.message_content = False
    reason = await refusal(await start(wait=False))
    assert "Message Content Intent" in reason
    assert await checks.check(settings_for(fake)) == [reason]


async def test_a_server_named_in_place_of_its_id_stops_the_bot(fake, start):
    reason = await refusal(await start(wait=False, threadcrew_discord_servers="Analysts"))
    assert "Copy Server ID" in reason
    assert await checks.check(settings_for(fake, threadcrew_discord_servers="Analysts")) == [reason]


async def test_a_token_reset_while_running_stops_the_bot(fake, bot):
    await fake.gateway.close_with(4004)
    assert "DISCORD_TOKEN" in await refusal(bot)
    assert not bot.platform.ready


async def test_the_check_passes_a_sound_bot_and_names_other_problems(fake):
    assert await checks.check(settings_for(fake, discord_token=f"Bot {fake.token}")) == []
    assert "not set" in (await checks.check(settings_for(fake, discord_token="")))[0]
    assert "/api/v10" in (await checks.check(settings_for(fake, discord_api_url=fake.world.url)))[0]
    fake.interactions.endpoint_url = "https://example.org/interactions"
    assert "Interactions Endpoint URL" in (await checks.check(settings_for(fake)))[0]
    fake.gateway.down = True
    assert "did not answer" in (await checks.check(settings_for(fake)))[0]


async def test_the_invite_link_asks_for_exactly_what_is_needed(fake):
    assert await checks.invite_link(settings_for(fake)) == (
        f"https://discord.com/oauth2/authorize?client_id={fake.world.bot['id']}"
        "&scope=bot+applications.commands&permissions=309237763136"
    )


async def test_the_bot_is_ready_before_discord_py_stops_waiting_for_servers(fake, start):
    fake.join("elsewhere")
    bot = await start()
    assert bot.platform.ready and not bot.platform._connection.is_ready()
    assert len(bot.inbox.home_servers) == 2


async def test_a_call_made_before_the_login_waits_for_it(fake, bot, start):
    thread = await bot.thread()
    starting = await start(wait=False)
    assert not starting.platform.ready
    await starting.platform.post(thread, Outgoing("answer", "Four."))
    assert len(fake.replies(thread.id)) == 1


async def test_an_outage_at_start_up_is_waited_out(fake, start, monkeypatch):
    monkeypatch.setattr("discord.backoff.ExponentialBackoff.delay", lambda self: 0)
    fake.fail("login", "500", times=2)
    fake.gateway.down = True
    bot = await start(wait=False)
    await fake.until(lambda: fake.gateway.turned_away > 1)
    fake.gateway.down = False
    await fake.until(lambda: bot.inbox.connections)
    assert (await bot.hear("hello")).text == "hello"


@pytest.mark.parametrize("interrupt", ["drop", "ask_to_reconnect"])
async def test_a_resumed_session_replays_what_it_missed(fake, bot, interrupt):
    getattr(fake.gateway, interrupt)()
    await bot.hear("during the gap")
    await eventually(lambda: bot.platform.ready)
    assert (fake.gateway.identifies, fake.gateway.resumes, bot.inbox.connections) == (1, 1, ["discord"])


async def test_a_new_session_tells_the_core_to_catch_up(fake, bot):
    fake.gateway.drop(resumable=False)
    lost = await fake.say("during the gap")
    await fake.until(lambda: len(bot.inbox.connections) == 2)
    assert bot.inbox.messages == [] and bot.platform.ready
    assert [message.id for message in await missed(bot.platform, 0, [])] == [lost.id]


async def test_a_socket_that_stops_answering_fails_readiness_and_is_replaced(fake, start, monkeypatch):
    monkeypatch.setattr(connection, "HEARTBEAT_ANSWER_SECONDS", 0.2)
    monkeypatch.setattr("discord.backoff.ExponentialBackoff.delay", lambda self: 0.01)
    fake.gateway.heartbeat_seconds = 0.05
    bot = await start()
    fake.gateway.down = True
    fake.gateway.go_silent()
    said = await fake.say("unheard at first")
    await eventually(lambda: not bot.platform.ready)
    fake.gateway.down = False
    await bot.heard(said)
    await eventually(lambda: bot.platform.ready)


async def test_a_long_outage_ends_in_a_new_session_rather_than_ever_longer_pauses(fake, bot, monkeypatch):
    monkeypatch.setattr("discord.backoff.ExponentialBackoff.delay", lambda self: 1000)
    monkeypatch.setattr(connection, "RECONNECT_SECONDS", 0.2)
    fake.gateway.down = True
    fake.gateway.drop()
    await fake.until(lambda: fake.gateway.turned_away)
    fake.gateway.down = False
    await fake.until(lambda: len(bot.inbox.connections) > 1)
    assert (await bot.hear("hello")).text == "hello"


async def test_an_event_that_cannot_be_parsed_costs_one_session_and_leaves_no_socket_behind(fake, bot):
    fake.world.dispatch("CHANNEL_CREATE", {})
    await fake.until(lambda: len(bot.inbox.connections) > 1 and fake.gateway.live == 1)
    assert (await bot.hear("hello")).text == "hello"


async def test_stopping_leaves_nothing_running(fake, start):
    before = asyncio.all_tasks()
    bot = await start()
    bot.inbox.on_message = lambda message: asyncio.Event().wait()
    await fake.say("never stored")
    await fake.command("help")
    await bot.stop()
    await eventually(lambda: asyncio.all_tasks() <= before)
    assert not bot.platform.ready
