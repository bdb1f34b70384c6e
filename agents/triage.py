"""Whether a message that has to wait for its turn wants a reply at all. The team decides again when it gets to it."""

from functools import cache
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from agents.meter import Meter
from agents.models import Models
from agents.spec import Limits
from agents.text import block, clip
from agents.tools.person import stay_silent
from agents.turn import Host

PROMPT = "You are the receptionist of a chat thread. If the message wants anything, reply with the word yes."
MESSAGE_CHARS = 1_000
REPLY_CHARS = 200
LIMITS = Limits(seconds=10)  # Later than this, a notice that the message is waiting is of little use.


async def wants_reply(text: str, models: Models, host: Host, model: str | None) -> bool:
    messages = [SystemMessage(PROMPT), HumanMessage(block("question", clip(text, MESSAGE_CHARS)))]
    completion = await Meter(LIMITS, host).complete(models, model, messages, [_schema()], max_chars=REPLY_CHARS)
    return not any(call["name"] == stay_silent.name for call in completion.message.tool_calls)


@cache
def _schema() -> dict[str, Any]:
    return convert_to_openai_tool(stay_silent)
