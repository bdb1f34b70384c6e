"""The certificate authorities for the team's HTTP clients."""

import ssl
from functools import cache

import httpx2


@cache
def tls_context() -> ssl.SSLContext:
    """Shared, since reading the authorities takes about 30 ms."""
    return httpx2.create_ssl_context()
