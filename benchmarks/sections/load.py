"""A hundred people at once, each in a new thread, with a model that takes a second."""

from statistics import median

from benchmarks import cases
from benchmarks.report import Report, Row, within
from benchmarks.stage import BARE, OURS, SUBAGENTS, SUPERVISOR, staged
from tests.fakes.slack.limits import CHANNEL_POST_BURST

PAGE = "deployment.md"
THREADS, CHANNELS, MODEL_SECONDS, ROUNDS = 100, 10, 1, 3
GREETINGS = [cases.GREETING] * THREADS
LOOKUPS = [cases.district(number) for number in range(THREADS)]
LOOKUP_CALLS = 2


async def measure():
    ours = median([await _burst(OURS, GREETINGS, CHANNELS) for _ in range(ROUNDS)])
    rows = [Row("All answered, no rate limits", "s", ours, MODEL_SECONDS, "one model call", within(2.5))]
    for peer in (BARE, SUPERVISOR, SUBAGENTS):
        rows.append(Row("All answered, no rate limits", "s", ours, await _burst(peer, GREETINGS, CHANNELS), peer.name))
    for measure, crowd, calls, channels in [
        (f"Slack's limits, {CHANNELS} channels", GREETINGS, 1, CHANNELS),
        ("Slack's limits, one channel", GREETINGS, 1, 1),
        (f"Slack's limits, {CHANNELS} channels, lookups with progress", LOOKUPS, LOOKUP_CALLS, CHANNELS),
    ]:
        seconds = await _burst(OURS, crowd, channels, rate_limits=True)
        rows.append(Row(measure, "s", seconds, _least_seconds(calls, channels), "the least possible", within(1.2)))
    return Report(rows)


def _least_seconds(calls, channels):
    """When the answers are ready, each channel takes a burst of them, and then one a second. No other limit binds."""
    return calls * MODEL_SECONDS + max(0, THREADS // channels - CHANNEL_POST_BURST)


async def _burst(contender, crowd, channels, rate_limits=False):
    """In a new process, which has met none of these people and has no connections open for them."""
    async with staged(contender) as stage:
        stage.model.first_token, stage.chat.rate_limits = MODEL_SECONDS, rate_limits
        return (await stage.time_crowd(crowd, channels)).seconds
