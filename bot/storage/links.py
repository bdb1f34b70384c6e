"""The addresses that a thread has really been given or retrieved."""

from collections.abc import Collection

import sqlalchemy as sa

from bot.markdown import canonical
from bot.storage.database import digest, upsert
from bot.storage.schema import links


def add(db: sa.Connection, thread: str, urls: Collection[str]) -> None:
    if rows := [{"thread": thread, "digest": digest(canonical(url)), "url": url} for url in urls if "\0" not in url]:
        db.execute(upsert(db, links), rows)


def known(db: sa.Connection, thread: str, urls: Collection[str]) -> dict[str, str]:
    """Those of `urls` that the thread knows, each with the spelling in which it was first seen."""
    digests = {url: digest(canonical(url)) for url in urls}
    query = sa.select(links.c.digest, links.c.url).where(links.c.thread == thread, links.c.digest.in_(digests.values()))
    found = dict(db.execute(query).all())
    return {url: found[key] for url, key in digests.items() if key in found}
