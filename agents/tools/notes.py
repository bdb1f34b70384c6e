"""`propose_note`. It stores nothing: whoever runs the team shows the text to a person, who decides."""

from typing import Annotated, Any

from langchain_core.tools import ToolException, tool
from pydantic import BeforeValidator

from agents.tools.calls import Output, Text

PROPOSED = "Not stored until they press a button under your reply, so never say that it is. Answer the rest, if any."


def _as_number(value: Any) -> int:
    """0 for the "", null or words with which models say that nothing is replaced."""
    digits = str(value).lstrip("#")
    return int(digits) if digits.isdecimal() and len(digits) < 16 else 0


@tool(response_format="content_and_artifact")
async def propose_note(text: Text, replaces: Annotated[int, BeforeValidator(_as_number)] = 0) -> Output:
    """Offer to remember a lasting rule or correction from the person, in their words. May go with other calls."""
    if not text:
        raise ToolException("The argument `text` is empty.")
    return PROPOSED, {"proposal": {"text": text, "replaces": replaces}}
