"""The access check for commands and button presses."""

from bot.core.access import require_access, require_admin
from bot.core.messages import Member
from bot.core.options import Options
from bot.services import Services


async def authorize(
    services: Services, workspace: str, channel: str, person: str, *, fresh: bool, admin: bool = False
) -> tuple[Member, Options]:
    """Raises `NotAllowed` unless the person may use the bot in that channel, as an admin if `admin`."""
    member = await services.platform(workspace).member(workspace, person, fresh=fresh)
    options = await services.options(workspace, channel)
    if admin and member.standing != "stranger":  # `require_access` has the better message for a stranger.
        require_admin(member, services.settings)
    require_access(member, options)
    return member, options
