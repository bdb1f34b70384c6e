import asyncio

import pytest

from bot.core.platform import Throttled
from tests.fakes.slack.workspace import TEAM

HOME = f"slack:{TEAM}"


@pytest.mark.parametrize(
    ("name", "flags", "standing", "admin"),
    [
        ("member", {}, "member", False),
        ("admin", {}, "member", True),
        ("owner", {"is_owner": True}, "member", True),
        ("guest", {}, "guest", False),
        ("outsider", {}, "outsider", False),
        ("admin", {"deleted": True}, "stranger", False),
        ("member", {"team_id": "T0SIBLING", "enterprise_user": {"teams": [TEAM]}}, "member", False),
    ],
)
async def test_standing(slack, platform, name, flags, standing, admin):
    slack.workspace.user(name).update(flags)
    member = await platform.member(HOME, slack.user_id(name))
    assert (member.name, member.standing, member.admin) == (name, standing, admin)


async def test_someone_slack_will_not_show_is_an_outsider(platform):
    assert (await platform.member(HOME, "U0HIDDEN")).standing == "outsider"


async def test_look_ups_are_shared_and_kept_unless_fresh(slack, platform):
    admin = slack.user_id("admin")
    await asyncio.gather(*(platform.member(HOME, admin) for _ in range(10)))
    slack.workspace.user("admin")["is_admin"] = False
    assert (await platform.member(HOME, admin)).admin
    assert slack.calls["users.info"] == 1
    assert not (await platform.member(HOME, admin, fresh=True)).admin
    slack.workspace.user("admin")["is_restricted"] = True
    platform.drop_member(admin)
    assert (await platform.member(HOME, admin)).standing == "guest"


async def test_a_cancelled_look_up_fails_nobody_else(slack, platform):
    first, second = (asyncio.create_task(platform.member(HOME, slack.user_id("member"))) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert (await second).name == "member"


async def test_a_crowd_is_not_throttled(slack, platform):
    slack.rate_limits = True
    people = [slack.user_id(f"member {number}") for number in range(200)]
    members = await asyncio.gather(*(platform.member(HOME, person) for person in people))
    assert [member.id for member in members] == people
    assert slack.throttled["users.info"] > 0


async def test_a_throttled_look_up_outside_the_directory_says_so(slack, platform):
    slack.fail("member", "429")
    with pytest.raises(Throttled):
        await platform.member(HOME, slack.user_id("outsider"))


@pytest.mark.parametrize(("organisation", "standing"), [("E0OURS", "guest"), ("E0THEIRS", "outsider")])
async def test_a_colleague_from_a_sibling_workspace_is_a_guest(slack, platform, organisation, standing):
    await platform.member(HOME, slack.user_id("member"))
    slack.enterprise = "E0OURS"
    await platform._api.log_in()
    slack.workspace.user("outsider")["enterprise_user"] = {"enterprise_id": organisation, "teams": ["T0ELSEWHERE"]}
    member = await platform.member(HOME, slack.user_id("outsider"))
    assert (member.standing, member.admin) == (standing, False)
