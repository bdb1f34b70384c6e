"""Taking a deleted or edited message out of a conversation, with whatever repeats it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.conversation import MAX_STATE_CHARS, MAX_TEXT_CHARS, Conversation, Exchange, Traced, latest, storable
from agents.text import block
from agents.turn import Answer, Remark

# Shorter words, and shorter runs of words, recur by chance.
LONG_WORD = 8
WORD_WITH_DIGIT = 4
PHRASE_WORDS = 4
ERASED = "(This answer was erased: it was deleted, or drew on something that was.)"
EDITED = "The question was edited after this. What follows is the answer to its earlier wording."

# Fields that hold our own words, such as "answered" and "researcher", or figures of our own making.
_LABELS = frozenset({"agent", "route", "kind", "outcome", "footer", "buttons", "bill"})

_BLOCK = re.compile(r'(?s)<(question|remark|notice)(?: by="([^"]*)")?[^>]*>\n(.*?)\n</\1>')


def fingerprints(text: str) -> set[str]:
    """The words and phrases by which a text is known again when it is repeated."""
    text = _unescaped(text).casefold()
    chunks = [re.findall(r"[^\W_]+", chunk) for chunk in text.split()]
    # Without its punctuation, a code or a number is known in any quoting. Some scripts have no spaces to set it off.
    words = {"".join(run) for parts in chunks for size in range(1, PHRASE_WORDS + 1) for run in _runs(parts, size)}
    words |= set(re.findall(r"[a-z0-9]+", text))
    phrases = _runs([word for parts in chunks for word in parts], PHRASE_WORDS)
    return {*filter(_is_distinctive, words), *map(" ".join, phrases)}


def taken_out(prints: set[str], new: str) -> set[str]:
    """Those that an edited text has lost. A phrase is not lost just because words were added or moved."""
    words = set(re.findall(r"[^\W_]+", new.casefold()))
    return {each for each in prints - fingerprints(new) if not words.issuperset(each.split())}


def text_of(value: Any) -> str:
    """`value` is text, or JSON that holds some."""
    return "\n".join(_strings(value)).replace("\\", "")  # Markdown's escapes.


def _unescaped(text: str) -> str:
    """`block` escapes a closing tag."""
    return text.replace("&lt;", "<")


def _runs(words: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (words[start : start + size] for start in range(len(words) - size + 1))


def masked(text: str) -> str:
    """Without the words that could be a secret."""
    return re.sub(r"\S+", lambda word: "…" if fingerprints(word[0]) else word[0], text)


def _is_distinctive(word: str) -> bool:
    return len(word) >= (WORD_WITH_DIGIT if any(map(str.isdigit, word)) else LONG_WORD)


@dataclass
class Erasure:
    """Nothing records what a model's text was drawn from, so it is found by what it repeats."""

    prints: set[str] = field(default_factory=set)  # Those that nothing else in the thread has.
    names: set[str] = field(default_factory=set)  # Of files, and the addresses by which the message was cited.
    old: str = ""
    new: str = ""  # Empty for a deletion.
    turn: int | None = None  # If the message was a question.
    own_prints: set[str] = field(default_factory=set)  # With those that `new` still has.
    dropped: set[int] = field(default_factory=set)  # Turns that leave the conversation.
    unanswered: set[int] = field(default_factory=set)  # Turns that keep only their question.
    code: set[str] = field(default_factory=set)  # That of both.

    def is_in(self, value: Any) -> bool:
        plain = text_of(value)
        named = any(re.search(rf"(?<![\w-]){re.escape(name)}(?!\w)", plain) for name in self.names if name in plain)
        return named or bool(self.prints and self.prints & fingerprints(plain))


def erase(conversation: Conversation, erasure: Erasure, earlier: Sequence[Exchange] | None) -> Conversation:
    """Given the `earlier` exchanges, they take the place of the summary. The next answer has a new one written."""
    exchanges = conversation.get("exchanges", [])
    kept = [_erased(each, erasure) for each in exchanges if not erasure.dropped & {each["turn"], each.get("retries")}]
    result = conversation | {"exchanges": kept}
    if result.get("code") in erasure.code or erasure.is_in(result.get("code")):
        result["code"] = ""
    if earlier is not None:
        result["origins"] = dict(each for each in result.get("origins", {}).items() if not erasure.is_in(each))
        result["previews"] = dict(each for each in result.get("previews", {}).items() if not erasure.is_in(each))
        result |= {"exchanges": latest([*earlier, *kept], MAX_STATE_CHARS), "figures": []}
        del result["summary"], result["through"]
    return result


def restored(turn: int, remarks: Iterable[Remark], question: Remark, answer: Answer) -> Exchange:
    """A summarised exchange, from what was posted."""
    said = [block("remark", storable(remark.text), by=remark.author) for remark in remarks]
    return {
        "turn": turn,
        "asked": storable("\n".join([*said, _question(question.text, question.author)]), 3 * MAX_TEXT_CHARS),
        "answer": storable(answer.own_text),
        "sources": [[source.url, source.title] for source in answer.sources],
        "figures": [
            Traced(figure=each.figure, kind=each.kind, ref=each.ref, title=each.title, passage="", turn=turn)
            for each in answer.traces
        ],
    }


def _erased(exchange: Exchange, erasure: Erasure) -> Exchange:
    edited = erasure.turn in (exchange["turn"], exchange.get("retries")) and erasure.turn is not None
    result = exchange.copy()
    if exchange["turn"] in erasure.unanswered or erasure.is_in(_without(exchange, ("asked", "files"))):
        result = {"turn": exchange["turn"], "answer": ERASED}
        if "retries" in exchange:
            result["retries"] = exchange["retries"]
    elif edited and "answer" in exchange and erasure.old != erasure.new:
        result["answer"] = f"({EDITED})\n{exchange['answer'].removeprefix(f'({EDITED})').lstrip()}"
    if "files" in exchange:
        result["files"] = [name for name in exchange["files"] if name not in erasure.names]

    def revised(found: re.Match[str]) -> str:
        tag, author, text = found[1], found[2] or "", found[3]
        if tag == "question":
            return _question(erasure.new, author, result.get("files", ())) if edited else found[0]
        if tag == "notice":
            return "" if erasure.is_in(text) else found[0]
        if not (_unescaped(text) == _unescaped(erasure.old) or erasure.own_prints & fingerprints(text)):
            return "" if author == "Threadcrew" and erasure.is_in(text) else found[0]
        return erasure.new and block("remark", storable(erasure.new), by=author)

    result["asked"] = "\n".join(filter(None, map(revised, _BLOCK.finditer(exchange["asked"]))))
    return result


def _question(text: str, author: str, files: Iterable[str] = ()) -> str:
    return block("question", storable(text), by=author, attached=", ".join(files))


def _without(fields: Mapping[str, object], keys: Collection[str]) -> list[object]:
    return [value for key, value in fields.items() if key not in keys]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings(_without(value, _LABELS))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
