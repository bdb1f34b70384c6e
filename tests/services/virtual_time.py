"""An event loop whose clock jumps ahead whenever nothing is ready, so that minutes of waiting take no time.

Loopback sockets work, as long as both ends are on this loop. The clock would not wait for a thread, so what is
handed to one is done on the spot.
"""

import asyncio
import functools
import selectors
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace
from unittest import mock

from agents.models import queue, service


class _Selector(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        if not (ready := super().select(0 if timeout is not None else None)) and timeout:
            self.now += timeout + 1e-9
        return ready


class _Inline(ThreadPoolExecutor):
    def submit(self, *work):
        future = super().submit(*work)
        wait([future])
        return future


def now():
    return asyncio.get_running_loop().time()


def in_virtual_time(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        selector = _Selector()
        loop = asyncio.SelectorEventLoop(selector)
        loop.time = lambda: selector.now
        loop.set_default_executor(_Inline())
        with (
            mock.patch.multiple(queue, sleep=asyncio.sleep, monotonic=loop.time),
            mock.patch.object(service, "monotonic", loop.time),
            mock.patch("agents.meter.time", SimpleNamespace(monotonic=loop.time)),
            asyncio.Runner(loop_factory=lambda: loop) as runner,
        ):
            runner.run(test(*args, **kwargs))

    return run
