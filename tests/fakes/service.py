"""What the fake model and the fake search share: a loopback server that fails on request and can be waited on."""

import asyncio

from aiohttp import web

from tests.fakes.chat import PATIENCE

MAX_REQUEST_BYTES = 64 * 2**20  # Images travel inside the request.
BACKLOG = 1024  # Benchmarks connect hundreds of clients at once.


class FakeService:
    FAILURES = ()

    def __init__(self):
        self.rejected = []  # Why each invalid request was refused. Failures that were asked for are not among them.
        self.active = 0  # Requests being served now. It falls when the client hangs up.
        self.retry_after = 0.05
        self._failures = []
        self._changed = asyncio.Event()

    def routes(self):
        raise NotImplementedError

    async def start(self, tls=None):
        @web.middleware
        async def count(request, handler):
            self.active += 1
            try:
                return await handler(request)
            finally:
                self.active -= 1
                self._changed.set()

        app = web.Application(middlewares=[count], client_max_size=MAX_REQUEST_BYTES)
        app.add_routes(self.routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=BACKLOG, ssl_context=tls).start()
        self.origin = f"http{'s' * bool(tls)}://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def close(self):
        await self._runner.cleanup()

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        await self.close()

    def fail(self, how, times=1, *, model=None):
        """Fail the next valid requests, after any failures already asked for. `times` may be `math.inf`."""
        assert how in self.FAILURES, f"{how!r} is not one of {self.FAILURES}"
        if times:
            self._failures.append({"how": how, "times": times, "model": model})

    def recover(self):
        """Drop the failures that have not happened yet."""
        self._failures.clear()

    async def until(self, condition, timeout=PATIENCE):
        """Wait for `condition()` to hold. It is checked whenever a request arrives or ends."""
        async with asyncio.timeout(timeout):
            while not (result := condition()):
                self._changed.clear()
                await self._changed.wait()
        return result

    def _arrived(self, model=None):
        """Wake the waiters, and return how this request is to fail, if at all."""
        self._changed.set()
        for failure in self._failures:
            if failure["model"] in (None, model):
                failure["times"] -= 1
                if not failure["times"]:
                    self._failures.remove(failure)
                return failure["how"]
        return None
