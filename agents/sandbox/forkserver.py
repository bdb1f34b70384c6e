"""The fork server as the bot sees it: started with an empty environment, asked for forks, and stopped."""

import asyncio
import json
import math
import socket
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from platformdirs import user_cache_path

from agents.errors import CrewError
from agents.sandbox import libraries
from agents.sandbox.forks import Fork, ServerGone
from agents.sandbox.jobs import LIBRARY_FOLDERS, Setup
from agents.sandbox.scratch import ScratchRoot
from agents.tasks import Background

# The first start after an install compiles pandas and matplotlib, perhaps on a busy machine.
START_SECONDS = 180

# Nothing is inherited. These keep the server single-threaded, which forking needs, and stop allocators from
# reserving address space that would count against a run's memory.
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "2",
    "RAYON_NUM_THREADS": "2",
    "JOBLIB_MULTIPROCESSING": "0",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "MALLOC_ARENA_MAX": "1",
    # Freed columns are used again. Fresh pages for each would cost a third of the time that a large table takes.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # Huge pages, where the kernel offers them, save another third.
    "MPLBACKEND": "agg",
    "MPL_IGNORE_SYSTEM_FONTS": "1",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
}
# The server loads this very copy of the package, and finds libraries where the bot does.
BOOT = """
import sys
_, setup, home, *libraries = sys.argv
sys.path.insert(0, home)
import agents
sys.path[:] = sys.path[1:] + libraries
from agents.sandbox.inside.server import main
main(setup)
"""


class SandboxUnavailable(CrewError):
    """Code cannot be confined here, so none is run."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Running code and reading files are off: {reason}")


class ForkServer:
    def __init__(self) -> None:
        self._root = ScratchRoot()
        self.folder = self._root.path
        self._control, self._far_control = socket.socketpair()
        self._control.setblocking(False)
        self._process: asyncio.subprocess.Process | None = None
        self._spare: Fork | None = None
        self.imported: set[int] = set()  # Of the libraries that are imported on demand.
        self._discards = Background()
        self._closing: asyncio.Task[None] | None = None

    async def start(self, private: Sequence[Path]) -> None:
        """Returns once the server is warm. Raises SandboxUnavailable, ServerGone or OSError."""
        setup = Setup(self._far_control.fileno(), str(self.folder), [str(path) for path in private])
        folders = [entry for entry in sys.path if entry.endswith(LIBRARY_FOLDERS)]
        fonts = user_cache_path("threadcrew") / "matplotlib"
        with self._far_control:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-X", "utf8", "-c", BOOT, json.dumps(asdict(setup))),
                *(str(Path(__file__).parents[2]), *folders),
                env={**ENVIRONMENT, "MPLCONFIGDIR": str(fonts), "TMPDIR": str(self.folder)},
                cwd=self.folder,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                pass_fds=[setup.control],
                start_new_session=True,  # Out of reach of Ctrl-C in the bot's terminal.
            )
        await asyncio.to_thread(self._root.sweep_abandoned)
        try:
            async with asyncio.timeout(START_SECONDS):
                if await asyncio.get_running_loop().sock_recv(self._control, 1):
                    return
                _, stderr = await self._process.communicate()
        except TimeoutError:
            raise SandboxUnavailable(
                f"the sandbox did not start in {START_SECONDS} s. Check the machine's load."
            ) from None
        if self._process.returncode != 1:
            raise ServerGone
        raise SandboxUnavailable(stderr.decode(errors="replace").strip().rpartition("\n")[2])

    @asynccontextmanager
    async def fork(self, code: str = "") -> AsyncIterator[Fork]:
        """A fork that has `code`'s libraries, and dies when the block ends. The next one gets ready meanwhile."""
        if self._closing:
            raise ServerGone
        if missing := libraries.named_in(code) - self.imported:
            self.imported |= missing
            with suppress(OSError):  # If the server is dead, using the fork says so.
                self._control.send(bytes(sorted(missing)))
            if self._spare:
                self._discard(self._spare)
                self._spare = None
        try:
            fork, self._spare = self._spare or Fork(self._control, self.folder), None
        except FileNotFoundError:  # Something cleaned the temporary folder.
            raise ServerGone from None
        try:
            with suppress(OSError):
                self._spare = Fork(self._control, self.folder)
            yield fork
        finally:
            self._discard(fork)

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        if self._spare:
            self._discard(self._spare)
        self._control.close()
        self._far_control.close()
        if self._process:
            if sys.platform == "linux":  # Its forks die with it. Elsewhere it must live to kill them.
                with suppress(ProcessLookupError):
                    self._process.kill()
            await self._process.communicate()
        await self._discards.finish(math.inf)
        await asyncio.to_thread(self._root.close)

    def _discard(self, fork: Fork) -> None:
        fork.kill()
        self._discards.start(fork.discard())
