"""The addresses that a thread has really been given or retrieved."""

from collections.abc import Collection

import sqlalchemy as sa

from bot.markdown import canonical
from bot.storage.database import digest, upsert
from bot.storage.schema import links


def add(db: sa.Connection, thread: str, urls: Collection[str], *, hashed: bool = False) -> None:
    spellings = [each for url in urls if "\0" not in url for each in (_spellings(url) if hashed else [url])]
    kept = ((_exact(url), "") if hashed else (digest(canonical(url)), url) for url in spellings)
    if rows := [{"thread": thread, "digest": key, "url": url} for key, url in kept]:
        db.execute(upsert(db, links), rows)


def known(db: sa.Connection, thread: str, urls: Collection[str]) -> dict[str, str]:
    """Those of `urls` that the thread knows, each with the spelling in which it was first seen."""
    keys = [(url, key) for url in urls for key in (_exact(url), digest(canonical(url)))]
    among = links.c.digest.in_([key for _, key in keys])
    found = dict(db.execute(sa.select(links.c.digest, links.c.url).where(links.c.thread == thread, among)).all())
    return {url: found[key] or url for url, key in keys if key in found}


def _spellings(url: str) -> set[str]:
    """The address, and the same without the parts at its end that do not count."""
    cut = {url, url.partition("#")[0], url.partition("?")[0]}
    return {each for each in (*cut, *(each.rstrip("/") for each in cut)) if canonical(each) == canonical(url)}


def _exact(url: str) -> str:
    return digest(f"exactly {url}")
