"""Runs blocking work on fresh connections to one database: off the event loop, a few at once, and in time."""

import asyncio
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from agents.databases.config import FILE_ENGINES, Declaration
from agents.databases.engines.base import Connection, Unusable
from agents.databases.errors import DatabaseError, EngineError, TimedOut, Unavailable
from agents.tasks import Background
from agents.text import shorten

RETRY_SECONDS = 10  # After a failure to connect, callers get the same answer at once for this long.
CANCEL_EVERY_SECONDS = 0.2  # A cancel that arrives before its statement is lost, so it is repeated.
CANCEL_SECONDS = 10  # Then the server is taken to be gone, and the thread is left to its driver's time-out.
SERVER_GRACE_SECONDS = 2  # The server's own time-out comes later than ours, so that ours gives the message.
MAX_ERROR_CHARS = 1000

T = TypeVar("T")


class Connections:
    def __init__(self, name: str, declared: Declaration, secrets: Sequence[str], own_files: Collection[Path]) -> None:
        """Imports the driver, so it blocks."""
        self._name, self._declared, self._secrets, self._own_files = name, declared, secrets, own_files
        self._slots = asyncio.Semaphore(declared.max_queries)
        self._stopping = Background()
        self._down: tuple[float, str] = (0, "")  # Until when, and why.
        extra = declared.url.drivername
        try:
            self.engine: type[Connection] = import_module(f"agents.databases.engines.{extra}").Engine
        except ImportError:
            raise Unavailable(
                f"The database {name} needs the {extra} extra. Install it with: pip install '.[{extra}]'"
            ) from None

    async def run(self, work: Callable[[Connection], T], seconds: float) -> T:
        """Waits up to `seconds` for a free slot, then as long for the work. If cancelled, it cancels the statement."""
        try:
            async with asyncio.timeout(seconds):
                await self._slots.acquire()
        except TimeoutError:
            raise Unavailable(f"The database {self._name} is busy with other queries. Try again shortly.") from None
        try:
            connection = await self._connect(seconds)
        except BaseException:
            self._slots.release()
            raise
        running = _in_thread(lambda: self._work(connection, work))
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.wrap_future(running)
        except TimeoutError:
            raise TimedOut(
                f"The query on {self._name} was stopped after {seconds:g} seconds. "
                "Filter it, aggregate before joining, or read fewer rows."
            ) from None
        finally:
            if running.done():
                self._slots.release()
            else:
                self._stopping.start(self._stop(connection, running))

    def retry_now(self) -> None:
        self._down = 0, ""

    async def close(self) -> None:
        """Waits for cancelled statements to end."""
        await self._stopping.finish(CANCEL_SECONDS)

    async def _connect(self, seconds: float) -> Connection:
        if time.monotonic() < self._down[0]:
            raise Unavailable(self._down[1])
        opening = _in_thread(lambda: self._open(seconds + SERVER_GRACE_SECONDS))
        try:
            async with asyncio.timeout(self._declared.connect_timeout):
                return await asyncio.wrap_future(opening)
        except (TimeoutError, asyncio.CancelledError) as error:
            opening.add_done_callback(lambda late: late.exception() or _in_thread(late.result().close))
            if isinstance(error, asyncio.CancelledError):
                raise
            reason = f"it did not answer in {self._declared.connect_timeout:g} seconds."
        except Exception as error:
            reason = self._clean(self.engine.explain(error))
        self._down = time.monotonic() + RETRY_SECONDS, f"The database {self._name} cannot be used: {reason}"
        raise Unavailable(self._down[1])

    def _open(self, seconds: float) -> Connection:
        if self._declared.url.drivername in FILE_ENGINES:
            file = Path(self._declared.url.database)
            if not file.is_file():
                raise Unusable(f"there is no file {file}.")
            if any(own.exists() and file.samefile(own) for own in self._own_files):
                raise Unusable("that file is the bot's own, and holds the conversations of every channel.")
        with ExitStack() as on_failure:
            connection = on_failure.enter_context(closing(self.engine(self._declared, seconds)))
            connection.begin()
            on_failure.pop_all()
        return connection

    def _work(self, connection: Connection, work: Callable[[Connection], T]) -> T:
        try:
            return work(connection)
        except DatabaseError:
            raise
        except Unusable as reason:
            raise Unavailable(f"The database {self._name} cannot be used: {reason}") from None
        except Exception as error:  # Drivers share no base class, and their messages have not been redacted.
            message = self._clean(connection.explain(error))
        finally:
            with suppress(Exception):
                connection.close()
        raise EngineError(f"The query on {self._name} failed: {message}")

    async def _stop(self, connection: Connection, running: Future[T]) -> None:
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    while not running.done():
                        with suppress(Exception):  # The connection may have closed meanwhile.
                            await asyncio.wrap_future(_in_thread(connection.cancel))
                        await asyncio.sleep(CANCEL_EVERY_SECONDS)
        finally:
            self._slots.release()

    def _clean(self, message: str) -> str:
        for secret in self._secrets:
            message = message.replace(secret, "[secret]")
        message = shorten(message.strip(), MAX_ERROR_CHARS)
        return message if message.endswith((".", "?", ";")) else f"{message}."


def _in_thread(work: Callable[[], T]) -> Future[T]:
    """Not in a pool: a call to a server that has hung must hold up neither other work nor the bot's exit."""
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="sql", daemon=True).start()
    return future
