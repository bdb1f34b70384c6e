"""Ollama's own API. Unlike its compatible one, it can be asked for a context of some size, and not to cut a prompt."""

import json
from functools import cached_property

import httpx
import ollama
from langchain_ollama import ChatOllama

from agents.models.dialect import Dialect
from agents.models.failures import Names
from agents.models.providers.base import CONNECT_SECONDS, MAX_CONNECTIONS, Provider
from agents.settings import NATIVE

NEAREST_EFFORT: dict[str, bool | str] = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}


class _NeverTruncate(httpx.AsyncHTTPTransport):
    """By default Ollama drops what does not fit, and answers from the rest. Its client cannot turn that off."""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.url.path.endswith("/api/chat"):
            body = json.loads(request.content) | {"truncate": False, "shift": False}
            del request.headers["content-length"]
            request = httpx.Request(
                request.method, request.url, headers=request.headers, json=body, extensions=request.extensions
            )
        return await super().handle_async_request(request)


class Ollama(Provider):
    names = Names("OLLAMA_API_KEY", "OLLAMA_HOST")
    connection_errors = (httpx.TransportError, ConnectionError)

    def dialect(self, effort: str | None, tier: str | None) -> Dialect:
        return Dialect("native", effort)

    def _build(self, model: str, dialect: Dialect) -> ChatOllama:
        return ChatOllama(
            model=model,
            base_url=self._url,
            num_ctx=self.endpoint.context,
            reasoning=dialect.effort and NEAREST_EFFORT.get(dialect.effort, dialect.effort),
            async_client_kwargs={"transport": self._transport, "timeout": httpx.Timeout(None, connect=CONNECT_SECONDS)},
        )

    async def listing(self) -> list[str]:
        listed = await ollama.AsyncClient(self._url, transport=self._transport).list()
        return [entry.model for entry in listed.models if entry.model]

    async def close(self) -> None:
        if transport := vars(self).pop("_transport", None):
            await transport.aclose()

    @property
    def _url(self) -> str:
        return self.endpoint.url or NATIVE["ollama"].url

    @cached_property
    def _transport(self) -> _NeverTruncate:
        return _NeverTruncate(limits=httpx.Limits(max_connections=MAX_CONNECTIONS))
