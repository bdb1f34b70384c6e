"""A thread's conversation as plain JSON. It is the same for every team, and holds no tool calls."""

import itertools
import re
from collections.abc import Collection, Sequence
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from agents.figures import find_figures
from agents.text import block, clip, shorten
from agents.turn import Question, Summary

KEPT_EXCHANGES = 3  # Never summarised: follow-ups refer to their exact words.
SUMMARY_DUE_CHARS = 6_000  # Older text than this costs more in every prompt than one summary does.
MAX_STATE_CHARS = 400_000  # Reached only when summaries keep failing. Then the oldest exchanges go.
MAX_TEXT_CHARS = 16_000  # Of one question, answer or piece of code, or of the remarks before a question.
EXCHANGE_OVERHEAD_CHARS = 100  # What an exchange costs beyond its words.
MAX_ATTACHED_CHARS = 500  # Of the names of a question's files. The briefing describes them all.
MAX_ORIGINS = 50  # Of summarised exchanges' files.
NUMBER = r"\d(?:[\d.,'\u00a0\u202f]*\d)?"
NO_ANSWER = "(This has no answer: it was stopped, failed, or is to be answered afresh.)"

# A text draws on the company's data: a database or the channel, or else a file or a tool that was given.
Confidential = Literal["internal", "given"]


class Traced(TypedDict):
    """The fields of a `Trace`, with the turn in which its evidence was seen."""

    figure: str
    kind: str
    ref: str
    title: str
    passage: str
    turn: int
    loose: NotRequired[bool]
    rests_on: NotRequired[list[str]]  # The unverified figures that the code behind it used.


class Origin(TypedDict):
    """What goes with a file of retrieved data, to any answer whose code opens it."""

    sources: dict[str, str]  # Titles by address.
    caveats: list[str]
    unverified: list[str]


class Exchange(TypedDict, total=False):
    turn: int
    asked: str  # The question and the remarks before it, as a model sees them.
    files: list[str]  # The uploads that came with it.
    answer: str
    findings: str  # What the steps found and the answer does not hold.
    caveats: list[str]
    sources: list[list[str]]  # Address and title.
    figures: list[Traced]  # They are evidence for later turns.
    origins: dict[str, Origin]  # Of the files that it made, by name.
    previews: dict[str, str]  # The columns of the tables among them.
    links: list[str]  # Addresses in the answer that a file or a tool gave.
    looked_up: bool
    agent: str  # Who worked last.
    route: list[str]  # All who worked, or else who replied.
    code: str  # The last that worked. Only the latest exchanges keep theirs.
    databases: list[str]  # Those whose schemas were shown, if code was run.
    confidential: Confidential
    choices: list[str]  # Set if `answer` is a question back.
    retries: int  # The turn whose question it asks again.


class Conversation(TypedDict, total=False):
    summary: str
    through: int  # The last turn that `summary` covers.
    exchanges: list[Exchange]
    code: str  # The last that worked before that of the exchanges.
    databases: list[str]  # Of that code.
    figures: list[Traced]  # Those that the summary holds.
    origins: dict[str, Origin]  # Of the summarised exchanges.
    previews: dict[str, str]  # Likewise.
    looked_up: bool  # A tool has run in the thread.
    confidential: Confidential  # Of the summary.


def revise(conversation: Conversation, change: Conversation) -> Conversation:
    """Apply a change. An exchange replaces that of the same turn, so running a turn again adds nothing."""
    revised = conversation.copy()
    exchanges = {exchange["turn"]: exchange.copy() for exchange in conversation.get("exchanges", ())}
    for exchange in list(exchanges.values())[:-KEPT_EXCHANGES]:
        if "code" in exchange:
            revised["code"] = exchange.pop("code")
            if "databases" in exchange or "databases" in revised:
                revised["databases"] = exchange.get("databases", [])
    if "through" in change and change["through"] != conversation.get("through"):
        turns, through = list(exchanges), change["through"]
        # Turn numbers are not always in order, so a summary covers exchanges by position.
        folded = [exchanges.pop(turn) for turn in turns[: turns.index(through) + 1]] if through in turns else []
        if folded or through > conversation.get("through", -1):
            revised |= _folded(conversation, folded, change["summary"]) | {"through": through}
    exchanges |= {exchange["turn"]: exchange for exchange in change.get("exchanges", ())}
    revised["exchanges"] = latest(list(exchanges.values()), MAX_STATE_CHARS)
    return revised


def _folded(conversation: Conversation, exchanges: Sequence[Exchange], summary: str) -> Conversation:
    """What must outlive the exchanges. A model wrote the summary, so its figures keep the evidence that they had."""
    figures, origins = list(conversation.get("figures", [])), dict(conversation.get("origins", {}))
    for exchange in exchanges:
        figures += exchange.get("figures", [])
        origins |= exchange.get("origins", {})
        for figure in find_figures(people_wrote(exchange)):
            figures.append(
                Traced(figure=figure.text, kind="person", ref="", title="", passage="", turn=exchange["turn"])
            )
    digits = set(map(_digits, re.findall(NUMBER, summary)))
    kept = {(each["figure"], each["ref"]): each for each in figures if _digits(each["figure"]) in digits}
    looked_up = has_looked_up(conversation | {"exchanges": list(exchanges)})
    origins = dict(list(origins.items())[-MAX_ORIGINS:])
    previews = dict(list(file_previews(conversation | {"exchanges": list(exchanges)}).items())[-MAX_ORIGINS:])
    kinds = {kind for each in (conversation, *exchanges) if (kind := each.get("confidential"))}
    folded: Conversation = {"confidential": "internal" if "internal" in kinds else "given"} if kinds else {}
    return folded | {
        "summary": summary,
        "figures": list(kept.values()),
        "origins": origins,
        "previews": previews,
        "looked_up": looked_up,
    }


