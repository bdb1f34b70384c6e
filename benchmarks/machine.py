"""The machine and its processes, as Linux reports them."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

PACKAGES = ("threadcrew", "langgraph", "langchain", "langgraph-supervisor", "slack-bolt")


def _field(path, name):
    found = re.search(rf"^{name}\s*:\s*(.+)$", Path(path).read_text(), re.MULTILINE)
    return found[1] if found else None


def _megabytes(path, name):
    return int(_field(path, name).split()[0]) * 1024 / 1e6


def description():
    processor = _field("/proc/cpuinfo", "model name") or platform.machine()
    hardware = f"{os.cpu_count()} cores of {processor}, {_megabytes('/proc/meminfo', 'MemTotal') / 1000:.0f} GB, Linux"
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return f"{hardware}; Python {platform.python_version()}, {versions}."


def resident_mb(pid):
    return _megabytes(f"/proc/{pid}/status", "VmRSS")


def proportional_mb(pid):
    return _megabytes(f"/proc/{pid}/smaps_rollup", "Pss")


def children(pid):
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def processor_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class Busy:
    """How much of all the cores' time has been used since this was made."""

    def __init__(self):
        self._idle, self._total = self._ticks()

    @property
    def percent(self):
        idle, total = self._ticks()
        return 100 * (1 - (idle - self._idle) / (total - self._total))

    @staticmethod
    def _ticks():
        ticks = [int(count) for count in Path("/proc/stat").read_text().split()[1:9]]
        return ticks[3] + ticks[4], sum(ticks)
