"""Turns a ledger into the answer. Code, not a model, makes sure that no caveat, source or file is left behind.

Code retells nothing, so whatever it computed from is shown whole. A model that retells a result
is asked to keep its caveats, and those that can be told by their form or wording are added if it did not.
"""

import re
from collections.abc import Iterable, Sequence

from agents.files import plainly
from agents.memory.conversation import Conversation, Exchange, opened, storable
from agents.text import FIGURE, figures
from agents.turn import Answer, Source
from agents.work import findings
from agents.work.ledger import Result, in_order
from agents.work.run import Run

MAX_REMEMBERED = 12  # Caveats or sources of one exchange.
MAX_CAVEAT_CHARS = 1_000


def conclude(run: Run, last: Result | None, reason: str | None = None) -> tuple[Answer, Conversation]:
    """The answer, and the change that records it. Give the `last` result, or the `reason` why there is none."""
    ledger = run.ledger
    results = [result for result in in_order(ledger.results) if result.ok]
    recalled, inputs = _recalled(run, results), _computed_from(results)
    caveats = [caveat for exchange in recalled for caveat in exchange.get("caveats", ())]
    caveats = list(
        dict.fromkeys([*caveats, *(c for result in results if result.first_hand for c in findings.caveats(result))])
    )
    if last and last.ok:
        parts = [last.text, *(_signed(r, findings.trimmed(r)) for r in inputs if not _says(last.text, r.text))]
    else:
        reason = reason or f"{last.text if last else ''} Try again in other words, or with a stronger model."
        found = (_signed(result, result.text) for result in in_order(ledger.results) if result is not last)
        began = last or ledger.steps or ledger.results
        parts = [f"**Stopped early.** {reason}" if began else reason, *dict.fromkeys(found)]
    warnings = tuple(dict.fromkeys(plainly(warning) for result in results for warning in result.warnings))
    notes = [*caveats, *_untold(run, warnings), *in_order(ledger.notices)]
    text = _noted("\n\n".join(filter(None, parts)), notes)

    remembered = [Source(*source) for exchange in recalled for source in exchange.get("sources", ())]
    sources = {s.url: s for s in (*(s for result in (*results, *inputs) for s in result.sources), *remembered)}
    # The same chart or file from a later step is a second attempt at it.
    files = {(file.name, file.alt): file.id for result in results for file in result.files}
    route = _distinct(in_order(ledger.steps)) or ([last.agent] if last else [])
    answer = Answer(
        text.encode(errors="replace").decode(),
        tuple(route),
        tuple(sources.values()),
        tuple(files.values()),
        tuple(in_order(ledger.work)),
        partial=not (last and last.ok),
        warnings=warnings,
        own_chars=len(parts[0]),
    )
    return answer, _record(run, answer, results, caveats, last.agent if last else None)


def _record(run: Run, answer: Answer, results: Sequence[Result], caveats: list[str], agent: str | None) -> Conversation:
    exchange = opened(run.question) | {"answer": storable(answer.text)}
    found = (result for result in results if result.first_hand and not _says(answer.text, result.text))
    if unsaid := [result.text for result in found if not _says(answer.text, findings.trimmed(result))]:
        exchange["findings"] = storable("\n\n".join(unsaid))
    if caveats:
        exchange["caveats"] = [storable(caveat, MAX_CAVEAT_CHARS) for caveat in caveats[:MAX_REMEMBERED]]
    if answer.sources:
        exchange["sources"] = [[source.url, source.title] for source in answer.sources[:MAX_REMEMBERED]]
    if agent:
        exchange["agent"] = agent
    change: Conversation = {"exchanges": [exchange]}
    if codes := [result.code for result in results if result.code]:
        change["code"] = storable(codes[-1])
    return change


def _computed_from(results: Sequence[Result]) -> list[Result]:
    """What code was given to work on. A step that fell short counts too, unless its agent did better afterwards."""
    succeeded = {result.agent for result in results}
    inputs = dict.fromkeys(given for result in results if result.code for given in result.inputs)
    return [given for given in inputs if given.ok or given.agent not in succeeded]


def _recalled(run: Run, results: Sequence[Result]) -> list[Exchange]:
    """The earlier exchange whose figures this turn's code reused, as in "make it a bar chart"."""
    typed = {figure for result in results for figure in FIGURE.findall(result.code)}
    typed -= {figure for result in results if not result.code for figure in FIGURE.findall(result.text)}
    typed -= set(FIGURE.findall(run.question.text))
    recalled = []
    for exchange in reversed(run.history.get("exchanges", [])):
        if not typed:
            break
        if "sources" in exchange or "caveats" in exchange:
            said = f"{exchange.get('answer')}\n{exchange.get('findings')}"
            reused = typed & figures(said)
            # One short figure, such as 0.8, is as likely a line's width.
            if len(reused) > 1 or any(len(figure) > 3 for figure in reused):
                recalled.append(exchange)
                typed -= reused
    return recalled


def _untold(run: Run, warnings: Sequence[str]) -> list[str]:
    """Those that the receipt of a file which came with this question has not just given."""
    reports = {card.name: card.report for card in run.question.files if card.new and card.report}
    told = {f"{name}: {plainly(warning)}" for name, report in reports.items() for warning in report.warnings}
    return [warning for warning in warnings if warning not in told]


def _signed(result: Result, text: str) -> str:
    unclosed = "\n```" * (len(re.findall(r"(?m)^ {0,3}```", text)) % 2)  # As in a text that was cut off.
    speaker = re.sub("[_-]", " ", result.agent).capitalize()
    return f"**{speaker}:**\n\n{text}{unclosed}" if text else ""


def _noted(text: str, notes: Iterable[str]) -> str:
    said = _words(text)
    missing = (note for note in dict.fromkeys(notes) if _words(note) not in said)
    return "\n\n".join([text, *("\n".join(f"> {line}" for line in note.splitlines()) for note in missing)])


def _says(text: str, part: str) -> bool:
    return _words(part) in _words(text)


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"[^\W_]+", text.casefold()), ""])


def _distinct(names: Sequence[str]) -> list[str]:
    return [name for index, name in enumerate(names) if not index or name != names[index - 1]]
