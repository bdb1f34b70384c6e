"""One turn under way. Every call to the outside goes through here, to be capped, journaled and replayed.

A call's key comes from its place in the tree of work, never from when it happened, so parallel steps may finish in any
order. A failure is either journaled as a result or ends its branch, so a replay cannot take another path.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage

from agents.errors import LimitReached, ModelError
from agents.events import DraftDropped, Drafted
from agents.memory.conversation import Conversation
from agents.models import Completion, ContextOverflow, Models
from agents.sandbox import Sandbox
from agents.spec import Limits
from agents.tools.mcp import Servers
from agents.tools.web import Web
from agents.turn import Host, Question, Source
from agents.work.ledger import Ledger
from agents.work.spending import estimate, reservation

# The shares of the usual room for context that are tried, one after another, on a model that cannot read it all.
ROOM = (1.0, 1 / 4, 1 / 16, 1 / 64)
MODEL_KEY = "model:"

T = TypeVar("T")


class Waiting(Exception):
    """A branch of the work cannot go on until a person approves a tool call."""


HALTS = (LimitReached, ModelError, Waiting)  # What ends a branch, and with it the turn.


def gravest(halts: Sequence[BaseException]) -> BaseException:
    """There is no sense in asking for an approval in a turn that has to end anyway."""
    return min(halts, key=lambda halt: (isinstance(halt, HALTS), isinstance(halt, Waiting)))


async def together(jobs: Sequence[Awaitable[T]]) -> list[T]:
    """Run side by side. A failure is raised only after the others have finished, and so are journaled."""
    if len(jobs) == 1:
        return [await jobs[0]]
    outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    if failures := [outcome for outcome in outcomes if isinstance(outcome, BaseException)]:
        raise gravest(failures)
    return [outcome for outcome in outcomes if not isinstance(outcome, BaseException)]


@dataclass(frozen=True)
class Services:
    models: Models
    web: Web
    sandbox: Sandbox
    servers: Servers


class Run:
    def __init__(self, services: Services, limits: Limits, question: Question, host: Host) -> None:
        self.services, self.limits, self.question, self.host = services, limits, question, host
        self.history: Conversation = {}  # The thread before this turn, once the graph has loaded it.
        self.ledger = Ledger()
        self._shrinks = 0
        self._drafting = False
        # Earlier attempts count from the start, so the caps do not depend on the order in which they are replayed.
        earlier = [record for key, record in host.journal.items() if key.startswith(MODEL_KEY)]
        self._calls = len(earlier)
        self._tokens = sum(record["tokens"] for record in earlier)
        self._began = time.monotonic() - max((record["seconds"] for record in earlier), default=0)

    @property
    def overflowed(self) -> bool:
        return self._shrinks > 0

    async def once(self, key: str, call: Callable[[], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        """The JSON that a tool call gives, from the journal if it has been made. Its "hits" count as retrieved."""
        if (record := self.host.journal.get(key)) is None:
            record = await self.in_time(call)
            retrieved = [Source(hit["url"], hit["title"]) for hit in record.get("hits", ())]
            await self.host.record(key, record, retrieved)
        return dict(record)

    async def ask(
        self,
        key: str,
        model: str | None,
        prompt: Callable[[float], Awaitable[list[BaseMessage]]],
        tools: Sequence[dict[str, Any]],
        drafts: bool,
    ) -> tuple[AIMessage, bool]:
        """The model's reply to `prompt(room)`, and whether it overran. With `drafts`, its text streams."""
        key = MODEL_KEY + key
        if (record := self.host.journal.get(key)) is not None:
            return AIMessage(**record["message"]), record["overran"]
        while True:
            shrinks = self._shrinks
            try:
                completion = await self._complete(key, model, await prompt(ROOM[shrinks]), tools, drafts)
                return completion.message, completion.overran
            except ContextOverflow:
                if shrinks + 1 == len(ROOM):
                    raise
                self._shrinks = max(self._shrinks, shrinks + 1)

    def drop_draft(self) -> None:
        if self._drafting:
            self._drafting = False
            self.host.emit(DraftDropped())

    async def in_time(self, call: Callable[[], Awaitable[T]]) -> T:
        if (left := self.limits.seconds - self._seconds) > 0:
            try:
                async with asyncio.timeout(left) as clock:
                    return await call()
            except TimeoutError:
                if not clock.expired():
                    raise
        raise over(f"time limit of {self.limits.seconds:g} seconds", "seconds")

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def _draft(self, text: str) -> None:
        self._drafting = True
        self.host.emit(Drafted(text))

    async def _complete(
        self, key: str, model: str | None, messages: list[BaseMessage], tools: Sequence[dict[str, Any]], drafts: bool
    ) -> Completion:
        model, expected = model or self.question.model or self.services.models.default, estimate(messages, tools)
        if self._calls >= self.limits.model_calls:
            raise over(f"limit of {self.limits.model_calls} model calls", "model_calls")
        if self._tokens + expected > self.limits.tokens:
            raise over(f"limit of {self.limits.tokens:,} tokens for one question", "tokens")
        self._calls += 1
        self._tokens += expected
        try:
            async with reservation(self.host, model, expected) as settle:
                completion = await self.in_time(
                    lambda: self.services.models.complete(
                        model,
                        messages,
                        tools,
                        on_text=self._draft if drafts else None,
                        on_restart=self.drop_draft if drafts else None,
                        max_chars=self.limits.output_chars,
                    )
                )
                used = completion.usage.input_tokens + completion.usage.output_tokens
                self._tokens += used
                fields = {"content", "tool_calls", "invalid_tool_calls", "additional_kwargs"}
                record = {"message": completion.message.model_dump(include=fields), "overran": completion.overran}
                await settle(completion.usage, key, record | {"tokens": used, "seconds": self._seconds})
                return completion
        finally:
            self._tokens -= expected


def over(limit: str, field: str) -> LimitReached:
    return LimitReached(
        f"The team reached its {limit}. Ask for less at once, or have an admin raise `limits.{field}` in the team."
    )
