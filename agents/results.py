"""A step's result, put together from the effects of its tool calls."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt

from agents.errors import CrewError, ModelError
from agents.state import FileRef, Halt, Result, Step, new_result, supersede
from agents.text import figures
from agents.tools.calls import Effects, Finish

MAX_UNCITED_SOURCES = 5
BLOCKS = MarkdownIt().disable("inline")


def halted(error: CrewError) -> Halt:
    return Halt(reason=str(error), error=isinstance(error, ModelError))


def step_result(
    step: Step, calls: Sequence[Effects], finishes: Sequence[Finish], halt: Halt | None
) -> dict[str, Result]:
    """The step's own result, then those of the colleagues that it called."""
    text = "\n\n".join(dict.fromkeys(finish["text"] for finish in finishes if finish["text"]))
    if halt and not text:
        text = next((call["found"] for call in reversed(calls) if "found" in call), "")
    code, files, warnings = "", list[FileRef](), list[str]()
    for run in (call["run"] for call in calls if "run" in call):
        code, files = run["code"], supersede(files, run["files"])
        # A warning starts with its file's name, and no longer holds once that file has been loaded another way.
        warnings = [*(warning for warning in warnings if warning.partition(": ")[0] not in code), *run["warnings"]]
    work = [entry for call in calls for entry in call.get("work", ())]
    colleagues = {key: result for call in calls for key, result in call.get("results", {}).items()}
    result = new_result(
        step,
        text,
        announced=bool(step["announced"] or work or any("announced" in call for call in calls)),
        counts=bool(text or files),
        ok=not halt and all(finish["ok"] for finish in finishes),
        halt=halt,
        decisions=[finish["decision"] for finish in finishes if finish["decision"] is not None],
        caveats=caveats(text) if work else [],
        sources=_sources(calls, f"{text}\n{code}"),
        code=code,
        warnings=warnings,
        files=files,
        previews={name: preview for call in calls for name, preview in call.get("previews", {}).items()},
        work=work,
        notices=[notice for call in calls for notice in call.get("notices", ())],
    )
    return {step["id"]: result} | colleagues


def caveats(text: str) -> list[str]:
    """What the model marked as caveats: the lines of its block quotes."""
    lines = text.splitlines()
    quotes = [token.map for token in BLOCKS.parse(text) if token.type == "blockquote_open" and token.map]
    quoted = (line.strip() for start, end in quotes for line in lines[start:end])
    return list(dict.fromkeys(caveat for line in quoted if line.startswith(">") and (caveat := line.lstrip("> "))))


def _sources(calls: Sequence[Effects], text: str) -> dict[str, str]:
    retrieved = {url: title for call in calls for url, title in call.get("sources", {}).items()}
    cited = [url for url in retrieved if url in text and re.search(re.escape(url) + r"(?![\w%?=&-]|/\w)", text)]
    used = figures(text)
    bearing = [url for call in calls for url, held in call.get("figures", {}).items() if not used.isdisjoint(held)]
    return {url: retrieved[url] for url in cited or list(dict.fromkeys(bearing or retrieved))[:MAX_UNCITED_SOURCES]}
