"""Fetching a data file from an address that a person wrote or a search returned.

An address is fetched as it was given, with no credentials or cookies. At each redirect its host is resolved once,
all of its addresses must be public, and the connection is made to those addresses and no others, by a proxy too.
"""

import asyncio
import mimetypes
import re
import socket
import string
from collections.abc import Collection
from contextlib import suppress
from email.message import EmailMessage
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import parse_qsl, quote, urljoin, urlsplit

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from agents.errors import FileError
from agents.files import NewFile
from agents.proxies import proxy_for

TOTAL_SECONDS = 60  # For all redirects and the whole body. The question waits meanwhile.
CONNECT_SECONDS = 10
MAX_REDIRECTS = 5  # Google Sheets needs one, and a data portal two or three.
HEADERS = {"User-Agent": "Threadcrew"}

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".jsonl", ".ndjson")
DATA_SUFFIXES = (*TABLE_SUFFIXES, ".json", ".zip")
SHEETS = URL("https://docs.google.com")
SHARE_SHEET = (
    "the sheet is private, or does not exist. In Google Sheets, choose Share and set General access to "
    '"Anyone with the link". Or choose File, Download, Microsoft Excel, and attach that file.'
)

_SHEET_PATH = re.compile(r"(?:/a/[^/]+)?/spreadsheets(?:/u/\d+)?/d/(?P<published>e/)?(?P<key>[\w-]+)(?P<view>/.*)?")
_FORMAT_PARAMETER = re.compile(r".*(?:format|file|filename|filetype)|fmt|output", re.IGNORECASE)
_WEB_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|script|meta|!--)", re.IGNORECASE)
_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Clouds run internal services here, yet `is_global` passes them: the first in older Pythons, the second (Azure) in all.
_INTERNAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


class WebPage(FileError):
    """The address leads to a page for people, not to a file."""


class PrivateSheet(FileError):
    """A Google Sheet is not shared by link."""


def is_data_address(address: str) -> bool:
    """Whether the address names a data file or a Google Sheet. Nothing is looked up to tell."""
    try:
        url = _parse(address)
    except FileError:
        return False
    return bool(_sheet(url) or _format(url))


def is_displayed_sheet(address: str) -> bool:
    """Whether a fetched address gave a Google Sheet's tab as CSV, whose figures are rounded as they are displayed."""
    return (export := _sheet(_parse(address))) is not None and _format(export) in (".csv", ".tsv")


def is_table_address(address: str) -> bool:
    """Whether a data address can only mean a table. One that ends in `.json` or `.zip` often means something else."""
    url = _parse(address)
    return bool(_sheet(url)) or url.suffix.lower() in TABLE_SUFFIXES


def file_name(address: str) -> str:
    """What to call a data address's file, unless its server names it."""
    url = _parse(address)
    if _sheet(url):
        return "Google Sheet"
    name = url.name or "download"
    return name if name.lower().endswith(DATA_SUFFIXES) else name + _format(url)


async def fetch(address: str, max_bytes: int, *, private_hosts: Collection[str] = ()) -> NewFile:
    """The file at the address, under a name that its server chose. Raises `FileError`, whose message continues
    "I could not read it:".

    `private_hosts`, each `host` or `host:port` in lower case, need not be public. Pass them only for a link that a
    person wrote.
    """
    url = _parse(address)
    sheet = _sheet(url)
    try:
        async with asyncio.timeout(TOTAL_SECONDS):
            return await _follow(sheet or url, file_name(address), max_bytes, private_hosts)
    except (_Withheld, WebPage):
        if sheet:
            raise PrivateSheet(SHARE_SHEET) from None
        raise
    except TimeoutError:
        raise FileError("its server was too slow. Download the file and attach it.") from None
    except aiohttp.ClientSSLError:
        raise FileError("its server's certificate is not trusted. Download the file and attach it.") from None
    except (aiohttp.ClientHttpProxyError, aiohttp.ClientProxyConnectionError):
        raise FileError("my proxy did not let the request through. Attach the file, or tell the operator.") from None
    except (aiohttp.ClientError, OSError, ValueError):
        raise FileError("its server could not be reached, or broke off. Check the link, or attach the file.") from None


async def resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(inner)
        return address.is_global and address in _GLOBAL_UNICAST
    return address.is_global and not address.is_multicast and not any(address in network for network in _INTERNAL)


class _Withheld(FileError):
    """The server will not give the file to a stranger, or denies having it."""


class _Checked(AbstractResolver):
    """Answers with addresses that were already checked, so that a second look-up cannot give others."""

    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        """It holds nothing."""


async def _follow(url: URL, name: str, max_bytes: int, private_hosts: Collection[str]) -> NewFile:
    for _ in range(MAX_REDIRECTS + 1):
        if url.user is not None or url.password is not None:
            raise FileError("the link holds a user name or password, and I send none. Attach the file instead.")
        # Once a host that is not listed has had a say, the next address is its choice and not the person's.
        if url.host not in private_hosts and f"{url.host}:{url.port}" not in private_hosts:
            private_hosts = ()
        resolver, request = await _route(url, exempt=bool(private_hosts))
        connector, timeout = aiohttp.TCPConnector(resolver=resolver), aiohttp.ClientTimeout(connect=CONNECT_SECONDS)
        async with (
            aiohttp.ClientSession(connector=connector, timeout=timeout, headers=HEADERS) as session,
            session.get(**request, allow_redirects=False) as response,
        ):
            if response.status not in (301, 302, 303, 307, 308) or "Location" not in response.headers:
                return NewFile(_served_name(response, name), await _body(response, max_bytes))
            url = _parse(urljoin(str(url), response.headers["Location"]))
    raise FileError(f"the link redirects more than {MAX_REDIRECTS} times. Download the file and attach it.")


