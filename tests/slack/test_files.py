import json
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from agents.errors import FileError
from agents.files import NewFile
from bot.core.messages import Outgoing, Sent
from bot.core.platform import Refused, Unavailable
from tests.fakes.chat import Upload

CHART = NewFile("chart.png", b"\x89PNG", "GDP by year")


@pytest.fixture
def shared(hear):
    async def shared(name, data):
        return (await hear(files=[(name, data)])).attachments[0]

    return shared


@pytest.fixture
async def other_channels():
    """Another server, which keeps the Authorization header of each request."""
    headers = []

    async def handle(request):
        headers.append(request.headers.get("Authorization"))
        return web.Response(body=b"a\n1\n")

    async with RawTestServer(handle) as server:
        yield str(server.make_url("/file")), headers


async def test_same_named_uploads_are_told_apart(slack, platform, thread):
    first, second = Outgoing("turn1:file0", file=CHART), Outgoing("turn2:file0", file=CHART)
    ids = [await platform.post(thread, first), await platform.post(thread, second)]

    assert [reply.files for reply in slack.replies(thread.id)] == [[Upload("chart.png", CHART.data, CHART.alt)]] * 2
    assert platform.tag(first) != platform.tag(second)
    await platform.delete(thread, ids[0])
    assert await platform.sent(thread, 0) == [Sent(ids[1], platform.tag(second))]


async def test_an_upload_whose_answer_was_lost_is_found(slack, platform, thread):
    chart = Outgoing("turn:file0", file=CHART)
    slack.fail("upload", "lost")
    with pytest.raises(Unavailable):
        await platform.post(thread, chart)
    assert [found.tag for found in await platform.sent(thread, 0)] == [platform.tag(chart)]


async def test_an_empty_file_is_refused_by_name(platform, thread):
    with pytest.raises(Refused, match=r"out\.csv is empty"):
        await platform.post(thread, Outgoing("a", file=NewFile("out.csv", b"")))


@pytest.mark.parametrize("name", ["sales.csv", "page.html"])
async def test_a_file_is_downloaded_unless_slack_asks_to_sign_in(slack, platform, shared, name):
    data = b"<!DOCTYPE html><title>Slack</title>Sign in"
    file = await shared(name, data)
    assert await platform.download(file, len(data)) == data
    slack.scopes.remove("files:read")
    with pytest.raises(FileError, match="files:read"):
        await platform.download(file, 1000)


@pytest.mark.parametrize("stated", [2_000_000, 10])
async def test_a_download_stops_at_the_limit(platform, shared, stated):
    file = replace(await shared("big.csv", b"x" * 2_000_000), size=stated)
    with pytest.raises(FileError, match="limit of 1 MB"):
        await platform.download(file, 1_000_000)


async def test_a_deleted_file_is_named(slack, platform, shared):
    file = await shared("sales.csv", b"a")
    slack.workspace.files.clear()
    with pytest.raises(FileError, match=r"sales\.csv is no longer"):
        await platform.download(file, 1000)


async def test_a_stub_from_another_organisation_is_looked_up(slack, inbox, platform):
    file = slack.workspace.add_file(slack.url, "sales.csv", data=b"a\n1\n")
    stub = {"id": file.id, "file_access": "check_file_info"}
    await slack.emit({"type": "message", "channel": "C1", "user": "U2", "ts": "1.000001", "files": [stub]})
    assert await platform.download(inbox.messages[0].attachments[0], 1000) == file.data


async def test_a_file_kept_elsewhere_is_not_fetched(platform, shared, other_channels):
    url, headers = other_channels
    file = replace(await shared("sales.csv", b"a"), handle=json.dumps(["F1", url]))
    with pytest.raises(FileError, match="outside Slack"):
        await platform.download(file, 1000)
    assert headers == []


async def test_the_token_does_not_follow_a_redirect(slack, platform, shared, other_channels):
    slack.redirects["sales.csv"], headers = other_channels
    assert await platform.download(await shared("sales.csv", b"a\n1\n"), 1000) == b"a\n1\n"
    assert headers == [None]
