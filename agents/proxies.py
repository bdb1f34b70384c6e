"""The proxy that the environment names. aiohttp's own `trust_env` would also send the passwords in `.netrc`."""

from urllib.request import getproxies, proxy_bypass

from yarl import URL


def proxy_for(address: str | URL) -> str | None:
    url = URL(address)
    proxy = getproxies().get("https" if url.scheme in ("https", "wss") else "http")
    if not proxy or proxy_bypass(url.host_port_subcomponent or ""):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
