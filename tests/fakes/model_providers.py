"""Anthropic, Google and Ollama on loopback, each answered by the same scripts as `FakeModel`.

The shapes and error texts follow each service's reference, its SDK's fixtures and responses that users have published.
Each service refuses a history that lacks what it said must come back.
"""

import base64
import json
import math
from dataclasses import replace

from aiohttp import web

from tests.fakes.model import FakeModel
from tests.fakes.model_replies import ChatReply, Reply
from tests.fakes.model_requests import CHARS_PER_TOKEN, Rejection, read_request

THOUGHT = "A tool will know."
THOUGHT_TOKENS = 38
SIGNATURE = base64.b64encode(b"signed by the service").decode()


def _pieces(text):
    return [text[at : at + CHARS_PER_TOKEN] for at in range(0, len(text), CHARS_PER_TOKEN)]


def _sse(data, name=None):
    return f"{f'event: {name}{chr(10)}' if name else ''}data: {json.dumps(data)}\n\n"


def _call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def _request(api, model, messages, functions, raw):
    """Checked and counted as the same request to Chat Completions would be."""
    body = {"model": model, "messages": messages, "tools": [{"function": each} for each in functions] or None}
    return replace(read_request("chat", body), api=api, raw=raw)


class FakeAnthropic(FakeModel):
    """It takes calls from OpenAI's SDK too, but refuses that SDK's key for the list of models."""

    NAME = "claude-sonnet-5-6"
    KINDS = {401: "authentication", 404: "not_found", 429: "rate_limit", 500: "api", 529: "overloaded"}
    ERROR_EVENT = _sse({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}, "error")

    def __init__(self, *brain):
        super().__init__(*brain)
        self.key, self.models = "sk-ant-fake-key", [self.NAME, "claude-haiku-4-5-20251001"]

    @property
    def env(self):
        model = f"anthropic:{self.NAME}"
        return {"ANTHROPIC_API_KEY": self.key, "ANTHROPIC_BASE_URL": self.origin, "THREADCREW_MODEL": model}

    def routes(self):
        yield web.get("/v1/models", self._list)
        yield web.post("/v1/messages", self._serve)
        yield web.post("/v1/chat/completions", self._serve)

    def _listing(self):
        models = [{"type": "model", "id": name, "created_at": "2026-01-01T00:00:00Z"} for name in self.models]
        return {"data": models, "has_more": False}

    def _given_key(self, http):
        takes_bearer = "completions" in http.path or "anthropic-version" in http.headers
        return http.headers.get("x-api-key") or (takes_bearer and super()._given_key(http))

    def _unknown(self, model):
        return Rejection(f"model: {model}", status=404)

    def _error_body(self, rejection):
        message = "invalid x-api-key" if rejection.status == 401 else str(rejection)
        kind = f"{self.KINDS.get(rejection.status, 'invalid_request')}_error"
        return {"type": "error", "error": {"type": kind, "message": message}}

    def _read(self, http, body):
        if "completions" in http.path:
            return super()._read(http, body)
        if "effort" in body.get("output_config", {}) and "haiku-4" in body["model"]:
            raise Rejection("This model does not support the effort parameter.")
        if body.get("service_tier", "auto") not in ("auto", "standard_only"):
            raise Rejection("service_tier: Input should be 'auto' or 'standard_only'")
        messages = [{"role": "system", "content": body["system"]}] if body.get("system") else []
        for message in body["messages"]:
            messages += self._as_chat(message["role"], message["content"])
        functions = [{"name": tool["name"], "parameters": tool["input_schema"]} for tool in body.get("tools", ())]
        return _request("anthropic", body["model"], messages, functions, body)

    def _as_chat(self, role, blocks):
        blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
        if any(block.get("text") == "" or "index" in block for block in blocks):
            raise Rejection("messages: text content blocks must be non-empty, and extra inputs are not permitted")
        calls = [_call(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"]
        if calls and blocks[0] != {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}:
            raise Rejection("`thinking` blocks in the latest assistant message cannot be modified.")
        results = [b for b in blocks if b["type"] == "tool_result"]
        yield from ({"role": "tool", "tool_call_id": b["tool_use_id"], "content": b["content"]} for b in results)
        parts = [b if b["type"] == "text" else {"type": "image_url"} for b in blocks if b["type"] in ("text", "image")]
        if parts or calls:
            yield {"role": role, "content": parts, "tool_calls": calls}

    def _reply(self, request, say):
        return (ChatReply if request.api == "chat" else AnthropicReply)(request, say, True)


class AnthropicReply(Reply):
    def events(self):
        read, written = self.say.cached_tokens, self.say.cache_write_tokens
        usage = {
            "input_tokens": self.request.input_tokens - read - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
            "output_tokens": 1,
        }
        message = {"id": f"msg_{self.id}", "type": "message", "role": "assistant", "model": self.request.model}
        yield self._event("message_start", message=message | {"content": [], "stop_reason": None, "usage": usage}), 0
        for index, (block, deltas) in enumerate(self._blocks()):
            yield self._event("content_block_start", index=index, content_block=block), 0
            yield self._event("ping"), 0
            for delta in deltas:
                yield self._event("content_block_delta", index=index, delta=delta), int(index > 0)
            yield self._event("content_block_stop", index=index), 0
        ends = {"length": "max_tokens", "content_filter": "refusal", None: "tool_use" if self.calls else "end_turn"}
        delta = {"stop_reason": ends[self.say.finish], "stop_sequence": None}
        yield self._event("message_delta", delta=delta, usage=usage | {"output_tokens": self.tokens}), 0
        yield self._event("message_stop"), 0

    def _blocks(self):
        thoughts = [{"type": "thinking_delta", "thinking": text} for text in _pieces(THOUGHT)]
        signed = [*thoughts, {"type": "signature_delta", "signature": SIGNATURE}]
        yield {"type": "thinking", "thinking": "", "signature": ""}, signed
        if self.say.text:
            yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": t} for t in _pieces(self.say.text)]
        for call_id, name, arguments in self.calls:
            parts = [{"type": "input_json_delta", "partial_json": text} for text in ("", *_pieces(arguments))]
            yield {"type": "tool_use", "id": call_id, "name": name, "input": {}}, parts

    def _event(self, kind, **fields):
        return _sse({"type": kind, **fields}, kind)


class FakeGoogle(FakeModel):
    NAME = "gemini-3.8-flash"
    STATUSES = {404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED", 500: "INTERNAL"}
    ERROR_EVENT = _sse({"error": {"code": 500, "message": "Internal error encountered.", "status": "INTERNAL"}})

    def __init__(self, *brain):
        super().__init__(*brain)
        self.key, self.models = "AIza-fake-key", [self.NAME]

    @property
    def env(self):
        model = f"google:{self.NAME}"
        return {"GOOGLE_API_KEY": self.key, "GOOGLE_GEMINI_BASE_URL": self.origin, "THREADCREW_MODEL": model}

    def routes(self):
        yield web.get("/v1beta/models", self._list)
        yield web.post("/v1beta/models/{model}:streamGenerateContent", self._serve)

    def _listing(self):
        models = [{"name": f"models/{name}", "supportedGenerationMethods": ["generateContent"]} for name in self.models]
        return {"models": [*models, {"name": "models/aqa", "supportedGenerationMethods": ["generateAnswer"]}]}

    def _given_key(self, http):
        return http.headers.get("x-goog-api-key")

    def _unknown(self, model):
        return Rejection(f"models/{model} is not found for API version v1beta.", status=404)

    def _error(self, rejection):
        """A bad key is HTTP 400. A wait is in the body alone, and a limit per minute reads like a spent quota."""
        error = {"code": rejection.status, "message": str(rejection)}
        if rejection.status == 401:
            error = {"code": 400, "message": "API key not valid. Please pass a valid API key."}
        elif rejection.status == 429:
            period, wait = "Day" if rejection.code == "insufficient_quota" else "Minute", self._wait(rejection)
            error["message"] = (
                f"You exceeded your current quota, please check your plan and billing details. Please retry in {wait}s."
            )
            error["details"] = [
                {"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel-FreeTier"}]},
                {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{math.floor(wait)}s"},
            ]
        error["status"] = self.STATUSES.get(error["code"], "INVALID_ARGUMENT")
        return web.json_response({"error": error}, status=error["code"])

    def _read(self, http, body):
        system = body.get("systemInstruction", {}).get("parts", ())
        messages, open_calls = [{"role": "system", "content": part["text"]} for part in system], []
        for number, content in enumerate(body["contents"]):
            parts = content["parts"]
            called = [part for part in parts if "functionCall" in part]
            if called and called[0].get("thoughtSignature") != SIGNATURE:
                raise Rejection("Function call is missing a thought_signature in functionCall parts.")
            functions = [part["functionCall"] for part in called]
            calls = [_call(f"{number}-{n}", f["name"], f.get("args", {})) for n, f in enumerate(functions)]
            open_calls += calls
            for result in (part["functionResponse"]["response"] for part in parts if "functionResponse" in part):
                text = result.get("output", json.dumps(result))
                messages.append({"role": "tool", "tool_call_id": open_calls.pop(0)["id"], "content": str(text)})
            said = [{"type": "text", "text": part["text"]} for part in parts if "text" in part]
            said += [{"type": "image_url"} for part in parts if "inlineData" in part]
            if said or calls:
                role = "assistant" if content["role"] == "model" else "user"
                messages.append({"role": role, "content": said, "tool_calls": calls})
        functions = [{"name": each["name"]} for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]
        return _request("google", http.match_info["model"], messages, functions, body | {"stream": True})

    def _reply(self, request, say):
        return GoogleReply(request, say, True)


class GoogleReply(Reply):
    """A call comes whole, and only the first has the signature. Each event has the usage so far."""

    def events(self):
        pieces = _pieces(self.say.text)
        for count, text in enumerate(pieces, 1):
            yield self._event({"text": text}, count), 1
        for number, (call_id, name, arguments) in enumerate(self.calls):
            part = {"functionCall": {"name": name, "args": json.loads(arguments), "id": call_id}}
            yield self._event(part | ({} if number else {"thoughtSignature": SIGNATURE}), self.tokens), 1
        ends = {"length": "MAX_TOKENS", "content_filter": "SAFETY", None: "STOP"}
        yield self._event({"text": ""}, self.tokens, finishReason=ends[self.say.finish]), 0

    def _event(self, part, written, **ending):
        usage = {
            "promptTokenCount": self.request.input_tokens,
            "cachedContentTokenCount": self.say.cached_tokens,
            "candidatesTokenCount": written,
            "thoughtsTokenCount": THOUGHT_TOKENS,
            "totalTokenCount": self.request.input_tokens + written + THOUGHT_TOKENS,
        }
        candidate = {"content": {"parts": [part], "role": "model"}, "index": 0, **ending}
        head = {"modelVersion": self.request.model, "responseId": self.id}
        return _sse({"candidates": [candidate], "usageMetadata": usage, **head})


class FakeOllama(FakeModel):
    """A prompt that is longer than the context is cut to fit, unless the request forbids that."""

    NAME = "llama3:8b"
    CONTENT_TYPE = "application/x-ndjson"
    ERROR_EVENT = '{"error": "an error was encountered while running the model"}\n'

    def __init__(self, *brain):
        super().__init__(*brain)
        self.key, self.models = None, [self.NAME, "qwen3:latest"]
        self.knows_truncate = True  # Older versions ignore it.

    @property
    def env(self):
        return {"OLLAMA_HOST": self.origin, "THREADCREW_MODEL": f"ollama:{self.NAME}"}

    def routes(self):
        yield web.get("/api/tags", self._list)
        yield web.post("/api/chat", self._serve)
        yield web.post("/v1/chat/completions", self._serve)

    def _listing(self):
        return {"models": [{"name": name, "model": name} for name in self.models]}

    def _unknown(self, model):
        return Rejection(f'model "{model}" not found, try pulling it first', status=404)

    def _error_body(self, rejection):
        return {"error": str(rejection)}

    def _read(self, http, body):
        request = super()._read(http, body) if "completions" in http.path else self._read_native(body)
        if request.input_tokens > (context := body.get("options", {}).get("num_ctx", 4096)):
            if self.knows_truncate and body.get("truncate") is False:
                raise Rejection("the input length exceeds the context length")
            request.input_tokens = context
        return request

    def _read_native(self, body):
        if body.get("think") and body["model"] == self.NAME:
            raise Rejection(f'"{self.NAME}" does not support thinking')
        messages, open_calls = [], []
        for number, message in enumerate(body["messages"]):
            functions = [call["function"] for call in message.get("tool_calls", ())]
            calls = [_call(f"{number}-{n}", f["name"], f["arguments"]) for n, f in enumerate(functions)]
            open_calls += calls
            answers = {"tool_call_id": open_calls.pop(0)["id"]} if message["role"] == "tool" else {}
            images = [{"type": "image_url"} for _ in message.get("images", ())]
            content = [{"type": "text", "text": message.get("content", "")}, *images]
            messages.append({"role": message["role"], "content": content, "tool_calls": calls, **answers})
        return _request("ollama", body["model"], messages, [tool["function"] for tool in body.get("tools", ())], body)

    def _reply(self, request, say):
        if request.api == "chat":
            return ChatReply(request, say, True, system_fingerprint="fp_ollama")
        return OllamaReply(request, say, True)


class OllamaReply(Reply):
    """The calls come whole and without ids, in one line."""

    def events(self):
        for text in _pieces(THOUGHT) if self.request.raw.get("think") else ():
            yield self._line({"thinking": text}), 0
        for text in _pieces(self.say.text):
            yield self._line({"content": text}), 1
        if self.calls:
            calls = [{"function": {"name": name, "arguments": json.loads(text)}} for _, name, text in self.calls]
            yield self._line({"tool_calls": calls}), 1
        counts = {"prompt_eval_count": self.request.input_tokens, "eval_count": self.tokens}
        yield self._line({}, done=True, done_reason=self.say.finish or "stop", **counts), 0

    def _line(self, message, **ending):
        head = {"model": self.request.model, "created_at": "2026-01-01T00:00:00Z"}
        return (
            json.dumps(head | {"message": {"role": "assistant", "content": ""} | message, "done": False} | ending)
            + "\n"
        )
