"""The one place where a failure becomes a message for a person and a log entry."""

import errno

import structlog

from agents.errors import CrewError
from bot.core.access import NotAllowed
from bot.core.logs import redact
from bot.core.platform import UNEXPECTED_FAILURE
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
    return UNEXPECTED_FAILURE
