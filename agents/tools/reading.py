"""`read_file`, and the paging that it shares with `read_page`."""

import re
from typing import Any

from agents.errors import FileError
from agents.spec import suggest
from agents.text import block
from agents.tools.tool import TEXT, Arguments, Output, Tool, as_text, given, shape
from agents.turn import Work
from agents.work.ledger import Place, label
from agents.work.step import Step

PART_CHARS = 12_000  # About five printed pages: enough to answer from, and cheap to carry through later calls.
AROUND_CHARS = 300  # Shown on each side of a match.
MAX_MATCHES = 15
PAGING = {"part": {"type": "integer"}, "find": TEXT}


def excerpt(text: str, arguments: Arguments) -> str:
    """The part of a long text that the arguments ask for, saying how to get the rest."""
    parts = -(-len(text) // PART_CHARS)
    if parts <= 1:
        return text
    if wanted := as_text(arguments.get("find")).split():
        return _matches(text, wanted) or f"No passage in the {parts} parts has that wording. Try one word, or `part`."
    number = as_text(arguments.get("part") or arguments.get("page")).strip()
    part = max(int(number[:9]), 1) if number.isdecimal() else 1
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


async def _read_file(step: Step, place: Place, arguments: Arguments) -> Output:
    run, name = step.run, as_text(given(arguments, "name")).strip()

    async def read() -> dict[str, Any]:
        files = {file.name.casefold(): file for file in await run.host.open_files()}
        if not (file := files.get(name.casefold())):
            return {"error": f"There is no file {name}. {suggest(name, [file.name for file in files.values()])}"}
        try:
            return {"text": excerpt(await run.services.sandbox.text(file, owner=run.question.person), arguments)}
        except FileError as error:
            return {"error": str(error)}

    step.busy("reading a file")
    record = await run.once(f"file:{label(place)}", read)
    run.ledger.work[place] = Work(step.agent.name, "file", name, ok="error" not in record)
    return Output(record.get("error") or block("file", record["text"], name=name))


READ_FILE = Tool("read_file", "Read a document of this thread.", shape({"name": TEXT}, **PAGING), _read_file)
