"""Every connection here is to a server of the test's own, and no name reaches a real resolver."""

import asyncio
import gzip
import ssl
from datetime import UTC, datetime, timedelta
from functools import partial
from ipaddress import ip_address

import aiohttp
import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from agents import downloads
from agents.downloads import PrivateSheet, WebPage, fetch, is_data_address, is_public
from agents.errors import FileError
from agents.files import NewFile
from tests.fakes.proxy import FakeProxy, tls_for
from tests.fakes.site import WEB_PAGE, FakeSite, redirecting, responding

CSV = b"a,b\n1,2\n"
HERE = ("127.0.0.1",)
SHEET = "https://docs.google.com/spreadsheets/d/KEY"


@pytest.fixture
async def other():
    async with FakeSite() as site:
        yield site


def test_an_address_says_whether_it_is_data():
    data = ["https://a.test/x.CSV?v=1#top", "a.test/x.xlsx", "http://a.test/export?format=csv", f"{SHEET}/edit"]
    data += ["https://a.test/get?file=q1.zip", "docs.google.com/spreadsheets/u/1/d/KEY"]
    others = ["https://a.test/", "https://a.test/csv", "https://a.test/?q=x.csv", "https://a.test/x.csv/about"]
    others += ["ftp://a.test/x.csv", "file:///x.csv", "https://docs.google.com/document/d/KEY", "http://[x/a.csv"]
    others += ["https://docs.google.com.a.test/spreadsheets/d/KEY", "http://a.test:99999/x.csv", "data.zip", ""]
    assert [address for address in data + others if is_data_address(address)] == data


