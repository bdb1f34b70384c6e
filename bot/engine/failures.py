"""The one place where a failure becomes words for a person and an entry in the log."""

import errno

import structlog

from agents.errors import CrewError
from bot.core.access import NotAllowed
from bot.core.logs import redact
from bot.services import Services

log = structlog.get_logger()


def explain(error: Exception, services: Services) -> str:
    if isinstance(error, NotAllowed):
        return str(error)
    services.metrics.errors.labels(type(error).__name__).inc()
    if isinstance(error, CrewError):
        log.warning("failed", exc_info=error)
        return redact(str(error), services.settings.secrets)
    log.error("failed unexpectedly", exc_info=error)
    if getattr(error, "errno", None) == errno.ENOSPC or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL":
        return "My disk is full. Ask the operator to make room, then try again."
    return "Something went wrong on my side. Try again; if it happens again, the operator's log shows where."
