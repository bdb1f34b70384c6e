"""From a team's final state to its reply. Code, not a model, makes sure that no caveat, source or file is lost.

A model that retells a result is asked to keep the caveats that were marked in it, and they are added if it did not.
The findings that code worked from are shown under its answer if they are short, and in `show work` otherwise.
"""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from pydantic import TypeAdapter

from agents.conversation import Exchange, Traced, opened, storable
from agents.errors import ModelError
from agents.figures import find_figures
from agents.files import plainly
from agents.inputs import excerpts, says, words
from agents.state import LEFT_TO_DO, Result, TeamState
from agents.text import addresses
from agents.tools.confidential import kind_of
from agents.tools.context import Context
from agents.turn import Answer, Proposal, Question, Source, Trace, Work

MAX_REMEMBERED = 12  # Caveats or sources of one exchange.
MAX_CAVEAT_CHARS = 1_000
MAX_PASSAGES = 60  # Of one exchange's figures. The rest are remembered with their source alone.
SILENCE = "👍"  # How the conversation records that nothing was said. A model that copies it does no harm.
TRACES = TypeAdapter(tuple[Trace, ...])
WORK = TypeAdapter(tuple[Work, ...])


def conclude(context: Context, state: TeamState) -> tuple[Answer, Exchange]:
    """The answer, and the exchange that records it. Raises `ModelError` if the model failed at the start."""
    every, last = list(state["results"].values()), state["results"][state["outcome"]]
    if last["silent"]:
        return Answer(SILENCE, silent=True), opened(context.question) | {"answer": SILENCE}
    results = [result for result in every if result["counts"] and (result["ok"] or result["halt"])]
    route = [name for name, _ in itertools.groupby(result["agent"] for result in every if result["announced"])]
    if (halt := last["halt"]) and halt["error"] and not results and not context.host.markers:
        raise ModelError(halt["reason"])
    inputs = _computed_from(results, state["results"])
    caveats = list(dict.fromkeys(caveat for result in results for caveat in result["caveats"]))
    if last["ok"]:
        unsaid = [result for result in inputs if not says(last["text"], result["text"])]
        short = excerpts([_found_and_lacking(result)[0] for result in unsaid], last["text"])
        parts = [last["text"], *_inputs(unsaid, short)]
    else:
        reason = halt["reason"] if halt else f"{last['text']} Try again in other words, or with a stronger model."
        found = [_signed(result) for result in every if result["counts"] and (halt or result["text"] != last["text"])]
        parts = [f"**Stopped early.** {reason}" if route or found or not halt else reason, *dict.fromkeys(found)]
    warnings = tuple(dict.fromkeys(plainly(warning) for result in results for warning in result["warnings"]))
    # The same chart or file from a later step is a second attempt at it.
    files = {(file["name"], file["alt"]): file for result in results for file in result["files"]}
    caveats += [caveat for result in inputs for caveat in result["caveats"] if caveat not in caveats]
    gaps = [gap for result in inputs if (gap := _found_and_lacking(result)[1]) and not gap.startswith(LEFT_TO_DO)]
    notes = [
        *caveats,
        *gaps,
        *_untold(context.question, warnings),
        *(note for result in every for note in result["notices"]),
    ]
    notes += [file["caveat"] for file in files.values() if file.get("caveat")]

    sources = {url: title for result in (*results, *inputs) for url, title in result["sources"].items()}
    text = _noted("\n\n".join(filter(None, parts)), notes).encode(errors="replace").decode()
    figures = find_figures(text)
    traces = {traced["figure"]: traced for result in (*every, last) for traced in result["figures"]}
    traced = [traces[figure.text] for figure in figures if figure.text in traces and not figure.marked]
    typed = [each for result in results if result["code"] for each in result["figures"]]
    described, recalled = _grounds(context.question, [*traced, *typed])
    answer = Answer(
        text,
        tuple(route or ([] if halt else [last["agent"]])),
        tuple(Source(url, title) for url, title in sources.items()),
        tuple(file["id"] for file in files.values()),
        WORK.validate_python([work for result in every for work in result["work"]]),
        partial=not last["ok"],
        warnings=warnings,
        choices=None if last["choices"] is None else tuple(last["choices"]),
        own_chars=len(parts[0]),
        traces=tuple(dict.fromkeys(TRACES.validate_python(traced))),
        unverified=tuple({figure.number.values: figure.text for figure in figures if figure.marked}.values()),
        looked_up=any(result["looked_up"] for result in every) or bool(halt),
        links=_given_links(context, every, text),
        proposals=tuple(Proposal(**each) for result in every for each in result["proposals"]),
        described=described,
        recalled=recalled,
        pictures=tuple(sorted({name for result in every for name in result.get("pictures", ())})),
        repeats=_repeats(every),
        findings=storable("\n\n".join(_signed(result) for result in inputs if not says(text, result["text"]))),
    )
    exchange = _exchange(context.question, answer, results, caveats)
    if kind := kind_of([work for result in every for work in result["work"]]):
        exchange["confidential"] = kind
    return answer, exchange


def with_choices(answer: Answer) -> str:
    """The text with its choices as a list, for readers that get no buttons."""
    unlisted = [f"{n}. {each}" for n, each in enumerate(answer.choices or (), 1) if not each.startswith(f"{n}. ")]
    return "\n".join([answer.text, "", *unlisted]) if unlisted else answer.text


