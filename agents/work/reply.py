"""Turns a ledger into the answer. Code, not a model, makes sure that no caveat, source or file is left behind.

No language is assumed. Code retells nothing, so whatever it computed from is shown whole. A model that retells a result
is asked to keep its caveats, and those that can be told by their form are added if it did not.
"""

import re
from collections.abc import Iterable, Sequence

from agents.memory.conversation import Conversation, Exchange, opened, storable
from agents.turn import Answer, Source
from agents.work.ledger import Result, in_order
from agents.work.run import Run

FENCE = re.compile(r"^ {0,3}(```|~~~).*?(^ {0,3}\1\w*[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
DATA_LINE = re.compile(r"\s*(\||[-*+•] |\d+[.)] )")
LINK = re.compile(r"\[[^\[\]]*\]\([^()\s]*\)|https?://\S+")
DRAWING = re.compile(r"[\u2500-\u259f■]|([#*=])\1{3}")
FIGURE = re.compile(r"(?<!\d)(?:\d+\.\d+|\d{5,})")  # Years and small counts turn up everywhere, so they prove nothing.
MAX_REMEMBERED = 12  # Caveats or sources of one exchange.
MAX_CAVEAT_CHARS = 1_000


def conclude(run: Run, last: Result | None, reason: str | None = None) -> tuple[Answer, Conversation]:
    """The answer, and the change that records it. Give the `last` result, or the `reason` why there is none."""
    ledger = run.ledger
    results = [result for result in in_order(ledger.results) if result.ok]
    recalled, inputs = _recalled(run, results), _computed_from(results)
    caveats = [caveat for exchange in recalled for caveat in exchange.get("caveats", ())]
    caveats = list(dict.fromkeys([*caveats, *(c for result in results if result.first_hand for c in _caveats(result))]))
    if last and last.ok:
        parts = [last.text, *(_signed(r, _without_drawings(r.text)) for r in inputs if not _says(last.text, r.text))]
    else:
        reason = reason or f"{last.text if last else ''} Try again in other words, or with a stronger model."
        found = (_signed(result, result.text) for result in in_order(ledger.results) if result is not last)
        parts = [f"**Stopped early.** {reason}", *dict.fromkeys(found)]
    notes = [*caveats, *(warning for result in results for warning in result.warnings), *in_order(ledger.notices)]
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
    )
    return answer, _record(run, answer, results, caveats, last.agent if last else None)


def _record(run: Run, answer: Answer, results: Sequence[Result], caveats: list[str], agent: str | None) -> Conversation:
    exchange = opened(run.question) | {"answer": storable(answer.text)}
    if findings := [result.text for result in results if result.first_hand and not _says(answer.text, result.text)]:
        exchange["findings"] = storable("\n\n".join(findings))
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
    figures = {figure for result in results for figure in FIGURE.findall(result.code)}
    figures -= {figure for result in results if not result.code for figure in FIGURE.findall(result.text)}
    figures -= set(FIGURE.findall(run.question.text))
    recalled = []
    for exchange in reversed(run.history.get("exchanges", [])):
        if not figures:
            break
        if "sources" in exchange or "caveats" in exchange:
            said = f"{exchange.get('answer')}\n{exchange.get('findings')}".replace(",", "")
            reused = figures & set(FIGURE.findall(said))
            # One short figure, such as 0.8, is as likely a line's width.
            if len(reused) > 1 or any(len(figure) > 3 for figure in reused):
                recalled.append(exchange)
                figures -= reused
    return recalled


def _caveats(result: Result) -> list[str]:
    """Quoted lines, and any prose that follows the data."""
    lines = [line.strip() for line in _without_drawings(result.text).splitlines()]
    data_end = max((index for index, line in enumerate(lines) if DATA_LINE.match(line)), default=len(lines))
    marked = (line for index, line in enumerate(lines) if line.startswith(">") or index > data_end)
    return [line.lstrip("> ") for line in marked if _is_a_statement(line)]


def _is_a_statement(line: str) -> bool:
    """Not a heading, a rule or a line of sources."""
    words = LINK.sub("", line).strip(" >*_,;.")
    return bool(re.search(r"\w", words)) and not words.startswith("#") and not words.endswith((":", "："))


def _without_drawings(text: str) -> str:
    """A chart drawn in characters has no place beside the real one."""
    text = FENCE.sub(lambda fence: "" if DRAWING.search(fence[0]) else fence[0], text)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^.*[\u2500-\u259f]{2}.*$", "", text)).strip()


def _signed(result: Result, text: str) -> str:
    unclosed = "\n```" * (len(re.findall(r"(?m)^ {0,3}```", text)) % 2)  # As in a text that was cut off.
    return f"**{result.agent}**\n\n{text}{unclosed}" if text else ""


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
