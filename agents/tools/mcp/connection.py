"""A persistent connection to one server. Only this module and `results` import the MCP SDK."""

import asyncio
import contextvars
import logging
import math
import os
import shutil
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import anyio.lowlevel
import httpx2
import structlog
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from agents.retries import backoff
from agents.tools.mcp import results
from agents.tools.mcp.config import Declaration
from agents.tools.mcp.remote import OutcomeUnknown, RemoteTool, ServerError, ToolError, ToolResult, portable

MAX_RESULT_CHARS = 10_000_000  # A result is held in memory whole. More is refused, since part of a table misleads.
MAX_EVENT_BYTES = 8 * MAX_RESULT_CHARS  # On the wire a result is escaped, and often sent both as text and as JSON.
MAX_ERROR_CHARS = 1_000
START_SECONDS = 120  # npx and uvx download a server on its first start. Turns wait only `connect_timeout` of this.
TOOLS_CACHE_SECONDS = 300  # A server may change its tools while it runs.
NOT_RUN = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)
NOT_ANSWERING = "is not answering"

log = structlog.get_logger()


class Connection:
    """The connection lives in its own task, so cancelling a turn does not close it.

    While the server is down, that task reconnects with back-off and callers fail at once.
    """

    def __init__(self, name: str, declared: Declaration, hidden: Sequence[str]) -> None:
        logging.getLogger("mcp").setLevel(logging.CRITICAL)  # The SDK logs what it cannot parse, data and all.
        self._name, self._declared, self._secrets = name, declared, hidden
        self._client: Client | None = None
        self._problem: str | None = None
        self._state_known = asyncio.Event()  # Set when there is a client or a problem.
        self._tools: Sequence[RemoteTool] = ()
        self._listed_at = -math.inf
        self._calls = 0
        self._task: asyncio.Task[None] | None = None
        self._lifetime, self._session = anyio.CancelScope(), anyio.CancelScope()

    async def tools(self) -> Sequence[RemoteTool]:
        await (
            self._health_checked() if time.monotonic() - self._listed_at > TOOLS_CACHE_SECONDS else self._connected()
        )
        return self._tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> ToolResult:
        client = await self._health_checked()
        label = f"{self._name}.{tool}"
        self._calls += 1
        try:
            async with asyncio.timeout(self._declared.timeout):
                result = await client.call_tool(tool, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code in NOT_RUN:
                raise ToolError(f"{label} refused the call: {self._redact(error.message)}") from None
            self._listed_at = -math.inf  # So that the next turn checks on the server.
            raise OutcomeUnknown(
                f"The MCP server {self._name} {self._describe_failure(error)}. {label} may or may not have run, "
                "and was not repeated. Check before asking for it again."
            ) from None
        finally:
            self._calls -= 1
        given = results.read(result)
        if result.is_error:
            raise ToolError(f"{label} failed: {self._redact(given.text)}")
        if len(given.text) + sum(len(file.data) for file in given.files) > MAX_RESULT_CHARS:
            raise ToolError(f"{label} ran, but its result is over {MAX_RESULT_CHARS:,} characters. Ask for less.")
        return given

    async def close(self) -> None:
        self._lifetime.cancel()  # Unlike Task.cancel, this lets the SDK finish stopping the server's process.
        if self._task:
            await asyncio.shield(self._task)

    async def _connected(self) -> Client:
        if self._task is None:
            self._task = asyncio.create_task(self._stay_connected(), context=contextvars.Context())
        if not self._state_known.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(self._declared.connect_timeout):
                    await self._state_known.wait()
        if self._client is None:
            self._set_state(None, self._problem or NOT_ANSWERING)
            raise ServerError(f"The MCP server {self._name} {self._problem}.")
        return self._client

    async def _health_checked(self) -> Client:
        """Check the server first. If it died while idle, a call to it would have an unknown outcome."""
        was_up = self._client is not None
        client = await self._connected()
        if not was_up or self._calls:  # A server that does one thing at a time would seem hung while it is busy.
            return client
        try:
            async with asyncio.timeout(self._declared.connect_timeout):
                await self._list(client)
        except Exception as error:
            if client is self._client and not (isinstance(error, TimeoutError) and self._calls):
                self._set_state(None, NOT_ANSWERING if isinstance(error, TimeoutError) else None)
                self._session.cancel()
        return await self._connected()

    def _set_state(self, client: Client | None, problem: str | None) -> None:
        if problem and problem != self._problem:
            log.warning("MCP server is down", server=self._name, problem=problem)
        self._client, self._problem = client, problem
        if client or problem:
            self._state_known.set()
        else:
            self._state_known.clear()

    async def _stay_connected(self) -> None:
        failures = 0
        with self._lifetime:
            while True:
                self._session = anyio.move_on_after(max(START_SECONDS, self._declared.connect_timeout))
                statuses: set[int] = set()
                try:
                    with self._session:
                        async with self._open(statuses) as client:
                            await self._list(client)
                            self._session.deadline, failures = math.inf, 0
                            self._set_state(client, None)
                            await anyio.sleep_forever()
                except Exception as error:
                    log.debug("MCP connection failed", server=self._name, error=self._redact(repr(error)))
                    self._set_state(None, self._diagnose(error, statuses))
                    failures += 1
                    await anyio.sleep(backoff(failures))
                await anyio.lowlevel.checkpoint()
        self._set_state(None, None)

    @asynccontextmanager
    async def _open(self, statuses: set[int]) -> AsyncIterator[Client]:
        async def record_status(response: httpx2.Response) -> None:
            statuses.add(response.status_code)  # The SDK's errors do not give it.

        declared = self._declared
        async with AsyncExitStack() as stack:
            if declared.url:
                timeout = httpx2.Timeout(None, connect=declared.connect_timeout)
                http = httpx2.AsyncClient(
                    headers=declared.headers, timeout=timeout, event_hooks={"response": [record_status]}
                )
                transport = streamable_http_client(
                    declared.url,
                    http_client=await stack.enter_async_context(http),
                    max_sse_event_size=MAX_EVENT_BYTES,
                    keep_open_on_network_error=True,
                )
            else:
                # What a server prints can hold its secrets and people's data, which our logs must not.
                transport = stdio_client(_launch(declared), errlog=asyncio.subprocess.DEVNULL)  # type: ignore[arg-type]
            yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _list(self, client: Client) -> None:
        page = await client.list_tools()
        found = list(page.tools)
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            found += page.tools
        safe = self._declared.safe
        self._tools = tuple(
            RemoteTool(self._name, tool.name, tool.description or "", portable(tool.input_schema), tool.name in safe)
            for tool in found
        )
        self._listed_at = time.monotonic()

    def _diagnose(self, error: Exception, statuses: set[int]) -> str:
        if isinstance(error, ServerError):
            return str(error)
        if self._declared.command:
            return "stopped as it started. The operator can run its `command` by hand, with only its `env`, to see why"
        if statuses & {401, 403}:
            return "refused the credentials. The operator should check its `headers`"
        if statuses:
            return f"did not answer as an MCP server (HTTP {max(statuses)}). The operator should check its `url`"
        return "could not be reached. The operator should check its `url`, and that it is running"

    def _describe_failure(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"gave no result within {self._declared.timeout:g} seconds"
        if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError):
            return f"failed during the call ({self._redact(error.message)})"
        return "was lost during the call"

    def _redact(self, text: str) -> str:
        for value in self._secrets:
            text = text.replace(value, "[hidden]")
        return text[:MAX_ERROR_CHARS]


def _launch(declared: Declaration) -> StdioServerParameters:
    """The server's process, with the declared variables and PATH, without which `npx` cannot find `node`."""
    if not Path(declared.cwd).is_dir():
        raise ServerError("cannot start, because its `cwd` is not a folder")
    command = str(Path(declared.cwd) / Path(declared.command).expanduser()) if os.sep in declared.command else None
    program = shutil.which(command or declared.command, path=declared.env.get("PATH"))
    if program is None:
        raise ServerError("cannot start, because its `command` was not found. It takes one program; the rest is `args`")
    # The SDK adds HOME, USER and others, with no way to decline them, so `env` takes them away again.
    unset = [f"-u{name}" for name in DEFAULT_INHERITED_ENV_VARS if name != "PATH" and name not in declared.env]
    args = [*unset, str(Path(program).absolute()), *declared.args]
    return StdioServerParameters(command="/usr/bin/env", args=args, env=declared.env, cwd=declared.cwd)
