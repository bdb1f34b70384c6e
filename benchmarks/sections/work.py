"""Fourteen questions at a realistic pace: time, model calls and tokens for every contender."""

import asyncio
import json
from dataclasses import astuple, dataclass
from os.path import commonprefix
from statistics import median

from agents.sandbox import Sandbox
from benchmarks import cases, machine
from benchmarks.analyses import ANALYSES, DATABASE
from benchmarks.report import BETTER, MeasurementError, Report, Row, at_most, better_by, shown, table, within
from benchmarks.stage import (
    EDITING_SUPERVISOR,
    HAND_TUNED,
    LEAN_SUPERVISOR,
    OURS,
    SLOW_PATH,
    SUBAGENTS,
    SUPERVISOR,
    staged,
)
from tests.fakes import script

FIRST_TOKEN_SECONDS, TOKENS_PER_SECOND, SEARCH_SECONDS = 0.4, 80, 0.5
ROUNDS = 3  # Each in new processes, since Threadcrew would otherwise share its searches between them.
STAGGER_SECONDS = 0.7  # Between contenders' starts, so that they do not all want the processor at the same moments.
LONG_THREAD = 50

WORK = {
    "Greeting": cases.GREETING,
    "Calculation": cases.CALCULATION,
    "Lookup": cases.LOOKUP,
    "Lookup, average": cases.AVERAGE,
    "Lookup, chart": cases.LINE_CHART,
    "Chart follow-up": cases.BAR_CHART,
    "Three lookups": cases.THREE_LOOKUPS,
    f"Turn {LONG_THREAD}": cases.district(LONG_THREAD),
}
FIRST = len(WORK)
WORK |= {name: analysis.case for name, analysis in ANALYSES.items()}
FILES = {analysis.case: analysis.files for analysis in ANALYSES.values()}
STOCK = (SUPERVISOR, LEAN_SUPERVISOR, SUBAGENTS)
CONTENDERS = (OURS, SLOW_PATH, *STOCK, EDITING_SUPERVISOR, HAND_TUNED)

