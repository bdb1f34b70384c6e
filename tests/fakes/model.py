"""A model service on loopback: Chat Completions and the Responses API, answered by a script."""

import asyncio
import inspect
import math
import traceback
from collections import deque

from aiohttp import web

from tests.fakes.model_replies import ChatReply, ResponsesReply, Say
from tests.fakes.model_requests import Rejection, Request, read_request
from tests.fakes.service import FakeService

__all__ = ["KEY", "MODEL", "FakeModel", "Rejection", "Request", "Say"]

KEY = "sk-fake-model-key"
MODEL = "scripted"
EVENTS_PER_WRITE = 256  # An unpaced stream is written in batches, with a turn for other clients between them.
CUT_AFTER = 0.05  # A client that gets the text and the drop together may never read the text.
FIRST_TRICKLE, TRICKLE_GROWTH = 0.001, 1.06  # Fifty tokens take 0.3 s, and 140 take a minute.
ERRORS = {
    "429": ("Rate limit reached on tokens per min (TPM).", "rate_limit_exceeded", 429),
    "quota": ("You exceeded your current quota, please check your plan and billing.", "insufficient_quota", 429),
    "401": (f"Incorrect API key provided: {KEY}.", "invalid_api_key", 401),
    "500": ("The server had an error while processing your request.", "server_error", 500),
    "filter": ("The response was filtered due to the prompt triggering the content policy.", "content_filter", 400),
}
# Half-way through the answer: the connection drops, the stream ends as if whole, an error event comes, or silence.
BREAKS = ("cut", "cut-clean", "cut-error", "stall")


