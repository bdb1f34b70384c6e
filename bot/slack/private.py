"""Ephemeral messages, which only one person sees."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import structlog

from agents.files import NewFile
from bot import markdown
from bot.core.dialogs import Choice, Response
from bot.core.platform import PlatformError, Refused
from bot.slack import blocks, files, markup
from bot.slack.api import Api, Json, http_failure, network_errors

log = structlog.get_logger()

PICK = "pick"  # The action id of whatever runs a command.
IMAGE_POLLS, IMAGE_POLL_SECONDS = 10, 0.5  # Slack takes a second or two to process an upload.


@dataclass(frozen=True)
class Caller:
    person: str
    channel: str
    response_url: str | None = None  # Works in any channel, ours or not, but only five times in half an hour.
    thread: str | None = None


def _select(choices: tuple[Choice, ...]) -> list[Json]:
    labels = {choice.command: blocks.plain_text(choice.label, blocks.LABEL_CHARACTERS) for choice in choices}
    options = [{"text": label, "value": command} for command, label in labels.items()]
    select = {
        "type": "static_select",
        "action_id": PICK,
        "placeholder": blocks.plain_text("Choose"),
        "options": options,
    }
    return [{"type": "actions", "elements": [select]}] if options else []


def parts(text: str) -> list[str]:
    """Markdown of any length, ready for `blocks.rich_text`."""
    return markdown.split(markup.render(markdown.align_tables(text)), markup.PART_CHARACTERS)


async def _image(api: Api, image: NewFile) -> list[Json]:
    """A private message cannot carry an upload, but it can show one that was shared nowhere."""
    try:
        file_id = await files.upload(api, image, image.name)
    except PlatformError as error:
        return blocks.footer(f"The picture could not be uploaded. {error}")
    with suppress(PlatformError):
        for _ in range(IMAGE_POLLS):  # Until Slack knows that it is an image, it refuses the block.
            if (await api.files_info(file=file_id))["file"].get("mimetype"):
                break
            await asyncio.sleep(IMAGE_POLL_SECONDS)
    alt = markup.defuse_mentions(image.alt or image.name)[: files.MAX_ALT_CHARACTERS]
    return [{"type": "image", "slack_file": {"id": file_id}, "alt_text": alt}]


async def post_ephemeral(api: Api, caller: Caller, text: str, content: list[Json]) -> None:
    message: Json = {"text": blocks.notification(text), "blocks": content, "unfurl_links": False, "unfurl_media": False}
    if caller.response_url:
        body = message | {"response_type": "ephemeral", "replace_original": False}
        with network_errors():
            async with api.session.post(caller.response_url, json=body) as response:
                if response.ok:
                    return
                log.debug("slack.response_url_failed", reason=str(http_failure(response.status, response.headers)))
    await api.chat_postEphemeral(channel=caller.channel, user=caller.person, thread_ts=caller.thread, **message)


async def show(api: Api, caller: Caller, response: Response) -> None:
    *earlier, last = parts(response.text) or [""]
    image = await _image(api, response.image) if response.image else []
    for part in earlier:
        await post_ephemeral(api, caller, part, blocks.rich_text(part))
    words, select = blocks.rich_text(last), _select(response.choices)
    try:
        await post_ephemeral(api, caller, last, words + image + select or blocks.rich_text("Done."))
    except Refused:
        if not image:
            raise
        await post_ephemeral(api, caller, last, words + blocks.footer("Slack would not show the picture.") + select)
