"""A tool on a server, and the ways in which calling it can fail."""

from dataclasses import dataclass
from typing import Any

from agents.errors import CrewError
from agents.files import NewFile


class ServerError(CrewError):
    """A server cannot be used. Unless it is one of the subclasses, the tool did not run."""


class ToolError(ServerError):
    """The server is well, but the tool gave an error or too much. Other arguments may work."""


class OutcomeUnknown(ServerError):
    """The call was sent and no result came back, so it may have run."""


@dataclass(frozen=True)
class RemoteTool:
    server: str
    name: str
    description: str
    schema: dict[str, Any]
    safe: bool  # The operator lets it run without approval. What a server says of its own tools does not count.


@dataclass(frozen=True)
class ToolResult:
    parts: tuple[str, ...]  # The text, then any structured content as JSON. Apart, so that either can be a file.
    files: tuple[NewFile, ...] = ()  # Its blobs, under safe names that differ from each other.

    @property
    def text(self) -> str:
        return "\n".join(self.parts)


def portable(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema without the valid forms for which OpenAI refuses a whole request. The server still checks them."""

    def with_items(node: Any) -> Any:
        if isinstance(node, list):
            return [with_items(child) for child in node]
        if not isinstance(node, dict):
            return node
        return ({"items": {}} if node.get("type") == "array" else {}) | {k: with_items(v) for k, v in node.items()}

    combinators = ("oneOf", "anyOf", "allOf")
    branches = [branch for key in combinators for branch in schema.get(key, ()) if isinstance(branch, dict)]
    properties = {name: form for part in (*branches, schema) for name, form in part.get("properties", {}).items()}
    kept = {key: value for key, value in schema.items() if key not in (*combinators, "enum", "not")}
    return dict(with_items(kept | {"type": "object", "properties": properties}))
