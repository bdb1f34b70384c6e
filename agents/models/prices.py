"""What a call cost, from the price list that ships in genai-prices."""

import asyncio
from contextlib import suppress


class Prices:
    """The prices of one endpoint. A model is never priced as its namesake at another provider."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._listed = url.lower().startswith("https://")  # No provider is on plain HTTP, so the list stays unread.
        self._loading: asyncio.Future[float | None] | None = None

    def load(self) -> None:
        """Begin reading the list, which takes a large part of a second, in a thread."""
        if self._listed and self._loading is None:
            self._loading = asyncio.get_running_loop().run_in_executor(None, self._look_up, "", 0, 0, 0)

    async def loaded(self) -> None:
        self.load()
        if self._loading:
            await asyncio.shield(self._loading)

    async def cost(self, model: str, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
        """US dollars, or None when the price is unknown."""
        await self.loaded()
        return self._look_up(model, input_tokens, output_tokens, cached_tokens) if self._listed else None

    def _look_up(self, model: str, input_tokens: int, output_tokens: int, cached_tokens: int) -> float | None:
        from genai_prices import Usage, calc_price

        with suppress(LookupError, ValueError):
            usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached_tokens)
            # A model that is listed without prices comes out as zero.
            return float(calc_price(usage, model, provider_api_url=self._url).total_price) or None
        return None
