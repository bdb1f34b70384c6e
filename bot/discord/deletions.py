"""Gateway events to `Deletion`. No message is cached, so only the raw events come, and they name no author."""

from typing import Any

from bot.core.messages import Deletion
from bot.discord import attachments, inbound, threads
from bot.discord.threads import PLATFORM


def of(event: str, *args: Any) -> list[Deletion]:
    match event:
        case "raw_message_delete":
            return [Deletion(PLATFORM, str(args[0].message_id))]
        case "raw_bulk_message_delete":
            return [Deletion(PLATFORM, str(message)) for message in args[0].message_ids]
        case "raw_message_edit" if inbound.from_person(message := args[0].message):
            return [Deletion(PLATFORM, str(message.id), kept=tuple(file.name for file in attachments.of(message)))]
        case "raw_thread_delete":
            gone = threads.in_server(threads.workspace_of(args[0].guild_id), args[0].parent_id, args[0].thread_id)
            return [Deletion(PLATFORM, thread=gone.key)]
    return []
