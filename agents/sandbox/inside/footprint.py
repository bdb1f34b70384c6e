"""What the fork server lets go of once it has imported its libraries."""

import ctypes
import gc
import mmap
import re
import sys
from contextlib import suppress
from pathlib import Path

# A read-only mapping of a file, of which no page was ever changed: such a page would be in memory or in swap.
UNCHANGED = re.compile(rb"(?m)^(\w+)-(\w+) r-.p .* /.*\n(?:[A-Z].*\n)*?Anonymous: +0 kB\n(?:[A-Z].*\n)*?Swap: +0 kB")


def shrink() -> None:
    # Frozen objects are never visited by a fork's collector, so their pages stay shared.
    gc.collect()
    gc.freeze()
    if sys.platform != "linux":
        return
    libc = ctypes.CDLL(None)
    with suppress(AttributeError):  # Only glibc has it.
        libc.malloc_trim(0)
    # The server will not run the libraries' code again. It stays in the page cache, where each fork finds what it uses.
    for bounds in UNCHANGED.findall(Path("/proc/self/smaps").read_bytes()):
        start, end = (int(address, 16) for address in bounds)
        libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)
