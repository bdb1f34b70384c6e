"""Google's Gemini API."""

from typing import Any, cast

import aiohttp
import httpx
from langchain_google_genai import ChatGoogleGenerativeAI

from agents.models.dialect import Dialect
from agents.models.failures import Names
from agents.models.providers.base import Provider
from agents.settings import NATIVE

NEAREST_EFFORT = {"none": "minimal", "xhigh": "high", "max": "high"}


class Google(Provider):
    names = Names("GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL")
    connection_errors = (httpx.TransportError, aiohttp.ClientError)
    adds_up_usage = True

    def _build(self, model: str, dialect: Dialect) -> ChatGoogleGenerativeAI:
        return ChatGoogleGenerativeAI(
            model=model,
            api_key=self._key(),
            base_url=self.endpoint.url or NATIVE["google"].url,
            vertexai=False,
            use_interactions_api=False,  # That API stores the conversation at Google.
            max_retries=1,  # It counts tries.
            temperature=None,
            reasoning_effort=dialect.effort and NEAREST_EFFORT.get(dialect.effort, dialect.effort),
            service_tier=dialect.tier,
        )

    async def listing(self) -> list[str]:
        chat: Any = self.chat("any", self.dialect(None, None))
        return [
            model.name.removeprefix("models/")
            async for model in await chat.async_client.models.list()
            if "generateContent" in (model.supported_actions or ())
        ]

    async def close(self) -> None:
        for chat in self._chats.values():
            await cast(ChatGoogleGenerativeAI, chat).aclose()
