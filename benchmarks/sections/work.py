"""Eight questions at a realistic pace: time, model calls and tokens for every contender."""

import asyncio
import json
from dataclasses import astuple, dataclass, replace
from os.path import commonprefix
from statistics import median

from agents.sandbox import Sandbox
from benchmarks import cases, machine
from benchmarks.report import BETTER, MeasurementError, Report, Row, at_most, better_by, shown, table, under
from benchmarks.stage import HAND_TUNED, LEAN_SUPERVISOR, OURS, SLOW_PATH, SOLO, SUBAGENTS, SUPERVISOR, staged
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
STOCK = (SUPERVISOR, LEAN_SUPERVISOR, SUBAGENTS)
CONTENDERS = (OURS, SLOW_PATH, SOLO, *STOCK, HAND_TUNED)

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
figure.supxlabel("Eight questions with a scripted model. Shorter is better.", size=11)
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
    details = [
        _by_question(runs, "Seconds to the whole answer", "seconds", "{:.2f}"),
        _by_question(runs, "Model calls", "calls", "{:.0f}"),
        _by_question(runs, "Prompt tokens", "prompt_tokens", "{:,.0f}"),
        _by_question(runs, "Output tokens", "output_tokens", "{:,.0f}"),
        f"Medians of {ROUNDS} rounds. The processors were {shown(median(busy), '%')} busy while the clock ran.",
    ]
    return Report(_rows(runs), details, await _chart(runs))


async def _round():
    """The clock runs only while no contender is starting or stopping."""
    together = asyncio.Barrier(len(CONTENDERS))

    async def take_part(place, contender):
        async with staged(contender) as stage:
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
    for case in WORK.values():
        thread = {cases.BAR_CHART: previous, cases.district(LONG_THREAD): long_thread}.get(case)
        calls, searches = len(model.requests), len(stage.search.queries)
        timed = await stage.time(replace(case, inputs=()) if stage.contender is SOLO else case, thread=thread)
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

    seconds, tokens = total("seconds"), total("prompt_tokens")
    return [
        row("Model calls, first six questions", "", total("calls", 6), STOCK, at_most(13)),
        row("Time, against the best stock peer", "s", seconds, STOCK, better_by(2)),
        row("Time, against the hand-tuned peer", "s", seconds, HAND_TUNED),
        row("Time, against our floor", "s", seconds, SOLO),
        row("Time on the slow path", "s", seconds, STOCK, BETTER, ours=SLOW_PATH),
        row("Prompt tokens, against the supervisor", "", tokens, SUPERVISOR, better_by(2)),
        row("Prompt tokens, against the lean supervisor", "", tokens, LEAN_SUPERVISOR, better_by(2)),
        row("Prompt tokens, against subagents", "", tokens, SUBAGENTS, better_by(1.5)),
        row(f"Prompt tokens without turn {LONG_THREAD}", "", total("prompt_tokens", -1), STOCK),
        row("Prompt tokens on the slow path", "", tokens, STOCK, ours=SLOW_PATH),
        row("Most prompt openings of one agent", "", _openings, STOCK, at_most(1)),
        row("Prompt text that no cache could hold", "%", _uncacheable, STOCK),
        row("Characters in a greeting's request", "", lambda run: len(_json(run.requests[0].raw)), STOCK, under(4000)),
    ]


def _json(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _opening(request):
    return _json([request.raw.get("tools"), request.system])


def _openings(run):
    roles = {script.role(request) for request in run.requests}
    return max(len({_opening(r) for r in run.requests if script.role(r) == role}) for role in roles)


def _uncacheable(run):
    """The share of the prompts that lies past the longest start that each has in common with an earlier one."""
    prompts = [_opening(request) + _json(request.messages) for request in run.requests]
    repeated = [
        max((len(commonprefix([prompt, earlier])) for earlier in prompts[:index]), default=0)  # noqa: RUF071
        for index, prompt in enumerate(prompts)
    ]
    return 100 * (1 - sum(repeated) / sum(map(len, prompts)))


def _by_question(runs, title, field, form):
    rows = [
        [contender.name, *(form.format(getattr(cost, field)) for cost in run.costs), form.format(run.total(field))]
        for contender, run in runs.items()
    ]
    return table([title, *WORK, "All"], rows)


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