def test_only_the_public_internet_is_public():
    """A pure function: nothing is sent."""
    public = ["93.184.215.14", "2606:2800::1", "::ffff:93.184.215.14", "64:ff9b::5db8:d70e"]
    private = ["127.0.0.2", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"]
    private += ["224.0.0.1", "192.0.0.77", "::1", "::", "fd12::1", "fe80::1", "ff0e::1", "::ffff:127.0.0.1"]
    private += ["::127.0.0.1", "64:ff9b::7f00:1", "64:ff9b:1::1", "2002:7f00:1::", "2001::1"]
    assert [address for address in public + private if is_public(ip_address(address))] == public


@pytest.mark.parametrize("host", ["127.0.0.1", "inside.test", "[::ffff:127.0.0.1]"])
async def test_a_private_host_gets_no_request(site, host):
    site.put("/a.csv", CSV)
    with pytest.raises(FileError, match=r"not a public address.*THREADCREW_LINK_HOSTS"):
        await fetch(f"http://{host}:{site.port}/a.csv", 100, private_hosts=["elsewhere.test", f"{host}:1"])
    assert not site.requests


async def test_a_listed_host_is_resolved_once_and_asked_exactly_what_was_written(site, lookups):
    site.put("/a b/é.csv", CSV)
    asked = "/a%20b/%c3%a9.csv?sig=a%2Fb%3d&x=%7E+1"
    file = await fetch(f"http://Inside.test:{site.port}{asked}#top", 100, private_hosts=[f"inside.test:{site.port}"])
    assert file == NewFile("é.csv", CSV)
    assert [(request.raw_path, request.host) for request in site.requests] == [(asked, f"inside.test:{site.port}")]
    assert lookups == ["inside.test"]


async def test_one_private_address_among_a_names_is_enough_to_refuse(site, monkeypatch):
    async def resolve(host):
        return ["127.0.0.1", "::ffff:127.0.0.1"]

    monkeypatch.setattr(downloads, "resolve", resolve)
    monkeypatch.setattr(downloads, "is_public", lambda address: address.version == 4)
    with pytest.raises(FileError, match="not a public address"):
        await fetch(f"http://both.test:{site.port}/a.csv", 100)
    assert not site.requests


async def test_each_redirect_is_checked(site, other):
    address = site.put("/a.csv", redirecting(other.put("/b.csv", CSV)))
    with pytest.raises(FileError, match="not a public address"):
        await fetch(address, 100, private_hosts=[f"127.0.0.1:{site.port}"])
    assert not other.requests
    assert (await fetch(address, 100, private_hosts=HERE)).data == CSV


async def test_a_public_host_cannot_redirect_to_a_listed_one(site, other, monkeypatch):
    verdicts = iter([True, False])
    monkeypatch.setattr(downloads, "is_public", lambda address: next(verdicts))
    site.put("/a.csv", redirecting(other.put("/secret.csv", CSV)))
    with pytest.raises(FileError, match="not a public address"):
        await fetch(f"http://public.test:{site.port}/a.csv", 100, private_hosts=HERE)
    assert (len(site.requests), other.requests) == (1, [])


async def test_a_private_host_gets_no_proxy_credential_or_cookie(site, other, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password secret")
    for name, value in {
        "NETRC": tmp_path / "netrc",
        "http_proxy": other.origin,
        "no_proxy": "",
        "NO_PROXY": "",
    }.items():
        monkeypatch.setenv(name, str(value))
    site.put("/b.csv", CSV)
    site.put("/a.csv", responding(status=302, headers={"Location": "/b.csv", "Set-Cookie": "id=1"}))
    await fetch(f"http://inside.test:{site.port}/a.csv", 100, private_hosts=["inside.test"])
    with pytest.raises(FileError, match="user name or password"):
        await fetch(f"http://me:secret@127.0.0.1:{site.port}/a.csv", 100, private_hosts=HERE)
    assert [{"Authorization", "Cookie"} & set(request.headers) for request in site.requests] == [set(), set()]
    assert not other.requests


async def test_a_proxy_is_given_the_checked_address_and_the_name_is_verified(site, monkeypatch, tmp_path):
    monkeypatch.setattr(downloads, "is_public", lambda address: True)
    serving, trusting = tls_for("public.test", tmp_path)
    monkeypatch.setattr(downloads.aiohttp, "TCPConnector", partial(downloads.aiohttp.TCPConnector, ssl=trusting))
    await web.TCPSite(site._runner, "127.0.0.1", 0, ssl_context=serving).start()
    port = site._runner.addresses[1][1]
    site.put("/a b.csv", CSV)
    async with FakeProxy(monkeypatch, site.port, port) as proxy:
        for origin in (f"http://public.test:{site.port}", f"https://public.test:{port}"):
            assert (await fetch(f"{origin}/a%20b.csv?sig=a%2Fb", 100)).data == CSV
            asked = site.requests[-1]
            assert (asked.host, asked.raw_path) == (origin.partition("//")[2], "/a%20b.csv?sig=a%2Fb")
        with pytest.raises(FileError, match="certificate"):
            await fetch(f"https://other.test:{port}/a.csv", 100)
    assert {host for _, host, _ in proxy.requests} == {"127.0.0.1"}
    assert [method for method, _, _ in proxy.requests] == ["GET", "CONNECT", "CONNECT"]


async def test_a_proxy_reaches_no_host_that_is_neither_public_nor_listed(site, monkeypatch):
    site.put("/a.csv", CSV)
    async with FakeProxy(monkeypatch, site.port) as proxy:
        for host, said in (("inside.test", "not a public address"), ("unknown.invalid", "cannot look up")):
            with pytest.raises(FileError, match=said):
                await fetch(f"http://{host}:{site.port}/a.csv", 100)
        assert not proxy.requests
        address = f"http://unknown.invalid:{site.port}/a.csv"
        assert (await fetch(address, 100, private_hosts=["unknown.invalid"])).data == CSV


async def endless(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b"x" * 2**16)
        await asyncio.sleep(0)


async def cut_short(request):
    response = web.StreamResponse(headers={"Content-Length": "100"})
    await response.prepare(request)
    await response.write(CSV)
    request.transport.close()
    return response


@pytest.mark.parametrize(
    ("page", "said"),
    [
        (b"x" * (2**20 + 1), "limit of 1 MB"),
        (endless, "limit of 1 MB"),
        (responding(body=gzip.compress(b"x" * 2**21), headers={"Content-Encoding": "gzip"}), "limit of 1 MB"),
        (cut_short, "broke off"),
        (redirecting("/a.csv"), "redirects more than"),
        (redirecting("file:///a.csv"), "http or https"),
        (responding(status=403), "never sign in"),
        (responding(status=503), "HTTP 503"),
        (None, "no such file"),
        (WEB_PAGE, "web page"),
    ],
    ids=range(10),
)
async def test_a_failure_names_its_cause(site, page, said):
    with pytest.raises(FileError, match=said) as failure:
        await fetch(site.put("/a.csv", page), 2**20, private_hosts=HERE)
    assert isinstance(failure.value, WebPage) == (page is WEB_PAGE)


async def test_a_silent_server_is_given_up_on(site, monkeypatch):
    monkeypatch.setattr(downloads, "TOTAL_SECONDS", 0.05)
    with pytest.raises(FileError, match="too slow"):
        await fetch(site.put("/a.csv", lambda request: asyncio.Event().wait()), 100, private_hosts=HERE)


async def test_a_file_is_named_by_its_server_or_else_its_address(site):
    disposition = "attachment; filename*=UTF-8''Ums%C3%A4tze.csv"
    named = site.put("/a.csv", responding(body=CSV, headers={"Content-Disposition": disposition}))
    unnamed = site.put("/export", responding(body=CSV, content_type="text/html")) + "?format=csv"
    names = [(await fetch(address, 100, private_hosts=HERE)).name for address in (named, unnamed)]
    assert names == ["Umsätze.csv", "export.csv"]


@pytest.mark.parametrize(
    ("link", "asked"),
    [
        ("/edit?usp=sharing", "/KEY/export?format=xlsx"),
        ("/edit?gid=0#gid=0", "/KEY/export?format=xlsx"),
        ("/edit#gid=77", "/KEY/export?format=csv&gid=77"),
        ("/edit?resourcekey=0-a", "/KEY/export?format=xlsx&resourcekey=0-a"),
    ],
)
async def test_a_sheet_is_fetched_by_its_export_address(sheets, link, asked):
    sheets.put("/spreadsheets/d/KEY/export", redirecting(sheets.put("/content", CSV)))
    assert (await fetch(SHEET + link, 100)).data == CSV
    assert sheets.requests[0].raw_path == f"/spreadsheets/d{asked}"


async def test_a_published_sheet_has_its_own_export_address(sheets):
    sheets.put("/spreadsheets/d/e/2PACX-1/pub", CSV)
    await fetch("https://docs.google.com/spreadsheets/d/e/2PACX-1/pubhtml", 100)
    assert sheets.requests[0].query_string == "output=xlsx"


@pytest.mark.parametrize("page", [responding(status=401), redirecting("/login"), None])
async def test_a_private_sheet_says_how_to_share_it(sheets, page):
    sheets.pages |= {"/spreadsheets/d/KEY/export": page, "/login": WEB_PAGE}
    with pytest.raises(PrivateSheet, match=r"Anyone with the link.*Download"):
        await fetch(f"{SHEET}/edit", 100)


@pytest.fixture
async def secure(tmp_path):
    """A site with a throwaway certificate for `data.test`. `trust` is a client's context that accepts it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, pem = x509.Name.from_rfc4514_string("CN=data.test"), serialization.Encoding.PEM
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("data.test")]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(pem)
    )
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "site.pem").write_bytes(private + certificate)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "site.pem")
    site = await FakeSite().start(tls)
    site.trust = ssl.create_default_context(cadata=certificate.decode())
    site.put("/a.csv", CSV)
    yield site
    await site.close()


async def test_https_is_checked_against_the_name_though_the_address_is_pinned(secure, site, lookups, monkeypatch):
    monkeypatch.setattr(aiohttp, "TCPConnector", partial(aiohttp.TCPConnector, ssl=secure.trust))
    hosts, address = ["data.test", "other.test", *HERE], f"https://data.test:{secure.port}/a.csv"
    assert await fetch(address, 100, private_hosts=hosts) == NewFile("a.csv", CSV)
    assert (await fetch(site.put("/b.csv", redirecting(address)), 100, private_hosts=hosts)).data == CSV
    assert lookups == ["data.test"] * 2
    for host in hosts[1:]:
        with pytest.raises(FileError, match="certificate is not trusted"):
            await fetch(address.replace("data.test", host), 100, private_hosts=hosts)
    assert [request.scheme for request in secure.requests] == ["https"] * 2


async def test_a_server_whose_certificate_nobody_vouches_for_gets_no_request(secure):
    with pytest.raises(FileError, match="certificate is not trusted"):
        await fetch(f"data.test:{secure.port}/a.csv", 100, private_hosts=["data.test"])
    assert not secure.requests
