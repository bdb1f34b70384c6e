"""Discord's error codes, with messages that say what to do."""

from enum import IntEnum

from bot.core.platform import Refused, Unavailable

PORTAL = "https://discord.com/developers/applications"
NO_TOKEN = f"DISCORD_TOKEN is not set. Open your application at {PORTAL}, choose Bot, then Reset Token."
BAD_TOKEN = (
    f"Discord refused DISCORD_TOKEN. Open your application at {PORTAL}, choose Bot, then Reset Token, "
    "and set the new token."
)
NO_INTENT = (
    "The bot of DISCORD_TOKEN may not read messages, so follow-ups would reach it blank. "
    f"Open your application at {PORTAL}, choose Bot, and turn on Message Content Intent."
)


class Code(IntEnum):
    UNKNOWN_CHANNEL = 10003
    UNKNOWN_SERVER = 10004
    UNKNOWN_MEMBER = 10007
    UNKNOWN_MESSAGE = 10008
    TOO_LARGE = 40005
    ALREADY_ANSWERED = 40060
    NO_ACCESS = 50001
    NO_DIRECT_MESSAGES = 50007
    NO_PERMISSION = 50013
    INVALID_FORM = 50035
    ARCHIVED = 50083
    NO_HISTORY_TO_REPLY = 160002
    THREAD_EXISTS = 160004
    LOCKED = 160005
    TOO_MANY_THREADS = 160006
    MODERATED = 200000


_REASONS: dict[int, str] = {
    Code.UNKNOWN_CHANNEL: "That Discord thread or channel no longer exists.",
    Code.UNKNOWN_MESSAGE: "That Discord message no longer exists.",
    Code.TOO_LARGE: "The file is larger than Discord accepts.",
    Code.NO_ACCESS: "I cannot see that Discord channel. Ask an admin to give me View Channel there.",
    Code.NO_DIRECT_MESSAGES: "Discord does not let me send that person direct messages.",
    Code.NO_PERMISSION: (
        "I lack a permission in this Discord channel. Ask an admin to give me Send Messages, "
        "Send Messages in Threads, Create Public Threads, Attach Files and Read Message History."
    ),
    Code.LOCKED: "That Discord thread is locked. Ask a moderator to unlock it, or start another.",
    Code.TOO_MANY_THREADS: "This server has as many open threads as Discord allows. Ask a moderator to close some.",
    Code.MODERATED: "This server's AutoMod blocked my message. Ask an admin to exempt my role.",
}


class DiscordRefusal(Refused):
    """A refusal that keeps Discord's own code, since several of them are routine."""

    def __init__(self, status: int, code: int) -> None:
        unknown = f"Discord refused the request (HTTP {status}, error {code})."
        super().__init__(BAD_TOKEN if status == 401 else _REASONS.get(code, unknown))
        self.status = status
        self.code = code


def unreachable() -> Unavailable:
    return Unavailable("Discord did not answer. Try again in a moment.")
