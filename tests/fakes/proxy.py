"""A forward proxy on loopback. Whatever host it is asked for, it connects only to the given ports of this machine."""

import asyncio
import base64
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

LOGIN = "crew:secret"


class FakeProxy:
    """While it is open, the environment names it. `requests` holds each one's method, host and path."""

    def __init__(self, monkeypatch, *ports):
        self._monkeypatch, self._ports = monkeypatch, ports
        self._serving = set()
        self.requests = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        address = f"http://{LOGIN}@127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        for name, value in {"http_proxy": address, "https_proxy": address, "no_proxy": ""}.items():
            self._monkeypatch.setenv(name, value)
            self._monkeypatch.setenv(name.upper(), value)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._serving:
            task.cancel()
        await asyncio.gather(*self._serving, return_exceptions=True)

    async def _serve(self, reader, writer):
        self._serving.add(asyncio.current_task())
        with suppress(asyncio.CancelledError, OSError, asyncio.IncompleteReadError):
            line, _, headers = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
            method, target, version = line.decode().split()
            url = URL(f"//{target}" if method == "CONNECT" else target, encoded=True)
            self.requests.append((method, url.host, url.path))
            if url.port not in self._ports or base64.b64encode(LOGIN.encode()) not in headers:
                writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
            else:
                far_reader, far_writer = await asyncio.open_connection("127.0.0.1", url.port)
                if method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:  # One request a connection, so that each is seen.
                    last = b"" if b"upgrade" in headers.lower() else b"Connection: close\r\n"
                    far_writer.write(f"{method} {url.raw_path_qs} {version}\r\n".encode() + last + headers)
                await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))
        writer.close()


async def _pipe(reader, writer):
    try:
        while data := await reader.read(2**16):
            writer.write(data)
    finally:
        writer.close()


def tls_for(host, folder):
    """A server's context with a new certificate for the host, and a client's that trusts it."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    signed = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, folder / "server.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + secret)
    serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    serving.load_cert_chain(path)
    trusting.load_verify_locations(path)
    return serving, trusting
