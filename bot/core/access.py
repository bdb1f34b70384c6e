"""Who may use the bot, and who may change it."""

from agents.errors import CrewError
from bot.core.messages import Member
from bot.core.options import Options
from bot.settings import Settings

ADMITTED = {"members": {"member"}, "guests": {"member", "guest"}, "everyone": {"member", "guest", "outsider"}}


class NotAllowed(CrewError):
    """The person may not do this."""


def is_admin(member: Member, settings: Settings) -> bool:
    listed = member.id in settings.threadcrew_admins
    return member.standing != "stranger" and (listed or (member.admin and member.standing == "member"))


def require_admin(member: Member, settings: Settings) -> None:
    if not is_admin(member, settings):
        raise NotAllowed("That needs an admin. Ask one to do it for you.")


def require_access(member: Member, options: Options) -> None:
    """The `access` option is one of its named choices, or the ids of the people allowed."""
    if member.standing == "stranger":
        raise NotAllowed(
            "I am not allowed to work here: I serve only my own workspaces and their members. "
            "My operator can add a Discord server's id to `THREADCREW_DISCORD_SERVERS`."
        )
    access = options["access"]
    if member.standing in ADMITTED.get(access, ()) or member.id in access.split() or is_admin(member, options.settings):
        return
    who = {"guest": "Guests are", "outsider": "People from other organisations are"}.get(member.standing, "You are")
    raise NotAllowed(f"{who} not allowed to use me here. An admin can change that with `/crew set access`.")
