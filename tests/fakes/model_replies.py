"""One reply as each model API writes it, whole or as server-sent events.

`events()` yields `(event, tokens)`; the server paces by the tokens. A token's event is a template with the token
spliced in, because benchmarks share a core with this code.
"""

import itertools
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from tests.fakes.model_requests import CHARS_PER_TOKEN, REASONS, tokens

SLOT = "\0"


@dataclass
class Say:
    text: str = ""
    calls: Sequence[tuple[str, dict | str]] = ()  # (name, arguments); a string is sent as it is.
    endless: bool = False  # Repeat the last call's arguments, or else the text, until the client hangs up.
    finish: str | None = None  # "length" or "content_filter", in place of the normal end.
    ids: Sequence[str | None] | None = None  # The calls' ids, in place of fresh ones.
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    deltas: Sequence[dict | str] = ()  # Chat Completions deltas to stream first; a string is sent as a raw event.


class Reply:
    def __init__(self, request, say, reports_usage, **head):
        self.head = head  # Further fields of each Chat Completions chunk.
        self.request, self.say, self.reports_usage = request, say, reports_usage
        self.id = uuid.uuid4().hex[:16]
        ids = say.ids or [f"call_{self.id}{n}" for n in range(len(say.calls))]
        self.calls = [
            (call_id, name, arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False))
            for call_id, (name, arguments) in zip(ids, say.calls, strict=True)
        ]
        self.tokens = tokens(len(say.text)) + sum(tokens(len(arguments)) for *_, arguments in self.calls)

    @property
    def _cache(self):
        return {"cached_tokens": self.say.cached_tokens, "cache_write_tokens": self.say.cache_write_tokens}

    def _spell(self, text, template, call=-1):
        before, after = template.split(json.dumps(SLOT))
        pieces = (text[at : at + CHARS_PER_TOKEN] for at in range(0, len(text), CHARS_PER_TOKEN))
        events = ((before + json.dumps(piece) + after, 1) for piece in pieces)
        return itertools.cycle(events) if self.say.endless and call == len(self.calls) - 1 else events


class ChatReply(Reply):
    def whole(self):
        message = {"role": "assistant", "content": self.say.text or None}
        if self.calls:
            message["tool_calls"] = [self._call(*call) for call in self.calls]
        choice = {"index": 0, "message": message, "finish_reason": self._finish()}
        return self._body("chat.completion", [choice], usage=self._usage() if self.reports_usage else None)

    def events(self):
        yield self._chunk([], prompt_filter_results=[]), 0  # As Azure opens its streams.
        yield self._delta({"role": "assistant", "content": ""}), 0
        for delta in self.say.deltas:
            yield (f"{delta}\n\n" if isinstance(delta, str) else self._delta(delta)), 1
        yield from self._spell(self.say.text, self._delta({"content": SLOT}))
        for index, (call_id, name, arguments) in enumerate(self.calls):
            yield self._delta({"tool_calls": [{"index": index, **self._call(call_id, name, "")}]}), 0
            template = self._delta({"tool_calls": [{"index": index, "function": {"arguments": SLOT}}]})
            yield from self._spell(arguments, template, index)
        yield self._delta({}, self._finish()), 0
        if self.reports_usage and self.request.raw.get("stream_options", {}).get("include_usage"):
            yield self._chunk([], usage=self._usage()), 0
        yield "data: [DONE]\n\n", 0

    def failed(self, error):
        return f"data: {json.dumps({'error': error})}\n\n"

    def _finish(self):
        return self.say.finish or ("tool_calls" if self.calls else "stop")

    def _call(self, call_id, name, arguments):
        return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}

    def _usage(self):
        return {
            "prompt_tokens": self.request.input_tokens,
            "completion_tokens": self.tokens,
            "total_tokens": self.request.input_tokens + self.tokens,
            "prompt_tokens_details": self._cache,
        }

    def _body(self, kind, choices, **more):
        head = {"id": f"chatcmpl-{self.id}", "object": kind, "created": 1, "model": self.request.model}
        return {**head, **self.head, "choices": choices, **more}

    def _chunk(self, choices, **more):
        return f"data: {json.dumps(self._body('chat.completion.chunk', choices, **more))}\n\n"

    def _delta(self, delta, finish=None):
        return self._chunk([{"index": 0, "delta": delta, "finish_reason": finish}])


class ResponsesReply(Reply):
    def whole(self):
        reason = {"length": "max_output_tokens"}.get(self.say.finish, self.say.finish)
        usage = {
            "input_tokens": self.request.input_tokens,
            "input_tokens_details": self._cache,
            "output_tokens": self.tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": self.request.input_tokens + self.tokens,
        }
        return self._body(
            "incomplete" if reason else "completed",
            output=list(self._items()),
            incomplete_details={"reason": reason} if reason else None,
            usage=usage if self.reports_usage else None,
        )

    def events(self):
        whole = self.whole()
        yield self._event("created", response=self._body("in_progress", output=[])), 0
        calls = itertools.count()
        for index, item in enumerate(whole["output"]):
            at = {"item_id": item["id"], "output_index": index}
            blank = {"message": {"content": []}, "function_call": {"arguments": ""}}
            opening = item | blank.get(item["type"], {"encrypted_content": None})
            yield self._event("output_item.added", output_index=index, item=opening), 0
            if item["type"] == "message":
                at["content_index"], part = 0, item["content"][0]
                yield self._event("content_part.added", **at, part=part | {"text": ""}), 0
                yield from self._spell(part["text"], self._event("output_text.delta", **at, delta=SLOT, logprobs=[]))
                yield self._event("output_text.done", **at, text=part["text"], logprobs=[]), 0
                yield self._event("content_part.done", **at, part=part), 0
            elif item["type"] == "function_call":
                template = self._event("function_call_arguments.delta", **at, delta=SLOT)
                yield from self._spell(item["arguments"], template, next(calls))
                yield self._event("function_call_arguments.done", **at, arguments=item["arguments"]), 0
            yield self._event("output_item.done", output_index=index, item=item), 0
        yield self._event(whole["status"], response=whole), 0

    def failed(self, error):
        created = self._event("created", response=self._body("in_progress", output=[]))
        return created + self._event("failed", response=self._body("failed", output=[], error=error))

    def _items(self):
        if REASONS.match(self.request.model):
            yield {"type": "reasoning", "id": f"rs_{self.id}", "summary": [], "encrypted_content": f"sealed-{self.id}"}
        if self.say.text:
            content = [{"type": "output_text", "text": self.say.text, "annotations": []}]
            phase = "commentary" if self.calls else "final_answer"
            message = {"type": "message", "id": f"msg_{self.id}", "role": "assistant", "status": "completed"}
            yield message | {"content": content, "phase": phase}
        for n, (call_id, name, arguments) in enumerate(self.calls):
            call = {"type": "function_call", "id": f"fc_{self.id}{n}", "status": "completed"}
            yield call | {"call_id": call_id, "name": name, "arguments": arguments}

    def _body(self, status, **more):
        head = {"id": f"resp_{self.id}", "object": "response", "created_at": 1, "model": self.request.model}
        return head | {"status": status, "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], **more}

    def _event(self, kind, **fields):
        return f"event: response.{kind}\ndata: {json.dumps({'type': f'response.{kind}', **fields})}\n\n"
