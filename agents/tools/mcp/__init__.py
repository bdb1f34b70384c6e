"""The company's own tools, on the MCP servers that the operator declares."""

from agents.tools.mcp.remote import OutcomeUnknown, RemoteTool, ServerError, ToolError, ToolResult
from agents.tools.mcp.servers import Servers

__all__ = ["OutcomeUnknown", "RemoteTool", "ServerError", "Servers", "ToolError", "ToolResult"]
