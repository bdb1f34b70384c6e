"""The models as the team sees them: one call, with its wait in the queue, its fallback and its cost."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from time import monotonic
from typing import Any

import anyio.lowlevel
import structlog
from langchain_core.callbacks import AsyncCallbackManager
from langchain_core.messages import AIMessage, BaseMessage

from agents.errors import ModelError
from agents.models import failures, providers
from agents.models.call import Call
from agents.models.dialect import Dialect, Json
from agents.models.failures import ContextOverflow, Failure, Filtered, NotFound, Transient
from agents.models.prices import Prices, Tokens
from agents.models.providers import Endpoint, Provider
from agents.models.providers.openai import OpenAI
from agents.models.queue import Queue
from agents.models.stream import Collector
from agents.settings import NATIVE, Price, provider_of
from agents.turn import Usage

DEFAULT_MODEL = "gpt-6.2-sol"  # The newest of OpenAI's middle tier: tools and images at a quarter of the top price.
OPENAI_URL = "https://api.openai.com/v1"
FALLBACK_SECONDS = 3  # How long a model is waited for before the other is tried. It doubles with each round.
REST_SECONDS = 60  # How long the fallback goes first, so that each call does not wait out the same outage.
LISTING_SECONDS = 15
REPLY_TOKENS = 500  # A usual reply, where the real figure is not known.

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
        others: Sequence[str] = (),
        fallback: str | None = None,
        native: Mapping[str, Endpoint] | None = None,
        effort: str | None = None,
        tier: str | None = None,
        prices: Mapping[str, Price] | None = None,
        timeout: float = 300,
        openai_url: str = OPENAI_URL,
    ) -> None:
        self.default = default
        self.names = tuple(dict.fromkeys(filter(None, [default, *others, fallback])))
        self._fallback, self._effort, self._tier, self._timeout = fallback, effort, tier, timeout
        self._native = {name: Endpoint() for name in NATIVE} | dict(native or {})
        self._providers: dict[str, Provider] = {"openai": OpenAI(Endpoint(api_key, base_url), openai_url)}
        urls = {name: endpoint.url or NATIVE[name].url for name, endpoint in self._native.items()}
        self._prices = Prices(urls | {"openai": base_url or OPENAI_URL}, prices or {})
        # These are keyed by model, and the operator's settings bound the models. Services set their limits by model.
        self._queues = defaultdict[tuple[str, str], Queue](Queue)
        self._dialects: dict[tuple[str, str | None], Dialect] = {}
        self._resting_until: dict[str, float] = {}

    async def complete(
        self, model: str | None, messages: Sequence[BaseMessage], tools: Sequence[Json] = (), **options: Any
    ) -> Completion:
        """One whole reply, or `ModelError`. The options are the fields of `Call`."""
        call, chosen = Call(messages, tools, **options), model or self.default
        try:
            if not self._fallback or self._fallback == chosen:
                return await self._queued(call, chosen, monotonic() + call.patience)
            return await self._with_fallback(call, chosen, self._fallback)
        finally:
            call.goes_on()

    async def cost(self, model: str, tokens: Tokens) -> float | None:
        """Dollars, or None if the price is unknown. A model of the operator's may be named without its provider."""
        if model not in self.names:
            model = next((name for name in self.names if provider_of(name)[1] == model), model)
        await self._prices.loaded(model)
        return self._prices.cost(model, tokens)

    async def sample_costs(self) -> dict[str, float | None]:
        """What a small call to each of the operator's models costs."""
        return {name: await self.cost(name, Tokens(REPLY_TOKENS, REPLY_TOKENS)) for name in self.names}

    def refused_options(self, model: str) -> list[str]:
        """The operator's options that this model has been found not to take."""
        dialect = self._dialects.get((model, self._effort), Dialect("native", self._effort, self._tier))
        asked = {"reasoning effort": (self._effort, dialect.effort), "service tier": (self._tier, dialect.tier)}
        return [name for name, (wanted, taken) in asked.items() if wanted and not taken]

    async def available(self, model: str | None = None) -> list[str]:
        """The names of the models at the service of this one, without the provider's prefix."""
        provider = await self._provider(model := model or self.default)
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                return sorted(await provider.listing())
        except (LookupError, TypeError, ValueError, AttributeError):
            raise ModelError(provider.names.wrong_address()) from None
        except ModelError:
            raise
        except Exception as error:
            failure = Failure.of(error, provider.connection_errors)
            if failure.status == 404:
                raise ModelError(provider.names.wrong_address()) from None
            raise self._explain(failure, model, provider) from None

    async def warm(self) -> None:
        """Do now what would slow the first call. It sends nothing."""
        for model in self.names:
            try:
                provider = await self._provider(model)
                provider.chat(provider_of(model)[1], provider.dialect(self._effort, self._tier))
                await self._prices.loaded(model)
            except ModelError as error:  # Of a fallback, nobody would hear until it was needed.
                log.warning("model cannot be used", model=model, reason=str(error))
        AsyncCallbackManager.configure()  # These two import, on first use, what every call needs.
        await anyio.lowlevel.checkpoint()

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()

    async def _provider(self, model: str) -> Provider:
        if (name := provider_of(model)[0]) not in self._providers:
            self._providers.setdefault(name, await asyncio.to_thread(providers.native, name, self._native[name]))
        return self._providers[name]

    async def _with_fallback(self, call: Call, chosen: str, fallback: str) -> Completion:
        """The two take turns, until one answers, both have failed for good, or the time is up."""
        resting = self._resting_until.get(chosen, 0) > monotonic()
        hopeful = [fallback, chosen] if resting else [chosen, fallback]
        until, patience, errors = monotonic() + call.patience, FALLBACK_SECONDS, {}
        while hopeful:
            for model in list(hopeful):
                ends = min(monotonic() + patience, until) if len(hopeful) > 1 else until
                try:
                    completion = await self._queued(call, model, ends)
                except (Filtered, ContextOverflow):
                    raise
                except ModelError as error:
                    log.warning("model gave up", model=model, reason=str(error))
                    errors[model] = error
                    if ends == until or not isinstance(error, Transient):
                        hopeful.remove(model)
                else:
                    if errors:
                        self._resting_until[chosen] = 0 if model == chosen else monotonic() + REST_SECONDS
                    return completion
            patience *= 2
        raise errors[chosen]

    async def _queued(self, call: Call, model: str, until: float) -> Completion:
        provider = await self._provider(model)
        self._prices.load(model)
        try:
            attempt = partial(self._attempt, call, model, provider)
            return await self._queues[provider_of(model)].run(attempt, call.person, until, call.waits)
        except NotFound:
            if not provider.reached:
                with suppress(failures.BadKey):  # Some services take the key for calls only.
                    await self.available(model)  # Raises if it is the address that is wrong.
            raise

    async def _attempt(self, call: Call, model: str, provider: Provider) -> Completion:
        """One try, in as many dialects as the service's complaints suggest."""
        effort = call.effort or self._effort
        dialect = self._dialects.get((model, effort)) or provider.dialect(effort, self._tier)
        options: Json = {"tools": provider.tools(call.tools)} if call.tools else {}
        tried = {dialect}
        while True:
            reply = Collector(call, native=dialect.api == "native", adds_up_usage=provider.adds_up_usage)
            history = [dialect.adapt(message, model) for message in call.messages]
            chunks = provider.chat(provider_of(model)[1], dialect).astream(history, **options)
            try:
                await reply.read(chunks, self._timeout)
                if reply.prompt_was_cut:
                    raise ContextOverflow(model)
                break
            except BaseException as error:
                self._abandon(call, model, reply, dialect, isinstance(error, asyncio.CancelledError | TimeoutError))
                if isinstance(error, Exception) and reply.text and call.on_restart:
                    call.on_restart()
                if isinstance(error, ModelError) or not isinstance(error, Exception):
                    raise
                failure = Failure.of(error, () if reply.begun else provider.connection_errors)
                provider.reached |= failure.status not in (None, 404)
                # A rate limit's complaint can mention images and tiers too.
                adapted = None if failure.throttled else dialect.after(failure.said, history)
                if not adapted or adapted in tried:
                    raise self._explain(failure, model, provider) from None
                log.info("model refused an option", model=model, dialect=str(adapted))
                tried.add(dialect := adapted)
        provider.reached, self._dialects[model, effort] = True, dialect.lasting
        await self._prices.loaded(model)
        usage = self._usage(model, reply, reply.tokens(), dialect)
        return Completion(reply.message(model), usage, reply.overran)

    def _abandon(self, call: Call, model: str, reply: Collector, dialect: Dialect, hung_up: bool) -> None:
        """A service bills what it wrote before a break, and a call that we hang up on. It reports neither."""
        tokens = reply.tokens()
        if call.on_lost and (hung_up or tokens.output):
            tokens = tokens._replace(output=max(tokens.output, REPLY_TOKENS)) if hung_up else tokens
            call.on_lost(self._usage(model, reply, tokens, dialect))

    def _usage(self, model: str, reply: Collector, tokens: Tokens, dialect: Dialect) -> Usage:
        cost = self._prices.cost(model, tokens, reply.tier or dialect.tier, reply.served_by)
        return Usage(model, tokens.input, tokens.output, tokens.cache_read, cost)

    def _explain(self, failure: Failure, model: str, provider: Provider) -> ModelError:
        if key := provider.endpoint.key:
            failure = replace(failure, said=failure.said.replace(key.lower(), "[key]"))
        log.info("model call failed", model=model, error=failure.kind, status=failure.status)
        log.debug("model's complaint", said=failure.said)
        return failures.explain(failure, model, provider.names, self._timeout, provider.reached)
