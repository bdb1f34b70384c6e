"""Budgets that must bind, and waits for the model, as people see them."""

import math

import pytest

from agents.errors import CrewError
from bot.core.bill import Bill
from bot.core.options import Budget, Options
from bot.features.budgets import require_binding
from bot.settings import Settings
from tests.fakes import script
from tests.fakes.model import MODEL
from tests.world import World


async def test_a_budget_in_dollars_needs_a_price_and_then_binds(tmp_path, shared_sandbox, monkeypatch):
    monkeypatch.setattr("bot.delivery.progress.WAIT_SECONDS", 0)
    async with World(tmp_path, "slack") as world:
        await world.start()
        refusal = (await world.chat.command("set budget person $0.01", user="admin")).text
        assert f"no price is known for `{MODEL}`" in refusal
        assert not world.sql("SELECT * FROM options WHERE name = 'budget person'")
        await world.stop()

        await world.start(THREADCREW_PRICES=f"{MODEL}=100/100")
        await world.chat.command("set budget person $0.01", user="admin")
        world.model.fail("429", math.inf)
        said = await world.chat.say(script.HELLO)
        await world.chat.until(lambda: any("its rate limit" in r.text for r in world.chat.replies(said.thread)))
        world.model.recover()
        await world.settled(said)
        (answer,) = [reply for reply in world.chat.replies(said.thread) if reply.id != said.id]
        assert "$0." in answer.footer
        assert "$0.01 is spent" in (await world.ask(script.HELLO)).text


@pytest.mark.parametrize(
    ("workspace", "scope", "amount", "costs", "cause"),
    [
        ("slack:T", "turn", "$1", {"paid": 0.01, "other": None}, "no price is known for `other`"),
        ("slack:T", "channel", "$1", {"free": 0}, "price is 0"),
        ("terminal", "person", "500k", {"paid": 0.01}, "no daily budgets"),
    ],
)
def test_a_budget_that_would_stop_nothing_is_refused(workspace, scope, amount, costs, cause):
    with pytest.raises(CrewError, match=cause):
        require_binding(workspace, scope, Budget.parse(amount), costs)
    require_binding(workspace, "turn", Budget.parse("500k"), costs)


@pytest.mark.parametrize(("wider", "limit"), [({}, 25_000_000), ({"budget channel": "2,000 tokens"}, 2000)])
def test_under_a_stored_budget_in_dollars_the_token_limit_holds_for_unpriced_calls(wider, limit):
    options = Options(Settings(), {"budget channel": "$5.00"}, wider)
    assert options.spent_budget("channel", Bill(9, limit, 0.008, unpriced=9)) == Budget(limit, dollars=False)
    assert options.spent_budget("channel", Bill(9, limit - 1, 0.008, unpriced=9)) is None
    assert options.spent_budget("channel", Bill(9, limit, 4.99)) is None
