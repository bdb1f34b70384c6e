"""Posting, editing and deleting text. A draft is a native stream for as long as it can be, then an edited message."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import structlog
from cachetools import LRUCache

from bot import markdown
from bot.core.messages import Outgoing, Thread
from bot.core.platform import Refused, Throttled
from bot.slack import blocks, markup, tags
from bot.slack.api import Api, Json, SlackRefusal

log = structlog.get_logger()

STREAM_BYTES = 9_000  # Slack has been seen to refuse more near 11,000.
OPEN_STREAMS = 1_000  # Far more than the rate limit allows. An evicted stream continues as edits.


def _streamable(text: str) -> bool:
    """A stream has no way to turn previews off, so it never carries a link. Edits get no previews."""
    return bool(text.strip()) and len(text.encode(errors="replace")) <= STREAM_BYTES and not markdown.links(text)


def _chunk(text: str) -> Json:
    return {"type": "markdown_text", "text": text}


async def _write(method: Callable[..., Awaitable[Any]], message: Outgoing, text: str) -> Any:
    """Call `chat.postMessage` or `chat.update` with the whole message."""
    send = partial(
        method,
        text=blocks.notification(message.text),
        metadata=tags.metadata(message),
        parse="none",
        unfurl_links=False,
        unfurl_media=False,
    )
    below = blocks.footer(message.footer) + blocks.actions(message.buttons)
    try:
        return await send(blocks=[{"type": "markdown", "text": text if text.strip() else "…"}, *below])
    except SlackRefusal as refusal:
        if refusal.code not in ("invalid_blocks", "msg_blocks_too_long"):
            raise
    # Slack turns Markdown into blocks of its own, and may then refuse those.
    return await send(blocks=blocks.rich_text(text) + below)


class Writer:
    def __init__(self, api: Api) -> None:
        self._api = api
        # The text so far of each open stream, by channel and ts; None when an append may or may not have arrived.
        self._streams: LRUCache[tuple[str, str], str | None] = LRUCache(OPEN_STREAMS)

    async def post(self, thread: Thread, message: Outgoing, recipient: str | None) -> str:
        """A stream needs a `recipient`, a member of our workspace."""
        text = markup.render(message.text)
        if message.kind == "draft" and recipient and thread.id and _streamable(text):
            try:
                return await self._start_stream(thread, message, text, recipient)
            except Refused as refusal:
                log.debug("slack.stream_refused", reason=str(refusal))
        post = partial(self._api.chat_postMessage, channel=thread.channel, thread_ts=thread.id or None, mrkdwn=False)
        return str((await _write(post, message, text))["ts"])

    async def edit(self, thread: Thread, ts: str, message: Outgoing) -> None:
        text = markup.render(message.text)
        if message.kind == "draft" and await self._append(thread.channel, ts, text):
            return
        # The reply always replaces its stream: that drops the Stop button and is right whatever was appended.
        update = partial(self._api.chat_update, channel=thread.channel, ts=ts)
        if (thread.channel, ts) in self._streams:
            await self._stop_stream(thread.channel, ts)
        await self._retry_without_stream(thread.channel, ts, lambda: _write(update, message, text))

    async def delete(self, thread: Thread, ts: str) -> None:
        await self._retry_without_stream(
            thread.channel, ts, lambda: self._api.chat_delete(channel=thread.channel, ts=ts)
        )
        self._streams.pop((thread.channel, ts), None)

    async def _start_stream(self, thread: Thread, message: Outgoing, text: str, recipient: str) -> str:
        # Text can only be added at the end, so the buttons go above it.
        buttons = [{"type": "blocks", "blocks": blocks.actions(message.buttons)}] if message.buttons else []
        started = await self._api.chat_startStream(
            channel=thread.channel,
            thread_ts=thread.id,
            recipient_user_id=recipient,
            recipient_team_id=(await self._api.identity()).team,
            chunks=[*buttons, _chunk(text)],
        )
        self._streams[thread.channel, started["ts"]] = text
        return str(started["ts"])

    async def _append(self, channel: str, ts: str, text: str) -> bool:
        """False if the stream cannot be brought to `text` by adding to it."""
        shown = self._streams.get((channel, ts))
        if shown is None or not text.startswith(shown) or not _streamable(text):
            return False
        if text != shown:
            self._streams[channel, ts] = None
            try:
                await self._api.chat_appendStream(channel=channel, ts=ts, chunks=[_chunk(text[len(shown) :])])
            except Throttled:
                self._streams[channel, ts] = shown
                raise
            except Refused:
                return False
            self._streams[channel, ts] = text
        return True

    async def _stop_stream(self, channel: str, ts: str) -> None:
        with suppress(Refused):  # Slack has ended it already, or the next call will say what is wrong.
            await self._api.chat_stopStream(channel=channel, ts=ts)
        self._streams.pop((channel, ts), None)

    async def _retry_without_stream(self, channel: str, ts: str, change: Callable[[], Awaitable[object]]) -> None:
        """Slack refuses to edit or delete an open stream, such as one left by a crashed process."""
        try:
            await change()
        except SlackRefusal as refusal:
            if refusal.code != "streaming_state_conflict":
                raise
            await self._stop_stream(channel, ts)
            await change()
