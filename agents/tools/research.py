"""`web_search` and `read_page`."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from agents.text import block, figures
from agents.tools.reading import PAGING, excerpt
from agents.tools.tool import TEXT, TEXTS, Arguments, Output, Tool, as_list, as_text, given, shape
from agents.tools.web import WebError
from agents.turn import Source, Work
from agents.work.ledger import Place, label
from agents.work.run import together
from agents.work.step import Step

MAX_QUERIES = 6  # In one call. Each brings some thousand tokens.
REPEAT_CHARS = 60  # Shorter passages, such as a table's rows, need to stay with their own source.
PASSAGE = re.compile(r"(?<=[.!?。] )|(?<=\n)")
SEARCH_OFF = (
    "Web search is off. The operator can turn it on by setting `TAVILY_API_KEY`, or `THREADCREW_KEYLESS_SEARCH=true`."
)


def as_queries(value: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(query for item in as_list(value) if (query := " ".join(as_text(item).split()))))


async def search(step: Step, place: Place, queries: Sequence[str]) -> str:
    """The results of all the queries, without the passages that this step has already been shown."""
    run, queries, skipped = step.run, queries[:MAX_QUERIES], queries[MAX_QUERIES:]

    async def fetch(query: str) -> dict[str, Any]:
        if not run.services.web.enabled:
            return {"error": SEARCH_OFF}
        try:
            hits = await run.services.web.search(query, workspace=run.question.workspace)
        except WebError as error:
            return {"error": str(error)}
        return {"hits": [asdict(hit) for hit in hits]}

    step.busy("searching")
    records = await together(
        [run.once(f"search:{label(place)}:{index}", partial(fetch, query)) for index, query in enumerate(queries)]
    )
    sources = {hit["url"]: Source(hit["url"], hit["title"]) for record in records for hit in record.get("hits", ())}
    errors = [record["error"] for record in records if "error" in record]
    if errors:
        run.ledger.notices[place] = errors[0]
    step.sources |= sources
    run.ledger.work[place] = Work(
        step.agent.name, "search", "\n".join(queries), sources=tuple(sources.values()), ok=not errors
    )
    blocks = [
        block("search", record.get("error") or _listing(step, record["hits"]), query=query[:100])
        for query, record in zip(queries, records, strict=True)
    ]
    return "\n".join([*blocks, *([f"Only the first {MAX_QUERIES} queries were searched."] if skipped else [])])


def _listing(step: Step, hits: list[dict[str, str]]) -> str:
    entries = []
    for hit in hits:
        step.figures.setdefault(hit["url"], set()).update(figures(hit["text"]))
        if (whole := f"{hit['url']}\n{hit['text']}") not in step.shown:
            step.shown.add(whole)
            entries.append(f"[{hit['title']}]({hit['url']})\n{_unseen(step, hit)}")
    return "\n\n".join(entries) or ("The same results as above." if hits else "No results.")


def _unseen(step: Step, hit: dict[str, str]) -> str:
    passages = []
    for passage in PASSAGE.split(hit["text"]):
        # The same figures on another page can be about something else, so only their own page repeats them.
        key = (hit["url"] if re.search(r"\d", passage) else "") + passage.strip()
        if len(passage) < REPEAT_CHARS or key not in step.shown:
            passages.append(passage)
            step.shown.add(key)
    return "".join(passages).strip() or "(The same text as above.)"


async def _web_search(step: Step, place: Place, arguments: Arguments) -> Output:
    queries = as_queries(arguments.get("query") or given(arguments, "queries"))
    return Output(await search(step, place, queries) if queries else "The queries were empty.")


async def _read_page(step: Step, place: Place, arguments: Arguments) -> Output:
    run, wanted = step.run, as_text(given(arguments, "url")).strip().strip("<>")

    async def fetch() -> dict[str, Any]:
        if not run.services.web.enabled:
            return {"error": SEARCH_OFF}
        # A model that could open any address could be talked into putting the thread's data in one.
        if not (url := await run.host.known_link(wanted)):
            return {"error": "Not opened: only addresses that a person wrote or a search returned can be read."}
        try:
            page = await run.services.web.read(url, workspace=run.question.workspace)
        except WebError as error:
            return {"error": str(error)}
        return {"hits": [{"url": url, "title": page.title}], "text": excerpt(page.text, arguments)}

    step.busy("reading a page")
    record = await run.once(f"page:{label(place)}", fetch)
    if error := record.get("error"):
        if error == SEARCH_OFF:
            run.ledger.notices[place] = error
        run.ledger.work[place] = Work(step.agent.name, "page", wanted, ok=False)
        return Output(error)
    source = Source(**record["hits"][0])
    step.sources.setdefault(source.url, source)
    step.figures.setdefault(source.url, set()).update(figures(record["text"]))
    run.ledger.work[place] = Work(step.agent.name, "page", source.url, sources=(source,))
    return Output(block("page", record["text"], url=source.url, title=source.title))


WEB_SEARCH = Tool("web_search", "Search the web; the queries run at once.", shape({"queries": TEXTS}), _web_search)
READ_PAGE = Tool(
    "read_page", "Read a page that a person linked or a search found.", shape({"url": TEXT}, **PAGING), _read_page
)
