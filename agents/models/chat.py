"""One request to a model: langchain-openai writes and traces it, and a `Reply` reads the stream."""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Any

import aiohttp
import httpx2
import openai
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.tool import tool_call
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_openai import ChatOpenAI

from agents.models.failures import filtered, wrong_address
from agents.models.replies import CHARS_PER_TOKEN, NOTES, Json, Reply, StreamError, safe_name

IMAGE_BLOCKS = ("image", "image_url")
ABOUT_IMAGES = re.compile(r"image|multi-?modal|\bvision")
IMAGE_NOTE = "[An image was attached here, but you cannot see it. Say so if it matters to the question.]"
IMAGE_TOKENS = 1_000  # Roughly what a screenshot costs, for servers that report no usage.
USAGE_SECONDS = 2  # How long a finished answer waits for its usage and for the stream's end.
MAX_BROKEN_CHARS = 2_000  # Enough of a call's broken arguments for the model to see its mistake.


@dataclass(frozen=True)
class Dialect:
    """How to ask a model. What an endpoint will not take is learnt from its refusals."""

    responses: bool
    images: bool = True
    counts_usage: bool = True
    reasons: bool = True

    def after(self, complaint: str, messages: Sequence[BaseMessage]) -> "Dialect | None":
        """The dialect that may satisfy an endpoint that made this complaint, if there is one."""
        if self.images and ABOUT_IMAGES.search(complaint) and any(map(_count_images, messages)):
            return replace(self, images=False)
        if self.responses:
            return None
        if self.counts_usage and "stream_options" in complaint:
            return replace(self, counts_usage=False)
        if self.reasons and "reasoning_effort" in complaint:
            return replace(self, reasons=False)
        if "reasoning_effort" in complaint or "v1/responses" in complaint:  # OpenAI's newer models, as on Azure.
            return replace(self, responses=True)
        return None


class Chat(ChatOpenAI):
    """`ChatOpenAI`, reading its stream as plain JSON.

    The stock reader builds several objects for every token, and completes cut-off tool arguments so that they parse.
    """

    def _get_invocation_params(self, stop: list[str] | None = None, **kwargs: Any) -> dict[str, Any]:
        """What a trace records of the request."""
        return super()._get_invocation_params(stop, tools=kwargs["tools"])

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **kwargs: Any) -> ChatResult:
        reply: Reply = kwargs["reply"]
        dialect: Dialect = kwargs["dialect"]
        await self._read(self._request(messages, kwargs["tools"], dialect), reply, kwargs["silence"])
        if reply.finish == "content_filter":
            raise filtered()
        message = reply.message(self.model_name, [m.tool_call_id for m in messages if isinstance(m, ToolMessage)])
        reply.usage = reply.usage or (_estimate(messages, kwargs["tools"]), reply.estimated_tokens, 0)
        sent, written, cached = reply.usage
        message.usage_metadata = {
            "input_tokens": sent,
            "output_tokens": written,
            "total_tokens": sent + written,
            "input_token_details": {"cache_read": cached},
        }
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _request(self, messages: Sequence[BaseMessage], tools: Sequence[Json], dialect: Dialect) -> Json:
        options: Json = {"stream": True, "tools": tools} if tools else {"stream": True}
        history = [self._prepare(message, dialect) for message in messages]
        if dialect.responses:
            return self._get_request_payload(history, store=False, **options)
        if dialect.counts_usage:
            options["stream_options"] = {"include_usage": True}
        if not dialect.reasons:
            options["reasoning_effort"] = "none"
        request = self._get_request_payload(history, **options)
        for message, sent in zip(messages, request["messages"], strict=True):
            notes = self._notes(message)
            if "reasoning_content" in notes:
                sent["reasoning_content"] = notes["reasoning_content"]
            for call in sent.get("tool_calls", ()):
                if extra := notes.get("extra_content", {}).get(call["id"]):
                    call["extra_content"] = extra
        return request

    def _notes(self, message: BaseMessage) -> Json:
        notes: Json = message.additional_kwargs.get(NOTES, {})
        return notes if notes.get("model") == self.model_name else {}

    def _prepare(self, message: BaseMessage, dialect: Dialect) -> BaseMessage:
        changes: Json = {}
        if message.name:
            changes["name"] = safe_name(message.name)
        if not dialect.images and _count_images(message):
            changes["content"] = f"{message.text}\n\n{IMAGE_NOTE}"
        if isinstance(message, AIMessage):
            if message.invalid_tool_calls:  # Local servers parse the calls in a history, and refuse broken ones.
                quoted = [
                    tool_call(name=c["name"] or "", args={"invalid": (c["args"] or "")[:MAX_BROKEN_CHARS]}, id=c["id"])
                    for c in message.invalid_tool_calls
                ]
                changes |= {"tool_calls": message.tool_calls + quoted, "invalid_tool_calls": []}
            if dialect.responses and (message.text or message.tool_calls or message.invalid_tool_calls):
                notes = self._notes(message)
                text = (
                    [{"type": "text", "text": str(message.text), "phase": notes.get("phase")}] if message.text else []
                )
                changes["content"] = [*notes.get("reasoning", ()), *text]
        return message.model_copy(update=changes) if changes else message

    async def _read(self, request: Json, reply: Reply, silence: float) -> None:
        """Fill `reply`. Returns only if the model finished or the reply is full, and always hangs up."""
        path = "/responses" if self.use_responses_api else "/chat/completions"
        # Half an emoji anywhere in a thread would make the SDK's own encoding fail on every later call.
        body = json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        now = asyncio.get_running_loop().time
        try:
            async with asyncio.timeout(silence) as deadline:
                stream = await self.root_async_client.post(
                    path, content=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
                )
                async with stream, aclosing(stream.response.aiter_bytes()) as arriving:
                    if "html" in stream.response.headers.get("content-type", ""):
                        raise wrong_address()
                    async for data in arriving:
                        if reply.feed(data):
                            deadline.reschedule(now() + (USAGE_SECONDS if reply.finish else silence))
                        if reply.full:
                            return
        except TimeoutError:
            if not reply.finish:
                raise
        except (httpx2.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError):
            pass  # The connection broke. That matters only if the model had not finished.
        if not reply.finish:
            raise StreamError


def _count_images(message: BaseMessage) -> int:
    blocks = () if isinstance(message.content, str) else message.content
    return sum(isinstance(block, dict) and block.get("type") in IMAGE_BLOCKS for block in blocks)


def _estimate(messages: Sequence[BaseMessage], tools: Sequence[Json]) -> int:
    calls = [message.tool_calls for message in messages if isinstance(message, AIMessage)]
    chars = sum(len(message.text) for message in messages) + len(json.dumps([tools, calls], ensure_ascii=False))
    return -(-chars // CHARS_PER_TOKEN) + IMAGE_TOKENS * sum(map(_count_images, messages))
