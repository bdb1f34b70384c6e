"""Tavily's search and extract endpoints on loopback."""

import asyncio
import inspect
import re

from aiohttp import web

from tests.fakes.service import FakeService

MAX_QUERY_CHARS = 400
MAX_RESULTS = 20
TOPICS, TIME_RANGES = ("general", "news", "finance"), ("day", "week", "month", "year")
PUBLISHED = "Tue, 11 Mar 2025 17:00:00 GMT"
ERRORS = {
    "401": (401, "Unauthorized: missing or invalid API key."),
    "429": (429, "Your request has been blocked due to excessive requests. Please reduce the rate of requests."),
    "quota": (432, "This request exceeds your plan's set usage limit. Please upgrade your plan."),
    "500": (500, "Internal Server Error"),
}


class FakeTavily(FakeService):
    """`results(query)` gives the hits as `{"url", "title", "content"}`; `pages` holds what extraction finds."""

    FAILURES = (*ERRORS, "hang", "cut")

    def __init__(self, results=lambda query: []):
        super().__init__()
        self.results = results
        self.pages = {}
        self.key = "tvly-fake-search-key"
        self.delay = 0.0
        self.queries = []
        self.extracted = []
        self.bodies = []  # Of every request.
        self.keyless_requests = 0

    @property
    def url(self):
        return self.origin

    @property
    def env(self):
        return {"TAVILY_API_KEY": self.key, "TAVILY_BASE_URL": self.url}

    def routes(self):
        return [web.post("/search", self._search), web.post("/extract", self._extract)]

    async def _search(self, http):
        self.bodies.append(body := await http.json())
        query, count = body.get("query") or "", body.get("max_results", 5)
        if (refusal := self._admit(http)) is not None:
            return refusal
        if not query.strip():
            return self._reject(400, "Query is missing.")
        if len(query) > MAX_QUERY_CHARS:
            return self._reject(400, f"Query is too long. Max query length is {MAX_QUERY_CHARS} characters.")
        if not 0 <= count <= MAX_RESULTS:
            return self._reject(400, "Invalid max results.")
        if body.get("topic", "general") not in TOPICS or body.get("time_range", "day") not in TIME_RANGES:
            return self._reject(400, "Invalid topic or time range.")
        self.queries.append(query)
        if (failure := await self._misbehave(http)) is not None:
            return failure
        results = self.results(query)
        results = await results if inspect.isawaitable(results) else results
        dated = {"published_date": PUBLISHED} if body.get("topic") == "news" else {}
        hits = [{"score": 0.9, "raw_content": None, **dated, **result} for result in results[:count]]
        return web.json_response({"query": query, "results": hits, "response_time": self.delay})

    async def _extract(self, http):
        self.bodies.append(body := await http.json())
        urls = body.get("urls")
        urls = [urls] if isinstance(urls, str) else urls
        if (refusal := self._admit(http)) is not None:
            return refusal
        if not urls or len(urls) > MAX_RESULTS:
            return self._reject(400, f"Between 1 and {MAX_RESULTS} URLs are allowed.")
        self.extracted += urls
        if (failure := await self._misbehave(http)) is not None:
            return failure
        found = [{"url": url, "raw_content": self.pages[url]} for url in urls if url in self.pages]
        for page in found if body.get("extract_depth") != "advanced" else ():  # Only that depth has tables.
            page["raw_content"] = re.sub(r"(?m)^\|.*\n?", "", page["raw_content"])
        failed = [{"url": url, "error": "Failed to fetch url"} for url in urls if url not in self.pages]
        return web.json_response({"results": found, "failed_results": failed})

    def _admit(self, http):
        if _is_keyless(http):
            self.keyless_requests += 1
        elif http.headers.get("Authorization") != f"Bearer {self.key}":
            return self._reject(*ERRORS["401"])
        return None

    def _reject(self, status, reason):
        self.rejected.append(reason)
        return web.json_response({"detail": {"error": reason}}, status=status)

    async def _misbehave(self, http):
        how = self._arrived()
        if self.delay:
            await asyncio.sleep(self.delay)
        if how is None:
            return None
        if how == "hang":
            await asyncio.Event().wait()
        if how == "cut":
            response = web.StreamResponse(headers={"Content-Type": "application/json"})
            await response.prepare(http)
            await response.write(b'{"results": [')
            http.transport.close()
            return response
        if _is_keyless(http) and how in ("429", "quota"):
            wait = self.retry_after if how == "429" else 86_400
            error = {"code": "keyless_limit", "message": "Keyless limit reached.", "retry_after_seconds": wait}
            return web.json_response({"error": error}, status=429)
        status, reason = ERRORS[how]
        headers = {"Retry-After": str(self.retry_after)} if how == "429" else None
        return web.json_response({"detail": {"error": reason}}, status=status, headers=headers)


def _is_keyless(http):
    return "Authorization" not in http.headers and http.headers.get("X-Tavily-Access-Mode") == "keyless"
