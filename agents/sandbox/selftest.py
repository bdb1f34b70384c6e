"""The start-up test: a confined fork tries its guards on canaries that exist only for that purpose."""

import asyncio
import json
import socket
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from agents.sandbox import results, scratch
from agents.sandbox.channel import ForkStopped
from agents.sandbox.forkserver import START_SECONDS, ForkServer, SandboxUnavailable
from agents.sandbox.jobs import Job

FIX = (
    "Run Threadcrew on Linux 5.13 or later with Landlock and seccomp enabled (in a container, Docker 23 or later "
    "with its default profile), then check with `threadcrew doctor`."
)
PROBE_MEMORY_MB = 256


async def verify(server: ForkServer) -> None:
    """Raises SandboxUnavailable unless every guard holds."""
    async with AsyncExitStack() as stack:
        folder = Path(await asyncio.to_thread(tempfile.mkdtemp, dir=server.folder))
        stack.push_async_callback(asyncio.to_thread, scratch.remove, folder)
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        secret, given = folder / "secret", folder / "given"
        for canary in (secret, given):
            await asyncio.to_thread(canary.write_text, "canary")
        canaries = {"secret": str(secret), "given": str(given), "tcp": tcp.getsockname(), "udp": udp.getsockname()}
        job = Job("probe", json.dumps(canaries), START_SECONDS, PROBE_MEMORY_MB, files={"given": str(given)})
        async with server.fork() as fork:
            try:
                await fork.work(job)
                result, _ = await asyncio.to_thread(results.read, fork.result, results.ProbeResult)
            except ForkStopped as stop:
                raise SandboxUnavailable(
                    " ".join(f"the sandbox's self-test {stop}. {fork.output()} {FIX}".split())
                ) from None
    if result.error:
        raise SandboxUnavailable(f"the sandbox's self-test failed ({result.error}). {FIX}")
    if result.breaches:
        raise SandboxUnavailable(f"in the sandbox's self-test, code was able to {', '.join(result.breaches)}. {FIX}")
