"""Runs untrusted code and reads untrusted files in confined forks of a warm interpreter.

The modules here run in the bot. Those under `inside/` and `readers/` run only in the fork server and its forks.
"""

from agents.sandbox.client import Outcome, Sandbox

__all__ = ["Outcome", "Sandbox"]
