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


def linked_threads(workspace: str, url: str) -> list[str]:
    if found := _MESSAGE.search(url):
        root = _ROOT.search(url)
        return [thread_at(workspace, found[1], root[1] if root else f"{found[2]}.{found[3]}").key]
    return [thread_at(workspace, *found).key for found in _IN_BROWSER.findall(url)]
