"""Model calls: OpenAI, any compatible endpoint, and Anthropic, Google and Ollama in their own APIs."""

from agents.models.failures import ContextOverflow
from agents.models.prices import Tokens
from agents.models.providers import Endpoint
from agents.models.service import DEFAULT_MODEL, REPLY_TOKENS, Completion, Models

__all__ = ["DEFAULT_MODEL", "REPLY_TOKENS", "Completion", "ContextOverflow", "Endpoint", "Models", "Tokens"]
