"""The fork server as the bot sees it: started clean, asked for forks, and stopped."""

import asyncio
import json
import socket
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

from agents.errors import CrewError
from agents.sandbox.forks import Fork, ServerGone
from agents.sandbox.jobs import Setup
from agents.sandbox.scratch import ScratchRoot

# The first start after an install compiles pandas and matplotlib, perhaps on a busy machine.
START_SECONDS = 180

# Nothing is inherited. These keep the server single-threaded, which forking needs, and stop allocators from
# reserving address space that would count against a run's memory.
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "2",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "MALLOC_ARENA_MAX": "1",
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


class Unavailable(CrewError):
    """Code cannot be confined here, so none is run."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"Running code and reading files are off: {reason}")


class ForkServer:
    def __init__(self, process: asyncio.subprocess.Process, control: socket.socket, root: ScratchRoot) -> None:
        self._process = process
        self._control = control
        self._root = root
        self._spare: Fork | None = None
        self._discards: set[asyncio.Task[None]] = set()
        self._closed = False

    @classmethod
    async def start(cls, private: Sequence[Path], cache: Path) -> Self:
        """Returns once the server is warm. Raises Unavailable, ServerGone or OSError."""
        root = await asyncio.to_thread(ScratchRoot)
        control, far = socket.socketpair()
        control.setblocking(False)
        setup = Setup(far.fileno(), str(root.path), [str(path) for path in private])
        libraries = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
        with far:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-X", "utf8", "-c", BOOT, json.dumps(asdict(setup))),
                *(str(Path(__file__).parents[2]), *libraries),
                env={**ENVIRONMENT, "MPLCONFIGDIR": str(cache), "TMPDIR": str(root.path)},
                cwd=root.path,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                pass_fds=[far.fileno()],
                start_new_session=True,  # Out of reach of Ctrl-C in the bot's terminal.
            )
        server = cls(process, control, root)
        try:
            await server._warm()
        except BaseException:
            await server.close()
            raise
        return server

    @property
    def folder(self) -> Path:
        return self._root.path

    @asynccontextmanager
    async def fork(self) -> AsyncIterator[Fork]:
        """A fork that dies when the block ends. The next one gets ready meanwhile."""
        if self._closed:
            raise ServerGone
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
        if self._closed:
            return
        self._closed = True
        if self._spare:
            self._discard(self._spare)
        self._control.close()
        if sys.platform == "linux":  # Its forks die with it. Elsewhere it must live to kill them.
            with suppress(ProcessLookupError):
                self._process.kill()
        await self._process.communicate()
        await asyncio.gather(*self._discards)
        await asyncio.to_thread(self._root.close)

    def _discard(self, fork: Fork) -> None:
        fork.kill()
        task = asyncio.create_task(fork.discard())
        self._discards.add(task)
        task.add_done_callback(self._discards.discard)

    async def _warm(self) -> None:
        try:
            async with asyncio.timeout(START_SECONDS):
                if await asyncio.get_running_loop().sock_recv(self._control, 1):
                    return
                _, complaint = await self._process.communicate()
        except TimeoutError:
            raise Unavailable(f"the sandbox did not start in {START_SECONDS} s. Check the machine's load.") from None
        if self._process.returncode != 1:
            raise ServerGone
        raise Unavailable(complaint.decode(errors="replace").strip().rpartition("\n")[2])
