"""Confining a fork: Landlock or Seatbelt for files, resource limits, and on Linux a system-call filter."""

import ctypes
import math
import os
import resource
import signal
import sys
import sysconfig
import zoneinfo
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import nono_py
from nono_py import AccessMode

from agents.sandbox import limits
from agents.sandbox.jobs import LIBRARY_FOLDERS, Job

LINUX = sys.platform == "linux"

SYSTEM_FILES = ("/dev/urandom", "/etc/ld.so.cache", "/etc/localtime", "/etc/mime.types", *zoneinfo.TZPATH)
MACOS_LIBRARIES = ("/usr/lib", "/System/Library", f"{sys.base_prefix}/lib")

PR_SET_PDEATHSIG = 1
CAPABILITY_VERSION = 0x20080522
# CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH: root may need another user's libraries. Landlock still applies.
FILE_MODE_CAPABILITIES = 0b110


def prepare(private: list[Path]) -> list[Path]:
    """What every run may read. Exits with the reason and the fix if this system cannot confine code."""
    if not nono_py.is_supported():
        sys.exit(
            "this kernel has no Landlock. Use Linux 5.13 or later with `landlock` in its `lsm=` boot option "
            "(in a container, Docker 23 or later)."
        )
    if LINUX:
        try:
            import agents.sandbox.inside.syscalls  # noqa: F401
        except RuntimeError:
            sys.exit("libseccomp is missing. Install it (Debian and Ubuntu: `apt install libseccomp2`).")
    # Folders of libraries, never the whole prefix: people keep data and settings beneath that.
    packages = {Path(entry).resolve() for entry in sys.path if entry.endswith(LIBRARY_FOLDERS)}
    others = (sysconfig.get_path("stdlib"), *SYSTEM_FILES, *(_shared_libraries() if LINUX else MACOS_LIBRARIES))
    checkout = {Path(__file__).resolve().parents[3]} - packages
    hidden = {path.resolve() for path in private if path.exists()} | checkout
    wanted = packages | {Path(path).resolve() for path in others}
    return [part for path in wanted if path.exists() for part in _without(path, hidden)]


def _shared_libraries() -> set[Path]:
    """Where the interpreter's own shared libraries are. Modules imported later find theirs there too."""
    mapped = (Path(line.split(maxsplit=5)[-1]) for line in Path("/proc/self/maps").read_text().splitlines())
    return {path.parent for path in mapped if ".so" in path.suffixes}


def _without(path: Path, hidden: set[Path]) -> Iterator[Path]:
    """Landlock only grants, so a folder that holds something hidden is granted piece by piece."""
    if path in hidden:
        return
    if not any(secret.is_relative_to(path) for secret in hidden):
        yield path
        return
    for part in path.iterdir():
        if not part.is_symlink():
            yield from _without(part, hidden)


class Confinement:
    """Made as soon as a fork starts, so that little is left to do when its job arrives."""

    def __init__(self, server: int, readable: list[Path]) -> None:
        self._grants = nono_py.CapabilitySet()
        self._grants.allow_file(os.devnull, AccessMode.READ_WRITE)
        for path in readable:
            with suppress(FileNotFoundError):
                (self._grants.allow_path if path.is_dir() else self._grants.allow_file)(str(path), AccessMode.READ)
        if LINUX:
            from agents.sandbox.inside import syscalls

            self._filter = syscalls.build()
            _drop_capabilities()
            _die_with(server)
            with suppress(OSError):  # When the machine runs out of memory, the kernel picks this before the bot.
                Path("/proc/self/oom_score_adj").write_text("1000")
        else:
            self._grants.block_network()
            self._grants.platform_rule("(deny process-fork)")
            self._grants.platform_rule("(deny process-exec*)")

    def enter(self, job: Job, folder: Path) -> None:
        """Confine this process, irreversibly."""
        self._grants.allow_path(str(folder), AccessMode.READ_WRITE)
        for path in (*job.files.values(), *job.parsed.values()):
            self._grants.allow_file(path, AccessMode.READ)
        _limit(resource.RLIMIT_CORE, 0)
        _limit(resource.RLIMIT_FSIZE, limits.DISK_BYTES)
        # The bot enforces the time limit. This ends a busy loop even if the bot is frozen.
        _limit(resource.RLIMIT_CPU, math.ceil(job.seconds) * (os.cpu_count() or 1) + 5)
        if LINUX:
            if len(list(Path("/proc/self/task").iterdir())) > 1:
                raise RuntimeError("a library started a thread, which Landlock would not confine")
            inherited = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            _limit(resource.RLIMIT_AS, inherited + job.memory_mb * limits.MB)
        nono_py.apply(self._grants)
        _limit(resource.RLIMIT_NOFILE, limits.OPEN_FILES)
        if LINUX:
            self._filter.load()


def _limit(kind: int, value: int) -> None:
    _, ceiling = resource.getrlimit(kind)
    if ceiling != resource.RLIM_INFINITY:
        value = min(value, ceiling)
    resource.setrlimit(kind, (value, value))


def _drop_capabilities() -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    header, held = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()
    libc.capget(header, held)
    kept = held[0] & FILE_MODE_CAPABILITIES
    if libc.capset(header, (ctypes.c_uint32 * 6)(kept, kept)):
        raise OSError(ctypes.get_errno(), "capabilities could not be dropped")


def _die_with(server: int) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != server:
        os._exit(1)
