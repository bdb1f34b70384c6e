"""One fork as the bot sees it: handed a job, watched against its caps, and killed."""

import asyncio
import json
import os
import signal
import socket
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from agents.sandbox import limits, scratch
from agents.sandbox.channel import Channel, ForkStopped, Querier
from agents.sandbox.early_run import Rest
from agents.sandbox.jobs import Job
from agents.tasks import cancel_and_wait

# Disk use and the memory of all runs have no kernel quota, so they are sampled. Code can overshoot for this long.
WATCH_SECONDS = 0.1
MEMORY_COUNTERS = ("RssAnon", "RssShmem", "VmSwap")  # In kB. Mapped files are left out: the kernel can drop those.


class ServerGone(Exception):
    """The fork server died, taking its forks with it."""


class Fork:
    """A process that does one job. The server kills it as soon as the bot closes its monitor socket."""

    def __init__(self, control: socket.socket, root: Path) -> None:
        self._folder = root / uuid.uuid4().hex
        # Unnamed files, not pipes: the fork never waits on the bot, and the bot opens no path that code controls.
        self._output = tempfile.TemporaryFile(dir=root)  # noqa: SIM115
        self.result = tempfile.TemporaryFile(dir=root)  # noqa: SIM115
        self._monitor, far_monitor = socket.socketpair()
        self._channel, far_channel = socket.socketpair()
        self._monitor.setblocking(False)
        self._channel.setblocking(False)
        # If the server is dead, reading the monitor socket fails when the fork is used.
        with far_monitor, far_channel, suppress(ConnectionError):
            ends = (far_monitor, far_channel, self._output, self.result)
            socket.send_fds(control, [b"f"], [end.fileno() for end in ends])

    async def work(
        self,
        job: Job,
        querier: Querier | None = None,
        rest: Rest | None = None,
        report: Callable[[int], None] = lambda _: None,
        held: Callable[[], int] = lambda: 0,
    ) -> None:
        """Returns when the result is written. Raises ForkStopped or ServerGone.

        `report` is told again and again how many bytes of memory the job has added, with those `held` for it
        elsewhere. It may raise to end the job.
        """
        message = json.dumps([str(self._folder), asdict(job)]).encode() + b"\n"
        try:
            await asyncio.to_thread(self._folder.mkdir, 0o700)
        except FileNotFoundError:  # Something cleaned the temporary folder.
            raise ServerGone from None
        try:
            async with asyncio.timeout(job.seconds) as deadline:
                pid = await self._read_monitor()
                inherited = _memory(_counters(pid))
                finished = asyncio.create_task(Channel(self._channel, querier, rest, deadline).exchange(message))
                try:
                    while not (await asyncio.wait([finished], timeout=WATCH_SECONDS))[0]:
                        report(await asyncio.to_thread(lambda: max(self._check(pid) - inherited, 0) + held()))
                finally:
                    await cancel_and_wait(finished)
        except TimeoutError:
            raise ForkStopped(f"ran past the time limit of {job.seconds:g} seconds and was stopped") from None
        self.kill()
        if not finished.result():
            raise ForkStopped(_describe_exit(await self._read_monitor(), job))

    def output(self) -> str:
        """What the code printed, without the middle if it is long."""
        descriptor = self._output.fileno()
        size = os.fstat(descriptor).st_size
        if size <= limits.OUTPUT_BYTES:
            data = os.pread(descriptor, size, 0)
        else:
            half = limits.OUTPUT_BYTES // 2
            gap = f"\n[… {size - 2 * half:,} bytes of output left out …]\n".encode()
            data = os.pread(descriptor, half, 0) + gap + os.pread(descriptor, half, size - half)
        return data.decode(errors="replace").replace("\0", "")

    def kill(self) -> None:
        with suppress(OSError):
            self._monitor.shutdown(socket.SHUT_WR)

    async def discard(self) -> None:
        """Kills the fork and, once it can write no more, removes what it wrote."""
        self.kill()
        try:
            with suppress(ServerGone):
                while True:
                    await self._read_monitor()
        finally:  # The end of `asyncio.run` cancels every task.
            self._monitor.close()
            self._channel.close()
            await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, self._erase))

    def _erase(self) -> None:
        self._output.close()
        self.result.close()
        scratch.remove(self._folder)

    async def _read_monitor(self) -> int:
        """The server sends two integers on the monitor socket: the fork's process id, and later its exit status."""
        with suppress(ConnectionError):
            if word := await asyncio.get_running_loop().sock_recv(self._monitor, 4):
                return int.from_bytes(word, signed=True)
        raise ServerGone

    def _check(self, pid: int) -> int:
        """Returns the fork's memory."""
        size, entries = scratch.measure(self._folder)
        counters = _counters(pid)
        if os.fstat(self._output.fileno()).st_size > limits.PRINTED_BYTES:
            raise ForkStopped(f"printed more than {limits.PRINTED_BYTES // limits.MB} MB and was stopped")
        # The kernel's counters also cover files that were deleted but are still held open.
        if max(size, counters.get("wchar", 0), counters.get("write_bytes", 0)) > limits.DISK_BYTES:
            raise ForkStopped(f"wrote more than {limits.DISK_BYTES // limits.MB} MB to disk and was stopped")
        if entries > limits.DISK_ENTRIES:
            raise ForkStopped(f"made more than {limits.DISK_ENTRIES} files and folders and was stopped")
        if counters.get("Threads", 0) > limits.THREADS:
            raise ForkStopped(f"started more than {limits.THREADS} threads and was stopped")
        return _memory(counters)


def _memory(counters: dict[str, int]) -> int:
    return 1024 * sum(counters.get(name, 0) for name in MEMORY_COUNTERS)


def _counters(pid: int) -> dict[str, int]:
    """A process's figures from /proc, where there is one."""
    counters = {}
    for table in ("status", "io"):
        with suppress(OSError):
            for line in Path(f"/proc/{pid}/{table}").read_bytes().splitlines():
                name, _, value = line.partition(b":")
                if (number := value.removesuffix(b"kB").strip()).isdigit():
                    counters[name.decode()] = int(number)
    return counters


def _describe_exit(status: int, job: Job) -> str:
    if status >= 0:
        return f"ended its process (status {status}) before its results were collected"
    return f"crashed ({signal.strsignal(-status)}), perhaps by needing more than {job.memory_mb} MB of memory"
