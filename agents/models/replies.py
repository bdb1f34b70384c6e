"""A reply, put together from the events of either API's stream."""

import json
import re
import secrets
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AIMessage, InvalidToolCall, ToolCall
from langchain_core.messages.tool import invalid_tool_call, tool_call

CHARS_PER_TOKEN = 4  # The usual rule of thumb, for servers that report no usage.
NOTES = "notes"  # The key in `additional_kwargs` of what a model wants back with its own reply, such as its reasoning.
MAX_THOUGHT_CHARS = 400_000  # Local models can reason in circles, and nobody sees it happen.
LENGTH_LIMITS = ("length", "max_output_tokens", "max_tokens", "model_length")
BREAKDOWNS = ("error", "abort", "insufficient_system_resource")  # Finish reasons by which servers admit to a cut.

Json = dict[str, Any]


class StreamError(Exception):
    """The stream reported an error, or ended without saying that it had finished."""

    def __init__(self, body: object = None) -> None:
        super().__init__()
        self.body = body


@dataclass
class _Call:
    id: str | None = None
    name: str = ""
    parts: list[str] = field(default_factory=list)
    extra: Any = None  # Gemini signs its calls, and refuses a history without the signatures.

    def arguments(self) -> Json:
        """Raises ValueError unless they are a whole JSON object. Nothing is repaired: cut code must not run."""
        arguments = json.loads("".join(self.parts), strict=False)  # Small models leave raw line breaks in strings.
        if not isinstance(arguments, dict):
            raise ValueError("The arguments must be a JSON object.")
        json.dumps(arguments, ensure_ascii=False).encode()  # Refuses half an emoji, which could not be stored.
        return arguments

    def is_whole(self) -> bool:
        try:
            return bool(self.parts) and self.parts[-1].rstrip().endswith("}") and self.arguments() is not None
        except (ValueError, RecursionError):
            return False


