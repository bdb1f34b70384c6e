"""Checking a model's links against what the thread was really given or retrieved."""

from collections.abc import Sequence
from urllib.parse import unquote, urlsplit

from agents.text import shorten
from agents.tools.citations import without_marks
from agents.turn import Source
from bot.core.platform import Platform
from bot.markdown import defuse_images, drop_links, link, links, replace_links, safe_prefix
from bot.storage import links as known_links
from bot.storage.database import Database

UNCONFIRMED = "_A source could not be confirmed, so its link was removed._"
REMOVED = "(link removed)"
LISTED_SOURCES = 8
TITLE_CHARS = 50
PREVIEW_CHARS = 12_000  # No platform shows more in the one message that a draft gets.


async def checked(db: Database, thread: str, text: str, given: Sequence[str] = ()) -> tuple[str, bool]:
    """The text with only the addresses that the thread knows or that are `given`, and whether any was removed."""
    found = [url for url in links(text) if url not in given]
    known = await db.run(known_links.known, thread, found) if found else {}
    unknown = [url for url in found if url not in known]
    text = drop_links(text, unknown, REMOVED) if unknown else text
    # A parameter that the model added to a known address could leak the thread's data.
    return replace_links(text, {url: first for url, first in known.items() if url != first}), bool(unknown)


async def preview(db: Database, thread: str, platform: Platform, draft: str) -> str:
    """What may be shown of an answer that is still being written."""
    text, _ = await checked(db, thread, defuse_images(without_marks(safe_prefix(draft[:PREVIEW_CHARS]))))
    return next(iter(platform.split(text)), "")


def cite(source: Source) -> str:
    """A page chooses its own title, so one that holds an address is replaced by the real host."""
    title = " ".join(source.title.split())
    if not title or links(title):
        title = urlsplit(source.url).hostname or "source"
    return link(shorten(title, TITLE_CHARS), source.url)


def listing(sources: Sequence[Source], text: str = "") -> str:
    """The sources that `text` does not link. Empty if it links them all."""
    linked = {spelling for url in links(text) for spelling in (url, unquote(url))}
    if not (unique := list({source.url: source for source in sources if source.url not in linked}.values())):
        return ""
    label = "More sources: " if any(source.url in linked for source in sources) else "Sources: "
    more = f" · {len(unique) - LISTED_SOURCES} more in `show work`" if len(unique) > LISTED_SOURCES else ""
    return label + " · ".join(map(cite, unique[:LISTED_SOURCES])) + more