async def _route(url: URL, *, exempt: bool) -> tuple[AbstractResolver | None, dict[str, Any]]:
    """How to send the request. A proxy is given the checked address, since it might resolve the name otherwise."""
    proxy = proxy_for(url)
    try:
        addresses = await _addresses(url, exempt=exempt)
    except socket.gaierror:
        if not proxy:
            raise
        if exempt:
            return None, {"url": url, "proxy": proxy}
        raise FileError(
            f"I cannot look up {url.host} from behind this proxy, so I cannot tell that it is public. Check the link, "
            "or attach the file. The operator can allow the host with THREADCREW_LINK_HOSTS."
        ) from None
    if not (proxy and all(is_public(ip_address(address)) for address in addresses)):
        return _Checked(addresses), {"url": url}
    pinned = url.with_host(min(addresses, key=lambda address: ip_address(address).version))
    name = url.raw_host if url.scheme == "https" else None
    return None, {
        "url": pinned,
        "proxy": proxy,
        "headers": {"Host": url.host_port_subcomponent},
        "server_hostname": name,
    }


async def _addresses(url: URL, *, exempt: bool) -> list[str]:
    host = url.raw_host or ""
    try:
        addresses = [str(ip_address(host))]
    except ValueError:
        addresses = await resolve(host)
    if not (exempt or all(is_public(ip_address(address)) for address in addresses)):
        raise FileError(
            f"it leads to {url.host}, which is not a public address. Attach the file instead. "
            "The operator can allow people's links to a private host with THREADCREW_LINK_HOSTS."
        )
    return addresses


async def _body(response: aiohttp.ClientResponse, max_bytes: int) -> bytes:
    if response.status in (401, 403):
        raise _Withheld(
            f"its server refused me (HTTP {response.status}), and I never sign in. Attach the file instead."
        )
    if response.status in (404, 410):
        raise _Withheld(f"its server has no such file (HTTP {response.status}). Check the link.")
    if response.status != 200:
        raise FileError(f"its server answered with HTTP {response.status}. Try again later, or attach the file.")
    too_large = FileError(f"it is larger than the limit of {max_bytes / 2**20:g} MB. Send a part of it.")
    if (response.content_length or 0) > max_bytes:
        raise too_large
    body = bytearray()
    async for chunk in response.content.iter_any():  # Counted after any decompression.
        body += chunk
        if len(body) > max_bytes:
            raise too_large
    # Scripts often serve a CSV as text/html, and some exports are HTML that is served as a workbook.
    if response.content_type in ("text/html", "application/xhtml+xml") and _WEB_PAGE.match(body):
        raise WebPage("the link opens a web page, not the file. Send the link that downloads it, or attach the file.")
    return bytes(body)


def _served_name(response: aiohttp.ClientResponse, fallback: str) -> str:
    header = EmailMessage()
    with suppress(ValueError):
        header["Content-Disposition"] = response.headers.get("Content-Disposition", "")
    name = header.get_filename() or fallback
    return name if PurePosixPath(name).suffix else name + (mimetypes.guess_extension(response.content_type) or "")


def _parse(address: str) -> URL:
    """With its escapes untouched, since a signed address depends on them. Chat shows a link without `https://`."""
    with suppress(ValueError):
        whole = address if re.match(r"[a-z][a-z0-9+-]*:(?!\d)", address, re.IGNORECASE) else f"https://{address}"
        parts, url = urlsplit(whole), URL(whole)
        if url.scheme in ("http", "https") and url.host and url.port:
            path, query = (quote(part, safe=string.punctuation) for part in (parts.path or "/", parts.query))
            return URL.build(
                scheme=url.scheme,
                authority=url.raw_authority if url.raw_user or url.raw_password else url.host_port_subcomponent or "",
                path=path,
                query_string=query,
                fragment=url.raw_fragment,
                encoded=True,
            )
    raise FileError("it is not at a web address that starts with http or https.")


def _format(url: URL) -> str:
    """The suffix of the format that the address names, as in `/sales.csv` or `/export?format=csv`, if any."""
    values = [f".{value}" for name, value in url.query.items() if _FORMAT_PARAMETER.fullmatch(name)]
    named = (suffix for text in (url.name, *values) for suffix in DATA_SUFFIXES if text.lower().endswith(suffix))
    return next(named, "")


def _sheet(url: URL) -> URL | None:
    """A Google Sheet's export address: the whole workbook, or as CSV the later tab that the link points to."""
    if url.host != "docs.google.com" or not (parts := _SHEET_PATH.fullmatch(url.path)):
        return None
    if (parts["view"] or "").startswith(("/export", "/gviz/")) or "output" in url.query:
        return url
    given = dict(url.query) | dict(parse_qsl(url.fragment))
    tab = {"gid": given["gid"]} if given.get("gid", "0") != "0" else {}
    view, parameter = ("pub", "output") if parts["published"] else ("export", "format")
    query = {parameter: "csv" if tab else "xlsx", **tab, **{k: v for k, v in given.items() if k == "resourcekey"}}
    return SHEETS.with_path(f"/spreadsheets/d/{parts['published'] or ''}{parts['key']}/{view}").with_query(query)
