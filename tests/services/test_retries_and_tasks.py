import asyncio

import pytest
from tenacity import stop_after_attempt

from agents import retries
from agents.tasks import SingleFlight
from bot.core.platform import Refused, Throttled, Unavailable


def failing(*errors):
    remaining = list(errors)

    async def call():
        if remaining:
            raise remaining.pop(0)
        return "done"

    return call


async def test_pauses_double_up_to_a_cap_unless_the_error_names_one(pauses):
    call = failing(Throttled(45), *[Unavailable()] * 2000)
    assert await retries.retry(call, (Throttled, Unavailable)) == "done"
    assert 45 <= pauses[0] <= 49.5
    assert 0.5 <= pauses[1] <= 1 <= pauses[2] <= 2
    assert all(retries.MAX_PAUSE / 2 <= pause <= retries.MAX_PAUSE for pause in pauses[10:])


async def test_other_errors_and_the_last_one_are_raised(pauses):
    with pytest.raises(Refused):
        await retries.retry(failing(Refused()), Unavailable)
    assert not pauses
    with pytest.raises(Unavailable, match="second"):
        await retries.retry(failing(Unavailable("first"), Unavailable("second")), Unavailable, stop_after_attempt(2))


async def test_a_cancelled_call_is_not_retried(pauses):
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(retries.retry(asyncio.Event().wait, Exception), 0.01)
    assert not pauses


async def test_concurrent_callers_share_a_failure_and_a_later_one_starts_afresh():
    flights, call = SingleFlight(), failing(Unavailable())
    first, second = await asyncio.gather(flights.run("a", call), flights.run("a", call), return_exceptions=True)
    assert isinstance(first, Unavailable) and first is second
    assert await flights.run("a", call) == "done"
