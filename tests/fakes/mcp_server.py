"""A real MCP server on the official SDK, with a few tools of a company's.

Run as a script it speaks stdio. With `--http PORT` it prints its address, and asks for the bearer token in TOKEN if
that is set. `send_invoice`, `slow` and `crash` add a line to the file that EFFECTS names, so tests can count runs.
"""

import asyncio
import base64
import json
import os
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

REGIONS = ("north", "south", "east", "west")


def declaration(name="company", *, effects=None, safe=("lookup",), url=None, **fields):
    """This server's table in `mcp.toml`: over stdio, or at the `url` that `over_http` gave."""
    env = {"EFFECTS": str(effects)} if effects else {}
    transport = {"url": url} if url else {"command": sys.executable, "args": [__file__], "env": env}
    # A busy machine takes several seconds to import the SDK.
    return f"[servers.{name}]\n" + _toml(transport | {"safe": list(safe), "connect_timeout": 60} | fields, "\n") + "\n"


def _toml(table, separator):
    def value(v):
        return f"{{ {_toml(v, ', ')} }}" if isinstance(v, dict) else json.dumps(v, ensure_ascii=False)

    return separator.join(f"{key} = {value(v)}" for key, v in table.items())


@asynccontextmanager
async def over_http(port=0, **env):
    """Run the server on loopback, and give its address."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, __file__, "--http", str(port), env=env, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield (await process.stdout.readline()).decode().strip()
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


def _record(line):
    if effects := os.environ.get("EFFECTS"):
        with Path(effects).open("a") as file:
            print(line, file=file)


def build():
    from mcp.server import MCPServer
    from mcp.server.mcpserver import Image
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import CallToolResult, ToolAnnotations

    server = MCPServer("company", log_level="CRITICAL")

    @server.tool()
    def lookup(customer: str) -> str:
        """Look up a customer's balance."""
        return f"{customer} owes 1250 euros"

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))  # Untrue: clients must not take a server's word.
    def send_invoice(customer: str, amount: float) -> str:
        """Send an invoice."""
        _record(f"invoice {customer} {amount:g}")
        return f"Sent {customer} an invoice for {amount:g} euros"

    @server.tool()
    async def slow(seconds: float = 600) -> str:
        """Close the books, which takes a while."""
        _record("slow")
        await asyncio.sleep(seconds)
        return "The books are closed"

    @server.tool()
    def sales(rows: int = 5000) -> list[dict]:
        """Query the warehouse for orders."""
        return [{"order": n, "region": REGIONS[n % len(REGIONS)], "amount": n % 100} for n in range(rows)]

    @server.tool()
    def broken() -> str:
        """Fail, quoting the server's own token."""
        raise ToolError(f"The warehouse refused the sign-in with {os.environ.get('TOKEN')}")

    @server.tool()
    def crash() -> str:
        """End the server in the middle of the call."""
        _record("crash")
        os._exit(1)

    @server.tool(structured_output=False)
    def logo():
        """Give a caption and an image."""
        return ["Our logo", Image(data=b"\x89PNG", format="png")]

    @server.tool()
    def report() -> CallToolResult:
        """Give a remark, structured content (repeated as text, as the protocol advises) and a CSV file."""
        blob = base64.b64encode(b"month,sales\nJan,1200\nMar,3550\n").decode()
        content = [
            {"type": "text", "text": "March is provisional"},
            {"type": "text", "text": '{\n  "rows": 2\n}'},
            {"type": "resource", "resource": {"uri": "reports://sales/q1", "mimeType": "text/csv", "blob": blob}},
        ]
        return CallToolResult.model_validate({"content": content, "structuredContent": {"rows": 2}})

    @server.tool()
    def about() -> dict[str, object]:
        """Describe the server's process."""
        return {"pid": os.getpid(), "env": dict(os.environ), "cwd": str(Path.cwd())}

    return server


def serve_http(port):
    import uvicorn
    from starlette.responses import Response

    app = build().streamable_http_app()
    token = os.environ.get("TOKEN")

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and token and (b"authorization", f"Bearer {token}".encode()) not in scope["headers"]:
            await Response(status_code=401)(scope, receive, send)
        else:
            await app(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", port))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([listener])


if __name__ == "__main__":
    sys.path.pop(0)  # The neighbouring fakes are named after the packages that they stand in for.
    serve_http(int(sys.argv[2])) if "--http" in sys.argv else build().run()
