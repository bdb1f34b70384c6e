"""Runs untrusted code and reads untrusted files in confined forks of a warm interpreter.

The modules here run in the bot. Those under `inside/`, like `agents.tables`, run only in the fork server and its forks.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Outcome", "Sandbox"]

if TYPE_CHECKING:
    from agents.sandbox.client import Outcome, Sandbox
else:

    def __getattr__(name: str) -> object:
        # The fork server imports this package too, and should not load the client and its libraries.
        if name not in __all__:
            raise AttributeError(name)
        return getattr(import_module("agents.sandbox.client"), name)