CHART = """
import matplotlib.pyplot as plt
figure, panels = plt.subplots(1, 2, figsize=(9, 4), sharey=True, layout="tight")
colours = ["C0" if name.startswith("Threadcrew") else "C6" for name in names]
for axes, (title, form, values) in zip(panels, measures):
    axes.bar_label(axes.barh(names, values, color=colours), fmt=form, padding=3)
    axes.set(title=title, xlim=(0, max(values) * 1.25), xticks=[])
    axes.spines["bottom"].set_visible(False)
    axes.grid(False)
panels[0].invert_yaxis()
figure.supxlabel("Fourteen questions with a scripted model. Shorter is better.", size=11)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    calls: float
    prompt_tokens: float
    output_tokens: float


@dataclass(frozen=True)
class Run:
    costs: list[Cost]  # In the order of WORK.
    requests: list

    def total(self, field, first=None):
        return sum(getattr(cost, field) for cost in self.costs[:first])


async def measure():
    rounds, busy = zip(*[await _round() for _ in range(ROUNDS)], strict=True)
    runs = {contender: _median([each[contender] for each in rounds]) for contender in CONTENDERS}
    note = f"Medians of {ROUNDS} rounds. The processors were {shown(median(busy), '%')} busy while the clock ran."
    details = [_by_question(runs, "Seconds (model calls)", "{0.seconds:.2f} ({0.calls:.0f})"), note]
    tokens = _by_question(runs, "Tokens in / out", "{0.prompt_tokens:,.0f} / {0.output_tokens:,.0f}")
    return Report(_rows(runs), details, await _chart(runs), [tokens])


async def _round():
    """The clock runs only while no contender is starting or stopping."""
    together = asyncio.Barrier(len(CONTENDERS))

    async def take_part(place, contender):
        async with staged(contender, database=DATABASE) as stage:
            thread = await _lengthen(stage)
            await together.wait()
            busy = machine.Busy()
            run = await _work(stage, thread, place)
            await together.wait()
            return run, busy.percent

    try:
        async with asyncio.TaskGroup() as group:
            parts = [group.create_task(take_part(*entry)) for entry in enumerate(CONTENDERS)]
    except* MeasurementError as reasons:
        raise reasons.exceptions[0] from None
    runs, busy = zip(*(part.result() for part in parts), strict=True)
    return dict(zip(CONTENDERS, runs, strict=True)), max(busy)


async def _lengthen(stage):
    """A thread with all its turns but the last, asked without pacing."""
    thread = None
    for number in range(1, LONG_THREAD):
        thread = (await stage.time(cases.district(number), thread=thread)).thread
    return thread


async def _work(stage, long_thread, place):
    model, costs, requests, previous = stage.model, [], [], None
    model.first_token, model.tokens_per_second = FIRST_TOKEN_SECONDS, TOKENS_PER_SECOND
    stage.search.delay = SEARCH_SECONDS
    await asyncio.sleep(place * STAGGER_SECONDS)
    for name, case in WORK.items():
        thread = previous if "follow-up" in name else long_thread if case == cases.district(LONG_THREAD) else None
        calls, searches = len(model.requests), len(stage.search.queries)
        timed = await stage.time(case, thread=thread, files=FILES.get(case, ()))
        if len(stage.search.queries) - searches != case.searches:
            raise MeasurementError(
                f"{stage.contender.name} did not make {case.searches} searches for {case.question!r}."
            )
        made = [request for request in model.requests[calls:] if not _is_summary(request)]
        # Summaries are what keeps a long thread's prompts short, so its turn bears a share of them.
        shares = [(r, 1 / LONG_THREAD) for r in model.requests if _is_summary(r) and thread == long_thread]
        shares += [(request, 1) for request in made]
        sent, written = (sum(getattr(r, f) * share for r, share in shares) for f in ("input_tokens", "output_tokens"))
        costs.append(Cost(timed.seconds, len(made), sent, written))
        requests, previous = requests + made, timed.thread
    return Run(costs, requests)


def _is_summary(request):
    return script.role(request) == "archivist"


def _median(runs):
    by_question = zip(*(run.costs for run in runs), strict=True)
    return Run([Cost(*map(median, zip(*map(astuple, c), strict=True))) for c in by_question], runs[0].requests)


def _rows(runs):
    def row(measure, unit, of, peer, target=None, ours=OURS):
        """Against the best of the peers, if there are several."""
        best = min(peer if isinstance(peer, tuple) else [peer], key=lambda contender: of(runs[contender]))
        return Row(measure, unit, of(runs[ours]), of(runs[best]), best.name, target)

    def total(field, first=None):
        return lambda run: run.total(field, first)

    def question(index):
        return row(
            f"Its worst question: {list(WORK)[index]}", "s", lambda run: run.costs[index].seconds, STOCK, within(1.05)
        )

    seconds = total("seconds")
    return [
        row("All fourteen", "s", seconds, STOCK, better_by(2)),
        row("The first eight", "s", total("seconds", FIRST), STOCK, better_by(1.6)),
        max(map(question, range(len(WORK))), key=lambda each: each.ours / each.peer),
        row("All fourteen", "s", seconds, HAND_TUNED, better_by(1.3)),
        row("All fourteen", "s", seconds, EDITING_SUPERVISOR),
        row("All fourteen, on the slow path", "s", seconds, STOCK, BETTER, ours=SLOW_PATH),
        row("Model calls, first six questions", "", total("calls", 6), STOCK, at_most(13)),
        row("Prompt tokens", "", total("prompt_tokens"), STOCK),
        row("Prompt text that no cache could hold", "%", _uncacheable, STOCK),
    ]


def _json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _uncacheable(run):
    """The share of the prompts that lies past the longest start that each has in common with an earlier one."""
    prompts = [_json([request.raw.get("tools"), request.system, request.messages]) for request in run.requests]
    repeated = [
        max((len(commonprefix([prompt, earlier])) for earlier in prompts[:index]), default=0)  # noqa: RUF071
        for index, prompt in enumerate(prompts)
    ]
    return 100 * (1 - sum(repeated) / sum(map(len, prompts)))


def _by_question(runs, title, form):
    columns = [[*run.costs, Cost(*map(sum, zip(*map(astuple, run.costs), strict=True)))] for run in runs.values()]
    rows = [[name, *map(form.format, costs)] for name, *costs in zip([*WORK, "All"], *columns, strict=True)]
    return table([title, *(contender.name for contender in runs)], rows)


async def _chart(runs):
    order = sorted(runs, key=lambda contender: runs[contender].total("seconds"))
    measures = [
        (title, form, [runs[contender].total(field) for contender in order])
        for title, form, field in [("Seconds", "{:.1f}", "seconds"), ("Prompt tokens", "{:,.0f}", "prompt_tokens")]
    ]
    sandbox = Sandbox()
    try:
        outcome = await sandbox.run(f"names = {[contender.name for contender in order]}\nmeasures = {measures}{CHART}")
    finally:
        await sandbox.close()
    if outcome.error:
        raise MeasurementError(f"The chart failed: {outcome.error}")
    return outcome.files[0].data
