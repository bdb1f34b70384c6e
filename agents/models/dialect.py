"""How to ask a model, and the history as it will take it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.messages.tool import tool_call

from agents.text import encodable

Json = dict[str, Any]

# The key in `additional_kwargs` of what a provider added to its message, such as reasoning or signatures. It holds
# `model`, `message` (fields of the message), `calls` (fields by call id), `reasoning` (Responses API items) and, from
# a native provider, `content` (its blocks, in order).
EXTRAS = "extra_fields"
ABOUT_IMAGES = re.compile(r"image|multi-?modal|\bvision")
ABOUT_EFFORT = re.compile(r"effort|think(ing)?.(level|value)|support thinking|adaptive thinking")
ABOUT_TIER = re.compile(r"service.?tier")
WANTS_REASONING = re.compile(r"missing .?reasoning_content|reasoning_content.{0,40}(must be passed|is missing)")
IMAGE_NOTE = "[An image was attached here, but you cannot see it. Say so if it matters to the question.]"
MAX_BROKEN_CHARS = 2_000  # Enough of a call's broken arguments for the model to see its mistake.


@dataclass(frozen=True)
class Dialect:
    """What an endpoint will not take is learnt from its refusals."""

    api: Literal["chat", "responses", "native"]
    effort: str | None = None
    tier: str | None = None
    images: bool = True
    counts_usage: bool = True
    extras: bool = True
    needs_reasoning: bool = False  # DeepSeek wants `reasoning_content` even on replies that came without any.

    def after(self, complaint: str, messages: Sequence[BaseMessage]) -> "Dialect | None":
        """The dialect that may satisfy an endpoint that made this complaint, if there is one."""
        if self.images and ABOUT_IMAGES.search(complaint) and any(map(count_images, messages)):
            return replace(self, images=False)
        if self.tier and ABOUT_TIER.search(complaint):
            return replace(self, tier=None)
        if self.api == "chat" and "v1/responses" in complaint:  # OpenAI's newer models, as on Azure.
            without_reasoning = not self.effort and "reasoning_effort" in complaint
            return replace(self, effort="none") if without_reasoning else replace(self, api="responses")
        if self.effort and ABOUT_EFFORT.search(complaint):
            return replace(self, effort=None)
        if self.api == "native" and self.extras and "signature" in complaint:
            return replace(self, extras=False)
        if self.api != "chat":
            return None
        if self.counts_usage and "stream_options" in complaint:
            return replace(self, counts_usage=False)
        if not self.needs_reasoning and WANTS_REASONING.search(complaint):
            return replace(self, needs_reasoning=True)
        fields = (field for m in messages for field in m.additional_kwargs.get(EXTRAS, {}).get("message", ()))
        if self.extras and any(field.lower() in complaint for field in fields):
            return replace(self, extras=False)
        return None

    @property
    def lasting(self) -> "Dialect":
        """For later calls. It may have been one image or one signature that was refused."""
        return replace(self, images=True, extras=self.extras or self.api == "native")

    def adapt(self, message: BaseMessage, model: str) -> BaseMessage:
        """The message as this model takes it."""
        changes: Json = {}
        if message.name:
            changes["name"] = safe_name(message.name)
        if not self.images and count_images(message):
            changes["content"] = f"{message.text}\n\n{IMAGE_NOTE}"
        if isinstance(message, AIMessage):
            changes |= self._reply(message, model)
        if self.api == "native":  # The other two mend this as they write the request.
            changes |= encodable({"content": changes.get("content", message.content)})
        return message.model_copy(update=changes) if changes else message

    def _reply(self, message: AIMessage, model: str) -> Json:
        extras = message.additional_kwargs.get(EXTRAS, {})
        extras = extras if self.extras and extras.get("model") == model else {}
        fields = ({"reasoning_content": ""} if self.needs_reasoning else {}) | extras.get("message", {})
        changes: Json = {"additional_kwargs": {EXTRAS: extras | {"message": fields}}}
        if message.invalid_tool_calls:  # Local servers parse the calls in a history, and refuse broken ones.
            quoted = [
                tool_call(name=c["name"] or "", args={"invalid": (c["args"] or "")[:MAX_BROKEN_CHARS]}, id=c["id"])
                for c in message.invalid_tool_calls
            ]
            changes |= {"tool_calls": message.tool_calls + quoted, "invalid_tool_calls": []}
        if self.api == "native":
            changes |= {"additional_kwargs": fields, "content": extras.get("content") or message.content}
        elif self.api == "responses" and (message.text or message.tool_calls or message.invalid_tool_calls):
            text = {"type": "text", "text": str(message.text), "phase": fields.get("phase")}
            changes["content"] = [*extras.get("reasoning", ()), *([text] if message.text else [])]
        return changes


def count_images(message: BaseMessage) -> int:
    blocks = () if isinstance(message.content, str) else message.content
    return sum(isinstance(block, dict) and block.get("type") in ("image", "image_url") for block in blocks)


def safe_name(name: str) -> str:
    """A name that no service refuses when it comes back in the history."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"
