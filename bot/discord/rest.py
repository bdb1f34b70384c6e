"""Discord's REST API, one try a call.

discord.py's own transport retries, and sleeps through rate limits even after a call has succeeded. The core must
decide what waits and what is dropped, so this one replaces it underneath all of discord.py's methods.
"""

import asyncio
import io
import json
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import aiohttp
from cachetools import LRUCache
from discord.http import HTTPClient, Route
from discord.utils import MISSING

from agents.proxies import proxy_for
from bot.core.platform import Throttled
from bot.discord.errors import DiscordRefusal, unreachable

CALL_SECONDS = 10.0
SLOW_BYTES_PER_SECOND = 100_000  # A transfer gets as long as a poor link would need.
MAX_BUCKETS = 2000  # A bucket matters for a few seconds, and an evicted one costs at most a 429.
DEFAULT_LIMIT = 5  # Until Discord's headers say otherwise.
MIN_WAIT_SECONDS = 0.1
# After the global rate limit resets, optional calls are refused for this long, so that answers go first.
ANSWERS_FIRST_SECONDS = 3.0


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


@dataclass
class _Bucket:
    """The rate limit of one route in one channel, from Discord's latest headers."""

    limit: int = DEFAULT_LIMIT
    remaining: int = 0
    resets_at: float = 0
    in_flight: int = 0

    def wait(self, now: float, reserve: int | None) -> float:
        current = now < self.resets_at
        if reserve is None:
            full = current and self.remaining <= 0
        else:
            full = (self.remaining if current else self.limit) - self.in_flight <= min(reserve, self.limit - 1)
        return max(self.resets_at - now, MIN_WAIT_SECONDS) if full else 0

    def update(self, headers: Mapping[str, str]) -> None:
        if "X-RateLimit-Reset-After" in headers:
            self.limit = int(headers["X-RateLimit-Limit"])
            self.remaining = int(headers["X-RateLimit-Remaining"])
            self.resets_at = time.monotonic() + float(headers["X-RateLimit-Reset-After"])


@asynccontextmanager
async def time_limit(size: int = 0) -> AsyncIterator[None]:
    """Raises `Unavailable` on a lost connection or a time-out. The time allowed grows with `size` in bytes."""
    try:
        async with asyncio.timeout(CALL_SECONDS + size / SLOW_BYTES_PER_SECOND):
            yield
    except (aiohttp.ClientError, OSError) as error:
        raise unreachable() from error


class Rest(HTTPClient):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self._rate_limits = LRUCache[str, _Bucket](MAX_BUCKETS)
        self._paused_until = -ANSWERS_FIRST_SECONDS

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        """Carries no token of its own, so it can fetch attachments too."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": self.user_agent},
            timeout=aiohttp.ClientTimeout(),
        )

    async def close(self) -> None:
        """A login may follow."""
        if session := vars(self).pop("session", None):
            await session.close()
        await super().close()
        self.connector = MISSING

    async def ws_connect(self, url: str, *, compress: int = 0) -> aiohttp.ClientWebSocketResponse:
        self.proxy = proxy_for(url)
        return await super().ws_connect(url, compress=compress)

    async def request(self, route: Route, **options: Any) -> Any:
        return await self.call(route, options.get("json"), params=options.get("params"))

    async def call(
        self,
        route: Route,
        body: Any = None,
        upload: Upload | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        reserve: int | None = None,
    ) -> Any:
        """A call with `reserve` is optional: it is throttled unless it leaves that many requests in its bucket."""
        bucket = self._check_rate_limit(route, reserve)
        headers = {"Authorization": f"Bot {self.token}"}
        content: dict[str, Any] = {"data": _form(body, upload)} if upload else {"json": body}
        content["proxy"] = proxy_for(route.url)
        bucket.in_flight += 1
        try:
            async with (
                time_limit(len(upload.data) if upload else 0),
                self.session.request(route.method, route.url, params=params, headers=headers, **content) as response,
            ):
                answer = await response.json() if response.content_type == "application/json" else None
        finally:
            bucket.in_flight -= 1
        bucket.update(response.headers)
        if response.ok:
            return answer
        raise self._failure(response, answer or {}, bucket)

    def _check_rate_limit(self, route: Route, reserve: int | None) -> _Bucket:
        key = f"{route.key} {route.major_parameters}"
        bucket = self._rate_limits.setdefault(key, _Bucket())
        now = time.monotonic()
        pause = self._paused_until - now + (0 if reserve is None else ANSWERS_FIRST_SECONDS)
        # Replies to interactions are exempt from the global rate limit.
        if (wait := max(bucket.wait(now, reserve), 0 if route.webhook_token else pause)) > 0:
            raise Throttled(wait)
        return bucket

    def _failure(self, response: aiohttp.ClientResponse, answer: Mapping[str, Any], bucket: _Bucket) -> Exception:
        if response.status >= 500:
            return unreachable()
        if response.status != 429:
            return DiscordRefusal(response.status, answer.get("code", 0))
        seconds = float(answer.get("retry_after") or response.headers.get("Retry-After", 1))
        if answer.get("global", True):  # A 429 without Discord's body comes from its proxy, and applies to every route.
            self._paused_until = time.monotonic() + seconds
        else:
            bucket.remaining, bucket.resets_at = 0, time.monotonic() + seconds
        return Throttled(seconds)


def _form(body: Any, upload: Upload) -> aiohttp.FormData:
    form = aiohttp.FormData(quote_fields=False)  # Discord does not unquote the brackets.
    form.add_field("payload_json", json.dumps(body))
    form.add_field("files[0]", io.BytesIO(upload.data), filename=upload.name)
    return form
