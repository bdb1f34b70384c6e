import pytest

from bot.core.messages import Member, Outgoing
from bot.core.platform import Unavailable


async def test_someone_who_has_just_written_is_known_without_a_call(fake, bot):
    message = await bot.hear("hello")
    assert await bot.platform.member(message.thread.workspace, message.author) == Member(message.author, "member")
    assert fake.rest.calls["member"] == 0


async def test_admins_manage_the_server_administer_it_or_own_it(fake, bot):
    fake.set_roles("colleague", "administrator")
    workspace = f"discord:{fake.join('home')}"
    names = ("member", "admin", "colleague", "owner")
    found = [await bot.platform.member(workspace, fake.user_id(name)) for name in names]
    assert [member.admin for member in found] == [False, True, True, True]


async def test_a_fresh_look_sees_a_lost_role_and_a_departure(fake, bot):
    message = await bot.hear("hello", user="admin")
    who = message.thread.workspace, message.author
    fake.set_roles("admin")
    assert (await bot.platform.member(*who)).admin
    assert not (await bot.platform.member(*who, fresh=True)).admin
    fake.remove_member("admin")
    assert (await bot.platform.member(*who, fresh=True)).standing == "stranger"


async def test_a_direct_message_sees_a_departure(fake, bot):
    await bot.hear("hello")
    fake.remove_member("member")
    assert (await bot.hear("hello", dm=True)).thread.workspace == "discord:@me"


async def test_a_failed_look_up_is_not_taken_for_an_answer(fake, bot):
    fake.fail("member", "500")
    with pytest.raises(Unavailable):
        await bot.platform.member(f"discord:{fake.join('home')}", fake.user_id("member"))
    fake.fail("member", "500")
    assert (await bot.hear("hello", dm=True)).thread.workspace == f"discord:{fake.join('home')}"


async def test_even_the_owner_of_a_server_joined_later_is_a_stranger(bot):
    for user in ("outsider", "owner"):
        message = await bot.hear("hello", user=user, server="elsewhere")
        member = await bot.platform.member(message.thread.workspace, message.author, fresh=True)
        assert (member.name, member.standing, member.admin) == (user, "stranger", False)


async def test_the_operator_can_list_another_server(fake, bot, start):
    elsewhere = fake.join("elsewhere")
    listed = await start(wait=False, threadcrew_discord_servers=elsewhere)
    listed.inbox.home_servers = [fake.join("home")]
    await fake.connected(2)
    message = await listed.hear("hello", user="outsider")
    assert (await listed.platform.member(message.thread.workspace, message.author)).standing == "member"
    assert (await listed.hear("hello", user="outsider", dm=True)).thread.workspace == f"discord:{elsewhere}"


async def test_a_bot_in_no_server_serves_the_first_that_it_joins(fake, start):
    fake.world.servers.clear()
    bot = await start()
    first = fake.join("first")
    await fake.until(lambda: bot.inbox.home_servers)
    messages = [await bot.hear("hello", server=server) for server in ("first", "second")]
    found = [await bot.platform.member(message.thread.workspace, message.author) for message in messages]
    assert bot.inbox.home_servers == [first]
    assert [member.standing for member in found] == ["member", "stranger"]


async def test_direct_messages_are_one_conversation_in_the_persons_server(fake, bot):
    first, second = await bot.hear("x=1", dm=True), await bot.hear("and x?", dm=True)
    await bot.platform.open_thread(first)
    await bot.platform.post(first.thread, Outgoing("answer", "One."))
    assert first.thread == second.thread and first.direct
    assert first.thread.key == f"discord:@me:{first.thread.channel}"
    assert first.thread.workspace == f"discord:{fake.join('home')}"
    assert [reply.text for reply in fake.replies(first.thread.id)] == ["One."]
    assert (fake.rest.calls["member"], fake.rest.calls["thread"]) == (2, 0)


async def test_a_direct_message_from_nobodys_server_is_a_strangers(bot):
    await bot.hear("hello", user="outsider")
    message = await bot.hear("hello", user="outsider", dm=True)
    assert (await bot.platform.member(message.thread.workspace, message.author)).standing == "stranger"
