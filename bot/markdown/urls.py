"""Web addresses: where one starts and ends in running text, and when two are the same."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

WIDE_PUNCTUATION = "、。〈-】〔-〟！（），．：；？［］｛｝｡-､“”‘«»…—"

# Without "http" or "www.", only a well-known top-level domain tells a host from "report.csv", "Node.js" or "sq.km".
_TOP_LEVEL_DOMAINS = (
    "com|org|net|edu|gov|int|info|biz|io|ai|co|app|dev|xyz|top|site|online|link|news|gg|ly|me|tv|"
    "us|uk|eu|de|fr|es|it|nl|be|ch|se|ru|cn|jp|kr|tw|th|vn|au|nz|ca|br|mx"
)
_HOST = rf"(?<![A-Za-z0-9@.-])(?:[A-Za-z0-9-]++\.)+(?-i:{_TOP_LEVEL_DOMAINS})(?![A-Za-z0-9@-]|\.[A-Za-z0-9])(?::\d+)?"
_PREFIX = r"(?:https?|ftp|slack|discord|steam)\\?:\\?/\\?/|(?<![A-Za-z0-9@])www\\?\."

_LETTER = rf"[^\s<>\"`|()\[\]\x00{WIDE_PUNCTUATION}]"
# Brackets belong to an address in pairs, so that one in parentheses ends where they do.
_REST = rf"(?:{_LETTER}++|\((?:{_LETTER}++|\({_LETTER}*+\))*+\)|\[{_LETTER}*+\]|\()*+"
# "https://known.org)@other.org" and "https://known.org。other.org" look as if they end early, yet lead elsewhere.
_DISGUISED_HOST = r"[^\s/<@。．｡]{0,255}+(?:@|[。．｡](?=[a-z0-9-]++[.。．｡][a-z]|[a-z]{2,24}+/))[^\s/<>()\[\]]*+"

_CLICKABLE = re.compile(rf"(?P<prefix>{_PREFIX})(?:{_DISGUISED_HOST})?{_REST}|{_HOST}(?=/){_REST}", re.I)
_MENTIONED = re.compile(rf"(?P<prefix>{_PREFIX}){_REST}|{_HOST}(?:(?=[/?]){_REST})?", re.I)
_REMOTE = re.compile(rf"(?!sandbox:|file:|attachment:|data:)[a-z][a-z0-9+.-]+:|[/\\]{{2}}|www\.|{_HOST}", re.I)
_TRAILING = ".,:;!?*_~'’(\\"

_PARTS = re.compile(r"(?:https?://|//)?([^/?#]*)([^?#]*)\??([^#]*)(.*)", re.I | re.S)
_OTHER_SCHEME = re.compile(r"(?!https?://)[a-z][a-z0-9+-]*:(?!\d)", re.I)
# A fragment or a campaign parameter, unless a second address could hide in it.
_IGNORED = re.compile(r"|(?:#|utm_)(?:(?!//|www\.)\S)*+", re.I)
# These mean something else when decoded: # % & + / ; = ?
_MEANINGFUL_ESCAPE = re.compile(r"%(?:2[356bf]|3[bdf])", re.I)


def bare_addresses(text: str, pattern: re.Pattern[str] = _CLICKABLE) -> Iterator[tuple[int, int]]:
    """The start and end of each address that chat makes clickable without any markup."""
    for match in pattern.finditer(text):
        end = match.start() + len(match[0].rstrip(_TRAILING))
        if end > match.end("prefix"):
            yield match.start(), end


def addresses(text: str) -> list[str]:
    """Every address anywhere in a person's plain message, once each. A host alone, "example.com", counts."""
    return list(dict.fromkeys(text[start:end] for start, end in bare_addresses(text, _MENTIONED)))


def is_remote(target: str) -> bool:
    """Whether a link's target leads anywhere from a chat message, which a file's path does not."""
    return _REMOTE.match(target) is not None


def canonical(url: str) -> str:
    """A key under which spellings of one address are equal. It is not itself an address."""
    url = url.strip()
    parts = _PARTS.match(url)
    if not parts or _OTHER_SCHEME.match(url):
        return url
    authority, path, query, fragment = parts.groups()
    user, at, host = authority.rpartition("@")
    host = host.lower().removeprefix("www.").removesuffix(":443").removesuffix(":80")
    query = "&".join(pair for pair in query.split("&") if not _IGNORED.fullmatch(pair))
    query = f"?{query.replace('+', ' ')}" if query else ""
    fragment = "" if _IGNORED.fullmatch(fragment) else fragment
    return user + at + host + _decoded(path).rstrip("/") + _decoded(query) + fragment


def _decoded(text: str) -> str:
    kept = _MEANINGFUL_ESCAPE.sub(lambda escape: "%25" + escape[0][1:].upper(), text)
    return unquote(kept, errors="backslashreplace")