def _exchange(question: Question, answer: Answer, results: Sequence[Result], caveats: list[str]) -> Exchange:
    exchange = opened(question) | {"answer": storable(answer.text)}
    if answer.choices is not None:
        exchange |= {"answer": storable(with_choices(answer)), "choices": list(answer.choices)}
    if unsaid := [result["text"] for result in results if result["work"] and not says(answer.text, result["text"])]:
        exchange["findings"] = storable("\n\n".join(unsaid))
    if caveats:
        exchange["caveats"] = [storable(caveat, MAX_CAVEAT_CHARS) for caveat in caveats[:MAX_REMEMBERED]]
    if answer.sources:
        exchange["sources"] = [[source.url, source.title] for source in answer.sources[:MAX_REMEMBERED]]
    if figures := list({(each["figure"], each["ref"]): each for r in results for each in r["figures"]}.values()):
        exchange["figures"] = [*figures[:MAX_PASSAGES], *(each | {"passage": ""} for each in figures[MAX_PASSAGES:])]
    if origins := {name: origin for result in results for name, origin in result["origins"].items()}:
        exchange["origins"] = origins
    if previews := {name: text for result in results for name, text in result["previews"].items() if text}:
        exchange["previews"] = previews
    if answer.links:
        exchange["links"] = list(answer.links)
    if answer.work:
        exchange["looked_up"] = True
    if answer.route:
        exchange["route"] = list(answer.route)
    if results:
        exchange["agent"] = results[-1]["agent"]
    if codes := [result["code"] for result in results if result["code"]]:
        exchange["code"] = storable(codes[-1])
    return exchange


def _grounds(question: Question, figures: Sequence[Traced]) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """`Answer.described` and `Answer.recalled`."""
    names, turns = set[str](), set[int]()
    for each in figures:
        if each["turn"] != question.turn and each["kind"] in ("code", "file", "picture"):
            turns.add(each["turn"])
        elif each["kind"] in ("file", "picture"):
            names.update(each["ref"].split(", ") if each["kind"] == "picture" else [each["ref"]])
    return tuple(sorted(names)), tuple(sorted(turns))


def _repeats(results: Sequence[Result]) -> dict[str, tuple[str, ...]]:
    found: dict[str, tuple[str, ...]] = {}
    for source, prints in (each for result in results for each in result.get("repeats", {}).items()):
        found[source] = tuple(sorted({*found.get(source, ()), *prints}))
    return found


def _computed_from(results: Sequence[Result], by_id: dict[str, Result]) -> list[Result]:
    """What code was given to work on. A step that fell short counts too, unless its agent did better afterwards."""
    succeeded = {result["agent"] for result in by_id.values() if result["ok"]}
    inputs = (
        by_id[key] for key in dict.fromkeys(key for result in results if result["code"] for key in result["inputs"])
    )
    return [given for given in inputs if given["ok"] or given["agent"] not in succeeded]


def _found_and_lacking(result: Result) -> tuple[str, str]:
    """A step that fell short ends on what it lacks."""
    found, _, lacking = result["text"].rpartition("\n\n")
    return (result["text"], "") if result["ok"] else (found, lacking)


def _given_links(context: Context, results: Sequence[Result], text: str) -> tuple[str, ...]:
    """The text's addresses that are in a file, or in what a tool or code gave, and not typed into that code."""
    if not (urls := addresses(text)):
        return ()
    given = [each["text"] for result in results for each in result["evidence"] if each["kind"] != "page"]
    given += [card.report.profile for card in context.question.files if card.report]
    given += [url for exchange in context.history.get("exchanges", []) for url in exchange.get("links", ())]
    code = "\n".join(work["request"] for result in results for work in result["work"] if work["kind"] == "code")
    found = set(addresses("\n".join(given)))
    return tuple(url for url in dict.fromkeys(urls) if url in found and url.split("/")[2] not in code)


def _untold(question: Question, warnings: Sequence[str]) -> list[str]:
    """Those that the receipt of a file which came with this question has not just given."""
    reports = {card.name: card.report for card in question.files if card.new and card.report}
    told = {f"{name}: {plainly(warning)}" for name, report in reports.items() for warning in report.warnings}
    return [warning for warning in warnings if warning not in told]


def _inputs(results: Sequence[Result], texts: Sequence[str]) -> Iterator[str]:
    """Each agent's data under its name, once. What is left of a finding without its data is a remark, like a caveat."""
    data: dict[str, Result] = {}
    remarks = []
    for result, text in zip(results, texts, strict=True):
        if find_figures(text) or not find_figures(result["text"]):
            earlier = data[result["agent"]]["text"] if result["agent"] in data else ""
            data[result["agent"]] = result | {"text": "\n\n".join(filter(None, [earlier, text]))}
        elif text:
            remarks.append(text)
    yield from map(_signed, data.values())
    yield _noted("", remarks).strip()


def _signed(result: Result) -> str:
    text = result["text"]
    unclosed = "\n```" * (len(re.findall(r"(?m)^ {0,3}```", text)) % 2)  # As in a text that was cut off.
    speaker = re.sub("[_-]", " ", result["agent"]).capitalize()
    return f"**{speaker}:**\n\n{text}{unclosed}" if text else ""


def _noted(text: str, notes: Iterable[str]) -> str:
    said = words(text)
    missing = (note for note in dict.fromkeys(notes) if words(note) not in said)
    return "\n\n".join([text, *("\n".join(f"> {line}" for line in note.splitlines()) for note in missing)])
