"""Anthropic's Messages API."""

from collections.abc import Sequence
from functools import cached_property

import aiohttp
import anthropic
import httpx2
from langchain_anthropic import ChatAnthropic, convert_to_anthropic_tool
from pydantic import SecretStr

from agents.models.dialect import Dialect, Json
from agents.models.failures import Names
from agents.models.providers.base import CONNECT_SECONDS, IDLE_SECONDS, MAX_CONNECTIONS, Provider
from agents.settings import NATIVE

# Thinking counts too. For a model that is newer than itself, LangChain would ask for 4,096.
MAX_OUTPUT_TOKENS = 64_000
NEAREST_EFFORT = {"none": "low", "minimal": "low"}


class Anthropic(Provider):
    names = Names("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
    connection_errors = (anthropic.APIConnectionError, httpx2.TransportError, aiohttp.ClientError)

    def tools(self, tools: Sequence[Json]) -> list[Json]:
        return [dict(convert_to_anthropic_tool(tool)) for tool in tools]

    def _build(self, model: str, dialect: Dialect) -> ChatAnthropic:
        fields = {
            "model": model,
            "api_key": SecretStr(self._key()),
            "async_client": self._client,
            "max_tokens": MAX_OUTPUT_TOKENS,
            "effort": dialect.effort and NEAREST_EFFORT.get(dialect.effort, dialect.effort),
            "model_kwargs": {"service_tier": dialect.tier} if dialect.tier else {},
            "stream_chunk_timeout": None,
        }
        return ChatAnthropic.model_validate(fields)

    async def listing(self) -> list[str]:
        return [model.id async for model in self._client.models.list(limit=1000)]

    async def close(self) -> None:
        if client := vars(self).pop("_client", None):
            await client.close()

    @cached_property
    def _client(self) -> anthropic.AsyncAnthropic:
        limits = httpx2.Limits(max_connections=MAX_CONNECTIONS, keepalive_expiry=IDLE_SECONDS)
        return anthropic.AsyncAnthropic(
            api_key=self._key(),
            base_url=self.endpoint.url or NATIVE["anthropic"].url,
            max_retries=0,
            timeout=anthropic.Timeout(None, connect=CONNECT_SECONDS),
            http_client=anthropic.DefaultAioHttpClient(limits=limits),
        )
