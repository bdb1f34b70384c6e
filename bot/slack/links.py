"""Links to messages."""

import re

from bot.slack.api import Identity, Json
from bot.slack.incoming import thread_at

_MESSAGE = re.compile(r"/archives/(\w+)/p(\d+)(\d{6})\b")
_ROOT = re.compile(r"[?&;]thread_ts=(\d+\.\d+)")
_IN_BROWSER = re.compile(r"/thread/(\w+)-(\d+\.\d+)")


def link_to(me: Identity, channel: str, message: Json) -> str:
    """As `chat.getPermalink` would give it, without a call for each message."""
    url, root = f"{me.url}archives/{channel}/p{message['ts'].replace('.', '')}", message.get("thread_ts")
    return url if root in (None, message["ts"]) else f"{url}?thread_ts={root}&cid={channel}"


def message_at(url: str) -> tuple[str, str, str] | None:
    """Its channel, its timestamp and its root's."""
    if not (found := _MESSAGE.search(url)):
        return None
    ts, root = f"{found[2]}.{found[3]}", _ROOT.search(url)
    return found[1], ts, root[1] if root else ts


def linked_threads(workspace: str, url: str) -> list[str]:
    if linked := message_at(url):
        return [thread_at(workspace, linked[0], linked[2]).key]
    return [thread_at(workspace, *found).key for found in _IN_BROWSER.findall(url)]
