"""A tool's result as text and files."""

import base64
import json
import mimetypes
import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from mcp import types

from agents.files import NewFile
from agents.tools.mcp.remote import ToolResult

NAME_CHARS = 40  # Of a blob's name. Its tool's name goes before it, and file systems allow 255 bytes.


def read(result: types.CallToolResult) -> ToolResult:
    data = result.structured_content
    wrapped = isinstance(data, dict) and data.keys() == {"result"}  # How the SDKs wrap whatever is not an object.
    inner = data["result"] if isinstance(data, dict) and wrapped else data
    contents = [_content(block) for block in result.content]
    texts = [content for content in contents if isinstance(content, str)]
    files = _distinct(content for content in contents if isinstance(content, NewFile))
    if inner is None or (result.is_error and texts):
        return ToolResult(_parts("\n".join(texts)), files)
    structured = inner if isinstance(inner, str) else json.dumps(inner, ensure_ascii=False)
    return ToolResult(_parts("\n".join(_beyond(texts, data, inner)), structured), files)


def _parts(*texts: str) -> tuple[str, ...]:
    return tuple(filter(None, texts))


def _distinct(files: Iterable[NewFile]) -> tuple[NewFile, ...]:
    named: dict[str, NewFile] = {}
    for number, file in enumerate(files, 1):
        name = f"{number}~{file.name}" if file.name in named else file.name
        named[name] = NewFile(name, file.data)
    return tuple(named.values())


def _beyond(texts: Sequence[str], data: Any, inner: Any) -> list[str]:
    """Servers repeat structured content as text for older clients: whole, or a list's items one to a block."""
    repeats = {_canonical(value) for value in (data, inner, *(inner if isinstance(inner, list) else ()))}
    return [text for text in texts if _canonical(text) not in repeats and _canonical(_parsed(text)) not in repeats]


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _content(block: types.ContentBlock) -> str | NewFile:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            try:
                return NewFile(_name(str(resource.uri), resource.mime_type), base64.b64decode(resource.blob))
            except ValueError:
                return f"[{resource.uri} left out: it is not valid Base64]"
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
        case _:
            return f"[{block.type} left out: only text and files can be passed on]"


def _name(uri: str, media_type: str | None) -> str:
    parts = urlsplit(uri)
    last = PurePosixPath(unquote(parts.netloc + parts.path)).name
    name = re.sub(r"[^\w.-]", "_", last)[-NAME_CHARS:].strip(".") or "result"
    suffix = mimetypes.guess_extension((media_type or "").partition(";")[0].strip()) or ""
    return name if PurePosixPath(name).suffix else name + suffix
