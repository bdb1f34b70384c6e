"""A worker's messages: the calls in a model's replies, and their outputs."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.messages.tool import tool_call

from agents.text import clip, encodable
from agents.tools.calls import Effects, as_json
from agents.tools.code import FENCED
from agents.tools.toolbox import Toolbox

MAX_CALLS_PER_REPLY = 12
MAX_SAME_CALLS = 3  # A call may be repeated to poll or to confirm. Beyond this the model is going in circles.


def tool_output(call_id: str | None, text: str, effects: Effects) -> ToolMessage:
    """As plain JSON, without the halves of emoji that code and servers can produce and a checkpoint cannot hold."""
    return ToolMessage(**encodable({"content": text, "artifact": effects}), tool_call_id=call_id)


def calls_in(transcript: Sequence[AnyMessage]) -> list[ToolCall]:
    return [call for message in transcript if isinstance(message, AIMessage) for call in message.tool_calls]


def clipped(message: AnyMessage, limit: int) -> AnyMessage:
    if isinstance(message, ToolMessage):
        return ToolMessage(clip(message.text, limit), tool_call_id=message.tool_call_id)
    return message


def refusals(earlier: Sequence[AnyMessage], reply: AIMessage) -> list[ToolMessage]:
    """The outputs of the calls that are not made."""
    mistakes = {
        c["id"]: f"The arguments for {c['name']} were not a valid JSON object." for c in reply.invalid_tool_calls
    }
    made = [(call["name"], call["args"]) for call in calls_in(earlier)]
    for call in reply.tool_calls[:MAX_CALLS_PER_REPLY]:
        made.append((call["name"], call["args"]))
        if made.count(made[-1]) > MAX_SAME_CALLS:
            mistakes[call["id"]] = f"The same call to {call['name']} has been made {MAX_SAME_CALLS} times already."
    too_many = f"Not done: at most {MAX_CALLS_PER_REPLY} calls are made at once."
    return [
        *(tool_output(key, f"Error: {text}", {"mistake": text}) for key, text in mistakes.items()),
        *(tool_output(call["id"], too_many, {}) for call in reply.tool_calls[MAX_CALLS_PER_REPLY:]),
    ]


def with_written_call(reply: AIMessage, toolbox: Toolbox, number: int) -> AIMessage:
    """Some local servers pass a call on as the reply's text. Only a whole, valid call of an offered tool counts."""
    text = reply.text.strip().removeprefix("<tool_call>").removesuffix("</tool_call>")
    match as_json(fenced[1] if (fenced := FENCED.fullmatch(text)) else text):
        case {"name": str(name), **rest} | [{"name": str(name), **rest}] if name in toolbox.offered and len(rest) == 1:
            arguments = rest.get("arguments", rest.get("parameters"))
            if isinstance(arguments, dict) and not (reply.tool_calls or reply.invalid_tool_calls):
                return AIMessage("", tool_calls=[tool_call(name=name, args=arguments, id=f"text{number:05}")])
    return reply
