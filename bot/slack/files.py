"""Files to and from Slack."""

import io
import json
from urllib.parse import urljoin

import aiohttp
from yarl import URL

from agents.errors import FileError
from agents.files import NewFile
from bot.core.messages import Attachment, Thread
from bot.core.platform import Refused, too_large
from bot.slack.api import CALL_SECONDS, SCOPE_FIX, Api, Json, http_failure, network_errors

MAX_FILE_BYTES = 2**30  # Slack's limit.
MAX_ALT_CHARACTERS = 1000  # Slack's limit.
TRANSFER_SECONDS = 300  # Room for a large file on a slow line; a silent connection fails sooner.
# Only these get the token. In an Enterprise Grid, the first may redirect to the second.
FILE_HOSTS = (URL("https://files.slack.com"), URL("https://files-origin.slack.com"))
MAX_REDIRECTS = 5  # Slack needs one or two.


def _transfer_timeout() -> aiohttp.ClientTimeout:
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
    with network_errors():
        async with api.session.post(
            slot["upload_url"], data=io.BytesIO(file.data), timeout=_transfer_timeout()
        ) as response:
            if response.status != 200:
                raise http_failure(response.status, response.headers)
    await api.files_completeUploadExternal(
        files=[{"id": slot["file_id"], "title": title}],
        channel_id=thread.channel if thread else None,
        thread_ts=thread.id if thread and thread.id else None,
    )
    return str(slot["file_id"])


def _is_slack_url(api: Api, address: str | None) -> bool:
    try:
        url = URL(address or "")
        return any(
            (url.scheme, url.host, url.port) == (t.scheme, t.host, t.port) for t in (*FILE_HOSTS, URL(api.base_url))
        )
    except ValueError:
        return False


async def _follow(api: Api, address: str) -> aiohttp.ClientResponse:
    """aiohttp would drop the token at any other origin. Once a redirect has left Slack, it stays dropped."""
    headers = {"Authorization": f"Bearer {api.token}"}
    for _ in range(MAX_REDIRECTS + 1):
        headers = headers if _is_slack_url(api, address) else {}
        response = await api.session.get(address, headers=headers, timeout=_transfer_timeout(), allow_redirects=False)
        if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
            return response
        response.release()
        address = urljoin(address, response.headers["Location"])
    raise FileError("Slack kept redirecting the download. Upload the file again.")


async def download(api: Api, file: Attachment, max_bytes: int) -> bytes:
    await api.identity()
    file_id, address = json.loads(file.handle)
    if not address:
        try:
            file = attachment((await api.files_info(file=file_id))["file"])
        except Refused as refusal:
            raise FileError(f"I could not fetch {file.name}. {refusal}") from None
        _, address = json.loads(file.handle)
    if not _is_slack_url(api, address):
        raise FileError(f"{file.name} is kept outside Slack. Upload the file itself.")
    if file.size > max_bytes:
        raise too_large(file, max_bytes)
    body = io.BytesIO()
    with network_errors():
        async with await _follow(api, address) as response:
            if response.status in (404, 410):
                raise FileError(f"{file.name} is no longer in Slack. Upload it again.")
            if response.status not in (200, 401, 403):
                raise http_failure(response.status, response.headers)
            async for chunk in response.content.iter_any():
                body.write(chunk)
                if body.tell() > max_bytes:
                    break
    # Slack's sign-in page comes with status 200. An uploaded HTML file differs in having the declared size.
    if response.status != 200 or (response.content_type == "text/html" and body.tell() != file.size):
        raise FileError(f"Slack asked me to sign in for {file.name}: the app lacks the files:read scope. {SCOPE_FIX}")
    if body.tell() > max_bytes:
        raise too_large(file, max_bytes)
    return body.getvalue()
