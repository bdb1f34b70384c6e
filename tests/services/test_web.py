import asyncio
import math

import pytest

from agents.tools import web as module
from agents.tools.web import Hit, Web, WebError
from tests.fakes.tavily import PUBLISHED, FakeTavily

PAGE = "https://stats.example/gdp"
FOUND = [Hit(PAGE, "GDP", "3.4 trillion")]


@pytest.fixture
async def tavily():
    async with FakeTavily(lambda query: [{"url": PAGE, "title": "GDP", "content": "3.4 trillion"}]) as tavily:
        yield tavily


@pytest.fixture
async def open_web(tavily):
    made = []

    def open_web(**options):
        made.append(Web(**{"api_key": tavily.key, "base_url": tavily.url, "keyless": False} | options))
        return made[-1]

    yield open_web
    for web in made:
        await web.close()


@pytest.fixture
def web(open_web):
    return open_web()


async def test_search_and_read(web, tavily):
    tavily.pages[PAGE] = "The whole page"
    await web.warm()
    assert await web.search("UK GDP", workspace="w") == FOUND
    assert await web.read(PAGE, workspace="w") == Hit(PAGE, "", "The whole page")
    with pytest.raises(WebError, match="could not be read"):
        await web.read(f"{PAGE}/gone", workspace="w")
    with pytest.raises(WebError, match="Only http"):
        await web.read("notes.txt", workspace="w")
    with pytest.raises(WebError, match="empty"):
        await web.search(" \n", workspace="w")


async def test_keyless_search_happens_only_when_chosen(open_web, tavily, monkeypatch):
    monkeypatch.setenv("TAVILY_API_KEY", tavily.key)
    off = open_web(api_key=None)
    with pytest.raises(WebError, match="search is off"):
        await off.search("UK GDP", workspace="w")
    assert (off.enabled, tavily.queries) == (False, [])

    await open_web(keyless=True).search("UK GDP", workspace="w")
    assert tavily.keyless_requests == 0
    keyless = open_web(api_key=None, keyless=True)
    assert await keyless.search("UK GDP", workspace="w") == FOUND
    tavily.fail("quota")
    with pytest.raises(WebError, match=r"keyless search.*TAVILY_API_KEY"):
        await keyless.search("French GDP", workspace="w")
    assert tavily.keyless_requests == 2


@pytest.mark.parametrize(("query", "sent"), [("growth " * 90, ("growth " * 57).strip()), ("经济" * 300, "经济" * 200)])
async def test_a_long_query_is_searched_within_the_limit(web, tavily, query, sent):
    assert await web.search(query, workspace="w") == FOUND
    assert tavily.queries == [sent]


async def test_results_are_bounded_clean_web_pages(web, tavily):
    tavily.results = lambda query: [
        {"url": "javascript:void(0)", "title": "Script", "content": "x"},
        {"url": None},
        {"url": f"{PAGE} 2024.pdf", "title": "Two\nlines", "content": "a\0b\ud83d"},
        {"url": PAGE, "title": None, "content": "x" * 50_000},
        {"url": PAGE, "title": "Again", "content": "x"},
    ]
    tavily.pages[PAGE] = "x" * 500_000
    report, long = await web.search("UK GDP", workspace="w")
    assert report == Hit(f"{PAGE}%202024.pdf", "Two lines", "ab")
    assert (long.title, len(long.text)) == ("", module.MAX_SNIPPET_CHARS)
    assert len((await web.read(PAGE, workspace="w")).text) == module.MAX_PAGE_CHARS


async def test_searches_are_shared_briefly_and_within_a_workspace(web, open_web, tavily, monkeypatch):
    await asyncio.gather(web.search("UK GDP", workspace="a"), web.search(" UK  GDP", workspace="a"))
    await web.search("UK GDP", workspace="a")
    assert len(tavily.queries) == 1
    await web.search("UK GDP", workspace="b")
    assert len(tavily.queries) == 2

    monkeypatch.setattr(module, "CACHE_SECONDS", 0)
    web = open_web()
    for _ in range(2):
        await web.search("French GDP", workspace="a")
    assert len(tavily.queries) == 4