def file_previews(conversation: Conversation) -> dict[str, str]:
    """The columns of the tables that the team wrote to files, by name."""
    held = [conversation.get("previews", {}), *(each.get("previews", {}) for each in conversation.get("exchanges", ()))]
    return {name: preview for previews in held for name, preview in previews.items()}


def _digits(figure: str) -> str:
    return re.sub(r"\D", "", figure)


def has_looked_up(conversation: Conversation) -> bool:
    holders: list[Any] = [conversation, *conversation.get("exchanges", [])]
    return any(holder.get(key) for holder in holders for key in ("looked_up", "sources", "code"))


def people_wrote(exchange: Exchange) -> str:
    return re.sub(r"(?s)<notice>.*?</notice>", "", exchange["asked"])


def summarised(summary: Summary | None) -> Conversation:
    return {"summary": summary.text, "through": summary.through} if summary else {}


def asked(question: Question, limit: int) -> str:
    """The question, after what was said in the thread since the last one."""
    remarks: list[str] = []
    room = min(limit, MAX_TEXT_CHARS)
    for index, remark in reversed(list(enumerate(question.remarks))):
        # The first is often the message that the whole thread is about.
        if room > 0 or index == 0:
            text = clip(remark.text, max(room // 2, limit // 8))
            remarks.append(block("notice", text) if remark.notice else block("remark", text, by=remark.author))
            room -= len(remarks[-1])
    attached = shorten(", ".join(card.name for card in question.files if card.new), MAX_ATTACHED_CHARS)
    text = block("question", clip(question.text, limit), by=question.author, attached=attached)
    return "\n".join([*reversed(remarks), text])


def is_cut(question: Question, limit: int) -> bool:
    """Whether `asked` leaves out any of what people wrote."""
    shown = asked(question, limit).replace("&lt;", "<")
    return any(text.replace("&lt;", "<") not in shown for text in (question.text, *(r.text for r in question.remarks)))


def opened(question: Question) -> Exchange:
    exchange: Exchange = {"turn": question.turn, "asked": storable(asked(question, MAX_TEXT_CHARS), 3 * MAX_TEXT_CHARS)}
    if uploads := [card.name for card in question.files if card.new]:
        exchange["files"] = uploads
    if question.retries is not None:
        exchange["retries"] = question.retries
    return exchange


def storable(text: str, limit: int = MAX_TEXT_CHARS) -> str:
    """Bounded, and without the halves of emoji that the checkpoint's serializer refuses."""
    return clip(text, limit).encode(errors="replace").decode()


def before(conversation: Conversation, question: Question) -> Conversation:
    """The conversation as it stood when the question was asked. A retry is not shown its earlier answers."""
    exchanges: list[Exchange] = []
    for exchange in itertools.takewhile(lambda each: each["turn"] != question.turn, conversation.get("exchanges", [])):
        if question.retries == exchange.get("retries", exchange["turn"]):
            exchange = {"turn": exchange["turn"], "asked": exchange["asked"], "files": exchange.get("files", [])}
        exchanges.append(exchange)
    return conversation | {"exchanges": exchanges}


def granted(conversation: Conversation, databases: Collection[str]) -> Conversation:
    """Without the code, findings and passages that may draw on any other database. What was posted stays."""
    shown = conversation | {"exchanges": [exchange.copy() for exchange in conversation.get("exchanges", [])]}
    if not set(shown.get("databases", ())) <= set(databases):
        shown["code"] = ""
    for exchange in shown["exchanges"]:
        if not set(exchange.get("databases", ())) <= set(databases):
            exchange.pop("findings", None)
            exchange["figures"] = [traced | {"passage": ""} for traced in exchange.get("figures", [])]
            if "code" in exchange:
                exchange["code"] = ""
    return shown


def last_code(conversation: Conversation) -> str:
    codes = [exchange["code"] for exchange in conversation.get("exchanges", []) if "code" in exchange]
    return codes[-1] if codes else conversation.get("code", "")


def size(exchange: Exchange) -> int:
    texts = exchange["asked"], exchange.get("answer", ""), exchange.get("findings", "")
    return EXCHANGE_OVERHEAD_CHARS + sum(map(len, texts))


def latest(exchanges: Sequence[Exchange], room: int) -> list[Exchange]:
    """The newest exchanges that fit, and always the last."""
    start = len(exchanges)
    while start and ((room := room - size(exchanges[start - 1])) >= 0 or start == len(exchanges)):
        start -= 1
    return list(exchanges[start:])


def foldable(conversation: Conversation) -> list[Exchange]:
    return conversation.get("exchanges", [])[:-KEPT_EXCHANGES]


def needs_summary(conversation: Conversation) -> bool:
    return sum(map(size, foldable(conversation))) > SUMMARY_DUE_CHARS


def transcribe(exchange: Exchange, limit: int = MAX_TEXT_CHARS) -> str:
    parts = [clip(exchange["asked"], limit)]
    if "findings" in exchange:
        parts.append(block("findings", clip(exchange["findings"], limit)))
    return "\n".join([*parts, block("answer", clip(exchange.get("answer", NO_ANSWER), limit))])
