"""Compatible endpoints that add fields to a reply, and refuse a history without them, in their own words."""

from dataclasses import replace

from tests.fakes.model import FakeModel
from tests.fakes.model_providers import SIGNATURE, THOUGHT
from tests.fakes.model_replies import ChatReply
from tests.fakes.model_requests import Rejection


def _with_calls(request):
    return [message for message in request.messages if message.get("tool_calls")]


class FakeOpenRouter(FakeModel):
    """As it serves Gemini."""

    DETAIL = {"format": "google-gemini-v1", "index": 0}
    SEALED = {"type": "reasoning.encrypted", "data": SIGNATURE, "id": "tool_1", **DETAIL}

    def _read(self, http, body):
        request = super()._read(http, body)
        if any(self.SEALED not in message.get("reasoning_details", ()) for message in _with_calls(request)):
            raise Rejection("Gemini models require OpenRouter reasoning details to be preserved in each request.")
        return request

    def _reply(self, request, say):
        thoughts = [
            {"reasoning": text, "reasoning_details": [{"type": "reasoning.text", "text": text, **self.DETAIL}]}
            for text in (THOUGHT[:6], THOUGHT[6:])
        ]
        deltas = [": OPENROUTER PROCESSING", *thoughts, {"reasoning": None, "reasoning_details": [self.SEALED]}]
        return ChatReply(request, replace(say, deltas=deltas), True)


class FakeDeepSeek(FakeModel):
    """In thinking mode, when the model had nothing to think about."""

    def _read(self, http, body):
        request = super()._read(http, body)
        if any("reasoning_content" not in message for message in _with_calls(request)):
            raise Rejection("The `reasoning_content` in the thinking mode must be passed back to the API.")
        return request

    def _reply(self, request, say):
        deltas = [": keep-alive", {"content": None, "reasoning_content": ""}]
        return ChatReply(request, replace(say, deltas=deltas), True)
