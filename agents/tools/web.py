"""Web search and page reading, through Tavily. The bot itself never opens a page."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import aiohttp
import httpx2
from cachetools import TTLCache
from openai import DefaultAioHttpClient
from tavily import AsyncTavilyClient

from agents.errors import CrewError
from agents.retries import TRIES_WHEN_SILENT, TRIES_WHEN_THROTTLED, Retryable, retry_after, retry_transient
from agents.tasks import Background, SingleFlight
from agents.text import shorten
from agents.tls import tls_context
from agents.turn import SEARCH_SERVICE, Usage

MAX_QUERY_CHARS = 400  # Tavily refuses longer queries.
MAX_HITS = 5
MAX_TITLE_CHARS = 200
MAX_SNIPPET_CHARS = 2_000  # Tavily's excerpts are shorter as a rule; this stops the odd whole page.
MAX_PAGE_CHARS = 100_000  # A long report. What a model is shown of it is the caller's choice.
CACHE_SECONDS = 120  # Long enough for colleagues with the same question, short enough for news and prices.
CACHE_SIZE = 128  # Bounds the cache's memory.
SEARCH_CREDITS = 1
PAGE_CREDITS = 2 / 5  # Advanced extraction, which is twice the price of the basic one. That one loses a page's tables.
SERVICE_SHARE = 0.75  # Of our time-out, for Tavily's own on a page. Its answer that a page is slow must still arrive.
BAD_KEY = "The search service refused the key. Check TAVILY_API_KEY."
ADDRESS = re.compile(r"https?://[^\s/<>\x00-\x1f][^\s<>\x00-\x1f]{0,2000}", re.IGNORECASE)

Period = Literal["day", "week", "month", "year"]
# Told of a request that Tavily charges for, if this caller was its cause, even if the caller has since gone.
OnCost = Callable[[Usage], Awaitable[None]] | None


class WebError(CrewError):
    """A search failed, or a page could not be read."""


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    text: str
    published: str = ""  # Of news, as the service writes it.


class Web:
    def __init__(
        self, *, api_key: str | None, base_url: str | None, keyless: bool, credit_price: float = 0, timeout: float = 40
    ) -> None:
        self._credit_price = credit_price if api_key else 0
        self.enabled = bool(api_key) or keyless
        self._api_key, self._base_url, self._timeout = api_key, base_url, timeout
        self._cache = TTLCache[tuple[str, str, str], list[Hit]](CACHE_SIZE, CACHE_SECONDS)
        self._requests = SingleFlight[list[Hit]]()
        self.background = Background()  # For searches that nobody waits for yet.

    async def search(
        self, query: str, *, workspace: str, recent: Period | None = None, on_cost: OnCost = None
    ) -> list[Hit]:
        """Given `recent`, only news of that last period."""
        query = _fit_query(query)
        if not query:
            raise WebError("The search query is empty.")
        return list(
            await self._cached((workspace, recent or "search", query), partial(self._search, query, recent, on_cost))
        )

    async def read(self, url: str, *, workspace: str, on_cost: OnCost = None) -> Hit:
        if not ADDRESS.fullmatch(url):
            raise WebError("Only http and https addresses can be read.")
        return (await self._cached((workspace, "page", url), partial(self._read, url, on_cost)))[0]

    async def warm(self) -> None:
        """Build the client ahead of the first search. It sends nothing."""
        if self.enabled:
            with suppress(WebError):  # The first search reports the same error to the person asking.
                _ = self._client

    async def close(self) -> None:
        await self.background.finish()
        await self._requests.cancel()
        vars(self).pop("_client", None)
        if http := vars(self).pop("_http", None):
            await http.aclose()

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        """In place of the library's own client, which hides Retry-After and slows sharply past 100 searches."""
        headers = {} if self._api_key else {"X-Tavily-Access-Mode": "keyless"}
        return DefaultAioHttpClient(
            headers=headers,
            verify=tls_context(),
            event_hooks={"request": [_untimed], "response": [self._raise_for_status]},
        )

    @cached_property
    def _client(self) -> Any:
        key = self._api_key or ""  # Given None, the library would take TAVILY_API_KEY from the environment.
        if not (key.isascii() and key.isprintable()):
            raise WebError(BAD_KEY)
        return AsyncTavilyClient(key, api_base_url=self._base_url, client=self._http)

    async def _cached(self, key: tuple[str, str, str], fetch: Callable[[], Awaitable[list[Hit]]]) -> list[Hit]:
        """Identical requests share one call. Failures and empty results are not cached."""
        if not self.enabled:
            raise WebError("Web search is off. The operator can turn it on by setting TAVILY_API_KEY.")
        if cached := self._cache.get(key):
            return cached
        if hits := await self._requests.run(key, partial(retry_transient, fetch)):
            self._cache[key] = hits
        return hits

    async def _search(self, query: str, recent: Period | None, on_cost: OnCost) -> list[Hit]:
        news = {"topic": "news", "time_range": recent} if recent else {}
        results = await self._request(lambda: self._client.search(query, max_results=MAX_HITS, **news))
        await self._charge(SEARCH_CREDITS, on_cost)
        hits: dict[str, Hit] = {}
        for result in results:
            url = str(result.get("url")).strip().replace(" ", "%20")
            if ADDRESS.fullmatch(url):
                text = _text(result.get("content"), MAX_SNIPPET_CHARS)
                hits.setdefault(url, Hit(url, _line(result, "title"), text, _line(result, "published_date")))
        return list(hits.values())[:MAX_HITS]

    async def _read(self, url: str, on_cost: OnCost) -> list[Hit]:
        options = {"extract_depth": "advanced", "format": "markdown", "timeout": self._timeout * SERVICE_SHARE}
        for result in await self._request(lambda: self._client.extract(url, **options)):
            await self._charge(PAGE_CREDITS, on_cost)  # A page that fails is free.
            if text := _text(result.get("raw_content"), MAX_PAGE_CHARS):
                return [Hit(url, _line(result, "title"), text)]
        raise WebError("The page could not be read. It may be gone, need a sign-in, or refuse robots.")

    async def _charge(self, credits: float, on_cost: OnCost) -> None:
        if on_cost and self._credit_price:
            await on_cost(Usage(SEARCH_SERVICE, 0, 0, cost=credits * self._credit_price))

    async def _request(self, request: Callable[[], Awaitable[Any]]) -> list[dict[str, Any]]:
        try:
            async with asyncio.timeout(self._timeout):
                return [dict(result) for result in (await request())["results"]]
        except TimeoutError:
            error = WebError(f"The search service did not answer within {self._timeout:g} seconds. Try again later.")
            raise Retryable(error, TRIES_WHEN_SILENT) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, aiohttp.ClientError):
            error = WebError("The search service could not be reached. Check the network, and TAVILY_BASE_URL if set.")
            raise Retryable(error) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Retryable(WebError("The search service's answer made no sense. Check TAVILY_BASE_URL.")) from None

    async def _raise_for_status(self, response: httpx2.Response) -> None:
        """The service's own error text is never passed on, since it could contain the key."""
        status, wait = response.status_code, retry_after(response.headers)
        if status == 200 or response.has_redirect_location:
            return
        if status >= 500:
            raise Retryable(WebError(f"The search service is failing (HTTP {status}). Try again later."), wait=wait)
        if status in (400, 422):
            raise WebError("The search service refused that query or address. Try another.")
        if status not in (401, 403, 429, 432, 433):
            raise WebError(f"The search service answered HTTP {status}. Check TAVILY_BASE_URL.")
        if not self._api_key:
            with suppress(ValueError, KeyError, TypeError):
                wait = float(json.loads(await response.aread())["error"]["retry_after_seconds"])
            error = WebError("The limit of keyless search is reached. The operator can set TAVILY_API_KEY.")
            raise Retryable(error, wait=wait) if status == 429 else error
        if status == 429:
            error = WebError("The search service's rate limit is reached. Try again in a minute.")
            raise Retryable(error, TRIES_WHEN_THROTTLED, wait)
        if status == 401:
            raise WebError(BAD_KEY)
        raise WebError("The search quota is spent, or the plan forbids this. Check the account of TAVILY_API_KEY.")


async def _untimed(request: httpx2.Request) -> None:
    """The library would give up at the very moment that it told the service to. `_request` has the deadline."""
    request.extensions["timeout"] = httpx2.Timeout(None).as_dict()


def _fit_query(query: str) -> str:
    """The query on one line and within the limit, ending on a whole word where it has words."""
    query = " ".join(query.split())
    if len(query) <= MAX_QUERY_CHARS:
        return query
    end = query.rfind(" ", MAX_QUERY_CHARS // 2, MAX_QUERY_CHARS + 1)
    return query[: end if end > 0 else MAX_QUERY_CHARS]


def _line(result: dict[str, Any], name: str) -> str:
    return " ".join(_text(result.get(name), MAX_TITLE_CHARS).split())


def _text(value: Any, limit: int) -> str:
    """Scraped text, without the NULs and lone surrogates that databases refuse, and marked where it was cut."""
    text = str(value or "").strip()
    text = shorten(text, limit)
    return text.replace("\0", "").encode(errors="ignore").decode()
