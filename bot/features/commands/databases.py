"""`/crew set databases`: giving a channel, or the workspace, some of the databases that the operator declared."""

from collections.abc import Sequence

from agents.errors import CrewError
from bot.core.dialogs import Choice, Response
from bot.core.messages import ChannelKind
from bot.core.options import NO_DATABASES
from bot.core.platform import PlatformError
from bot.features import grants
from bot.features.commands.call import Call, channel_label, one_of
from bot.markdown import escape

NAME = "databases"
KEYWORDS = {"none": NO_DATABASES, "default": None}
READERS: dict[ChannelKind, str] = {
    "public": "Everyone in the workspace, and any guest in this channel, will be able to read the answers.",
    "private": "Everyone in this private channel, including guests and anyone added later, will be able to read the "
    "answers.",
    "direct": "Only the people in this DM will be able to read the answers.",
    "direct with a guest": "The people in this DM, a guest among them, will be able to read the answers.",
}
WORKSPACE_READERS = (
    "Every member will be able to ask in any channel or DM, and everyone in that channel, guests included, will be "
    "able to read the answers. It does not reach guests' DMs or channels shared with outsiders."
)
DISCORD_READERS: dict[ChannelKind | None, str] = {
    "public": "Everyone who is in this server, or joins it, will be able to read the answers.",
    "private": "Everyone whose roles let them see this channel, now or later, will be able to read the answers.",
    None: "Everyone who is in this server, or joins it, will be able to ask in any channel or DM, and to read the "
    "answers in the channels that they can see.",
}


def completions(call: Call) -> Sequence[str]:
    chosen = call.words[1:]
    names = [name for name in call.services.databases.names if name not in chosen]
    return [*names, *(("channel", "workspace") if chosen else KEYWORDS)]


async def change(call: Call) -> Response:
    declared = call.services.databases.names
    if not declared:
        raise CrewError("There is no database to give. The operator adds one with `threadcrew setup`, and restarts me.")
    if call.command.workspace == grants.TERMINAL:
        return Response(f"The terminal has every database: {escape(', '.join(declared))}.")
    # A database that is called `server` must not be taken for the widest scope.
    (_, *words), channel = (call.words, call.command.channel) if call.words[-1] in declared else call.scoped()
    where = channel_label(channel, call.command.channel)
    if not (words := " ".join(words).replace(",", " ").split()):
        scope = "channel" if channel else "workspace"
        picks = (Choice(word, f"set {NAME} {word} {scope}") for word in [*list(declared)[:23], *KEYWORDS])
        text = (
            f"Pick a database for {where}, or name several: `/crew set databases NAME…`. Now: {await in_force(call)}."
        )
        return Response(text, choices=tuple(picks))
    if len(words) == 1 and words[0] not in declared and words[0].lower() in KEYWORDS:
        await call.change({(channel, NAME): KEYWORDS[words[0].lower()]})
        return Response(await _withdrawn(call, channel, words[0].lower()))
    names = dict.fromkeys(word if word in declared else one_of(word, declared, "database called") for word in words)
    readers = await _readers(call, channel)
    await call.change({(channel, NAME): " ".join(names)})
    own = "" if channel else " A channel that has its own setting keeps it."
    return Response(
        f"Set databases to **{escape(', '.join(names))}** for {where}. {readers}{own} "
        f"`/crew set databases none{'' if channel else ' workspace'}` takes them away."
    )


async def in_force(call: Call) -> str:
    """What the caller could query here, and why."""
    declared = call.services.databases.names
    if call.command.workspace == grants.TERMINAL:
        return f"{escape(', '.join(declared))} (the terminal has them all)"
    if not (names := grants.given(call.options, declared)):
        return f"none ({call.options.origin(NAME)})"
    try:
        reason = grants.refusal(call.options, await call.channel_kind(), call.member)
    except PlatformError as error:
        reason = f"{grants.UNKNOWN} {error}"
    return f"none ({reason.rstrip('.')})" if reason else f"{escape(', '.join(names))} ({call.options.origin(NAME)})"


async def _withdrawn(call: Call, channel: str, keyword: str) -> str:
    if not channel:
        return "The workspace now gives no database. A channel that has its own setting keeps it."
    inherited = call.options.of_workspace.get(NAME, NO_DATABASES)
    if keyword == "none" or inherited == NO_DATABASES:
        return "This channel now has no database. The answers that are already here stay."
    return f"This channel now follows the workspace, which gives **{escape(', '.join(inherited.split()))}**."


async def _readers(call: Call, channel: str) -> str:
    """Who will be able to read the answers. Raises if that includes outsiders, or cannot be known."""
    try:
        kind = await call.channel_kind() if channel else None
    except PlatformError as error:
        raise CrewError(f"Nothing was changed, because I could not check who can read this channel. {error}") from None
    if kind == "shared":
        raise CrewError("Nothing was changed. A channel shared with people outside the workspace can have no database.")
    if call.services.platform(call.command.workspace).name == "discord" and kind in DISCORD_READERS:
        return DISCORD_READERS[kind]
    return READERS[kind] if kind else WORKSPACE_READERS
