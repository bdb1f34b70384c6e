"""What our `@tool` functions are given and what they return."""

import json
from typing import Annotated, Any, NotRequired

from langchain_core.messages import ToolCall
from langchain_core.tools import InjectedToolArg
from langgraph.prebuilt import ToolRuntime
from pydantic import BeforeValidator, GetPydanticSchema, PlainSerializer, StringConstraints
from typing_extensions import TypedDict

from agents.conversation import Origin
from agents.state import Excerpt, FileRef, Halt, Result, Step
from agents.text import model_json
from agents.tools.context import Context


class CallState(TypedDict):
    """The input of the graph task that makes one tool call."""

    step: Step
    call: ToolCall
    shown: list[str]  # Keys of the passages and warnings that the model has been given in this step.
    before: list[str]  # The tools that the step called before this call.
    held: str
    program: str  # What `edit_python` would change.
    member: NotRequired[Any]  # The graph of a colleague that is called as a tool.


class Finish(TypedDict):
    """Ends the step without another model call. It counts only if every call in the same reply finishes."""

    text: str
    ok: bool
    decision: Any
    choices: NotRequired[list[str]]  # The text is a question back.
    silent: NotRequired[bool]


class Run(TypedDict):
    """Code that worked."""

    ref: str  # That of its evidence.
    code: str
    files: list[FileRef]
    warnings: list[str]
    opened: list[str]  # The thread's files that it read.
    links: list[str]  # Addresses that it typed into the files that it made.


class Effects(TypedDict, total=False):
    """A `ToolMessage`'s artifact: what the call adds to its step's result. The model does not see it."""

    work: list[dict[str, Any]]
    notices: list[str]
    timeouts: list[str]  # The errors of queries that took too long.
    coverage: str  # How much of the channel has been read. The step's last one becomes a notice.
    messages: list[str]  # Those of the channel that were shown. They stay out of searches.
    pictures: list[str]  # The names of the images that were shown.
    evidence: list[Excerpt]
    operands: list[str]  # Of a calculation, without signs. Its `evidence` counts only if they can be traced.
    shown: list[str]
    previews: dict[str, str]
    origins: dict[str, Origin]
    run: Run
    held: str  # The text of an `answer()` that the model must read first. Empty after a run that gave none.
    found: str  # Shown to the person if the step is cut short.
    results: dict[str, Result]  # Of a colleague that was called as a tool.
    announced: bool  # The step is shown as a hand-off, as it is after any `work`.
    finish: Finish
    mistake: str  # The call made no sense. Two replies in a row with a mistake fail the step.
    halt: Halt
    proposal: dict[str, Any]  # The fields of a `Proposal`. Such a call keeps no other from finishing the step.
    unfinished: bool  # The proposal has nothing to repeat yet, so text beside it cannot be the whole reply.


# Injected by `ToolNode`. Pydantic would otherwise validate and copy the whole context with every call.
UNCHECKED = GetPydanticSchema(lambda _, handler: handler(Annotated[Any, PlainSerializer(lambda _: None)]))
Runtime = Annotated[ToolRuntime[Context, CallState], InjectedToolArg, UNCHECKED]
Output = tuple[str, Effects]  # What a tool with `response_format="content_and_artifact"` returns.


def finish(text: str = "", *, ok: bool = True, decision: Any = None) -> Output:
    unless_alone = "Not done: make this call alone, once you have read the other results."
    return unless_alone, {"finish": Finish(text=text, ok=ok, decision=decision)}


def as_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(as_text, value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def as_list(value: Any) -> list[Any]:
    """A list, given a list, a list written as JSON text, one item, or nothing."""
    if isinstance(value, str) and isinstance(parsed := as_json(value), list | dict):
        value = parsed
    return value if isinstance(value, list) else [] if value is None or value == "" else [value]


def as_json(text: str) -> Any:
    try:
        return model_json(text)
    except (ValueError, RecursionError):
        return None


# Argument types that forgive the wrong shapes of weak models.
Text = Annotated[str, StringConstraints(strip_whitespace=True), BeforeValidator(as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
