"""The Chat Completions stream that `ChatOpenAI` reads, as plain dicts in the shape that OpenAI gives them.

The SDK's typed client checks every request and builds an object for every token, which `ChatOpenAI` only turns back
into a dict. Tokens that arrive together are also passed on together, so that a busy process spends less on each.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from typing import Any

import httpx2
import openai

from agents.models.dialect import Json

MAX_EVENT_BYTES = 16 * 2**20  # Far more than a whole reply, so that a line without an end cannot fill the memory.


class Completions:
    """In the place of the SDK's `client.chat.completions`."""

    def __init__(self, client: openai.AsyncOpenAI) -> None:
        self._client = client

    async def create(self, **payload: Any) -> AbstractAsyncContextManager[AsyncIterator[Json]]:
        return self._stream(json.dumps(payload, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))

    @asynccontextmanager
    async def _stream(self, body: bytes) -> AsyncIterator[AsyncIterator[Json]]:
        response: Any = await self._client.post(
            "/chat/completions", cast_to=httpx2.Response, content=body, stream=True, stream_cls=openai.AsyncStream[Any]
        )
        async with aclosing(response), aclosing(_chunks(response)) as chunks:
            yield chunks


async def _chunks(response: httpx2.Response) -> AsyncGenerator[Json]:
    """Reads to the end of the body, so that the connection can be used again."""
    rest = b""
    async for received in response.aiter_bytes():
        *lines, rest = (rest + received).split(b"\n")
        if len(rest) > MAX_EVENT_BYTES:
            raise ValueError("The stream has an event without an end.")
        for chunk in joined(_events(lines)):
            if error := chunk.get("error"):
                raise openai.APIError("The stream reported an error.", response.request, body=error)
            yield chunk
    for chunk in joined(_events([rest])):
        yield chunk


def _events(lines: Iterable[bytes]) -> Iterator[Json]:
    for line in lines:
        if line.startswith(b"data:") and (data := line[5:].strip()) and data != b"[DONE]":
            yield _regular(json.loads(data))


def _regular(chunk: Json) -> Json:
    """With one choice, which has a delta without nulls. A finish reason without a delta would be dropped."""
    choice = (chunk.get("choices") or [{}])[0]
    delta = {key: value for key, value in (choice.get("delta") or {}).items() if value is not None}
    delta["role"], delta["content"] = "assistant", delta.get("content") or delta.pop("refusal", "")
    for call in delta.get("tool_calls", ()):
        call.setdefault("index", None)
        if isinstance(call.setdefault("function", {}).get("arguments"), dict):  # Some local servers send them parsed.
            call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
    return chunk | {"choices": [choice | {"delta": delta}]}


def joined(chunks: Iterable[Json]) -> Iterator[Json]:
    """Each chunk that only goes on with the text or the arguments of the one before is added to that one."""
    last = None
    try:
        for chunk in chunks:
            if last and _extend(last, chunk):
                continue
            if last:
                yield last
            last = chunk
    except Exception:  # What came before a malformed event may be a whole answer.
        yield from filter(None, [last])
        raise
    yield from filter(None, [last])


def _extend(last: Json, chunk: Json) -> bool:
    (before,), (choice,) = last["choices"], chunk["choices"]
    old, new = before["delta"], choice["delta"]
    if before.get("finish_reason") or chunk.get("error") or new.keys() - {"role", "content", "tool_calls"}:
        return False
    match old.get("tool_calls"), new.get("tool_calls"):
        case _, None | [] if isinstance(old["content"], str) and isinstance(new["content"], str):
            old["content"] += new["content"]
        case [call], [{"index": index, "function": {"arguments": str(more), **function}, **others}] if index == call[
            "index"
        ] and not (new["content"] or function or others):
            call["function"]["arguments"] = (call["function"].get("arguments") or "") + more
        case _:
            return False
    before["finish_reason"] = choice.get("finish_reason")
    last |= {key: value for key, value in chunk.items() if value and key != "choices"}
    return True
