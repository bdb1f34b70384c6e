"""`web_search` and `read_page`."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Annotated, get_args

from langchain_core.tools import ToolException, tool
from pydantic import BeforeValidator

from agents import downloads
from agents.conversation import Origin
from agents.errors import FileError
from agents.state import Excerpt, News, Step
from agents.text import block, digest
from agents.tools.calls import Effects, Output, Runtime, Text, Texts
from agents.tools.citations import mark_of
from agents.tools.confidential import WITHHELD, discloses
from agents.tools.context import Context
from agents.tools.reading import Part, excerpt, saved
from agents.tools.web import Hit, WebError
from agents.turn import Source, Work

MAX_QUERIES = 6  # In one call, as the tool and the supervisor's prompt say. Each brings some thousand tokens.
MAX_EARLY = 12  # Searches for a plan that may yet be refused. Each costs a credit.
REPEAT_CHARS = 60  # Shorter passages, such as a table's rows, need to stay with their own source.
PASSAGE = re.compile(r"(?<=[.!?。] )|(?<=\n)")
SEARCH_OFF = (
    "Web search is off. The operator can turn it on by setting `TAVILY_API_KEY`, or `THREADCREW_KEYLESS_SEARCH=true`."
)
# Anything else is a search of the whole web, since weak models fill optional arguments with nulls and guesses.
Recent = Annotated[News, BeforeValidator(lambda value: value if value in get_args(News) else "any")]


@tool(response_format="content_and_artifact")
async def web_search(queries: Texts, runtime: Runtime, news_of_last: Recent = "any") -> Output:
    """Search the web; up to 6 queries run at once."""
    if not any(queries):
        raise ToolException("The argument `queries` is empty.")
    return await search(runtime.context, runtime.state["step"], queries, runtime.state["shown"], news_of_last)


@tool(response_format="content_and_artifact")
async def read_page(url: Text, runtime: Runtime, part: Part = 1, find: Text = "") -> Output:
    """Read a page that a person linked or a search found."""
    context, step, web = runtime.context, runtime.state["step"], runtime.context.clients.web
    context.announce(step, "reading a page")
    try:
        # A model that could open any address could be talked into putting the thread's data in one.
        if not (known := await context.host.known_link(url.strip("<>"))):
            raise WebError("Not opened: only addresses that a person wrote or a search returned can be read.")
        if downloads.is_data_address(known):
            with suppress(downloads.WebPage):
                return await _download(context, step, known)
        if not web.enabled:
            raise WebError(SEARCH_OFF)
        page = await web.read(known, workspace=context.question.workspace, on_cost=context.meter.charge)
    except (WebError, FileError) as error:
        failed = asdict(Work(step["agent"], "page", url, ok=False))
        return str(error), {"work": [failed], "notices": [] if web.enabled else [SEARCH_OFF]}
    await context.host.keep_links([known])
    text, source = excerpt(page.text, part, find), Source(known, page.title)
    work, evidence = (
        Work(step["agent"], "page", known, sources=(source,)),
        _evidence(replace(page, url=known, text=text)),
    )
    return block("page", text, url=known, title=page.title, mark=mark_of(known)), {
        "work": [asdict(work)],
        "evidence": [evidence],
    }


async def _download(context: Context, step: Step, url: str) -> Output:
    """A data file becomes a file of the thread. Its host must be public, whoever wrote the address."""
    cards = await context.host.take_in([await downloads.fetch(url, context.host.max_file_bytes)])
    text, effects = saved(cards)
    source = Source(url, cards[0].name)
    origin = Origin(sources={url: source.title}, caveats=[], unverified=[])
    effects["work"] = [asdict(Work(step["agent"], "page", url, sources=(source,)))]
    effects["evidence"], effects["origins"] = [_evidence(Hit(url, source.title, text))], {c.name: origin for c in cards}
    return text, effects


def _evidence(hit: Hit) -> Excerpt:
    return Excerpt(kind="page", ref=hit.url, title=hit.title, text=f"{hit.title}{_dated(hit)}\n{hit.text}")


def _dated(hit: Hit) -> str:
    return f" (published {hit.published})" if hit.published else ""


async def look_up(context: Context, query: str, recent: News = "any") -> list[Hit] | str:
    """The hits, or why there are none."""
    if discloses(context, query):
        return WITHHELD
    if not (web := context.clients.web).enabled:
        return SEARCH_OFF
    try:
        workspace, period = context.question.workspace, None if recent == "any" else recent
        return await web.search(query, workspace=workspace, recent=period, on_cost=context.meter.charge)
    except WebError as error:
        return str(error)


def search_ahead(context: Context, queries: Sequence[str], recent: News) -> None:
    """Start a step's opening searches while the rest of the plan is still being written."""
    early = context.early_searches
    for query in _distinct(queries)[:MAX_QUERIES]:
        if (query, recent) not in early and len(early) < MAX_EARLY:
            early[query, recent] = context.clients.web.background.start(look_up(context, query, recent))


def _distinct(queries: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(" ".join(query.split()) for query in queries if query.strip()))


async def search(
    context: Context, step: Step, queries: Sequence[str], shown: Sequence[str] = (), recent: News = "any"
) -> Output:
    """The results of all the queries, without the passages that this step has already been shown."""
    context.announce(step, "searching")
    queries, early = _distinct(queries), context.early_searches
    queries, skipped, seen = queries[:MAX_QUERIES], queries[MAX_QUERIES:], set(shown)
    found = await asyncio.gather(
        *(early.pop((q, recent)) if (q, recent) in early else look_up(context, q, recent) for q in queries)
    )
    errors = [result for result in found if isinstance(result, str)]
    hits = [hit for result in found if isinstance(result, list) for hit in result]
    sources = {hit.url: hit.title for hit in hits}
    if sources:
        await context.host.keep_links(list(sources))
    blocks = [
        block("search", result if isinstance(result, str) else _listing(result, seen), query=query[:100])
        for query, result in zip(queries, found, strict=True)
    ]
    blocks += [f"Only the first {MAX_QUERIES} queries were searched."] if skipped else []
    cited = tuple(Source(url, title) for url, title in sources.items())
    work = asdict(Work(step["agent"], "search", "\n".join(queries), sources=cited, ok=not errors))
    effects: Effects = {"work": [work], "notices": errors[:1], "evidence": list(map(_evidence, hits))}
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
        data = " (a data file: read_page saves it for code)" if downloads.is_data_address(hit.url) else ""
        text = "".join(passages).strip() or "(The same text as above.)"
        entries.append(f"[{hit.title}]({hit.url}) {mark_of(hit.url)}{_dated(hit)}{data}\n{text}")
    return "\n\n".join(entries) or ("The same results as above." if hits else "No results.")
