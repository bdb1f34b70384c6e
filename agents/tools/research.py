"""`web_search` and `read_page`."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import asdict

from langchain_core.tools import ToolException, tool

from agents.state import Step
from agents.text import block, digest, figures
from agents.tools.calls import Effects, Output, Runtime, Text, Texts
from agents.tools.context import Context
from agents.tools.reading import Part, excerpt
from agents.tools.web import Hit, WebError
from agents.turn import Source, Work

MAX_QUERIES = 6  # In one call. Each brings some thousand tokens.
REPEAT_CHARS = 60  # Shorter passages, such as a table's rows, need to stay with their own source.
PASSAGE = re.compile(r"(?<=[.!?。] )|(?<=\n)")
SEARCH_OFF = (
    "Web search is off. The operator can turn it on by setting `TAVILY_API_KEY`, or `THREADCREW_KEYLESS_SEARCH=true`."
)


@tool(response_format="content_and_artifact")
async def web_search(queries: Texts, runtime: Runtime) -> Output:
    """Search the web; the queries run at once."""
    if not any(queries):
        raise ToolException("The argument `queries` is empty.")
    return await search(runtime.context, runtime.state["step"], queries, runtime.state["shown"])


@tool(response_format="content_and_artifact")
async def read_page(url: Text, runtime: Runtime, part: Part = 1, find: Text = "") -> Output:
    """Read a page that a person linked or a search found."""
    context, step, web = runtime.context, runtime.state["step"], runtime.context.clients.web
    context.announce(step, "reading a page")
    try:
        if not web.enabled:
            raise WebError(SEARCH_OFF)
        # A model that could open any address could be talked into putting the thread's data in one.
        if not (known := await context.host.known_link(url.strip("<>"))):
            raise WebError("Not opened: only addresses that a person wrote or a search returned can be read.")
        page = await web.read(known, workspace=context.question.workspace)
    except WebError as error:
        failed = asdict(Work(step["agent"], "page", url, ok=False))
        return str(error), {"work": [failed], "notices": [] if web.enabled else [SEARCH_OFF]}
    await context.host.keep_links([known])
    text, work = (
        excerpt(page.text, part, find),
        Work(step["agent"], "page", known, sources=(Source(known, page.title),)),
    )
    effects: Effects = {"work": [asdict(work)], "sources": {known: page.title}, "figures": {known: [*figures(text)]}}
    return block("page", text, url=known, title=page.title), effects


async def search(context: Context, step: Step, queries: Sequence[str], shown: Sequence[str] = ()) -> Output:
    """The results of all the queries, without the passages that this step has already been shown."""

    async def fetch(query: str) -> list[Hit] | str:
        try:
            web = context.clients.web
            return await web.search(query, workspace=context.question.workspace) if web.enabled else SEARCH_OFF
        except WebError as error:
            return str(error)

    context.announce(step, "searching")
    queries = list(dict.fromkeys(" ".join(query.split()) for query in queries if query))
    queries, skipped, seen = queries[:MAX_QUERIES], queries[MAX_QUERIES:], set(shown)
    found = await asyncio.gather(*map(fetch, queries))
    errors = [result for result in found if isinstance(result, str)]
    hits = [hit for result in found if isinstance(result, list) for hit in result]
    sources, held = {hit.url: hit.title for hit in hits}, dict[str, list[str]]()
    for hit in hits:
        held.setdefault(hit.url, []).extend(figures(hit.text))
    if sources:
        await context.host.keep_links(list(sources))
    blocks = [
        block("search", result if isinstance(result, str) else _listing(result, seen), query=query[:100])
        for query, result in zip(queries, found, strict=True)
    ]
    blocks += [f"Only the first {MAX_QUERIES} queries were searched."] if skipped else []
    cited = tuple(Source(url, title) for url, title in sources.items())
    work = asdict(Work(step["agent"], "search", "\n".join(queries), sources=cited, ok=not errors))
    effects: Effects = {"work": [work], "notices": errors[:1], "sources": sources, "figures": held}
    return "\n".join(blocks), effects | {"shown": list(seen.difference(shown))}


def _listing(hits: list[Hit], seen: set[str]) -> str:
    def is_new(text: str) -> bool:
        new = digest(text) not in seen
        seen.add(digest(text))
        return new

    entries = []
    for hit in (hit for hit in hits if is_new(f"{hit.url}\n{hit.text}")):
        # The same figures on another page can be about something else, so only their own page repeats them.
        passages = [
            passage
            for passage in PASSAGE.split(hit.text)
            if len(passage) < REPEAT_CHARS or is_new((hit.url if re.search(r"\d", passage) else "") + passage.strip())
        ]
        entries.append(f"[{hit.title}]({hit.url})\n{''.join(passages).strip() or '(The same text as above.)'}")
    return "\n\n".join(entries) or ("The same results as above." if hits else "No results.")
