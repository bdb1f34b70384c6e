"""Structured logs on standard error, free of message text and secrets unless the level is `debug`."""

import logging
import sys
import traceback
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import structlog
from structlog.typing import EventDict

from bot.settings import Settings

SHORTEST_SECRET = 8  # Shorter ones are placeholders such as "ollama", and would match ordinary words.


def redact(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "[secret]")
    return text


def configure(settings: Settings, *, quiet: bool = False) -> None:
    """`quiet` is for the terminal, where failures already show as replies."""
    debug = settings.threadcrew_log_level == "debug"
    level = logging.CRITICAL if quiet and not debug else getattr(logging, settings.threadcrew_log_level.upper())
    render = structlog.dev.ConsoleRenderer(colors=True) if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    secrets = settings.secrets
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.format_exc_info if debug else _error_without_its_message,
            render,
            lambda _logger, _level, line: redact(str(line), secrets),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.captureWarnings(True)
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[_LibraryHandler(debug)], force=True)


def _error_without_its_message(_logger: Any, _level: str, event: EventDict) -> EventDict:
    """An exception's message can quote anything, so only its class and last stack frames are kept."""
    error = event.pop("exc_info", None)
    error = sys.exception() if error is True else error
    if isinstance(error, BaseException):
        frames = list(traceback.walk_tb(error.__traceback__))[-6:]
        event["error"] = type(error).__name__
        event["at"] = [f"{'/'.join(PurePath(f.f_code.co_filename).parts[-2:])}:{line}" for f, line in frames]
    return event


class _LibraryHandler(logging.Handler):
    """Libraries put whole payloads in their messages, so only where one came from is kept."""

    def __init__(self, verbatim: bool) -> None:
        super().__init__()
        self._verbatim = verbatim

    def emit(self, record: logging.LogRecord) -> None:
        structlog.get_logger().log(
            logging.ERROR if record.levelno >= logging.ERROR else logging.WARNING,
            record.getMessage() if self._verbatim else "a library reported a problem",
            source=f"{record.name}.{record.funcName}:{record.lineno}",
            exc_info=record.exc_info[1] if record.exc_info else None,
        )
