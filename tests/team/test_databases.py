"""What each member of a team is told of the databases, and what becomes of their queries."""

import pytest

from agents.conversation import granted, last_code, revise
from agents.databases import Databases, add_database
from agents.turn import Grant
from tests.fakes import script, shop
from tests.fakes.model import Say
from tests.fakes.script.reading import Prompt
from tests.team.casting import python


@pytest.fixture
async def with_shop(new_thread, tmp_path):
    """Makes a thread that has been given the shop, and `lost` if it is named, whose file is missing."""
    opened = []

    def make(*names, **how):
        shop.declare(tmp_path, **how)
        add_database(tmp_path / "databases.toml", "lost", "sqlite:///lost.db")
        opened.append(Databases.load(tmp_path / "databases.toml"))
        thread = new_thread(databases=opened[-1])
        thread.grant = Grant(("shop", *names))
        return thread

    yield make
    await opened[0].close()


def coder_calls(model, *calls):
    def brain(request):
        made = Prompt(request).calls
        return Say(calls=[calls[len(made)]]) if len(made) < len(calls) else Say(made[-1][2])

    model.brain = brain


@pytest.mark.parametrize("team", ["analysts", "solo", "network", "hierarchy"])
async def test_the_default_teams_answer_from_a_database_unedited(with_shop, model, team):
    answer = await with_shop().ask(script.SIGNUPS, team)
    assert f"{shop.SINCE_MARCH} signups" in answer.text
    [query] = [query for work in answer.work for query in work.queries]
    assert query.database == "shop" and "FROM customers" in query.sql
    assert "Customers of the web shop" in model.requests[0].system
    assert all(("signed_up" in request.system) == ("run_python" in request.tools) for request in model.requests)


async def test_the_schema_is_the_same_for_every_question_and_reaches_no_researcher(with_shop, model):
    thread = with_shop()
    await thread.ask(script.AVERAGE)
    await thread.ask(script.SIGNUPS)
    systems = [(script.role(request), request.system) for request in model.requests]
    assert len(set(systems)) == 3
    assert "shop" not in dict(systems)["researcher"]


async def test_of_many_tables_the_likeliest_are_shown_and_a_tool_finds_the_rest(with_shop, model):
    filler = "".join(f"CREATE VIEW sensor_{n} AS SELECT 1 AS reading_{n}, 2 AS unit;" for n in range(200))
    thread = with_shop(script=filler)
    await thread.ask(script.SIGNUPS, "solo")
    whole = model.requests[0]
    model.context_chars, model.requests[:] = len(whole.system), []
    coder_calls(model, ("find_tables", {"words": "sensor 59"}))
    answer = await thread.ask("Which customers signed up?", "solo")
    first = model.requests[0]
    assert "find_tables" not in whole.tools and "find_tables" in first.tools
    assert "signed_up" in first.system and "Tables not shown" in first.system
    assert "reading_59" in answer.text


async def test_a_database_that_is_down_is_named_and_the_rest_carries_on(with_shop, model):
    thread = with_shop("lost")
    answer = await thread.ask(script.AVERAGE)
    assert "2.515" in answer.text and "The database lost cannot be used" in answer.text
    coder_calls(model, ("run_python", {"code": "answer(len(sql('SELECT id FROM customers', 'Shop')))"}))
    assert (await thread.ask("How many?", "solo")).text.startswith("150")


async def test_the_coder_looks_again_before_it_answers_from_no_rows(with_shop, model):
    code = "answer(len(sql(\"SELECT id FROM customers WHERE tier = 'Gold'\")))"
    coder_calls(model, ("run_python", {"code": code}), ("run_python", {"code": code}))
    assert (await with_shop().ask("How many are gold?", "solo")).text == "0"
    assert "returned no rows" in Prompt(model.requests[1]).calls[0][2]


async def test_the_coder_looks_again_before_it_answers_from_a_wrong_label(with_shop, model, monkeypatch):
    monkeypatch.setattr("agents.databases.database.PROBE_SECONDS", 60)
    code = "answer(sql(\"SELECT count(*) AS n FROM plans WHERE name = 'pro'\").n[0])"
    coder_calls(model, ("run_python", {"code": code}), ("run_python", {"code": code.replace("pro", "Pro")}))
    plans = "CREATE TABLE plans (name TEXT); INSERT INTO plans VALUES ('Pro'), ('Free')"
    assert (await with_shop(script=plans).ask("How many?", "solo")).text == "1"
    assert len(model.requests) == 2 and "has name = 'pro'" in Prompt(model.requests[1]).calls[0][2]


async def test_the_coder_is_told_the_zone_and_where_a_query_does_not_follow_it(with_shop, model, monkeypatch):
    monkeypatch.setattr("agents.databases.zones._same_date", lambda *_: False)
    code = "answer(len(sql('SELECT current_date')))"
    coder_calls(model, ("run_python", {"code": code}), ("run_python", {"code": code}))
    await with_shop().ask("How many today?", "solo", zone="Asia/Tokyo")
    assert "run in Asia/Tokyo time" in model.requests[0].system
    assert "UTC, not Asia/Tokyo" in Prompt(model.requests[1]).calls[0][2]


def test_code_and_findings_are_withheld_with_their_database_however_old_they_are():
    conversation = {"exchanges": [{"turn": 0, "asked": "", "code": "sql", "findings": "7", "databases": ["a", "b"]}]}
    for turn in range(1, 7):
        conversation = revise(conversation, {"exchanges": [{"turn": turn, "asked": ""}]})
        assert last_code(granted(conversation, ["a", "b"])) == "sql"
        without = granted(conversation, ["a"])
        assert not last_code(without) and "findings" not in without["exchanges"][0]


@pytest.mark.parametrize(
    ("say", "kind"),
    [
        (python("answer(f'{sql(\"SELECT sum(spent) s FROM customers\").s[0]:,.2f} in all')"), "code"),
        (Say("The only plan costs 49.95."), "file"),
        (Say("They spent 114,543.75."), None),
        (python("answer(f'{sql(\"SELECT 114543.75 s FROM customers\").s[0]:,.2f} in all')"), None),
    ],
    ids=["computed", "in the schema", "never shown", "typed into the query"],
)
async def test_a_figure_needs_a_query_or_the_schema(with_shop, model, say, kind):
    model.brain = lambda request: say
    plans = "CREATE TABLE plans (price TEXT); INSERT INTO plans VALUES ('49.95'), ('49.95')"
    answer = await with_shop(script=plans).ask("How much?", "solo")
    assert [trace.kind for trace in answer.traces] == ([kind] if kind else [])
    assert bool(answer.unverified) == (not kind)


async def test_a_value_that_a_query_gave_is_not_searched_for(with_shop, model):
    code = "print(sql('SELECT count(*) * 1001 AS n FROM customers').n[0])"
    coder_calls(model, python(code).calls[0], ("web_search", {"queries": ["is 150150 a lot"]}))
    answer = await with_shop().ask("How many?", "solo")
    assert "Not searched" in answer.text
