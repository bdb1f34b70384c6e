"""Setting tokens aside for a model call, and always accounting for them afterwards."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from agents.errors import LimitReached
from agents.turn import Host, Usage

BYTES_PER_TOKEN = 4  # Counting bytes keeps the estimate fair to scripts that take a token for each character.
REPLY_TOKENS = 500  # A usual reply. The real figure replaces the estimate once it is known.


def estimate(messages: Sequence[BaseMessage], tools: Sequence[dict[str, Any]] = ()) -> int:
    calls = [message.tool_calls for message in messages if isinstance(message, AIMessage)]
    texts = [json.dumps([tools, calls], ensure_ascii=False), *(message.text for message in messages)]
    return REPLY_TOKENS + sum(len(text.encode(errors="replace")) for text in texts) // BYTES_PER_TOKEN


@asynccontextmanager
async def reservation(host: Host, model: str, tokens: int) -> AsyncIterator[Callable[..., Awaitable[None]]]:
    """Yields `settle(usage, key, value)`. A failure before that gives the tokens back.

    A call that we hang up on is billed by its provider but reports no usage, so it is charged at the estimate.
    """
    settled = False

    async def settle(usage: Usage | None, key: str | None = None, value: Any = None) -> None:
        nonlocal settled
        settled = True
        await asyncio.shield(host.settle(tokens, usage, key, value))

    await host.reserve(tokens)
    try:
        yield settle
    except (asyncio.CancelledError, LimitReached):
        if not settled:
            await settle(Usage(model, tokens - REPLY_TOKENS, REPLY_TOKENS))
        raise
    finally:
        if not settled:
            await settle(None)
