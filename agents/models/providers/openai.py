"""OpenAI through the Responses API, and any compatible endpoint through Chat Completions."""

from functools import cached_property
from typing import Any

import aiohttp
import httpx2
import openai
from langchain_core.outputs import ChatGenerationChunk
from langchain_openai import ChatOpenAI
from openai.types.responses import Response
from pydantic import SecretStr

from agents.errors import ModelError
from agents.models.dialect import EXTRAS, Dialect, Json
from agents.models.failures import Names
from agents.models.providers.base import CONNECT_SECONDS, IDLE_SECONDS, MAX_CONNECTIONS, Endpoint, Provider
from agents.models.providers.completions import Completions
from agents.text import encodable
from agents.tls import tls_context

NO_KEY = "no-key"  # The SDK insists on a key, and would look in the environment for one.
STANDARD_FIELDS = ("role", "content", "refusal", "tool_calls", "index", "id", "type", "function")


class Chat(ChatOpenAI):
    """`ChatOpenAI` drops a provider's extra fields. Some providers refuse a history without them.

    It has no public hook for either direction, so pyproject.toml holds it to one minor version.
    """

    def _convert_chunk_to_generation_chunk(self, chunk: Json, *args: Any, **kwargs: Any) -> ChatGenerationChunk | None:
        if generation := super()._convert_chunk_to_generation_chunk(chunk, *args, **kwargs):
            delta = chunk["choices"][0]["delta"]
            # The message's fields, then those of each tool call chunk.
            generation.message.additional_kwargs[EXTRAS] = [
                {key: value for key, value in part.items() if value is not None and key not in STANDARD_FIELDS}
                for part in (delta, *(delta.get("tool_calls") or ()))
            ]
        return generation

    def _get_request_payload(self, input_: Any, **kwargs: Any) -> Json:
        payload = super()._get_request_payload(input_, **kwargs)
        if self.use_responses_api:
            return encodable(payload)
        for message, sent in zip(input_, payload["messages"], strict=True):
            if extras := message.additional_kwargs.get(EXTRAS):
                sent |= extras["message"]
                for call in sent.get("tool_calls", ()):
                    call |= extras.get("calls", {}).get(call["id"], {})
        return payload


class OpenAI(Provider):
    names = Names("OPENAI_API_KEY", "OPENAI_BASE_URL", ", which usually ends in /v1")
    connection_errors = (openai.APIConnectionError, httpx2.TransportError, aiohttp.ClientError)

    def __init__(self, endpoint: Endpoint, own_url: str) -> None:
        super().__init__(endpoint)
        self._own_url = own_url

    def dialect(self, effort: str | None, tier: str | None) -> Dialect:
        return Dialect("chat" if self.endpoint.url else "responses", effort, tier)

    def _build(self, model: str, dialect: Dialect) -> Chat:
        if responses := dialect.api == "responses":
            # The SDK builds these schemas on first use, in a large part of a second.
            Response.model_rebuild()
            _ = self._client.responses
        return Chat(
            model=model,
            name="ChatOpenAI",
            use_responses_api=responses,
            output_version="responses/v1" if responses else "v0",
            store=False if responses else None,
            reasoning_effort=dialect.effort,
            service_tier=dialect.tier,
            stream_usage=dialect.counts_usage,
            stream_chunk_timeout=None,
            api_key=SecretStr(NO_KEY),
            root_async_client=self._client,
            async_client=Completions(self._client),
            client=self._client,  # Unused. Given anything here, ChatOpenAI builds no synchronous client.
        )

    async def listing(self) -> list[str]:
        listing: Any = await self._client.get("/models", cast_to=object)
        return [entry["id"] for entry in (listing if isinstance(listing, list) else listing["data"] or ())]

    async def close(self) -> None:
        if client := vars(self).pop("_client", None):
            await client.close()

    @cached_property
    def _client(self) -> openai.AsyncOpenAI:
        if not (self.endpoint.url or self.endpoint.key):
            raise ModelError("No model is set up. Set OPENAI_API_KEY, or OPENAI_BASE_URL and THREADCREW_MODEL.")
        limits = httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=IDLE_SECONDS)
        return openai.AsyncOpenAI(
            api_key=self._key() if self.endpoint.key else NO_KEY,
            base_url=self.endpoint.url or self._own_url,
            max_retries=0,
            timeout=openai.Timeout(None, connect=CONNECT_SECONDS),
            # httpx's own pool is slow with many streams.
            http_client=openai.DefaultAioHttpClient(
                limits=limits, verify=tls_context(), event_hooks={"response": [_refuse_unread]}
            ),
        )


async def _refuse_unread(response: httpx2.Response) -> None:
    """A web page would read as an empty stream, and a 401's body can put the key into a trace."""
    if response.status_code == 401 or (response.is_success and "html" in response.headers.get("content-type", "")):
        raise openai.APIStatusError(f"HTTP {response.status_code}", response=response, body=None)
