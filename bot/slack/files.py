"""Files to and from Slack."""

import io
import json

import aiohttp
from yarl import URL

from agents.errors import FileError
from agents.files import NewFile
from bot.core.messages import Attachment, Thread
from bot.core.platform import Refused
from bot.slack.api import CALL_SECONDS, SCOPE_FIX, Api, Json, http_failure, reaching_slack

MAX_FILE_BYTES = 2**30  # Slack's limit.
MAX_ALT_CHARACTERS = 1000  # Slack's limit.
TRANSFER_SECONDS = 300  # Room for a large file on a slow line; a silent connection fails sooner.
FILE_HOST = URL("https://files.slack.com")


def _patient() -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=TRANSFER_SECONDS, connect=CALL_SECONDS, sock_read=3 * CALL_SECONDS)


def attachment(file: Json) -> Attachment:
    """A file from another organisation may come as a stub with only its id."""
    handle = json.dumps([file.get("id"), file.get("url_private") or file.get("url_private_download")])
    return Attachment(file.get("name") or file.get("title") or file["id"], file.get("size") or 0, handle)


async def upload(api: Api, file: NewFile, title: str, thread: Thread | None = None) -> str:
    """Returns the file's id. Without a thread, nobody sees it until a block shows it."""
    if not file.data:
        raise Refused(f"{file.name} is empty, and Slack takes no empty files.")
    alt = file.alt[:MAX_ALT_CHARACTERS] if file.alt else None
    slot = await api.files_getUploadURLExternal(filename=file.name, length=len(file.data), alt_txt=alt)
    with reaching_slack():
        async with api.session.post(slot["upload_url"], data=io.BytesIO(file.data), timeout=_patient()) as response:
            if response.status != 200:
                raise http_failure(response.status, response.headers)
    await api.files_completeUploadExternal(
        files=[{"id": slot["file_id"], "title": title}],
        channel_id=thread.channel if thread else None,
        thread_ts=thread.id if thread and thread.id else None,
    )
    return str(slot["file_id"])


def _is_slacks(api: Api, address: str | None) -> bool:
    try:
        url = URL(address or "")
        return any(
            (url.scheme, url.host, url.port) == (t.scheme, t.host, t.port) for t in (FILE_HOST, URL(api.base_url))
        )
    except ValueError:
        return False


async def download(api: Api, file: Attachment, max_bytes: int) -> bytes:
    await api.identity()
    file_id, address = json.loads(file.handle)
    if not address:
        try:
            file = attachment((await api.files_info(file=file_id))["file"])
        except Refused as refusal:
            raise FileError(f"I could not fetch {file.name}. {refusal}") from None
        _, address = json.loads(file.handle)
    if not _is_slacks(api, address):
        raise FileError(f"{file.name} is kept outside Slack. Upload the file itself.")
    too_large = FileError(f"{file.name} is larger than the limit of {max_bytes / 1e6:.3g} MB. Send a smaller file.")
    if file.size > max_bytes:
        raise too_large
    body = io.BytesIO()
    with reaching_slack():
        # aiohttp drops this header when a redirect leaves the origin.
        headers = {"Authorization": f"Bearer {api.token}"}
        async with api.session.get(address, headers=headers, timeout=_patient()) as response:
            if response.status in (404, 410):
                raise FileError(f"{file.name} is no longer in Slack. Upload it again.")
            if response.status not in (200, 401, 403):
                raise http_failure(response.status, response.headers)
            async for chunk in response.content.iter_any():
                body.write(chunk)
                if body.tell() > max_bytes:
                    break
    # A real HTML upload has the size that its message gave.
    if response.status != 200 or (response.content_type == "text/html" and body.tell() != file.size):
        raise FileError(f"Slack asked me to sign in for {file.name}: the app lacks the files:read scope. {SCOPE_FIX}")
    if body.tell() > max_bytes:
        raise too_large
    return body.getvalue()
