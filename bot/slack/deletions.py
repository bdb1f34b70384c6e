"""Slack's events for a deleted or edited message, and for a deleted channel."""

from bot.core.messages import Deletion
from bot.slack import content, tags
from bot.slack.api import Identity, Json
from bot.slack.incoming import by_person, is_chat_message, thread_at
from bot.slack.links import link_to


def deletions_in(event: Json, me: Identity) -> list[Deletion]:
    """A deleted root that has replies arrives as an edit that leaves a tombstone. Any other takes its thread along."""
    if event["type"] in ("channel_deleted", "group_deleted"):
        return [Deletion("slack", channel=event["channel"])]
    if event["type"] != "message":
        return []
    after, channel = event.get("message") or {}, event.get("channel", "")
    before = {"ts": event.get("deleted_ts") or after.get("ts"), **(event.get("previous_message") or {})}
    ours = me.wrote(before) or me.wrote(after)
    # We know our uploads by their files. A deleted file is missing from its message, or leaves a tombstone there.
    listed = {file["id"] for message in (before, after) for file in message.get("files") or ()} if ours else set()
    files = [Deletion("slack", id, channel) for id in sorted(listed - file_ids(after))]
    if event.get("subtype") != "message_deleted" and after.get("subtype") != "tombstone":
        return files
    if ours and tags.is_unfinished(before):  # Most turns delete some progress.
        return []
    ts, root = before["ts"], before.get("thread_ts") or before["ts"]
    whole = root == ts and not after and "previous_message" in event
    thread = thread_at(me.workspace, channel, ts).key if whole else ""
    return [Deletion("slack", ts, channel, thread, link_to(me, channel, before)), *files]


def file_ids(message: Json) -> set[str]:
    return {file["id"] for file in _files(message)}


def edit_in(event: Json, me: Identity) -> Json | None:
    """The message as it is now. Slack also calls a link's preview a change, and a deleted file leaves a tombstone."""
    if event.get("subtype") != "message_changed" or not is_chat_message(after := event["message"], me):
        return None
    before = event.get("previous_message") or {}
    lost_file = len(_files(after)) < len(_files(before)) or any(
        file.get("mode") == "tombstone" for file in after.get("files") or ()
    )
    return after if lost_file or (by_person(after) and after.get("edited") != before.get("edited")) else None


def _files(message: Json) -> list[Json]:
    return content.of(message, by_person(message)).files
