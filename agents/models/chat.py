"""What is sent to a model: `ChatOpenAI`, and the history as its endpoint will take it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import tool_call
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI

Json = dict[str, Any]

# The key in `additional_kwargs` of what a provider added to its message, such as reasoning or signatures. It holds
# `model`, `message` (fields of the message), `calls` (fields by call id) and `reasoning` (Responses API items).
EXTRAS = "extra_fields"
STANDARD_FIELDS = ("role", "content", "refusal", "tool_calls", "index", "id", "type", "function")
ABOUT_IMAGES = re.compile(r"image|multi-?modal|\bvision")
IMAGE_NOTE = "[An image was attached here, but you cannot see it. Say so if it matters to the question.]"
MAX_BROKEN_CHARS = 2_000  # Enough of a call's broken arguments for the model to see its mistake.


class Chat(ChatOpenAI):
    """`ChatOpenAI` drops a provider's extra fields. Some providers refuse a history without them."""

    def _convert_chunk_to_generation_chunk(self, chunk: Json, *args: Any, **kwargs: Any) -> ChatGenerationChunk | None:
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice["delta"] = choice.get("delta") or {}  # A finish reason without a delta would be dropped.
        delta["content"] = delta.get("content") or delta.get("refusal")
        calls = delta.get("tool_calls") or ()
        for function in (call["function"] for call in calls):
            if isinstance(function.get("arguments"), dict):  # Some local servers send them parsed.
                function["arguments"] = json.dumps(function["arguments"])
        if generation := super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs):
            # The message's fields, then those of each tool call chunk.
            generation.message.additional_kwargs[EXTRAS] = [
                {key: value for key, value in part.items() if value is not None and key not in STANDARD_FIELDS}
                for part in (delta, *calls)
            ]
        return generation

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> Json:
        payload = super()._get_request_payload(input_, **kwargs)
        for message, sent in zip(input_, payload.get("messages", ()), strict=False):
            if extras := message.additional_kwargs.get(EXTRAS):
                sent |= extras["message"]
                for call in sent.get("tool_calls", ()):
                    call |= extras["calls"].get(call["id"], {})
        return encodable(payload)


@dataclass(frozen=True)
class Dialect:
    """How to ask a model. What an endpoint will not take is learnt from its refusals."""

    responses: bool
    images: bool = True
    counts_usage: bool = True
    reasons: bool = True
    extras: bool = True

    def after(self, complaint: str, messages: Sequence[BaseMessage]) -> "Dialect | None":
        """The dialect that may satisfy an endpoint that made this complaint, if there is one."""
        if self.images and ABOUT_IMAGES.search(complaint) and any(map(count_images, messages)):
            return replace(self, images=False)
        if self.responses:
            return None
        if self.counts_usage and "stream_options" in complaint:
            return replace(self, counts_usage=False)
        if self.reasons and "reasoning_effort" in complaint:
            return replace(self, reasons=False)
        if "reasoning_effort" in complaint or "v1/responses" in complaint:  # OpenAI's newer models, as on Azure.
            return replace(self, responses=True)
        fields = (field for m in messages for field in m.additional_kwargs.get(EXTRAS, {}).get("message", ()))
        if self.extras and any(field.lower() in complaint for field in fields):
            return replace(self, extras=False)
        return None

    def adapt(self, message: BaseMessage, model: str) -> BaseMessage:
        """The message as this model takes it."""
        changes: Json = {}
        extras = message.additional_kwargs.get(EXTRAS, {})
        if extras and not (self.extras and extras["model"] == model):
            extras = changes["additional_kwargs"] = {}
        if message.name:
            changes["name"] = safe_name(message.name)
        if not self.images and count_images(message):
            changes["content"] = f"{message.text}\n\n{IMAGE_NOTE}"
        if isinstance(message, AIMessage):
            if message.invalid_tool_calls:  # Local servers parse the calls in a history, and refuse broken ones.
                quoted = [
                    tool_call(name=c["name"] or "", args={"invalid": (c["args"] or "")[:MAX_BROKEN_CHARS]}, id=c["id"])
                    for c in message.invalid_tool_calls
                ]
                changes |= {"tool_calls": message.tool_calls + quoted, "invalid_tool_calls": []}
            if self.responses and (message.text or message.tool_calls or message.invalid_tool_calls):
                text = {"type": "text", "text": str(message.text), "phase": extras.get("message", {}).get("phase")}
                changes["content"] = [*extras.get("reasoning", ()), *([text] if message.text else [])]
        return message.model_copy(update=changes) if changes else message


def count_images(message: BaseMessage) -> int:
    blocks = () if isinstance(message.content, str) else message.content
    return sum(isinstance(block, dict) and block.get("type") in ("image", "image_url") for block in blocks)


def safe_name(name: str) -> str:
    """A name that no service refuses when it comes back in the history."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"


def encodable(data: Json) -> Json:
    """A copy with `?` for each lone surrogate (half an emoji), which can be neither sent nor stored."""
    return dict(json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")))
