"""What a model service has to offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from langchain_core.language_models import BaseChatModel

from agents.errors import ModelError
from agents.models.dialect import Dialect, Json
from agents.models.failures import BadKey, Names

CONNECT_SECONDS = 10
MAX_CONNECTIONS = 1000  # One for each stream; far more than there are turns at once.
IDLE_SECONDS = 50  # A follow-up needs no new TLS handshake. Load balancers tend to drop a connection at 60.


@dataclass(frozen=True)
class Endpoint:
    key: str | None = field(default=None, repr=False)
    url: str | None = None  # In place of the service's own.
    context: int | None = None  # Tokens, for a server that sizes its context by the request.


class Provider(ABC):
    names: ClassVar[Names]
    connection_errors: ClassVar[tuple[type[Exception], ...]]
    adds_up_usage: ClassVar[bool] = False  # Each chunk has its own share. Otherwise the last has the total.

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.reached = False  # It has answered at least once.
        self._chats: dict[tuple[str, Dialect], BaseChatModel] = {}

    def dialect(self, effort: str | None, tier: str | None) -> Dialect:
        """The one to try first."""
        return Dialect("native", effort, tier)

    def chat(self, model: str, dialect: Dialect) -> BaseChatModel:
        if (model, dialect) not in self._chats:
            self._chats[model, dialect] = self._build(model, dialect)
        return self._chats[model, dialect]

    def tools(self, tools: Sequence[Json]) -> list[Json]:
        """From OpenAI's format into the one that its chat model is called with."""
        return list(tools)

    @abstractmethod
    def _build(self, model: str, dialect: Dialect) -> BaseChatModel:
        """With the SDK's own retries and time-outs off."""

    @abstractmethod
    async def listing(self) -> list[str]:
        """The names of its models."""

    @abstractmethod
    async def close(self) -> None: ...

    def _key(self) -> str:
        if not (key := self.endpoint.key):
            raise ModelError(f"The model service needs a key. Set {self.names.key}.")
        if not (key.isascii() and key.isprintable()):
            raise BadKey(self.names.key)
        return key
