"""A hundred people at once, with a model whose key allows five calls a second."""

from benchmarks import cases
from benchmarks.report import Report, Row, within
from benchmarks.stage import OURS, staged

PAGE = "models.md"
QUESTIONS, CHANNELS, CALLS_PER_SECOND, MODEL_SECONDS = 100, 10, 5, 1


async def measure():
    least = QUESTIONS / CALLS_PER_SECOND - 1 + MODEL_SECONDS
    async with staged(OURS) as stage:
        stage.model.first_token, stage.model.calls_per_second = MODEL_SECONDS, CALLS_PER_SECOND
        timed = await stage.time_crowd([cases.GREETING] * QUESTIONS, CHANNELS)
    return Report(
        [
            Row(f"{QUESTIONS} questions all answered", "s", timed.seconds, least, "the least possible", within(1.5)),
            Row("Calls that the service refused", "", stage.model.throttled),
        ]
    )
