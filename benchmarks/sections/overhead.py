"""A greeting with an instant model, so that all the time is the bot's own."""

import asyncio
import time
from statistics import median, quantiles

from benchmarks import cases
from benchmarks.report import Report, Row, within
from benchmarks.stage import BARE, OURS, SUBAGENTS, SUPERVISOR, staged

WARM_UP, GREETINGS = 20, 200
HUNG_ACKNOWLEDGEMENTS = 20  # Each holds a connection until the bot gives up on it.
PAUSE_SECONDS = 0.02  # For what a bot does after its reply, which would otherwise be timed as the next one's.
NOISE = 1.25  # Two medians of a few milliseconds differ by this much for no reason. Waiting would cost seconds.


async def measure():
    async with staged(OURS) as ours, staged(BARE) as bare, staged(SUPERVISOR) as one, staged(SUBAGENTS) as other:
        samples = {stage: [] for stage in (ours, bare, one, other)}
        for _ in range(WARM_UP + GREETINGS):  # In turn, so that a busy moment costs all alike.
            for stage, seconds in samples.items():
                seconds.append((await stage.time(cases.GREETING)).seconds)
                await asyncio.sleep(PAUSE_SECONDS)
        pairs = [(await _to_model(ours), await _to_model(ours, hang=True)) for _ in range(HUNG_ACKNOWLEDGEMENTS)]
    prompt, hung = map(median, zip(*pairs, strict=True))

    def row(measure, statistic, peer, target=None):
        figures = (statistic(samples[stage][WARM_UP:]) for stage in (ours, peer))
        return Row(measure, "ms", *figures, peer.contender.name, target)

    rows = [
        row("Greeting, median", median, bare, within(3.5)),
        row("Greeting, 95th percentile", lambda seconds: quantiles(seconds, n=20)[-1], bare),
        row("Greeting, median", median, one),
        row("Greeting, median", median, other),
        Row("Mention to model call, when the 👀 hangs", "ms", hung, prompt, "when it does not", within(NOISE)),
    ]
    return Report(rows)


async def _to_model(stage, hang=False):
    arrived = asyncio.get_running_loop().create_future()

    def note(request):
        arrived.set_result(time.perf_counter())
        return stage.contender.brain(request)

    stage.model.brain, reactions = note, stage.chat.calls["reactions.add"]
    stage.chat.fail("reactions.add", "hang", times=int(hang))
    await asyncio.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    await stage.time(cases.GREETING)
    await stage.chat.until(lambda: stage.chat.calls["reactions.add"] > reactions)
    return arrived.result() - began
