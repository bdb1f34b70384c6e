"""What the model tests ask."""

from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage

QUESTION = [SystemMessage("Be brief."), HumanMessage("What is the square root of 42?")]
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
CODE = {"type": "object", "properties": {"code": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "run_python", "description": "Run code.", "parameters": CODE}}]


def answered(message):
    """The question, a reply to it, and a result for each of the reply's calls."""
    calls = message.tool_calls + message.invalid_tool_calls
    return [*QUESTION, message, *(ToolMessage("6.48", tool_call_id=call["id"]) for call in calls)]
