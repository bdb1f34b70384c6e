"""Requests to either model API in one shape, refused where the real service refuses them."""

import json
import math
import re
from dataclasses import dataclass, field
from functools import lru_cache

import jsonschema

CHARS_PER_TOKEN = 4
IMAGE_TOKENS = 765
NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
NO_CHAT_TOOLS = re.compile(r"gpt-6|gpt-5\.6-sol|gpt-5.*-pro|.*codex")
NO_CHAT_TOOLS_WHILE_REASONING = re.compile(r"gpt-5\.6-(luna|terra)")
REASONS = re.compile(r"gpt-[56]|o\d")


class Rejection(Exception):
    def __init__(self, message, code=None, status=400, wait=None):
        super().__init__(message)
        self.code, self.status, self.wait = code, status, wait


@dataclass
class Request:
    api: str  # "chat", "responses", or a native provider's name.
    model: str
    system: str  # The leading system messages.
    messages: list[dict]  # The others, as Chat Completions has them, with their text as a string.
    tools: list[str]
    raw: dict = field(repr=False)
    images: int = 0
    chars: int = 0  # Of the prompt: text, tool calls and tool definitions.
    input_tokens: int = 0
    output_tokens: int = 0  # Those sent so far.
    failure: str | None = None  # How it was made to fail.


def tokens(chars):
    return math.ceil(chars / CHARS_PER_TOKEN)


def read_request(api, body):
    definitions = body.get("tools")
    if definitions == [] and api == "chat":
        raise Rejection("Invalid 'tools': empty array.", "empty_array")
    functions = [tool.get("function", {}) if api == "chat" else tool for tool in definitions or ()]
    for function in functions:
        _check_name(function.get("name"), "tools[].name")
        _check_schema(function["name"], json.dumps(function.get("parameters", {"type": "object"})))
    if api == "chat" and functions:
        _check_chat_tools(body)

    messages = [dict(m) for m in body.get("messages", ())] if api == "chat" else _as_chat(body)
    if not messages:
        raise Rejection("Invalid 'messages': empty array.", "empty_array")
    images = sum(_flatten(message) for message in messages)
    _check_pairs(messages)
    chars = sum(len(json.dumps(function, ensure_ascii=False, separators=(",", ":"))) for function in functions)
    for message in messages:
        chars += len(message["content"])
        chars += sum(len(c["function"]["name"] + c["function"]["arguments"]) for c in message.get("tool_calls", ()))
    system = []
    while messages and messages[0]["role"] in ("system", "developer"):
        system.append(messages.pop(0)["content"])
    names = [function["name"] for function in functions]
    input_tokens = tokens(chars) + images * IMAGE_TOKENS
    return Request(api, body["model"], "\n\n".join(system), messages, names, body, images, chars, input_tokens)


def _check_name(name, where):
    if not isinstance(name, str) or not NAME.fullmatch(name):
        raise Rejection(f"Invalid '{where}': {name!r} does not match pattern '^[a-zA-Z0-9_-]+$'.", "invalid_value")


@lru_cache(maxsize=256)  # Checking a schema takes milliseconds, and the same few come with every request.
def _check_schema(name, text):
    def refuse(why):
        raise Rejection(f"Invalid schema for function '{name}': {why}", "invalid_function_parameters")

    def walk(node):
        if isinstance(node, dict):
            if node.get("type") == "array" and "items" not in node:
                refuse("array schema missing items.")
            node = list(node.values())
        for child in node if isinstance(node, list) else ():
            walk(child)

    schema = json.loads(text)
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        refuse(error.message)
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
        refuse("schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.")
    walk(schema)


def _check_chat_tools(body):
    model = body["model"]
    if NO_CHAT_TOOLS.match(model):
        raise Rejection(f"Function tools are not supported for {model} in /v1/chat/completions. Use /v1/responses.")
    if NO_CHAT_TOOLS_WHILE_REASONING.match(model) and body.get("reasoning_effort") != "none":
        raise Rejection(
            f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions. "
            "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
        )


def _as_chat(body):
    items = body.get("input", ())
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item, following in zip(items, [*items[1:], {}], strict=False):
        match item.get("type", "message"):
            case "message":
                messages.append({"role": item["role"], "content": item["content"]})
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                function = {"name": item["name"], "arguments": item["arguments"]}
                call = {"id": item["call_id"], "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
            case "reasoning":
                if body.get("store") is False and not item.get("encrypted_content"):
                    raise Rejection("Item not found. Items are not persisted when `store` is set to false.", status=404)
                if following.get("role") != "assistant" and following.get("type") not in ("function_call", "reasoning"):
                    raise Rejection("Item of type 'reasoning' was provided without its required following item.")
            case unknown:
                raise Rejection(f"Invalid value: '{unknown}'.", "invalid_value")
    return messages


def _flatten(message):
    """Turn the message's content into a string, and return how many images it held."""
    if "name" in message:
        _check_name(message["name"], "messages[].name")
    content = message.get("content")
    if content is None and not message.get("tool_calls"):
        raise Rejection("Invalid value for 'content': expected a string, got null.")
    parts = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
    texts = [part["text"] for part in parts if part["type"] in ("text", "input_text", "output_text")]
    images = sum(part["type"] in ("image_url", "input_image") for part in parts)
    if len(texts) + images < len(parts):
        raise Rejection("Invalid value for the type of a content part.", "invalid_value")
    if images and message["role"] != "user":
        raise Rejection("Image URLs are only allowed for messages with role 'user'.", "invalid_value")
    message["content"] = "\n".join(texts)
    return images


def _check_pairs(messages):
    waiting = set()
    for message in [*messages, {"role": "end"}]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                raise Rejection(
                    "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
                )
            waiting.remove(message["tool_call_id"])
            continue
        if waiting:
            raise Rejection(
                "An assistant message with 'tool_calls' must be followed by tool messages responding to each "
                f"'tool_call_id'. These did not have response messages: {', '.join(waiting)}"
            )
        for call in message.get("tool_calls", ()):
            _check_name(call["function"]["name"], "tool_calls[].function.name")
            if not call.get("id") or call["id"] in waiting:
                raise Rejection("Invalid value for 'tool_calls': each needs an id of its own.", "invalid_value")
            waiting.add(call["id"])