async def test_only_the_newest_searches_are_kept(open_web, tavily, monkeypatch):
    monkeypatch.setattr(module, "CACHE_SIZE", 2)
    web = open_web()
    for query in "abcca":
        await web.search(query, workspace="w")
    assert tavily.queries == list("abca")


async def test_a_search_outlives_one_waiter_but_not_all(web, tavily):
    release, found = asyncio.Event(), tavily.results

    async def results(query):
        await release.wait()
        return found(query)

    tavily.results = results
    stopped, waiting, alone = (asyncio.create_task(web.search(query, workspace="w")) for query in "aab")
    await tavily.until(lambda: len(tavily.queries) == 2)
    stopped.cancel()
    alone.cancel()
    await tavily.until(lambda: tavily.active == 1)
    release.set()
    assert await waiting == await web.search("b", workspace="w") == FOUND


async def test_passing_failures_are_retried_no_sooner_than_asked(web, tavily, pauses):
    tavily.retry_after = 7
    for how in ("500", "cut", "429"):
        tavily.fail(how)
    assert await web.search("UK GDP", workspace="w") == FOUND
    assert 7 <= pauses[-1] < 8


@pytest.mark.parametrize(
    ("how", "named", "tries"),
    [("401", "refused the key", 1), ("quota", "quota is spent", 1), ("429", "rate limit", 5), ("500", "HTTP 500", 3)],
)
async def test_a_lasting_failure_is_named_and_not_remembered(web, tavily, how, named, tries):
    tavily.fail(how, math.inf)
    with pytest.raises(WebError, match=named):
        await web.search("UK GDP", workspace="w")
    assert len(tavily.queries) == tries
    tavily.recover()
    assert await web.search("UK GDP", workspace="w") == FOUND


async def test_silence_and_wrong_settings_are_named(open_web, tavily, dead_url):
    tavily.fail("hang", math.inf)
    for options, named in [
        ({"timeout": 0.05}, "did not answer"),
        ({"api_key": "tvly-wrong"}, "TAVILY_API_KEY"),
        ({"api_key": "tvly-…"}, "TAVILY_API_KEY"),
        ({"base_url": dead_url}, "could not be reached"),
        ({"base_url": f"{tavily.url}/v2"}, "HTTP 404.*TAVILY_BASE_URL"),
    ]:
        with pytest.raises(WebError, match=named):
            await open_web(**options).search("UK GDP", workspace="w")


async def test_news_is_asked_for_by_period_and_has_its_date(web, tavily):
    assert await web.search("UK GDP", workspace="w") == FOUND
    (hit,) = await web.search("UK GDP", workspace="w", recent="week")
    assert (hit.published, tavily.bodies[1]["topic"], tavily.bodies[1]["time_range"]) == (PUBLISHED, "news", "week")


async def test_a_page_keeps_its_tables(web, tavily):
    tavily.pages[PAGE] = "GDP\n| 2024 | 3.4 |"
    assert (await web.read(PAGE, workspace="w")).text == tavily.pages[PAGE]


async def test_credits_are_charged_once_and_only_for_what_tavily_charges(open_web, tavily):
    web, charged = open_web(credit_price=0.01), []

    async def charge(usage):
        charged.append(usage)

    tavily.pages[PAGE] = "The whole page"
    tavily.fail("500")
    for _ in range(2):
        await asyncio.gather(*(web.search("UK GDP", workspace="w", on_cost=charge) for _ in range(2)))
        await web.read(PAGE, workspace="w", on_cost=charge)
    with pytest.raises(WebError):
        await web.read(f"{PAGE}/gone", workspace="w", on_cost=charge)
    await open_web(api_key=None, keyless=True, credit_price=0.01).search("GDP", workspace="w", on_cost=charge)
    assert [usage.cost for usage in charged] == pytest.approx([0.01, 0.004])
