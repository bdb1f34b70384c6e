"""`read_file`, and the paging that it shares with `read_page`."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

from langchain_core.tools import tool
from pydantic import BeforeValidator

from agents.errors import FileError
from agents.spec import suggest
from agents.state import Excerpt
from agents.text import block, clip, shorten
from agents.tools.calls import Output, Runtime, Text
from agents.turn import FileCard, Work

PART_CHARS = 12_000  # About five printed pages: enough to answer from, and cheap to carry through later calls.
AROUND_CHARS = 300  # Shown on each side of a match.
MAX_MATCHES = 15
MAX_DESCRIBED = 5  # Of the files that one call brings in, as an archive can.
PREVIEW_CHARS = 1_500

Part = Annotated[int, BeforeValidator(lambda value: value or 1)]


@tool(response_format="content_and_artifact")
async def read_file(name: Text, runtime: Runtime, part: Part = 1, find: Text = "") -> Output:
    """Read a file of this thread as text."""
    context, step = runtime.context, runtime.state["step"]
    context.announce(step, "reading a file")
    files = {file.name.casefold(): file for file in await context.host.open_files()}
    try:
        if not (file := files.get(name.casefold())):
            raise FileError(f"There is no file {name}. {suggest(name, [file.name for file in files.values()])}")
        text = excerpt(await context.clients.sandbox.text(file, owner=context.question.person), part, find)
    except FileError as error:
        return str(error), {"work": [asdict(Work(step["agent"], "file", name, ok=False))]}
    # A file that the team wrote is no evidence of itself.
    earlier = step["earlier"].values()
    written = {card.name for card in context.question.files if not card.report}
    written |= {name for result in earlier for name in (*result["origins"], *(f["name"] for f in result["files"]))}
    evidence = [] if file.name in written else [Excerpt(kind="file", ref=file.name, title="", text=text)]
    work = Work(step["agent"], "file", name, opened=(file.name,))
    return block("file", text, name=name), {"work": [asdict(work)], "evidence": evidence}


def saved(cards: Sequence[FileCard]) -> Output:
    """What the model and later steps are told of files that a tool brought in."""
    previews = {card.name: card.report.profile if card.report else "" for card in cards[:MAX_DESCRIBED]}
    names = shorten(", ".join(card.name for card in cards), PART_CHARS)
    shown = [block("preview", clip(preview, PREVIEW_CHARS), name=name) for name, preview in previews.items() if preview]
    told = f"The data is saved as {names} for code to load. Name that file, and do not copy its rows."
    return "\n".join([told, *shown]), {"previews": previews}


def excerpt(text: str, part: int, find: str) -> str:
    """One part of a long text, or the passages around a phrase, saying how to get the rest."""
    parts, part = -(-len(text) // PART_CHARS), max(part, 1)
    if parts <= 1:
        return text
    if words := find.split():
        return _matches(text, words) or f"No passage in the {parts} parts has that wording. Try one word, or `part`."
    if part > parts:
        return f"There are only {parts} parts."
    start = (part - 1) * PART_CHARS
    return (
        f"[Part {part} of {parts}. For more, give `part`, or a phrase to `find`.]\n{text[start : start + PART_CHARS]}"
    )


def _matches(text: str, words: list[str]) -> str:
    phrase = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    passages: list[str] = []
    end = 0
    while match := phrase.search(text, end):
        if len(passages) == MAX_MATCHES:
            passages.append(f"[More matches follow, from part {match.start() // PART_CHARS + 1} on.]")
            break
        start, end = max(match.start() - AROUND_CHARS, 0), match.end()
        passages.append(f"[In part {match.start() // PART_CHARS + 1}] {text[start : end + AROUND_CHARS]}")
    return "\n\n".join(passages)