def safe_name(name: str) -> str:
    """A name that no service refuses when it comes back in the history."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "unnamed"


class Reply:
    def __init__(self, responses: bool, on_text: Callable[[str], None] | None, max_chars: int) -> None:
        self.finish: str | None = None
        self.full = False  # It went past `max_chars`, and the rest is not wanted.
        self.served_by: str | None = None  # The model behind an alias or an Azure deployment.
        self.usage: tuple[int, int, int] | None = None  # Input, output and cached tokens.
        self.text: list[str] = []
        self._on_text, self._max_chars, self._room = on_text, max_chars, max_chars
        self._responses = responses
        self._line = bytearray()
        self._calls: list[_Call] = []
        self._open: dict[int | None, _Call] = {}
        self._thoughts: list[str] = []
        self._thought_chars = 0
        self._notes: Json = {}

    @property
    def overran(self) -> bool:
        return self.full or self.finish in LENGTH_LIMITS

    @property
    def estimated_tokens(self) -> int:
        return -(-(self._max_chars - self._room + self._thought_chars) // CHARS_PER_TOKEN)

    def feed(self, data: bytes) -> bool:
        """Take the stream's next bytes. False if they completed no event: a proxy's keep-alive is no sign of life."""
        self._line += data
        if b"\n" not in data:
            return False
        *lines, self._line = self._line.split(b"\n")
        add = self._add_event if self._responses else self._add_chunk
        heard = False
        for line in lines:
            if line.startswith(b"data:") and (payload := line[5:].strip()) and not self.full:
                heard = True
                try:
                    event = {} if payload == b"[DONE]" else json.loads(payload.decode(errors="replace"))
                    if event.get("error"):
                        raise StreamError(event["error"])
                    add(event)
                except (ValueError, LookupError, TypeError, AttributeError) as error:
                    raise StreamError from error
        return heard

    def message(self, model: str, used_ids: Collection[str]) -> AIMessage:
        """The reply, with its text as a plain string and every call under an id of its own."""
        valid: list[ToolCall] = []
        invalid: list[InvalidToolCall] = []
        taken = set(used_ids)
        notes = dict(self._notes)
        for call in self._calls:
            # Nine letters and digits is the one form of id that every service takes.
            call_id = call.id if call.id and call.id not in taken else secrets.token_hex(5)[:9]
            taken.add(call_id)
            name, raw = safe_name(call.name), "".join(call.parts)
            try:
                arguments = call.arguments() if raw.strip() or self.overran else {}
                valid.append(tool_call(name=name, args=arguments, id=call_id))
            except (ValueError, RecursionError) as error:
                invalid.append(invalid_tool_call(name=name, args=raw, id=call_id, error=str(error)))
            if call.extra:
                notes.setdefault("extra_content", {})[call_id] = call.extra
        if any(self._thoughts) and self._calls:
            notes["reasoning_content"] = "".join(self._thoughts)
        return AIMessage(
            "".join(self.text),
            tool_calls=valid,
            invalid_tool_calls=invalid,
            additional_kwargs={NOTES: {"model": model, **notes}} if notes else {},
        )

    def _add_chunk(self, chunk: Json) -> None:
        """Take an event of Chat Completions."""
        if usage := chunk.get("usage"):
            self._count(usage, "prompt_tokens", "completion_tokens")
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or {}
            if text := delta.get("content") or delta.get("refusal"):
                # Mistral's reasoning models send a list of parts.
                self._write(text if isinstance(text, str) else "".join(part.get("text", "") for part in text))
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                self._thoughts.append(delta.get("reasoning_content") or "")  # DeepSeek wants these back.
                self._thought_chars += len(thought)
                self.full |= self._thought_chars > MAX_THOUGHT_CHARS
            for part in delta.get("tool_calls") or ():
                self._add_to_call(part)
            if finish := choice.get("finish_reason"):
                if finish in BREAKDOWNS:
                    raise StreamError(choice.get("error"))
                self.finish, self.served_by = finish, chunk.get("model")

    def _add_event(self, event: Json) -> None:
        """Take an event of the Responses API."""
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                self._write(event["delta"])
            case "response.function_call_arguments.delta":
                self._open[event["output_index"]].parts.append(self._fit(event["delta"]))
            case "response.output_item.added" if event["item"]["type"] == "function_call":
                self._begin_call(event["output_index"], event["item"].get("call_id"), event["item"]["name"])
            case "response.output_item.added" if event["item"]["type"] == "message" and self.text:
                self._write("\n\n")
            case "response.output_item.done":
                self._end_item(event["output_index"], event["item"])
            case "response.completed" | "response.incomplete":
                response = event["response"]
                reason = (response.get("incomplete_details") or {}).get("reason")
                self.finish = "stop" if event["type"] == "response.completed" else reason
                self.served_by = response.get("model")
                if self.finish not in ("stop", "content_filter", *LENGTH_LIMITS):
                    self.finish = None
                self._count(response.get("usage") or {}, "input_tokens", "output_tokens")
            case "response.failed":
                raise StreamError(event["response"].get("error"))
            case "error":
                raise StreamError(event)

    def _fit(self, text: str) -> str:
        if len(text) > self._room:
            self.full, text = True, text[: self._room]
        self._room -= len(text)
        return text

    def _write(self, text: str) -> None:
        if text := self._fit(text):
            self.text.append(text)
            if self._on_text:
                self._on_text(text)

    def _begin_call(self, index: int | None, call_id: str | None, name: str) -> _Call:
        call = self._open[index] = _Call(call_id, name)
        self._calls.append(call)
        self._fit(name or " ")  # So that endless empty calls run out of room too.
        return call

    def _add_to_call(self, part: Json) -> None:
        function = part.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments")
        call = self._open.get(part.get("index"))
        # Some servers give every call the same index, or none; others repeat the name in every part.
        if call is None or (name and (arguments or part.get("id") != call.id) and call.is_whole()):
            call = self._begin_call(part.get("index"), part.get("id"), name)
        call.name = call.name or name
        call.extra = part.get("extra_content") or call.extra
        if arguments:
            call.parts.append(self._fit(arguments if isinstance(arguments, str) else json.dumps(arguments)))

    def _end_item(self, index: int, item: Json) -> None:
        if item["type"] == "reasoning" and item.get("encrypted_content"):
            # Without its id, which the service would look for among items that it was told not to store.
            sealed = {"type": "reasoning", "summary": [], "encrypted_content": item["encrypted_content"]}
            self._notes.setdefault("reasoning", []).append(sealed)
        elif item["type"] == "message" and item.get("phase"):
            self._notes["phase"] = item["phase"]
        elif item["type"] == "function_call":  # Arguments can come here without ever coming in parts.
            call = self._open[index]
            call.parts.append(self._fit(item["arguments"][sum(map(len, call.parts)) :]))

    def _count(self, usage: Json, input_key: str, output_key: str) -> None:
        if sent := usage.get(input_key):  # Servers that do not count report zeros.
            cached = (usage.get(f"{input_key}_details") or {}).get("cached_tokens") or 0
            # Some leave reasoning out of the output, but never out of the total.
            written = max(usage.get(output_key) or 0, (usage.get("total_tokens") or 0) - sent)
            self.usage = sent, written, min(cached, sent)
