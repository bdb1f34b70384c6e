"""Discord's REST API, one try a call.

discord.py's own transport retries, and sleeps through rate limits even after a call has succeeded. The core must
decide what waits and what is dropped, so this one replaces it underneath all of discord.py's methods.
"""

import asyncio
import io
import json
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import aiohttp
from discord.http import HTTPClient, Route
from discord.utils import MISSING

from bot.core.platform import Throttled
from bot.discord.errors import Rejection, unreachable

CALL_SECONDS = 10.0
SLOW_BYTES_PER_SECOND = 100_000  # A transfer gets as long as a poor link would need.
MAX_BUCKETS = 2000  # A bucket matters for a few seconds, and a forgotten one costs at most a 429.
USUAL_PLACES = 5  # Until Discord's headers say otherwise.
MIN_WAIT_SECONDS = 0.1
# After the limit on all calls together is hit, answers have it to themselves for this long.
ANSWERS_FIRST_SECONDS = 3.0

T = TypeVar("T")


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


@dataclass
class _Bucket:
    """What Discord last said of one route in one channel."""

    places: int = USUAL_PLACES
    left: int = 0
    resets_at: float = 0
    in_flight: int = 0

    def wait(self, now: float, spare: int | None) -> float:
        current = now < self.resets_at
        if spare is None:
            full = current and self.left <= 0
        else:
            full = (self.left if current else self.places) - self.in_flight <= min(spare, self.places - 1)
        return max(self.resets_at - now, MIN_WAIT_SECONDS) if full else 0

    def update(self, headers: Mapping[str, str]) -> None:
        if "X-RateLimit-Reset-After" in headers:
            self.places = int(headers["X-RateLimit-Limit"])
            self.left = int(headers["X-RateLimit-Remaining"])
            self.resets_at = time.monotonic() + float(headers["X-RateLimit-Reset-After"])


@asynccontextmanager
async def bounded(size: int = 0) -> AsyncIterator[None]:
    """Makes `Unavailable` of a lost connection, and of a call that is slow for the bytes that it moves."""
    try:
        async with asyncio.timeout(CALL_SECONDS + size / SLOW_BYTES_PER_SECOND):
            yield
    except (aiohttp.ClientError, OSError) as error:
        raise unreachable() from error


class Rest(HTTPClient):
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        super().__init__(loop)
        self._known: OrderedDict[str, _Bucket] = OrderedDict()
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

    async def request(self, route: Route, **options: Any) -> Any:
        return await self.call(route, options.get("json"), params=options.get("params"))

    async def call(
        self,
        route: Route,
        body: Any = None,
        upload: Upload | None = None,
        *,
        params: Mapping[str, Any] | None = None,
        spare: int | None = None,
    ) -> Any:
        """A call with `spare` can be done without: it gives way to others, and leaves them that many places."""
        bucket = self._admit(route, spare)
        headers = {"Authorization": f"Bot {self.token}"}
        content: dict[str, Any] = {"data": _form(body, upload)} if upload else {"json": body}
        bucket.in_flight += 1
        try:
            async with (
                bounded(len(upload.data) if upload else 0),
                self.session.request(route.method, route.url, params=params, headers=headers, **content) as response,
            ):
                answer = await response.json() if response.content_type == "application/json" else None
        finally:
            bucket.in_flight -= 1
        bucket.update(response.headers)
        if response.ok:
            return answer
        raise self._failure(response, answer or {}, bucket)

    def _admit(self, route: Route, spare: int | None) -> _Bucket:
        key = f"{route.key} {route.major_parameters}"
        bucket = self._known.setdefault(key, _Bucket())
        self._known.move_to_end(key)
        if len(self._known) > MAX_BUCKETS:
            self._known.popitem(last=False)
        now = time.monotonic()
        pause = self._paused_until - now + (0 if spare is None else ANSWERS_FIRST_SECONDS)
        # Replies to interactions are outside the limit on all calls together.
        if (wait := max(bucket.wait(now, spare), 0 if route.webhook_token else pause)) > 0:
            raise Throttled(wait)
        return bucket

    def _failure(self, response: aiohttp.ClientResponse, answer: Mapping[str, Any], bucket: _Bucket) -> Exception:
        if response.status >= 500:
            return unreachable()
        if response.status != 429:
            return Rejection(response.status, answer.get("code", 0))
        seconds = float(answer.get("retry_after") or response.headers.get("Retry-After", 1))
        if answer.get("global", True):  # A 429 without Discord's body is its front end's, and holds for every route.
            self._paused_until = time.monotonic() + seconds
        else:
            bucket.left, bucket.resets_at = 0, time.monotonic() + seconds
        return Throttled(seconds)


def _form(body: Any, upload: Upload) -> aiohttp.FormData:
    form = aiohttp.FormData(quote_fields=False)  # Discord does not unquote the brackets.
    form.add_field("payload_json", json.dumps(body))
    form.add_field("files[0]", io.BytesIO(upload.data), filename=upload.name)
    return form


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Wait out rate limits, for work that the core does not retry call by call."""
    while True:
        try:
            return await call()
        except Throttled as throttled:
            await asyncio.sleep(throttled.seconds)
