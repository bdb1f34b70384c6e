"""Every way in for data ends here, as files of the thread with a receipt.

`sources` finds what a message brings, `arrivals` turns each source into stored files (through `archives` and
`inspection`), and `receipts` says what came of it. Taking in the same thing again fetches and stores nothing.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from agents import downloads
from agents.files import NewFile
from bot.core.messages import Incoming
from bot.features.uploads import receipts, sources
from bot.features.uploads.arrivals import Arrival, bring
from bot.features.uploads.sources import Source
from bot.markdown import escape
from bot.markdown.pasted import with_tables_as
from bot.storage.files import Stored
from bot.turn import TurnContext

__all__ = ["EARLIER_SOURCES", "MAX_QUESTION_CHARS", "Intake", "take_files", "take_in"]

MAX_QUESTION_CHARS = 40_000  # Slack's own limit. More than this belongs in a file, as a pasted table becomes.
EARLIER_SOURCES = 10  # Of those posted in the thread before we were asked, the latest.
MAX_LINKS = 10  # In one message. The question waits for each.
MAX_TABLES = 20  # In one message. Any more stay in its text.
LONG_TEXT = 4000  # Longer text is searched for tables off the event loop.
DISPLAYED = "Google rounds a single tab's figures as it displays them. For exact ones, send the link without its gid."


@dataclass(frozen=True)
class Intake:
    files: Sequence[Stored]
    single_files: Sequence[Stored]  # Those that were not one of an archive's several.
    receipt: str  # Markdown, for the person. Empty if nothing was brought.
    notes: Sequence[str]  # For the model: what could not be read, and which file each link became.
    text: str = ""  # The message, with each table's file named in its place.
    earlier_texts: Sequence[str] = ()  # The same for each earlier message.
    asks: bool = True  # The message has words beside its data.
    failed: bool = False  # None of the data that the message depends on could be read.


async def take_in(context: TurnContext, message: Incoming, earlier: Sequence[Incoming] = ()) -> Intake:
    """Store what a question brings, and what the messages before it did."""

    def find() -> list[list[Source]]:
        return [sources.of_message(context, said, asking=said is message) for said in messages]

    messages = [*earlier, message]
    found = await asyncio.to_thread(find) if sum(len(said.text) for said in messages) > LONG_TEXT else find()
    before, own = [source for brought in found[:-1] for source in brought], found[-1]
    links, tables = ([source for source in own if source.kind == kind] for kind in ("link", "table"))
    skipped = {source.handle for source in (*links[MAX_LINKS:], *tables[MAX_TABLES:])}
    wanted = {source.handle: source for source in (*before[-EARLIER_SOURCES:], *own) if source.handle not in skipped}
    arrivals = {arrival.source.handle: arrival for arrival in await bring(context, list(wanted.values()))}

    cuts = []
    if older := [source.name for source in before if source.handle not in wanted and not source.table]:
        cuts.append(f"Only the latest {EARLIER_SOURCES} earlier files were read, and not {receipts.listed(older)}.")
    if len(links) > MAX_LINKS:
        cuts.append(f"Only the first {MAX_LINKS} of the {len(links)} links to data were fetched.")
    *earlier_texts, text = (_text(said, brought, arrivals) for said, brought in zip(messages, found, strict=True))
    mine = [arrivals[source.handle] for source in own if source.handle in arrivals]
    failed = any(map(_is_needed, mine)) and not any(arrival.stored for arrival in mine)
    if len(text) > MAX_QUESTION_CHARS and tables:
        cuts.append(f"The rest of the message is over my limit of {MAX_QUESTION_CHARS:,} characters. Attach files.")
        failed = True
    asks = _asks(message, own, arrivals)
    return replace(_told(arrivals.values(), cuts), text=text, earlier_texts=earlier_texts, asks=asks, failed=failed)


async def take_files(context: TurnContext, files: Sequence[NewFile]) -> Intake:
    """Store what a tool fetched, as if it had been attached."""
    brought = (sources.of_tool(context, file) for file in files)
    return _told(await bring(context, list({source.handle: source for source in brought}.values())))


def _told(arrivals: Iterable[Arrival], cuts: Sequence[str] = ()) -> Intake:
    arrivals = [arrival for arrival in arrivals if not _is_web_page(arrival)]
    links = [arrival for arrival in arrivals if arrival.source.address and arrival.stored]
    cuts = [*cuts, *[DISPLAYED] * any(downloads.is_displayed_sheet(link.source.address) for link in links)]
    lines = [*map(receipts.receipt, arrivals), *(f"⚠️ {escape(cut)}" for cut in cuts)]
    linked = (
        f"{arrival.source.address} was downloaded as {receipts.listed([file.name for file in arrival.stored])}"
        for arrival in links
    )
    notes = [*linked, *(problem for arrival in arrivals for problem in receipts.problems(arrival)), *cuts]
    singles = [arrival.stored[0] for arrival in arrivals if len(arrival.stored) == 1]
    return Intake([file for arrival in arrivals for file in arrival.stored], singles, "\n".join(lines), notes)


def _text(message: Incoming, brought: Sequence[Source], arrivals: dict[str, Arrival]) -> str:
    """A table that did not become a file stays as it was written."""
    kept = [(source, f"[table: {files[0].name}]") for source in brought if (files := _stored(source, arrivals))]
    text = with_tables_as(message.text, ((source.table, name) for source, name in kept if source.table))
    return "\n".join(filter(None, [text, *(name for source, name in kept if source.kind == "cells")]))


def _asks(message: Incoming, brought: Sequence[Source], arrivals: dict[str, Arrival]) -> bool:
    kept = [source for source in brought if _stored(source, arrivals)]
    words = with_tables_as(message.text, ((source.table, "") for source in kept if source.table)).split()
    return bool(set(words) - {source.address for source in kept})


def _stored(source: Source, arrivals: dict[str, Arrival]) -> Sequence[Stored]:
    return arrivals[source.handle].stored if source.handle in arrivals else ()


def _is_needed(arrival: Arrival) -> bool:
    """A question may be about a link and not its data, and a table that fails is still in the text."""
    return arrival.source.kind in ("attachment", "cells") or isinstance(arrival.error, downloads.PrivateSheet)


def _is_web_page(arrival: Arrival) -> bool:
    """A link that only looked like data, such as a page that shows a `.json` file, is worth no warning."""
    return isinstance(arrival.error, downloads.WebPage) and not downloads.is_table_address(arrival.source.address)
