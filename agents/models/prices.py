"""What a call cost: by the operator's prices, or else by the list that ships in genai-prices."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from agents.settings import Price, provider_of


class Tokens(NamedTuple):
    input: int  # With those read from the cache and those written to it.
    output: int
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def of(cls, sent: int, written: int, details: Mapping[str, int]) -> "Tokens":
        """From LangChain's `input_token_details`, whose names vary with the service tier and the cache's lifetime."""
        read = min(sum(n or 0 for name, n in details.items() if name.endswith("cache_read")), sent)
        stored = sum(n or 0 for name, n in details.items() if name.endswith("cache_creation") or "ephemeral" in name)
        return cls(sent, written, read, min(stored, sent - read))


class Prices:
    """A model is never priced as its namesake at another provider."""

    def __init__(self, urls: Mapping[str, str], given: Mapping[str, Price]) -> None:
        """`urls` has each provider's address, and `given` the operator's prices by model."""
        # No provider is on plain HTTP, so for a local server the list stays unread.
        self._urls = {provider: url for provider, url in urls.items() if url.lower().startswith("https://")}
        self._given = {provider_of(model): price for model, price in given.items()}
        self._served_by: dict[str, str] = {}
        self._loading: asyncio.Future[float | None] | None = None

    def load(self, model: str) -> asyncio.Future[float | None] | None:
        """Begin reading the list, if this model needs it. That takes a large part of a second, in a thread."""
        if provider_of(model) in self._given or not (url := self._urls.get(provider_of(model)[0])):
            return None
        if self._loading is None:
            self._loading = asyncio.get_running_loop().run_in_executor(None, _listed, url, "", Tokens(0, 0), None)
        return self._loading

    async def loaded(self, model: str) -> None:
        if (loading := self.load(model)) and not loading.done():
            await asyncio.shield(loading)

    def cost(self, model: str, tokens: Tokens, tier: str | None = None, served_by: str | None = None) -> float | None:
        """US dollars, or None when the price is unknown. `served_by` is the model behind an alias or a deployment."""
        provider, name = provider_of(model)
        if price := self._given.get((provider, name)):
            amounts = tokens._replace(input=tokens.input - tokens.cache_read - tokens.cache_write)
            return sum(amount * each for amount, each in zip(amounts, price, strict=True)) / 1e6
        if not (url := self._urls.get(provider)):
            return None
        if served_by:
            self._served_by[model] = served_by
        return _listed(url, self._served_by.get(model, name), tokens, tier) or _listed(url, name, tokens, tier)


def _listed(url: str, model: str, tokens: Tokens, tier: str | None) -> float | None:
    from genai_prices import Usage, calc_price

    with suppress(LookupError, ValueError):
        usage = Usage(**{f"{kind}_tokens": count for kind, count in tokens._asdict().items()})
        price = calc_price(usage, model, provider_api_url=url, price_context={"service_tier": tier} if tier else None)
        return float(price.total_price) or None  # A model that is listed without prices comes out as zero.
    return None
