"""A turn's limits and budgets. Every model call is counted here, and every call to the outside is timed."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage

from agents.errors import LimitReached
from agents.models import REPLY_TOKENS, Completion, Models
from agents.spec import Limits
from agents.turn import Host, Usage

BYTES_PER_TOKEN = 4  # Counting bytes keeps the estimate fair to scripts that take a token for each character.
LAST_TRY_SECONDS = 1  # A wait for the model ends this long before the turn's time, so that its cause is what is told.


class Meter:
    """Shared by a turn's parallel steps. After a restart it goes on from what the host has charged."""

    def __init__(self, limits: Limits, host: Host) -> None:
        self.limits, self._host = limits, host
        self._calls, self._tokens = host.spent
        self._ends = time.monotonic() + limits.seconds

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        if (left := self._ends - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(left) as timer:
                    yield
                    return
            except TimeoutError:
                if not timer.expired():
                    raise
        raise limit_reached(f"time limit of {self.limits.seconds:g} seconds", "seconds")

    def count_call(self, expected_tokens: int = 0) -> None:
        """Raises `LimitReached` if the team's limits leave no room for another model call."""
        if self._calls >= self.limits.model_calls:
            raise limit_reached(f"limit of {self.limits.model_calls} model calls", "model_calls")
        if self._tokens + expected_tokens > self.limits.tokens:
            raise limit_reached(f"limit of {self.limits.tokens:,} tokens for one question", "tokens")
        self._calls += 1

    def count_tokens(self, usage: Usage) -> None:
        self._tokens += usage.input_tokens + usage.output_tokens

    async def charge(self, usage: Usage) -> None:
        """A cost that had no reservation: a search, or a model call that gave no reply. A stop does not lose it."""
        await asyncio.shield(self._host.settle(0, usage, None))

    async def complete(
        self,
        models: Models,
        model: str | None,
        messages: Sequence[BaseMessage],
        tools: Sequence[dict[str, Any]] = (),
        *,
        key: str | None = None,
        **options: Any,
    ) -> Completion:
        """One model call, reserved before and charged after. Calls with the same `key` are charged once."""
        expected, usage = estimate(messages, tools), None
        lost: list[Usage] = []
        self.count_call(expected)
        await self._host.reserve(expected)
        self._tokens += expected
        try:
            async with self.deadline():
                patience = self._ends - time.monotonic() - LAST_TRY_SECONDS
                completion = await models.complete(
                    model, messages, tools, patience=patience, on_lost=lost.append, **options
                )
            usage = completion.usage
            self.count_tokens(usage)
            return completion
        finally:
            self._tokens -= expected
            for each in lost:
                self.count_tokens(each)
            settled = self._host.settle(expected, usage, key)
            await asyncio.shield(asyncio.gather(settled, *map(self.charge, lost)) if lost else settled)


def estimate(messages: Sequence[BaseMessage], tools: Sequence[dict[str, Any]] = ()) -> int:
    calls = [message.tool_calls for message in messages if isinstance(message, AIMessage)]
    texts = [json.dumps([tools, calls], ensure_ascii=False), *(message.text for message in messages)]
    return REPLY_TOKENS + sum(len(text.encode(errors="replace")) for text in texts) // BYTES_PER_TOKEN


def limit_reached(limit: str, field: str) -> LimitReached:
    return LimitReached(
        f"The team reached its {limit}. Ask for less at once, or have an admin raise `limits.{field}` in the team."
    )
