"""What a tool is, and how its arguments are read: leniently, since weak models get their shapes wrong."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from agents.work.ledger import Place
from agents.work.step import Step

Arguments = dict[str, Any]

TEXT = {"type": "string"}
TEXTS = {"type": "array", "items": TEXT}


class Mistake(Exception):
    """A call that makes no sense. The message tells the model how to repair it."""


@dataclass(frozen=True)
class Finish:
    """Ends the step without another model call. It counts only if every call in the same reply finishes."""

    text: str
    ok: bool = True
    decision: Any = None


@dataclass(frozen=True)
class Output:
    text: str = "Not done: make this call alone, once you have read the other results."  # What the model is told.
    finish: Finish | None = None


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    use: Callable[[Step, Place, Arguments], Awaitable[Output]]

    @property
    def schema(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


def shape(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def given(arguments: Arguments, name: str) -> Any:
    """A required argument. If there is only one, it is taken whatever the model called it."""
    value = arguments.get(name, next(iter(arguments.values())) if len(arguments) == 1 else None)
    if value is None or value == [] or (isinstance(value, str) and not value.strip()):
        raise Mistake(f"The argument `{name}` is missing or empty.")
    return value


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(as_text, value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def as_list(value: Any) -> list[Any]:
    """A list, given a list, a list written as JSON text, one item, or nothing."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        value = as_json(value) if as_json(value) is not None else value
    return value if isinstance(value, list) else [] if value is None or value == "" else [value]


def as_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
