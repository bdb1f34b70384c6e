"""Discord channels to `Thread`. A thread has the id of its root message."""

import re

import discord

from bot.core.messages import Thread

PLATFORM = "discord"
NO_SERVER = "@me"  # As in Discord's own links to direct messages.
NO_WORKSPACE = f"{PLATFORM}:{NO_SERVER}"
MAX_NAME = 100

_LINK = re.compile(r"/channels/(\d+|@me)/(\d+)(?:/(\d+))?")


def workspace_of(server: int | str) -> str:
    return f"{PLATFORM}:{server}"


def server_of(workspace: str) -> str:
    return workspace.partition(":")[2]


def in_server(workspace: str, channel: int | str, thread: int | str, *, private: bool = False) -> Thread:
    return Thread(f"{workspace}:{thread}", workspace, str(channel), str(thread), private)


def direct(workspace: str, channel: int | str) -> Thread:
    """A direct message channel has no threads: it is one conversation."""
    return Thread(f"{NO_WORKSPACE}:{channel}", workspace, str(channel), str(channel))


def server_in_key(thread: Thread) -> str:
    return thread.key.split(":")[1]


def is_direct(thread: Thread) -> bool:
    return server_in_key(thread) == NO_SERVER


def of_message(channel: discord.abc.GuildChannel | discord.Thread, message: int) -> Thread:
    """Where the replies to a message in this channel belong."""
    if isinstance(channel, discord.Thread):
        return in_server(workspace_of(channel.guild.id), channel.parent_id, channel.id, private=channel.is_private())
    return in_server(workspace_of(channel.guild.id), channel.id, message)


def name_for(question: str) -> str:
    name = " ".join("".join(c for c in question[: 4 * MAX_NAME] if c.isprintable() or c.isspace()).split())
    encoded = name.encode("utf-16-le")  # The stricter way to count, in which an emoji is two.
    if len(encoded) > 2 * MAX_NAME:
        name = encoded[: 2 * (MAX_NAME - 1)].decode("utf-16-le", "ignore").rstrip() + "…"
    return name or "Question"


def link_to(server: int | str, channel: int | str, message: int | str) -> str:
    return f"https://discord.com/channels/{server}/{channel}/{message}"


def linked(url: str) -> list[str]:
    """A link leads into a thread, or to the message in a channel that a thread hangs from."""
    found = _LINK.search(url)
    return [f"{workspace_of(found[1])}:{id}" for id in found.groups()[1:] if id] if found else []


def under_link(url: str) -> Thread | None:
    """The thread that would hang from the linked message."""
    found = _LINK.search(url)
    if found and url == link_to(*found.groups()):
        return in_server(workspace_of(found[1]), found[2], found[3])
    return None
