"""A web server with files on it."""

from aiohttp import web

from tests.fakes.service import FakeService


class FakeSite(FakeService):
    """`pages` holds bytes or a handler, by path. `requests` keeps every request."""

    def __init__(self):
        super().__init__()
        self.pages = {}
        self.requests = []

    def routes(self):
        return [web.get("/{path:.*}", self._serve)]

    @property
    def port(self):
        return int(self.origin.rpartition(":")[2])

    def put(self, path, page):
        self.pages[path] = page
        return self.origin + path

    async def _serve(self, request):
        self.requests.append(request)
        self._arrived()
        if (page := self.pages.get(request.path)) is None:
            raise web.HTTPNotFound
        return web.Response(body=page) if isinstance(page, bytes) else await page(request)


def responding(**response):
    async def handle(request):
        return web.Response(**response)

    return handle


def redirecting(location):
    return responding(status=302, headers={"Location": location})


WEB_PAGE = responding(text="<!DOCTYPE html><html><body>Sign in</body></html>", content_type="text/html")
