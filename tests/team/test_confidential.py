from types import SimpleNamespace

import pytest

from agents.tools.confidential import confidential_in, discloses

ROWS = "ann@corp.test  Germany  2026-03-01  1,284,113.50  ORD-884213"
MESSAGE = "We plan to buy Initech for cash before the end of March."


@pytest.mark.parametrize(
    ("query", "withheld"),
    [
        ("who is Ann@corp.test?", True),
        ("is revenue of $1284113.50 high", True),
        ("answered earlier: 77,120", True),
        ('"plan to buy Initech for cash before" news', True),
        ("Germany inflation 2026-03-01", False),
        ("track ORD-884213", False),  # The person wrote it.
        ("RFC 90210", False),
    ],
)
def test_a_search_may_not_repeat_values_or_passages(query, withheld):
    question = SimpleNamespace(text="Where is ORD-884213?", remarks=())
    history = {"exchanges": [{"answer": "77,120 signups.", "databases": ["shop"]}, {"answer": "RFC 90210"}]}
    assert (
        discloses(SimpleNamespace(question=question, history=history, confidential=[ROWS, MESSAGE]), query) == withheld
    )


def test_a_resumed_turn_knows_what_its_finished_steps_read():
    query, sums = ({"queries": queries, "request": "code", "output": ROWS} for queries in (["q"], []))
    assert confidential_in({"text": "Found.", "work": [query]}) == ["Found.", ROWS]
    assert confidential_in({"text": "Found.", "work": [sums]}) == []
