"""The model service as the team sees it: one call, with its retries, its fallback and its cost."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from time import monotonic
from typing import Any

import anyio
import anyio.lowlevel
import httpx2
import openai
import structlog
from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.messages import AIMessage, BaseMessage
from openai.types.responses import Response
from pydantic import SecretStr

from agents.errors import ModelError
from agents.models import failures
from agents.models.chat import Chat, Dialect
from agents.models.failures import ContextOverflow, NoFallback
from agents.models.prices import Prices
from agents.models.stream import Collector, OnCall
from agents.retries import Retryable, retry_transient
from agents.turn import Usage

DEFAULT_MODEL = "gpt-6.2-sol"  # The newest of OpenAI's middle tier: tools and images at a quarter of the top price.
OPENAI_URL = "https://api.openai.com/v1"
NO_KEY = "no-key"  # The SDK insists on a key, and would look in the environment for one.
CONNECT_SECONDS = 10
MAX_CONNECTIONS = 1000  # One for each stream; far more than there are turns at once.
IDLE_SECONDS = 50  # A follow-up needs no new TLS handshake. Load balancers tend to drop a connection at 60.
REST_SECONDS = 60  # How long the fallback goes first, so that each call does not wait out the same outage.

log = structlog.get_logger()


@dataclass(frozen=True)
class Completion:
    message: AIMessage  # Its content is a string. It survives a checkpoint whole.
    usage: Usage
    overran: bool  # Cut at `max_chars`, or by the provider's length limit.


class Models:
    """`openai_url` moves OpenAI itself, with its Responses API and its prices, to another address."""

    def __init__(
        self,
        *,
        api_key: str | None,
        base_url: str | None,
        default: str,
        fallback: str | None = None,
        timeout: float = 60,
        openai_url: str = OPENAI_URL,
    ) -> None:
        self.default = default
        self._api_key, self._fallback, self._timeout = api_key, fallback, timeout
        self._is_openai, self._url = not base_url, base_url or openai_url
        self._prices = Prices(base_url or OPENAI_URL)
        # These are keyed by model, and the operator's settings bound the models.
        self._chats: dict[tuple[str, Dialect], Chat] = {}
        self._dialects: dict[str, Dialect] = {}
        self._resting_until: dict[str, float] = {}

    async def complete(
        self,
        model: str | None,
        messages: Sequence[BaseMessage],
        tools: Sequence[dict[str, Any]] = (),
        *,
        on_text: Callable[[str], None] | None = None,
        on_call: OnCall | None = None,
        on_restart: Callable[[], None] | None = None,
        max_chars: int = 40_000,
    ) -> Completion:
        """One whole reply, or `ModelError`. `on_restart` withdraws the text that `on_text` was given so far."""
        reply = Collector(on_text, on_call, max_chars)

        async def attempt(model: str) -> Completion:
            nonlocal reply
            dialect = self._dialects.get(model) or Dialect(responses=self._is_openai)
            options: dict[str, Any] = {"tools": list(tools)} if tools else {}
            while True:
                if reply.text and on_restart:
                    on_restart()
                reply = Collector(on_text, on_call, max_chars)
                history = [dialect.adapt(message, model) for message in messages]
                chunks = self._chat(model, dialect).astream(history, **options)
                try:
                    await reply.read(chunks, self._timeout)
                    break
                except failures.CALL_ERRORS as error:
                    throttled = isinstance(error, openai.RateLimitError)  # Its complaint can mention images too.
                    if throttled or not (adapted := dialect.after(failures.complaint(error), history)):
                        raise self._explain(error, model) from None
                    dialect = adapted
            self._dialects[model] = replace(dialect, images=True)  # It may have been that one image that was refused.
            tokens = reply.usage(history, tools)
            cost = await self._prices.cost(reply.served_by or model, *tokens)
            return Completion(reply.message(model, history), Usage(model, *tokens, cost), reply.overran)

        self._prices.load()
        chosen = model or self.default
        if not self._fallback or self._fallback == chosen:
            return await retry_transient(partial(attempt, chosen))
        return await self._with_fallback(chosen, self._fallback, attempt)

    async def cost(self, usage: Usage) -> float | None:
        """What a call that was made elsewhere would cost at this endpoint, if it has that model."""
        return await self._prices.cost(usage.model, usage.input_tokens, usage.output_tokens, usage.cached_tokens)

    async def available(self) -> list[str]:
        """The ids of the endpoint's models, sorted."""

        async def attempt() -> list[str]:
            try:
                async with asyncio.timeout(self._timeout):
                    listing: Any = await self._client.get("/models", cast_to=object)
                entries = listing if isinstance(listing, list) else listing["data"] or ()
                return sorted(entry["id"] for entry in entries)
            except (openai.APIError, TimeoutError) as error:
                raise self._explain(error, self.default) from None
            except (KeyError, TypeError, ValueError):
                raise failures.wrong_address() from None

        return await retry_transient(attempt)

    async def warm(self) -> None:
        """Do now what would slow the first call. It sends nothing."""
        if self._api_key or not self._is_openai:
            with suppress(ModelError):  # The first call will report it, to someone.
                self._chat(self.default, Dialect(responses=self._is_openai))
            if self._is_openai:
                Response.model_rebuild()  # The SDK builds this schema on first use, in a large part of a second.
            AsyncCallbackManager.configure()  # These two import, on first use, what every call needs.
            await anyio.lowlevel.checkpoint()
            await self._prices.loaded()

    async def close(self) -> None:
        self._chats.clear()
        if client := vars(self).pop("_client", None):
            await client.close()

    @cached_property
    def _client(self) -> openai.AsyncOpenAI:
        if self._is_openai and not self._api_key:
            raise NoFallback("No model is set up. Set OPENAI_API_KEY, or OPENAI_BASE_URL and THREADCREW_MODEL.")
        key = self._api_key or NO_KEY
        if not (key.isascii() and key.isprintable()):
            raise failures.bad_key()
        limits = httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=IDLE_SECONDS)
        return openai.AsyncOpenAI(
            api_key=key,
            base_url=self._url,
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
            # httpx's own pool is slow with many streams.
            http_client=openai.DefaultAioHttpClient(limits=limits, event_hooks={"response": [failures.refuse_unread]}),
        )

    def _chat(self, model: str, dialect: Dialect) -> Chat:
        if (model, dialect) not in self._chats:
            self._chats[model, dialect] = Chat(
                model=model,
                name="ChatOpenAI",
                use_responses_api=dialect.responses,
                output_version="responses/v1" if dialect.responses else "v0",
                store=False if dialect.responses else None,
                reasoning_effort=None if dialect.reasons or dialect.responses else "none",
                stream_usage=dialect.counts_usage,
                stream_chunk_timeout=None,
                api_key=SecretStr(NO_KEY),
                root_async_client=self._client,
                async_client=self._client.chat.completions,
                client=self._client,  # Unused. Given anything here, ChatOpenAI builds no synchronous client.
            )
        return self._chats[model, dialect]

    async def _with_fallback(
        self, chosen: str, fallback: str, attempt: Callable[[str], Awaitable[Completion]]
    ) -> Completion:
        resting = self._resting_until.get(chosen, 0) > monotonic()
        errors = {}
        for model in (fallback, chosen) if resting else (chosen, fallback):
            try:
                completion = await retry_transient(partial(attempt, model))
            except (NoFallback, ContextOverflow):
                raise
            except ModelError as error:
                log.warning("model gave up", model=model, reason=str(error))
                errors[model] = error
            else:
                if errors:
                    self._resting_until[chosen] = 0 if resting else monotonic() + REST_SECONDS
                return completion
        raise errors[chosen]

    def _explain(self, error: Exception, model: str) -> ModelError | Retryable:
        log.info(
            "model call failed", model=model, error=type(error).__name__, status=getattr(error, "status_code", None)
        )
        log.debug(
            "model's complaint", said=failures.complaint(error).replace((self._api_key or NO_KEY).lower(), "[key]")
        )
        return failures.explain(error, model, self._timeout)
