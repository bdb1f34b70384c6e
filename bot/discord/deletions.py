"""Gateway events to `Deletion`. No message is cached, so only the raw events come, and they name no author."""

from typing import Any

from bot.core.messages import Deletion
from bot.discord import threads
from bot.discord.threads import PLATFORM


def of(event: str, *args: Any) -> list[Deletion]:
    match event:
        case "raw_message_delete":
            return [_message(args[0], args[0].message_id)]
        case "raw_bulk_message_delete":
            return [_message(args[0], message) for message in args[0].message_ids]
        case "raw_thread_delete":
            gone = threads.in_server(threads.workspace_of(args[0].guild_id), args[0].parent_id, args[0].thread_id)
            return [Deletion(PLATFORM, thread=gone.key)]
        case "guild_channel_delete":
            return [Deletion(PLATFORM, channel=str(args[0].id))]
    return []


def _message(event: Any, message: int) -> Deletion:
    link = threads.link_to(event.guild_id or threads.NO_SERVER, event.channel_id, message)
    return Deletion(PLATFORM, str(message), reference=link)
