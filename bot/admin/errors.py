"""Error messages for the operator at the command line."""

import os
import traceback

from agents.errors import CrewError


def describe(error: Exception) -> str:
    """An unexpected error's own message could hold a secret, so it is shown only at the `debug` level."""
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, CrewError):
        return str(error)
    if "debug" in os.environ.get("THREADCREW_LOG_LEVEL", "").lower():
        return "".join(traceback.format_exception(error)).rstrip()
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"Something unexpected went wrong ({type(error).__name__}). THREADCREW_LOG_LEVEL=debug shows where."