class FakeModel(FakeService):
    """`brain(request)` returns a `Say`, or raises a `Rejection` to answer with an error. It may be async."""

    FAILURES = (*ERRORS, *BREAKS, "hang", "failed")  # The last is a rate limit inside a stream that began well.
    CONTENT_TYPE = "text/event-stream"
    ERROR_EVENT = 'data: {"error": {"message": "The server had an error.", "type": "server_error"}}\n\n'

    def __init__(self, brain=lambda request: Say("Hello.")):
        super().__init__()
        self.brain = brain
        self.key = KEY  # None takes any key, as a local server does.
        self.models = [MODEL, "scripted-large", "scripted-fallback", "gpt-6.2-sol", "gpt-5.6-luna", "gpt-4.1"]
        self.first_token = 0.0
        self.tokens_per_second = None  # No pacing.
        self.trickles = lambda request: False  # While true, each token takes longer than the last.
        self.context_chars = math.inf
        self.takes_images = True
        self.takes_tools = True
        self.reports_usage = True
        self.requests = []  # The valid ones, including those made to fail.
        self.calls_per_second = None  # Set it to refuse, with HTTP 429, the calls beyond this many in any one second.
        self.throttled = 0  # How many were refused so. They are not among `requests`.
        self._admitted = deque()

    @property
    def url(self):
        return f"{self.origin}/v1"

    @property
    def env(self):
        return {"OPENAI_API_KEY": self.key or KEY, "OPENAI_BASE_URL": self.url, "THREADCREW_MODEL": MODEL}

    def routes(self):
        for root in ("/v1", "/openai/v1"):  # The second is Azure's.
            yield web.get(f"{root}/models", self._list)
            yield web.post(f"{root}/chat/completions", self._serve)
            yield web.post(f"{root}/responses", self._serve)

    async def _list(self, http):
        try:
            self._check_key(http)
        except Rejection as rejection:
            return self._reject(rejection)
        return web.json_response(self._listing())

    def _listing(self):
        models = [{"id": name, "object": "model", "created": 1, "owned_by": "system"} for name in self.models]
        return {"object": "list", "data": models}

    async def _serve(self, http):
        began = asyncio.get_running_loop().time()
        try:
            request = self._accept(http, await http.json())
        except Rejection as rejection:
            return self._reject(rejection)
        if wait := self._throttle(began):
            return self._error(Rejection("Rate limit reached on requests.", "rate_limit_exceeded", 429, wait))
        self.requests.append(request)
        request.failure = self._arrived(request.model)
        if request.failure == "hang":
            await asyncio.Event().wait()
        if request.failure in ERRORS:
            return self._error(Rejection(*ERRORS[request.failure]))
        if request.failure == "failed":
            error = {"code": "rate_limit_exceeded", "message": f"Please try again in {self.retry_after}s."}
            return web.Response(text=self._reply(request, Say()).failed(error), content_type=self.CONTENT_TYPE)
        try:
            say = self.brain(request)
            say = await say if inspect.isawaitable(say) else say
        except Rejection as rejection:
            return self._error(rejection)
        except Exception as error:
            traceback.print_exc()
            return self._reject(Rejection(f"The script failed: {error!r}"))
        reply = self._reply(request, say)
        return await (self._stream if request.raw.get("stream") else self._send_whole)(http, reply, began)

    def _throttle(self, now):
        """The seconds until this call would be let in, if it is not now."""
        while self._admitted and self._admitted[0] <= now - 1:
            self._admitted.popleft()
        if self.calls_per_second and len(self._admitted) >= self.calls_per_second:
            self.throttled += 1
            return self._admitted[0] + 1 - now
        self._admitted.append(now)
        return None

    def _read(self, http, body):
        return read_request("responses" if http.path.endswith("/responses") else "chat", body)

    def _reply(self, request, say):
        return (ChatReply if request.api == "chat" else ResponsesReply)(request, say, self.reports_usage)

    def _given_key(self, http):
        return http.headers.get("Authorization", "").removeprefix("Bearer ")

    def _unknown(self, model):
        return Rejection(f"The model `{model}` does not exist or you do not have access.", "model_not_found", 404)

    def _check_key(self, http):
        if self.key not in (None, given := self._given_key(http)):
            raise Rejection(f"Incorrect API key provided: {given}.", "invalid_api_key", 401)

    def _accept(self, http, body):
        self._check_key(http)
        if http.content_type != "application/json":
            raise Rejection("The request must have the content type application/json.")
        if (model := http.match_info.get("model") or body.get("model")) not in self.models:
            raise self._unknown(model)
        request = self._read(http, body)
        if request.tools and not self.takes_tools:
            raise Rejection(f"{model} does not support tools")
        if request.images and not self.takes_images:
            raise Rejection("Invalid content type. image_url is only supported by certain models.")
        if request.chars > self.context_chars:
            raise Rejection("Your input exceeds the context window of this model.", "context_length_exceeded")
        return request

    def _reject(self, rejection):
        self.rejected.append(str(rejection))
        return self._error(rejection)

    def _error(self, rejection):
        headers = None
        if rejection.code == "rate_limit_exceeded":
            wait = self._wait(rejection)
            headers = {"Retry-After": str(math.ceil(wait)), "Retry-After-Ms": str(wait * 1000)}
        return web.json_response(self._error_body(rejection), status=rejection.status, headers=headers)

    def _wait(self, rejection):
        return rejection.wait or self.retry_after

    def _error_body(self, rejection):
        kind = "server_error" if rejection.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(rejection), "type": kind, "param": None, "code": rejection.code}}

    def _wait_for(self, token, began):
        """Seconds until that token is due. Counted from the request, so that late wake-ups do not add up."""
        due = began + self.first_token + token / (self.tokens_per_second or math.inf)
        return due - asyncio.get_running_loop().time()

    async def _send_whole(self, http, reply, began):
        if reply.say.endless or reply.request.failure == "stall":
            await asyncio.Event().wait()
        await asyncio.sleep(self._wait_for(max(reply.tokens - 1, 0), began))
        reply.request.output_tokens = reply.tokens
        if reply.request.failure:
            http.transport.close()
        return web.json_response(reply.whole())

    async def _stream(self, http, reply, began):
        request, batch = reply.request, []
        response = web.StreamResponse(headers={"Content-Type": self.CONTENT_TYPE})

        async def flush():
            await response.write("".join(batch).encode())
            batch.clear()

        await asyncio.sleep(self._wait_for(0, began))
        try:
            await response.prepare(http)
            for event, tokens in reply.events():
                if request.failure and request.output_tokens >= math.ceil(reply.tokens / 2):
                    break
                if tokens and ((wait := self._wait_for(request.output_tokens, began)) > 0 or batch[EVENTS_PER_WRITE:]):
                    await flush()
                    await asyncio.sleep(wait)
                if tokens and self.trickles(request):
                    await flush()
                    await asyncio.sleep(FIRST_TRICKLE * TRICKLE_GROWTH**request.output_tokens)
                batch.append(event)
                request.output_tokens += tokens
            if request.failure == "cut-error":
                batch.append(self.ERROR_EVENT)
            if request.failure not in ("cut", "stall"):
                await response.write_eof("".join(batch).encode())
                return response
            await flush()
            if request.failure == "stall":
                await asyncio.Event().wait()
            await asyncio.sleep(CUT_AFTER)
            http.transport.close()
        except ConnectionResetError:
            pass  # The client hung up.
        return response
