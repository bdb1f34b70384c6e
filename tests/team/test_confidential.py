from types import SimpleNamespace

import pytest

from agents.tools.confidential import verdict
from agents.tools.context import Read
from tests.team.casting import call, cast, plan, step

READS = [
    Read("rows", "Customer\nann@corp.test  Initech GmbH  2026-03-01  1,284,113.50  ORD-884213", "SELECT customer"),
    Read("prose", "Soon. We plan to buy Hooli for cash before the end of March."),
    Read("given", "Acme | Berlin | 85,000 | software\nWrite to bob@acme.test"),
]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("who is Ann@corp.test?", "withhold"),
        ("is revenue of $1284113.50 high", "withhold"),
        ("answered earlier: 77,120", "withhold"),
        ('"plan to buy Hooli for cash before" news', "withhold"),
        ("initech news", "ask"),
        ("Hooli takeover", "ask"),
        ("Acme 85000", "ask"),
        ("Acme Berlin software", "ask"),
        ("bob@acme.test", "ask"),
        ("Acme Berlin revenue", "search"),
        ("Customer churn soon 2026-03-01", "search"),
        ("track ORD-884213", "search"),  # The person wrote it.
        ("RFC 90210", "search"),
    ],
)
def test_a_search_may_not_repeat_the_companys_data_unasked(query, expected):
    question = SimpleNamespace(text="Where is ORD-884213?", remarks=(), notes=None, files=())
    history = {"exchanges": [{"asked": "", "answer": "77,120 signups.", "confidential": "prose"}]}
    history["exchanges"].append({"asked": "", "answer": "RFC 90210"})
    assert verdict(SimpleNamespace(question=question, history=history, confidential=READS), query) == expected


@pytest.mark.parametrize("approved", [True, False])
async def test_a_row_of_an_upload_waits_for_approval_and_a_name_does_not(thread, model, tavily, approved):
    await thread.upload("pay.csv", b"name,salary\nAnn Lee,85000\n")
    looking = plan(step("researcher", queries=["Ann Lee", "Ann Lee 85000"]))
    model.brain = cast(coder=call("report_missing", what="The web."), supervisor=looking, researcher="Nothing.")
    [approval] = await thread.ask("Look up the people in this file")
    assert approval.arguments == {"queries": ["Ann Lee 85000"]} and "Ann Lee 85000" not in tavily.queries

    await thread.resume({approval.key: approved})
    assert "Ann Lee" in tavily.queries and ("Ann Lee 85000" in tavily.queries) == approved


async def test_a_resumed_step_knows_what_it_had_read(thread, model, tavily):
    await thread.upload("memo.txt", b"Minutes. " * 900 + b"Write to bob@acme.test and eve@acme.test")
    searches = [call("web_search", queries=[address]) for address in ("bob@acme.test", "eve@acme.test")]
    model.brain = cast(agent=[call("read_file", name="memo.txt"), *searches, "Nothing."])
    [first] = await thread.ask("Go", 'pattern = "solo"\n[agents.agent]\ntools = ["read_file", "web_search"]')
    [second] = await thread.resume({first.key: False})

    assert second.arguments == {"queries": ["eve@acme.test"]} and not tavily.queries
