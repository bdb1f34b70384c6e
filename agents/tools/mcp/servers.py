"""The declared servers. Nothing is started or imported until a team needs one."""

import asyncio
from collections.abc import Collection, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.tools.mcp.config import Config, read_config
from agents.tools.mcp.remote import RemoteTool, ServerError, ToolResult

if TYPE_CHECKING:
    from agents.tools.mcp.connection import Connection


class Servers:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._connections: dict[str, Connection] = {}

    @classmethod
    def load(cls, path: Path) -> "Servers":
        """No file means no servers. `${NAME}` in it is looked up in the environment."""
        return cls(read_config(path))

    @property
    def names(self) -> Collection[str]:
        return self._config.servers.keys()

    async def tools(self, server: str) -> Sequence[RemoteTool]:
        """Raises `ServerError`, at once if the server is already known to be down."""
        return await (await self._connection(server)).tools()

    async def call(self, tool: RemoteTool, arguments: dict[str, Any]) -> ToolResult:
        """The call is sent once at most."""
        return await (await self._connection(tool.server)).call(tool.name, arguments)

    async def close(self) -> None:
        connections, self._connections = self._connections, {}
        await asyncio.gather(*(connection.close() for connection in connections.values()))

    async def _connection(self, name: str) -> "Connection":
        if name not in self.names:
            raise ServerError(f"No MCP server is named {name}. The operator declares them in THREADCREW_MCP_FILE.")
        if name not in self._connections:
            try:
                await asyncio.to_thread(import_module, "mcp")  # It takes about a second.
            except ImportError:
                raise ServerError(
                    f"The MCP server {name} needs the mcp extra. Install it with: pip install '.[mcp]'"
                ) from None
            from agents.tools.mcp.connection import Connection

            self._connections.setdefault(name, Connection(name, self._config.servers[name], self._config.hidden))
        return self._connections[name]
