"""The link check for what a model writes that is shown as plain text: a proposed note, or a button's label."""

from collections.abc import Sequence

from bot.delivery.citations import REMOVED
from bot.markdown.inline import edit
from bot.markdown.urls import bare_addresses
from bot.storage import links
from bot.turn import TurnContext


async def with_known_links(context: TurnContext, text: str, given: Sequence[str]) -> tuple[str, bool]:
    """As `citations.checked`, but no markup hides an address. A known one is spelled as it was first seen."""
    found = {(start, end): url for start, end in bare_addresses(text) if (url := text[start:end]) not in given}
    known = await context.db.run(links.known, context.thread.key, list(found.values())) if found else {}
    text = edit(text, [(*span, known.get(url, REMOVED)) for span, url in found.items()])
    return text, any(url not in known for url in found.values())
