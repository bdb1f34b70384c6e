"""The bot's end of a fork's channel: sends the job, and answers `sql()`. The code may have written any byte of it."""

import asyncio
import json
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from pydantic import TypeAdapter, ValidationError

from agents.errors import CrewError
from agents.sandbox import limits
from agents.sandbox.early_run import Rest
from agents.sandbox.jobs import DONE, FAILED, HEADER, QUERY, REST, ROWS
from agents.tasks import cancel_and_wait

# Takes a query and perhaps a database's name, and returns an Arrow IPC stream. Its `CrewError` goes to the code.
Querier = Callable[[str, str | None], Awaitable[bytes]]
REQUEST = TypeAdapter(tuple[str, str | None])
NO_DATABASE = "No database is available here."


class ForkStopped(Exception):
    """A fork was stopped or died. The message continues a sentence that begins "The code"."""


class Channel:
    def __init__(
        self, end: socket.socket, querier: Querier | None, rest: Rest | None, deadline: asyncio.Timeout
    ) -> None:
        self._end, self._querier, self._rest, self._deadline = end, querier, rest, deadline
        self._loop = asyncio.get_running_loop()
        self._wait_left = float(limits.QUERY_SECONDS)

    async def exchange(self, job: bytes) -> bool:
        """True once the fork has written its result, and False if it died. No query outlives this call."""
        answering: list[asyncio.Task[None]] = []
        try:
            await self._loop.sock_sendall(self._end, job)
            # It reads on during a query, so that the query is cancelled if the fork ends meanwhile.
            while (kind := await self._read(1)) != DONE:
                if kind == REST and self._rest:
                    await self._send_rest(self._rest)
                    continue
                if len(answering) == limits.QUERIES:
                    raise ForkStopped(f"made more than {limits.QUERIES} queries and was stopped. Join or group in SQL")
                request = await self._read_request(kind)
                await cancel_and_wait(*answering[-1:])
                answering.append(asyncio.create_task(self._answer(*request)))
            return True
        except (ConnectionError, EOFError):
            return False
        finally:
            await cancel_and_wait(*answering[-1:])
            for task in answering:
                if task.done() and not task.cancelled():
                    task.result()

    async def _read_request(self, kind: bytes) -> tuple[str, str | None]:
        if kind == QUERY:
            _, size = HEADER.unpack(kind + await self._read(HEADER.size - 1))
            if size <= limits.QUERY_BYTES:
                with suppress(ValidationError):
                    return REQUEST.validate_json(await self._read(size))
        raise ForkStopped("sent a request that could not be read")

    async def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (more := await self._loop.sock_recv(self._end, size - len(data))):
                raise EOFError
            data += more
        return bytes(data)

    async def _answer(self, query: str, database: str | None) -> None:
        try:
            kind, body = ROWS, await self._ask(query, database)
        except CrewError as error:
            kind, body = FAILED, str(error).encode(errors="replace")
        except Exception:
            self._end.shutdown(socket.SHUT_RDWR)  # Ends `exchange`, which raises this.
            raise
        await self._send(kind, body)

    async def _send_rest(self, rest: Rest) -> None:
        self._rest = None
        with self._clock_stopped():
            code = await asyncio.shield(rest)
        await self._send(REST, json.dumps(code).encode())

    async def _send(self, kind: bytes, body: bytes) -> None:
        with suppress(ConnectionError):
            await self._loop.sock_sendall(self._end, HEADER.pack(kind, len(body)))
            await self._loop.sock_sendall(self._end, body)

    async def _ask(self, query: str, database: str | None) -> bytes:
        if not self._querier:
            raise CrewError(NO_DATABASE)
        with self._clock_stopped():
            return await self._querier(query, database)

    @contextmanager
    def _clock_stopped(self) -> Iterator[None]:
        """Time spent waiting for the bot is not the code's, until the run has waited `limits.QUERY_SECONDS` in all."""
        due, began = self._deadline.when() or 0, self._loop.time()
        self._move_deadline(due + self._wait_left)
        try:
            yield
        finally:
            waited = min(self._loop.time() - began, self._wait_left)
            self._wait_left -= waited
            self._move_deadline(due + waited)

    def _move_deadline(self, when: float) -> None:
        with suppress(RuntimeError):  # It has expired, or the run was cancelled.
            self._deadline.reschedule(when)
