"""What kind of conversation a Slack channel is. Nothing is cached, since a channel can be shared at any time."""

from bot.core.messages import ChannelKind
from bot.core.platform import Refused
from bot.slack.api import Api, Json, SlackRefusal
from bot.slack.members import Members

# A pending invitation counts, since whoever accepts it can read what was posted before.
EXTERNAL = ("is_ext_shared", "is_pending_ext_shared", "pending_shared", "pending_connected_team_ids")
# With the organisation's other workspaces, whose people are outsiders to us. On Enterprise Grid every DM has these.
ACROSS_WORKSPACES = ("is_shared", "is_org_shared")


def is_unshared(envelope: Json) -> bool:
    """By an event's own word. On Enterprise Grid that does not cover sharing with the organisation's workspaces."""
    on_grid = any(each.get("enterprise_id") for each in (envelope, *envelope.get("authorizations", ())))
    return envelope.get("is_ext_shared_channel") is False and not on_grid


async def kind_of(api: Api, members: Members, channel: str) -> ChannelKind:
    """Needs `channels:read`, `groups:read`, `im:read` or `mpim:read`, by the kind."""
    try:
        found = (await api.conversations_info(channel=channel))["channel"]
    except SlackRefusal as refusal:
        if refusal.code == "channel_not_found":
            raise Refused("I am not in this conversation. Invite me to it first.") from None
        raise
    if any(map(found.get, EXTERNAL)):
        return "shared"
    if found.get("is_im"):
        people = {found["user"]}
    elif found.get("is_mpim"):  # At most nine people, so one page.
        listed = await api.conversations_members(channel=channel)
        people = set(listed["members"]) - {(await api.identity()).user}
    elif any(map(found.get, ACROSS_WORKSPACES)):
        return "shared"
    else:
        return "private" if found.get("is_private") else "public"
    standings = {(await members.get(person, fresh=False)).standing for person in people}
    return "shared" if "outsider" in standings else "direct with a guest" if "guest" in standings else "direct"
