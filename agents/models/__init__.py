"""Model calls: OpenAI through the Responses API, any compatible endpoint through Chat Completions."""

from agents.models.failures import ContextOverflow
from agents.models.service import DEFAULT_MODEL, Completion, Models

__all__ = ["DEFAULT_MODEL", "Completion", "ContextOverflow", "Models"]
