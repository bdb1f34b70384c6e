"""Collects the chunks of a model's `astream` into a message. Adding them with `+` would repair cut tool arguments."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, ToolCallChunk, ToolMessage, merge_content
from langchain_core.messages.ai import UsageMetadata, add_usage

from agents.models.call import Call
from agents.models.dialect import EXTRAS, Json, count_images, safe_name
from agents.models.failures import Filtered, StreamCut
from agents.models.prices import Tokens
from agents.text import encodable, model_json

CHARS_PER_TOKEN = 4  # The usual rule of thumb, for servers that report no usage.
IMAGE_TOKENS = 1_000  # Roughly what a screenshot costs, for the same servers.
USAGE_SECONDS = 2  # How long a finished answer waits for its usage and for the stream's end.
MAX_REASONING_CHARS = 400_000  # Local models can reason in circles, and nobody sees it happen.
LENGTH_LIMITS = ("length", "max_output_tokens", "max_tokens", "model_length", "context_exceeded")
FILTERED = ("content_filter", "refusal")
UNFINISHED = (None, "error", "abort", "incomplete", "insufficient_system_resource")  # Finish reasons of a cut stream.


@dataclass
class _ToolCall:
    id: str | None
    name: str
    arguments: str = ""
    extras: Json = field(default_factory=dict)

    def parse(self) -> Json:
        """`args` for a tool call if they are a whole JSON object, else `args` and `error` for an invalid one."""
        try:
            arguments = model_json(self.arguments)
            if not isinstance(arguments, dict):
                raise ValueError("The arguments must be a JSON object.")
            json.dumps(arguments, ensure_ascii=False).encode()  # Refuses half an emoji.
        except (ValueError, RecursionError) as error:
            return {"args": self.arguments, "error": str(error)}
        return {"args": arguments}


class Collector:
    """One attempt's reply, up to `max_chars` of text and tool calls."""

    def __init__(self, request: Call, *, native: bool, adds_up_usage: bool) -> None:
        self.text = ""
        self.served_by: str | None = None  # The model behind an alias or an Azure deployment.
        self.tier: str | None = None  # The one that served it, which need not be the one that was asked for.
        self._request, self._max_chars = request, request.max_chars
        self._native, self._adds_up_usage = native, adds_up_usage
        self._chars = self._reasoning_chars = 0
        self._id: str | None = None
        self._finish: str | None = None
        self._usage: UsageMetadata | None = None
        self._from_ollama = False
        self._content: Any = []  # A native provider's blocks.
        self._text_index: int | None = None
        self._calls: list[_ToolCall] = []
        self._call_at: dict[int | None, _ToolCall] = {}
        self._extras: list[Json] = []
        self._reasoning: list[Json] = []

    @property
    def begun(self) -> bool:
        return self._id is not None

    @property
    def prompt_was_cut(self) -> bool:
        """Ollama drops what does not fit its context, and says nothing. No whole prompt has fewer tokens than words."""
        read = self._usage["input_tokens"] if self._usage and self._from_ollama else 0
        return bool(read) and read < sum(len(message.text.split()) for message in self._request.messages)

    @property
    def overran(self) -> bool:
        return self._full or self._finish in LENGTH_LIMITS

    @property
    def _full(self) -> bool:
        return self._chars > self._max_chars or self._reasoning_chars > MAX_REASONING_CHARS

    async def read(self, chunks: AsyncIterator[AIMessageChunk], silence: float) -> None:
        """Returns only if the model finished or wrote too much, and always closes the stream.

        One deadline catches stalls. `stream_chunk_timeout` costs a task for each chunk, and can swallow a cancellation.
        """
        now = asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(silence) as deadline, aclosing(chunks):  # type: ignore[type-var]
                async for chunk in chunks:
                    if self._full:
                        continue
                    self._add(chunk)
                    deadline.reschedule(now() + (0 if self._full else USAGE_SECONDS if self._finish else silence))
                    # Chunks that arrive together must not hold up other turns, or a stop. Google's SDK, though, hangs
                    # up only if it is cancelled while it reads, which is also why the deadline ends a reply too long.
                    if not self._native:
                        await asyncio.sleep(0)
        except Exception:
            if self._finish in UNFINISHED and not self._full:
                raise
        if self._finish in FILTERED:
            raise Filtered
        if self._finish in UNFINISHED and not self._full:
            raise StreamCut

    def message(self, model: str) -> AIMessage:
        """The reply, with its text as a plain string and every call under an id of its own."""
        taken = {message.tool_call_id for message in self._request.messages if isinstance(message, ToolMessage)}
        reply: Json = {"id": self._id, "content": self.text, "tool_calls": [], "invalid_tool_calls": []}
        for call in self._calls:
            if not call.id or call.id in taken:
                call.id = secrets.token_hex(5)[:9]  # Nine letters and digits: the one form that every service takes.
            taken.add(call.id)
            parsed = call.parse() if call.arguments.strip() or self.overran else {"args": {}}
            kind = "invalid_tool_calls" if "error" in parsed else "tool_calls"
            reply[kind].append({"id": call.id, "name": safe_name(call.name), **parsed})
        calls = {call.id: call.extras for call in self._calls if call.extras}
        extras = {"message": _join(self._extras or [{}]), "calls": calls, "reasoning": self._reasoning}
        if self._calls and self._content:  # Its signed thinking has to come back in its place among the calls.
            extras["content"] = self._content
        if any(extras.values()):
            reply["additional_kwargs"] = {EXTRAS: {"model": model, **extras}}
        return AIMessage(**encodable(reply))

    def tokens(self) -> Tokens:
        """As reported, or else estimated. Servers that do not count report 0."""
        usage: Json = dict(self._usage or {})
        sent, written = usage.get("input_tokens"), usage.get("output_tokens", 0)
        if not sent:
            chars = min(self._chars, self._max_chars) + self._reasoning_chars
            return Tokens(_prompt_tokens(self._request), written or -(-chars // CHARS_PER_TOKEN))
        written = max(written, usage["total_tokens"] - sent)  # Some count reasoning only in the total.
        return Tokens.of(sent, written, usage.get("input_token_details", {}))

    def _add(self, chunk: AIMessageChunk) -> None:
        self._id = chunk.id  # LangGraph streams a message again unless it has the id of its chunks.
        for block in [chunk.content] if isinstance(chunk.content, str) else chunk.content:
            self._add_block({"text": block} if isinstance(block, str) else block)
        if self._native:
            # `function_call` is Gemini's copy of the last tool call, in an older format.
            extras, call_extras = {k: v for k, v in chunk.additional_kwargs.items() if k != "function_call"}, []
            if isinstance(chunk.content, list) or (self._content and chunk.content):
                self._content = merge_content(self._content, chunk.content) if self._content else list(chunk.content)
        else:  # Taken off the chunk, since LangChain's own merge raises on fields that it cannot add up.
            extras, *call_extras = chunk.additional_kwargs.pop(EXTRAS, [{}])
        if extras:
            self._extras.append(extras)
            self._reasoning_chars += max(len(value) if isinstance(value, str) else 0 for value in extras.values())
        for part in chunk.tool_call_chunks:
            self._add_to_call(part).extras |= call_extras.pop(0) if call_extras else {}
        self._add_metadata(chunk.response_metadata)
        if (usage := chunk.usage_metadata) and (self._adds_up_usage or usage["total_tokens"]):
            self._usage = add_usage(self._usage, usage) if self._adds_up_usage else usage
        if self._chars or self._reasoning_chars:
            self._request.goes_on()

    def _add_metadata(self, metadata: Json) -> None:
        self.served_by = metadata.get("model_name") or self.served_by
        self.tier = metadata.get("service_tier") or self.tier
        if (metadata.get("prompt_feedback") or {}).get("block_reason"):
            self._finish = "content_filter"
        elif finish := metadata.get("finish_reason") or metadata.get("done_reason"):
            reason = (metadata.get("incomplete_details") or {}).get("reason")
            reason = metadata.get("normalized_finish_reason") if self._native else reason
            self._finish = reason if reason in ("error", *FILTERED, *LENGTH_LIMITS) else finish
            self._from_ollama = "done_reason" in metadata or metadata.get("system_fingerprint") == "fp_ollama"

    def _add_block(self, block: Json) -> None:
        if sealed := block.get("encrypted_content"):
            # Without its id, which the service would look for among items that it was told not to store.
            self._reasoning.append({"type": "reasoning", "summary": [], "encrypted_content": sealed})
        self._reasoning_chars += len(thought) if isinstance(thought := block.get("thinking"), str) else 0
        if phase := block.get("phase"):
            self._extras = [{"phase": phase}]
        if text := block.get("text") or block.get("refusal"):
            new_paragraph = self.text and not self._native and block.get("index") != self._text_index
            self._text_index = block.get("index")
            text = self._fit(f"\n\n{text}" if new_paragraph else text)
            self.text += text
            if text and self._request.on_text:
                self._request.on_text(text)

    def _add_to_call(self, part: ToolCallChunk) -> _ToolCall:
        name, arguments, call = part["name"] or "", part["args"] or "", self._call_at.get(part["index"])
        # Some servers give every call the same index, or none; others repeat the name in every part.
        may_be_next = call and name and (arguments or part["id"] != call.id) and call.arguments.rstrip().endswith("}")
        if call is None or (may_be_next and "error" not in call.parse()):
            call = self._call_at[part["index"]] = _ToolCall(part["id"], name)
            self._calls.append(call)
            self._fit(name or " ")  # So that endless empty calls reach the limit too.
        call.name = call.name or name
        call.arguments += self._fit(arguments)
        if arguments and self._request.on_call:
            self._request.on_call(call.name, call.arguments)
        return call

    def _fit(self, text: str) -> str:
        """Count `text`, and return the part of it that is within `max_chars`."""
        room = max(self._max_chars - self._chars, 0)
        self._chars += len(text)
        return text[:room]


def _prompt_tokens(request: Call) -> int:
    calls = [message.tool_calls for message in request.messages if isinstance(message, AIMessage)]
    chars = sum(len(m.text) for m in request.messages) + len(json.dumps([request.tools, calls], ensure_ascii=False))
    return -(-chars // CHARS_PER_TOKEN) + sum(map(count_images, request.messages)) * IMAGE_TOKENS


def _join(parts: list[Any]) -> Any:
    """One value from its streamed parts. A string that every part repeats is a label, and is kept once."""
    parts = [part for part in parts if type(part) is type(parts[-1])]
    if isinstance(parts[0], dict):
        keys = dict.fromkeys(chain.from_iterable(parts))
        return {key: _join([part[key] for part in parts if part.get(key) is not None] or [None]) for key in keys}
    if isinstance(parts[0], list):
        return [_join(list(same)) for _, same in groupby(chain.from_iterable(parts), _item_key)]
    return "".join(parts) if isinstance(parts[0], str) and len(set(parts)) > 1 else parts[-1]


def _item_key(item: Any) -> object:
    """Equal for the parts of one list item. An item without an index is whole."""
    indexed = isinstance(item, dict) and "index" in item
    return (item["index"], item.get("type"), item.get("id")) if indexed else object()
