"""Against a real server. Starting one takes over a second, so each test follows one through several events."""

import asyncio
import json
import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from agents.tools.mcp import OutcomeUnknown, ServerError, Servers, ToolError
from tests.fakes import mcp_server
from tests.fakes.mcp_server import declaration, over_http

pytest.importorskip("mcp")

TOKEN = "warehouse-token"


@asynccontextmanager
async def declared(folder, *declarations):
    (folder / "mcp.toml").write_text("".join(declarations))
    servers = Servers.load(folder / "mcp.toml")
    try:
        yield servers
    finally:
        await servers.close()


async def caller(servers, server="company"):
    tools = {tool.name: tool for tool in await servers.tools(server)}

    async def call(name, **arguments):
        return (await servers.call(tools[name], arguments)).text

    return call


async def eventually(check):
    async with asyncio.timeout(60):
        while not await check():
            await asyncio.sleep(0.02)


async def is_up(servers):
    try:
        return await servers.tools("company")
    except ServerError:
        return False


async def check_the_tools(servers):
    tools = {tool.name: tool for tool in await servers.tools("company")}
    assert [name for name, tool in tools.items() if tool.safe] == ["lookup"]
    assert tools["send_invoice"].schema["required"] == ["customer", "amount"]

    call = await caller(servers)
    assert await call("lookup", customer="Málaga") == "Málaga owes 1250 euros"
    assert sum(row["amount"] for row in json.loads(await call("sales"))) == 247_500
    assert await call("logo") == "Our logo\n[image left out: only text and files can be passed on]"
    report = await servers.call(tools["report"], {})
    assert report.parts == ("March is provisional", '{"rows": 2}')
    assert [(file.name, file.data) for file in report.files] == [("q1.csv", b"month,sales\nJan,1200\nMar,3550\n")]
    with pytest.raises(ToolError, match=r"(?s)company.lookup failed.*customer"):
        await call("lookup")
    with pytest.raises(ToolError, match=r"refused the sign-in with \[hidden\]"):
        await call("broken")
    return call


async def test_a_stdio_server_gets_only_its_own_environment_and_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_TOKEN", TOKEN)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    effects = tmp_path / "effects"
    env = {"TOKEN": "${WAREHOUSE_TOKEN}", "EFFECTS": str(effects)}
    async with declared(tmp_path, declaration(command=Path(sys.executable).name, env=env)) as servers:
        call = await check_the_tools(servers)
        about = json.loads(await call("about"))
        set_by_python = {"LC_CTYPE", "__CF_USER_TEXT_ENCODING"}
        assert about["env"].keys() - set_by_python == {"TOKEN", "EFFECTS", "PATH"}
        assert Path(about["cwd"]) == tmp_path.resolve()

        stopped = asyncio.create_task(call("slow"))
        await eventually(lambda: asyncio.to_thread(effects.exists))
        stopped.cancel()
        monkeypatch.setattr("agents.tools.mcp.connection.MAX_RESULT_CHARS", 10_000)
        with pytest.raises(ToolError, match="ran, but its result is over 10,000 characters"):
            await call("sales", rows=1000)
        assert json.loads(await call("about"))["pid"] == about["pid"]

        # Death while idle leaves nothing in doubt; death during a call does.
        os.kill(about["pid"], signal.SIGKILL)
        await call("send_invoice", customer="north", amount=5)
        with pytest.raises(OutcomeUnknown, match=r"company was lost during the call.*may or may not have run"):
            await call("crash")
    assert effects.read_text().splitlines() == ["slow", "invoice north 5", "crash"]


async def test_an_http_server_is_sent_its_headers_and_named_when_it_fails(tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_TOKEN", TOKEN)
    effects = tmp_path / "effects"
    headers = {"Authorization": "Bearer ${WAREHOUSE_TOKEN}"}
    async with (
        over_http(TOKEN=TOKEN, EFFECTS=str(effects)) as url,
        declared(
            tmp_path,
            declaration(url=url, headers=headers),
            declaration("hasty", url=url, headers=headers, timeout=0.1),
            declaration("stranger", url=url),
            declaration("lost", url=f"{url}/v2", headers=headers),
        ) as servers,
    ):
        call = await check_the_tools(servers)
        with pytest.raises(ServerError, match="stranger refused the credentials"):
            await servers.tools("stranger")
        with pytest.raises(ServerError, match=r"lost did not answer as an MCP server .HTTP 404"):
            await servers.tools("lost")
        with pytest.raises(OutcomeUnknown, match=r"hasty gave no result within 0\.1 seconds"):
            await (await caller(servers, "hasty"))("slow")

        with pytest.raises(OutcomeUnknown):
            await call("crash")
        with pytest.raises(ServerError, match="company could not be reached") as raised:
            await call("send_invoice", customer="north", amount=5)
        assert type(raised.value) is ServerError
    assert effects.read_text().splitlines().count("crash") == 1


async def test_a_slow_starter_is_waited_for_once_and_joins_when_ready(tmp_path):
    wait = 'echo $$ > pid; until [ -e go ]; do sleep 0.02; done; exec "$0" "$1"'
    slow = declaration(command="sh", args=["-c", wait, sys.executable, mcp_server.__file__], connect_timeout=0.05)
    async with declared(tmp_path, slow) as servers:
        with pytest.raises(ServerError, match="company is not answering"):
            await servers.tools("company")
        with pytest.raises(ServerError, match="company is not answering"):
            servers.tools("company").send(None)  # It fails without ever yielding to the event loop.
        (tmp_path / "go").touch()
        await eventually(lambda: is_up(servers))
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


async def test_a_server_that_cannot_start_is_named_and_tried_again(tmp_path, monkeypatch):
    monkeypatch.setattr("agents.retries.FIRST_PAUSE", 0.01)
    async with declared(
        tmp_path,
        declaration("missing", command="no-such-program --flag", args=[]),
        declaration("homeless", cwd="no-such-folder"),
        declaration("failing", command="sh", args=["-c", "echo >> starts; exit 1"]),
    ) as servers:
        for name, named in [
            ("missing", "missing cannot start.*`command` was not found"),
            ("homeless", "homeless cannot start.*`cwd`"),
            ("failing", "failing stopped as it started"),
            ("undeclared", "No MCP server is named undeclared"),
        ]:
            with pytest.raises(ServerError, match=named):
                await servers.tools(name)
        await eventually(lambda: asyncio.to_thread(lambda: len((tmp_path / "starts").read_text()) > 1))
