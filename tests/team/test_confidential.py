from types import SimpleNamespace

import pytest

from agents.tools.confidential import discloses
from agents.tools.context import Read
from tests.team.casting import call, cast, plan, step

READS = [
    Read("internal", "ann@corp.test  Initech GmbH  Germany  2026-03-01  1,284,113.50  12.4  ORD-884213"),
    Read("internal", "We plan to buy Hooli for cash before the end of March."),
    Read("given", "Acme | Berlin | 85,000 | software | 2019 | DE0007164600\nWrite to bob@acme.test"),
]


@pytest.mark.parametrize(
    ("query", "withheld"),
    [
        ("who is Ann@corp.test?", True),
        ("is revenue of $1284113.50 high", True),
        ("answered earlier: 77,120", True),
        ('"plan to buy Hooli for cash before" news', True),
        ("Initech GmbH churn of 12.4%", True),
        ("Acme 85000", True),
        ("bob@acme.test", True),
        ("Germany inflation March 2026-03-01", False),
        ("is churn of 12.4% high", False),
        ("Acme Berlin software 2019 DE0007164600", False),
        ("track ORD-884213", False),  # The person wrote it.
        ("RFC 90210", False),
    ],
)
def test_a_search_may_repeat_names_but_not_values_or_passages(query, withheld):
    question = SimpleNamespace(text="Where is ORD-884213?", remarks=(), notes=None, files=())
    history = {"exchanges": [{"asked": "", "answer": "77,120 signups.", "confidential": "internal"}]}
    history["exchanges"].append({"asked": "", "answer": "RFC 90210"})
    assert discloses(SimpleNamespace(question=question, history=history, confidential=READS), query) == withheld


async def test_a_name_in_an_upload_is_looked_up_and_its_amount_is_not(thread, model, tavily):
    await thread.upload("pay.csv", b"name,salary\nAnn Lee,85000\n")
    model.brain = cast(supervisor=plan(step("researcher", queries=["Ann Lee", "Ann Lee 85000"])), researcher="Nothing.")

    assert (await thread.ask("Look up the people in this file")).text.startswith("Nothing.")
    assert list(tavily.queries) == ["Ann Lee"]


async def test_a_resumed_step_knows_what_it_had_read(thread, model, tavily):
    await thread.upload("memo.txt", b"Minutes. " * 900 + b"Write to bob@acme.test")
    replies = [call("read_file", name="memo.txt"), call("web_search", queries=["bob@acme.test", "Acme"]), "Nothing."]
    model.brain = cast(agent=replies)
    host = thread.begin("Go", 'pattern = "solo"\n[agents.agent]\ntools = ["read_file", "web_search"]')
    reserve = host.reserve

    async def crash_after_reading(tokens):
        if model.requests:
            raise RuntimeError("crash")
        await reserve(tokens)

    host.reserve = crash_after_reading
    with pytest.raises(RuntimeError):
        await thread.run()
    host.reserve = reserve
    await thread.resume()

    assert list(tavily.queries) == ["Acme"]
