"""The team: specs, graphs, models, tools and the sandbox. Knows nothing of chat."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["build_team"]

if TYPE_CHECKING:
    from agents.graph import build_team
else:

    def __getattr__(name: str) -> object:
        # The fork server and `threadcrew --help` import this package too, and should not load LangGraph.
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module("agents.graph"), name)
