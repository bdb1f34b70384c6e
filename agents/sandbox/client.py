"""The sandbox as the team uses it."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import structlog

from agents.errors import FileError
from agents.files import LocalFile, NewFile, Report, draft_of, not_stored, plainly
from agents.sandbox import results, selftest
from agents.sandbox.capacity import Capacity, Evicted, default_bytes
from agents.sandbox.channel import ForkStopped, Querier
from agents.sandbox.early_run import Outdated, Rest
from agents.sandbox.forks import Fork, ServerGone
from agents.sandbox.forkserver import ForkServer, SandboxUnavailable
from agents.sandbox.jobs import Job
from agents.sandbox.limits import MB
from agents.sandbox.results import InspectResult, JobResult, R, RunResult

log = structlog.get_logger()
Work = Callable[[Fork], Awaitable[None]]

# The memory that a job is expected to need. One that needs more gets it, as long as there is room.
JOB_BYTES = 32 * MB
BYTES_PER_BYTE_READ = 12  # Measured on CSV files.
# Reading an upload is our own code, so tight limits on users' code do not make ordinary files unreadable.
READ_SECONDS = 120
READ_MEMORY_MB = 2048
# A failed start may have been a full disk, so it is retried, but not for every question.
RETRY_SECONDS = 60
IDLE_SECONDS = 600  # Then the libraries that were imported on demand, up to 150 MB, are given back.


@dataclass(frozen=True)
class Outcome:
    output: str = ""  # What was printed, then the value of a final bare expression.
    error: str | None = None
    answer: str | None = None
    hinted_warnings: tuple[str, ...] = ()  # From load_table, as the model gets them.
    doubts: tuple[str, ...] = ()  # For the model: data warnings, NaN in the answer or a chart, missing glyphs.
    files: tuple[NewFile, ...] = ()  # A run that failed returns no charts.
    opened: tuple[str, ...] = ()  # The names of the given files that it read.
    links: tuple[str, ...] = ()  # Addresses that it typed into the files that it made.
    alert: str | None = None  # What it passed to `alert()`, which `answer` holds too.
    hints: tuple[str, ...] = ()  # For the model, once: what may well be intended, such as "=1+1" saved as text.

    @property
    def warnings(self) -> tuple[str, ...]:
        """As people get them."""
        return tuple(map(plainly, self.hinted_warnings))


class Sandbox:
    """`private` paths (the data folder) stay unreadable even if they lie among Python's libraries, as `.env` does."""

    def __init__(
        self,
        *,
        seconds: float = 60,
        memory_mb: int = 2048,
        total_memory_mb: int | None = None,
        encodings: Sequence[str] = (),
        private: Sequence[Path] = (),
    ) -> None:
        self.known_problem: str | None = None
        self._defaults = Job("run", "", seconds, memory_mb, tuple(encodings))
        self._private = [path.absolute() for path in (Path(".env"), *private)]
        largest = max(memory_mb, READ_MEMORY_MB) * MB
        self._capacity = Capacity(total_memory_mb * MB if total_memory_mb else default_bytes(largest))
        self._starting: asyncio.Task[ForkServer | None] | None = None
        self._server: ForkServer | None = None
        self._retry_at = 0.0
        self._jobs = 0
        self._idle: asyncio.TimerHandle | None = None
        self._closed = False

    def start(self) -> None:
        """Begins warming in the background."""
        if self._starting is None and not self._closed:
            self._starting = asyncio.create_task(self._launch())

    @property
    def idle(self) -> bool:
        return not (self._jobs or self.known_problem)

    async def problem(self) -> str | None:
        """None when the self-test passed. Otherwise why code is off, and how to fix it."""
        await self._ready()
        return self.known_problem

    async def run(
        self,
        code: str,
        files: Sequence[LocalFile] = (),
        *,
        owner: str = "",
        sql: Querier | None = None,
        held: Callable[[], int] = lambda: 0,
        zone: str = "",
        sources: dict[str, dict[str, str]] | None = None,
        databases: Sequence[str] = (),
        rest: Rest | None = None,
    ) -> Outcome:
        """Errors in the code are returned, not raised. Cancelling kills the code, and cancels its query.

        `held` gives the bytes that its queries hold outside the sandbox, which count as its own.
        With `rest`, the code is the start of a program, and `Outdated` may be raised.
        """
        job = replace(self._defaults, subject=code, zone=zone, sources=sources or {}, databases=tuple(databases))
        job = await asyncio.to_thread(_with_files, replace(job, unfinished=bool(rest)), files)
        result, attachments, output = await self._submit(
            job, RunResult, owner, "The code", querier=sql, rest=rest, held=held
        )
        if rest and result.outdated:
            raise Outdated
        made = results.new_files(result, attachments)
        return Outcome(
            output,
            result.error,
            result.answer,
            result.warnings,
            result.doubts,
            made,
            result.opened,
            result.links,
            result.alert,
            result.hints,
        )

    async def inspect(self, file: LocalFile, *, owner: str = "") -> Report:
        """Reads a file once, keeping the result in `file.parsed`. Raises FileError."""
        try:
            with draft_of(file.parsed) as cache:
                result, _ = await self._read("inspect", file, InspectResult, owner, str(cache))
                if result.report is None:
                    raise FileError(f"{file.name} could not be read.")
                return result.report
        except OSError as error:
            raise not_stored(error) from None

    async def text(self, file: LocalFile, *, owner: str = "") -> str:
        """A document's whole text. Raises FileError."""
        _, text = await self._read("text", file, JobResult, owner)
        return text.decode(errors="replace")

    async def close(self) -> None:
        self._closed = True
        if self._starting:
            self._starting.cancel()
            await asyncio.wait([self._starting])
        await self._close_server()

    async def _read(
        self, kind: Literal["inspect", "text"], file: LocalFile, result_type: type[R], owner: str, cache: str = ""
    ) -> tuple[R, bytes]:
        seconds, memory_mb = max(self._defaults.seconds, READ_SECONDS), max(self._defaults.memory_mb, READ_MEMORY_MB)
        job = Job(kind, file.name, seconds, memory_mb, self._defaults.encodings, cache=cache)
        job = await asyncio.to_thread(_with_files, job, [file])
        size = await asyncio.to_thread(_unparsed_size, file)
        result, attachments, _ = await self._submit(job, result_type, owner, f"Reading {file.name}", size=size)
        if result.error:
            raise FileError(result.error)
        return result, b"".join(attachments)

    async def _submit(
        self, job: Job, result_type: type[R], owner: str, subject: str, size: int = 0, **options: Any
    ) -> tuple[R, list[bytes], str]:
        """An evicted job waits until all the memory that it may use can be reserved, and starts again.

        The options are those of `Fork.work`.
        """
        limit = job.memory_mb * MB
        for expected in (min(JOB_BYTES + BYTES_PER_BYTE_READ * size, limit), limit):
            with suppress(Evicted):
                async with self._in_use(), self._capacity.claim(owner, expected) as claim:
                    report = partial(self._capacity.report, claim)
                    work = partial(Fork.work, job=job, report=report, **options)
                    return await self._attempt(job, result_type, subject, work)
        problem = f"{subject} needed more memory than the sandbox has for all runs: {self._capacity.total // MB} MB."
        return result_type(error=problem), [], ""

    @asynccontextmanager
    async def _in_use(self) -> AsyncIterator[None]:
        self._jobs += 1
        try:
            yield
        finally:
            self._jobs -= 1
            if self._idle:
                self._idle.cancel()
            self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._release_libraries)

    def _release_libraries(self) -> None:
        """Python cannot unload a library, so a new server takes over."""
        if self._server and self._server.imported and not self._jobs:
            self._starting = None
            self.start()

    async def _attempt(self, job: Job, result_type: type[R], subject: str, work: Work) -> tuple[R, list[bytes], str]:
        """A job has no effect outside its scratch folder, so it is retried if the server dies."""
        for _ in range(2):
            if (server := await self._ready()) is None:
                return result_type(error=self.known_problem or "The bot is shutting down. Ask again."), [], ""
            try:
                async with server.fork(job.subject if job.kind == "run" else "") as fork:
                    return await _finish(fork, result_type, subject, work)
            except ServerGone:
                if server is self._server and self._starting and self._starting.done() and not self._closed:
                    log.warning("fork server lost")
                    self._starting = None
            except OSError as error:
                return result_type(error=f"{subject} could not start: {error.strerror}. Tell the operator."), [], ""
        return result_type(error=f"{subject} was interrupted twice, because the sandbox died. Try again."), [], ""

    async def _ready(self) -> ForkServer | None:
        if self._starting and self._starting.done() and self.known_problem and time.monotonic() > self._retry_at:
            self._starting = None
        self.start()
        if starting := self._starting:
            await asyncio.wait([starting])  # Unlike awaiting it, this leaves it running if we are cancelled.
        return starting.result() if starting and not self._closed else None

    async def _launch(self) -> ForkServer | None:
        try:
            server = await self._tested_server()
        except SandboxUnavailable as error:
            await self._close_server()
            self.known_problem, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
            log.error("sandbox unavailable", problem=self.known_problem)
            return None
        self.known_problem = None
        return server

    async def _tested_server(self) -> ForkServer:
        if sys.platform == "win32":
            raise SandboxUnavailable("Windows cannot confine code. Run Threadcrew in WSL 2 or Docker.")
        for _ in range(2):
            await self._close_server()
            try:
                with suppress(ServerGone):
                    server = await self._new_server()
                    await server.start(self._private)
                    await selftest.verify(server)
                    return server
            except OSError as error:
                raise SandboxUnavailable(f"the sandbox could not start ({error.strerror}). Check TMPDIR.") from None
        raise SandboxUnavailable(
            "the sandbox was killed while it started. Check that the machine has 500 MB of memory free."
        )

    async def _new_server(self) -> ForkServer:
        making = asyncio.create_task(asyncio.to_thread(ForkServer))
        try:
            return await asyncio.shield(making)
        finally:  # Cancelling does not stop the thread, and `close` must remove the folder that it makes.
            self._server = await making

    async def _close_server(self) -> None:
        if self._server:
            await self._server.close()


async def _finish(fork: Fork, result_type: type[R], subject: str, work: Work) -> tuple[R, list[bytes], str]:
    try:
        await work(fork)
        return await asyncio.to_thread(_collect, fork, result_type)
    except ForkStopped as stop:
        fork.kill()
        return result_type(error=f"{subject} {stop}."), [], await asyncio.to_thread(fork.output)


def _collect(fork: Fork, result_type: type[R]) -> tuple[R, list[bytes], str]:
    return *results.read(fork.result, result_type), fork.output()


def _unparsed_size(file: LocalFile) -> int:
    return file.path.stat().st_size if file.path.exists() and not file.parsed.exists() else 0


def _with_files(job: Job, files: Sequence[LocalFile]) -> Job:
    latest = {file.name: file for file in files}
    return replace(
        job,
        files={name: str(file.path.resolve()) for name, file in latest.items()},
        parsed={name: str(file.parsed.resolve()) for name, file in latest.items() if file.parsed.exists()},
    )
