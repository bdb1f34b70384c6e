"""The fork server: imports the libraries once, then forks on request.

Every fork inherits this process's memory, so it never reads a job, a reply or even a file's name.
"""

import ctypes
import gc
import importlib
import json
import os
import selectors
import signal
import socket
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from agents.sandbox import libraries, scratch
from agents.sandbox.jobs import Setup

Child = Callable[[int, int, int], None]


def main(argument: str) -> None:
    setup = Setup(**json.loads(argument))
    # A service manager signals the whole group, but runs must go on while the bot drains.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with socket.socket(fileno=setup.control) as control, suppress(ConnectionError):
        try:
            child = _warm(setup)
            control.sendall(b"r")
            _serve(control, child)
        finally:
            scratch.remove(Path(setup.root))


def _warm(setup: Setup) -> Child:
    """Exits with the reason and the fix as its last line, if code cannot run here."""
    gc.disable()
    try:
        from agents.sandbox.inside import child, confinement

        readable = confinement.prepare([Path(path) for path in (setup.root, *setup.private)])
        child.preload()
    except Exception as error:
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        sys.exit(f"the sandbox's libraries did not load ({reason}). Install Threadcrew again in its own environment.")
    _shrink()
    gc.enable()
    return partial(child.main, os.getpid(), readable)


def _serve(control: socket.socket, child: Child) -> None:
    """Forks for each request, and kills a fork when the bot closes its monitor socket. Ends with the bot."""
    forks: dict[socket.socket, int] = {}
    selector = selectors.PollSelector()
    selector.register(control, selectors.EVENT_READ)
    try:
        while True:
            ready = {key.fileobj for key, _ in selector.select()}
            if control in ready:
                request, descriptors, _, _ = socket.recv_fds(control, 1, 4)
                if not request:
                    return
                if not descriptors:
                    _import(request[0])
                    continue
                monitor = socket.socket(fileno=descriptors.pop(0))
                forks[monitor] = _fork(partial(child, *descriptors), [control, monitor, *forks])
                for descriptor in descriptors:
                    os.close(descriptor)
                selector.register(monitor, selectors.EVENT_READ)
                _send(monitor, forks[monitor])
            for monitor in [monitor for monitor in forks if monitor in ready]:
                selector.unregister(monitor)
                _send(monitor, _kill(forks.pop(monitor)))
                monitor.close()
    finally:
        for pid in forks.values():
            _kill(pid)


def _import(library: int) -> None:
    """A failure is left for the code's own import to report."""
    with suppress(Exception), warnings.catch_warnings():
        for module in libraries.ON_DEMAND[library][1]:
            importlib.import_module(module)
    _shrink()


def _shrink() -> None:
    # Frozen objects are never visited by a fork's collector, so their pages stay shared.
    gc.collect()
    gc.freeze()
    with suppress(AttributeError):  # Only glibc has it.
        ctypes.CDLL(None).malloc_trim(0)


def _fork(work: Callable[[], None], own: list[socket.socket]) -> int:
    if pid := os.fork():
        return pid
    try:
        for connection in own:
            connection.close()
        work()
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(1)


def _kill(pid: int) -> int:
    """A fork is reaped only here, so its id cannot have passed to another process."""
    os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _send(monitor: socket.socket, number: int) -> None:
    with suppress(ConnectionError):
        monitor.sendall(number.to_bytes(4, signed=True))
