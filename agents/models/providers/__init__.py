"""The services that models run at. Each native one is an extra, imported when one of its models is first used."""

from importlib import import_module

from agents.errors import ModelError
from agents.models.providers.base import Endpoint, Provider
from agents.settings import missing_extra

__all__ = ["Endpoint", "Provider", "native"]


def native(name: str, endpoint: Endpoint) -> Provider:
    """Blocks for a second or two while the service's SDK is imported."""
    if problem := missing_extra(name):
        raise ModelError(problem)
    provider: Provider = getattr(import_module(f"{__name__}.{name}"), name.capitalize())(endpoint)
    return provider
