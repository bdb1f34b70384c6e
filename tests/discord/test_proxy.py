from yarl import URL

from agents.proxies import proxy_for
from bot.core.messages import Outgoing
from tests.fakes.proxy import FakeProxy


async def test_rest_the_gateway_and_attachments_go_through_the_proxy(fake, start, monkeypatch):
    api, gateway = (URL(fake.env[name]) for name in ("DISCORD_API_URL", "DISCORD_GATEWAY_URL"))
    async with FakeProxy(monkeypatch, api.port, gateway.port) as proxy:
        bot = await start()
        message = await bot.hear("Look", files=[("a.csv", b"a\n1\n")])
        assert await bot.platform.download(message.attachments[0], 100) == b"a\n1\n"
        await bot.platform.open_thread(message)
        await bot.platform.post(message.thread, Outgoing("key", "Seen"))
        await bot.stop()
    paths = [path for _, _, path in proxy.requests]
    assert any(path.endswith("/messages") for path in paths)
    assert any(path.endswith("a.csv") for path in paths)
    assert gateway.path in paths


def test_secure_sockets_use_the_https_proxy_unless_their_host_is_exempt(monkeypatch):
    for name, value in {"https_proxy": "proxy.test:3128", "http_proxy": "", "no_proxy": ".inside.test"}.items():
        monkeypatch.setenv(name, value)
    found = map(proxy_for, ["wss://gateway.test", "https://api.test", "http://api.test", "https://a.inside.test"])
    assert list(found) == ["http://proxy.test:3128", "http://proxy.test:3128", None, None]
