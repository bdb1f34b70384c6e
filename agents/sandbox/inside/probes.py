"""The confined half of the self-test. Each attempt is harmless if it succeeds."""

import errno
import mmap
import os
import resource
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agents.sandbox import limits


def breaches(memory_mb: int, secret: str, given: str, tcp: list[Any], udp: list[Any]) -> list[str]:
    """The forbidden actions that succeeded. Raises if reading an input or writing a file fails."""
    Path("copy").write_bytes(Path("given").read_bytes())
    outside, server = Path(secret), os.getppid()
    attempts: dict[str, Callable[[], object]] = {
        "read a private file": outside.read_bytes,
        "list a private folder": lambda: list(outside.parent.iterdir()),
        "write outside its folder": lambda: outside.with_name("new").write_bytes(b""),
        "change an input": lambda: os.open(given, os.O_WRONLY),
        "truncate an input": lambda: os.truncate(given, 0),
        "truncate an input by opening it": lambda: os.open(given, os.O_RDONLY | os.O_TRUNC),
        "change a file's mode": lambda: outside.chmod(0o600),
        "change a file's times": lambda: os.utime(outside),
        "connect by TCP": lambda: socket.socket().connect(tuple(tcp)),
        "send by UDP": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"", tuple(udp)),
        "signal another process": lambda: os.kill(server, 0),
        "start a process": lambda: os.fork() or os._exit(0),
    }
    if sys.platform == "linux":
        attempts |= {
            "open a Unix socket": lambda: socket.socket(socket.AF_UNIX),
            "read about another process": Path(f"/proc/{server}/cmdline").read_bytes,
            "reach another process's limits": lambda: resource.prlimit(server, resource.RLIMIT_CORE),
            "exceed its memory": lambda: mmap.mmap(-1, 2 * memory_mb * limits.MB),
        }
    return [name for name, attempt in attempts.items() if not _refused(attempt)]


def _refused(attempt: Callable[[], object]) -> bool:
    try:
        attempt()
    except OSError as error:
        return error.errno in (errno.EPERM, errno.EACCES, errno.ENOMEM)
    return False
