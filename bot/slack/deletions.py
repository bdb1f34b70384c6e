"""Slack events to `Deletion`."""

from bot.core.messages import Deletion
from bot.slack import content
from bot.slack.api import Json
from bot.slack.files import attachment
from bot.slack.incoming import by_person


def deletion_in(event: Json) -> Deletion | None:
    """A deleted file, and a deleted message that has replies, arrive as edits that leave a tombstone."""
    if event["type"] != "message" or not (before := event.get("previous_message")):
        return None
    after = event.get("message")
    if not after or after.get("subtype") == "tombstone":
        # Our own progress is deleted in most turns. Another app's message matters only if it brought a file.
        return Deletion("slack", before["ts"], event["channel"]) if by_person(before) or _files(before) else None
    kept = _files(after)
    return (
        Deletion("slack", before["ts"], event["channel"], kept)
        if len(kept) < len(_files(before)) or _has_tombstone(after)
        else None
    )


def _files(message: Json) -> tuple[str, ...]:
    return tuple(attachment(file).name for file in content.of(message, by_person(message)).files)


def _has_tombstone(message: Json) -> bool:
    return any(file.get("mode") == "tombstone" for file in message.get("files") or ())
