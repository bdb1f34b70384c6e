"""Taking a deleted or edited message out of a conversation.

An answer goes whole only where a record shows that it was made from the message. Elsewhere, the words that repeat the
message are redacted. They may have recurred by chance, so nothing else is taken with them.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Self, TypeVar

from agents.conversation import MAX_STATE_CHARS, MAX_TEXT_CHARS, Conversation, Exchange, Traced, latest, storable
from agents.figures import Evidence, Index, find_figures
from agents.text import block
from agents.turn import Answer, Remark

T = TypeVar("T")

# Shorter words, and shorter runs of words, recur by chance.
LONG_WORD = 8
WORD_WITH_DIGIT = 4
PHRASE_WORDS = 4
ERASED = "(This answer was erased: it was deleted, or drew on something that was.)"
EDITED = "The question was edited after this. What follows is the answer to its earlier wording."
REDACTED = "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}deleted\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"
# Goes before redacted code, which might otherwise run and give a wrong result.
DISABLED = 'raise RuntimeError("Words of a deleted message were taken out of this code.")\n'

# Fields that hold our own words, such as "answered" and "researcher", keys, or what is the channel's.
_LABELS = frozenset(
    {"agent", "route", "kind", "outcome", "footer", "bill", "action", "style"}
    | {"result", "database", "databases", "notes", "pins", "seen_pins"}
)
# Fields whose entries begin with an address, a name or a figure, and are of no use without it.
_LISTS = frozenset({"sources", "links", "figures", "traces", "origins", "previews", "pictures"})

_WORD = re.compile(r"&lt;|([^\W_]+)")  # `block` escapes a closing tag.
_BLOCK = re.compile(r'(?s)<(question|remark|notice)(?: by="([^"]*)")?[^>]*>\n(.*?)\n</\1>')


def fingerprints(text: str) -> set[str]:
    """The words and phrases by which a text is known again when it is repeated."""
    return {found for found, _, _ in _located(text)}


def _located(text: str) -> Iterator[tuple[str, int, int]]:
    """Each fingerprint, with its start and its end."""
    words = [(word[1].casefold(), *word.span()) for word in _WORD.finditer(text) if word[1]]
    for first, (_, start, end) in enumerate(words):
        run, joined = words[first : first + PHRASE_WORDS], ""
        for word, at, until in run:  # Without its punctuation, a code or a number is known in any quoting.
            if joined and any(map(str.isspace, text[end:at])):
                break
            joined, end = joined + word, until
            if _is_distinctive(joined):
                yield joined, start, end
        if len(run) == PHRASE_WORDS:
            yield " ".join(word for word, _, _ in run), start, run[-1][2]
    for code in re.finditer(r"[a-zA-Z0-9]+", text):  # Some scripts have no spaces to set it off.
        if _is_distinctive(code[0]):
            yield code[0].lower(), *code.span()


def taken_out(prints: set[str], new: str) -> set[str]:
    """Those that an edited text has lost. A phrase is not lost just because words were added or moved."""
    words = set(re.findall(r"[^\W_]+", new.casefold()))
    return {each for each in prints - fingerprints(new) if not words.issuperset(each.split())}


def is_outdated(answer: Answer, reference: str, new: str) -> bool:
    """Whether the answer has a figure from a message that no longer holds it."""
    now = Index([Evidence("page", reference, new)])
    return any(not now.find(f) for trace in answer.traces if trace.ref == reference for f in find_figures(trace.figure))


def codes(prints: Iterable[str]) -> set[str]:
    """Those with a digit. A model words every answer on a subject alike, so only these tell one answer from another."""
    return {each for each in prints if " " not in each and any(map(str.isdigit, each))}


def repeated(text: str, sources: Mapping[str, str], others: Iterable[str]) -> dict[str, list[str]]:
    """By source, the fingerprints that the text shares with it and that the other texts lack."""
    said = {each: _letters(each) for each in fingerprints(text)}
    shared = {}
    for key, source in sources.items():
        letters = _letters(source)  # Much quicker to search than its fingerprints are to make.
        if any(each in letters for each in said.values()):
            shared[key] = said.keys() & fingerprints(source)
    known = "\n".join(map(_letters, others)) if shared else ""
    return {key: own for key, prints in shared.items() if (own := sorted(p for p in prints if said[p] not in known))}


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def text_of(value: Any) -> str:
    """`value` is text, or JSON or a dataclass that holds some."""
    return "\n".join(_strings(value))


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<")


def masked(text: str) -> str:
    """Without the words that could be a secret."""
    return re.sub(r"\S+", lambda word: "…" if fingerprints(word[0]) else word[0], text)


def _is_distinctive(word: str) -> bool:
    return len(word) >= (WORD_WITH_DIGIT if any(map(str.isdigit, word)) else LONG_WORD)


@dataclass
class Erasure:
    prints: set[str] = field(default_factory=set)  # Those that nothing else in the thread has.
    names: set[str] = field(default_factory=set)  # Of its files.
    described: set[str] = field(default_factory=set)  # The prints of their descriptions, which every prompt had.
    reference: str = ""  # What an answer that used the message cites it by.
    old: str = ""
    new: str = ""  # Empty for a deletion.
    turn: int | None = None  # If the message was a question.
    own_prints: set[str] = field(default_factory=set)  # With those that `new` still has.
    dropped: set[int] = field(default_factory=set)  # Turns that leave the conversation.
    unanswered: set[int] = field(default_factory=set)  # Turns that keep only their question.
    code: set[str] = field(default_factory=set)  # That of both.

    @property
    def typed(self) -> Self:
        """Without its files, for questions and code. Code that read one goes whole, or says that it lacks it."""
        return replace(self, names=set(), described=set(), reference="")

    def is_cited_in(self, value: Any) -> bool:
        return any(_mentions([self.reference], text_of(value)))

    def is_named_in(self, value: Any) -> bool:
        return any(_mentions(self.names, text_of(value)))

    def is_in(self, value: Any) -> bool:
        return bool(self.redact(value) != value)

    def redact(self, value: T) -> T:
        """`value` is as for `text_of`."""
        left: T = self._redact(value, "")
        return left

    def redact_code(self, code: str) -> str:
        left = self.typed.redact(code)
        return code if left == code else DISABLED + left.removeprefix(DISABLED)

    def _redact(self, value: Any, name: str) -> Any:
        if name in _LABELS:
            return value
        if isinstance(value, str):
            return self._redact_text(value)
        if isinstance(value, list | tuple):
            kept = (item for item in value if not (name in _LISTS and self.is_in(next(_strings(item), ""))))
            return type(value)(map(self.redact, kept))
        if isinstance(value, dict) and name in _LISTS:
            return {key: self.redact(item) for key, item in value.items() if not self.is_in(key)}
        if isinstance(value, dict):
            return {key: self._redact(item, key) for key, item in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **self._redact(vars(value), ""))
        return value

    def _redact_text(self, text: str) -> str:
        spans = list(_mentions([*self.names, self.reference], text))
        if self.prints or self.described:
            spans += [(at, end) for found, at, end in _located(text) if found in self.prints or found in self.described]
        parts, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                parts += [text[done:start], REDACTED]
            done = max(done, end)
        return "".join([*parts, text[done:]])


def _mentions(names: Iterable[str], text: str) -> Iterator[tuple[int, int]]:
    for name in filter(None, names):
        spelled = r"\\?".join(map(re.escape, name))  # With Markdown's escapes.
        yield from (found.span() for found in re.finditer(rf"(?<![\w-]){spelled}(?!\w)", text))


def erase(conversation: Conversation, erasure: Erasure, earlier: Sequence[Exchange] | None) -> Conversation:
    """Given the `earlier` exchanges, they take the place of the summary. The next answer has a new one written."""
    exchanges = conversation.get("exchanges", [])
    kept = [_erased(each, erasure) for each in exchanges if not erasure.dropped & {each["turn"], each.get("retries")}]
    result = conversation | {"exchanges": kept}
    if code := result.get("code"):
        result["code"] = "" if code in erasure.code else erasure.typed.redact(code)
    if earlier is not None:
        files: Conversation = {"origins": result.get("origins", {}), "previews": result.get("previews", {})}
        result |= erasure.redact(files) | {"exchanges": latest([*earlier, *kept], MAX_STATE_CHARS), "figures": []}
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
    result = erasure.redact(exchange)
    if exchange["turn"] in erasure.unanswered or erasure.is_cited_in(exchange | {"asked": "", "files": []}):
        result = {"turn": exchange["turn"], "answer": ERASED}
        if "retries" in exchange:
            result["retries"] = exchange["retries"]
    else:
        if "code" in exchange:
            result["code"] = erasure.typed.redact(exchange["code"])
        if edited and "answer" in exchange and erasure.old != erasure.new:
            result["answer"] = f"({EDITED})\n{erasure.redact(exchange['answer'].removeprefix(f'({EDITED})').lstrip())}"
    if "files" in exchange:
        result["files"] = [name for name in exchange["files"] if name not in {*erasure.names, erasure.reference}]

    def revised(found: re.Match[str]) -> str:
        tag, author, text = found[1], found[2] or "", found[3]
        is_old = _unescaped(text) == _unescaped(erasure.old)
        if tag == "question" and edited:
            return _question(erasure.new, author, result.get("files", ()))
        if tag == "question" and result.get("files") != exchange.get("files"):
            return _question(erasure.typed.redact(_unescaped(text)), author, result["files"])
        if tag == "notice" or author == "Threadcrew":
            if erasure.is_named_in(text) or erasure.is_cited_in(text):
                return ""
        elif tag == "remark" and (is_old or erasure.own_prints & fingerprints(text)):
            return erasure.new and block("remark", storable(erasure.new), by=author)
        return f"{found.string[found.start() : found.start(3)]}{erasure.typed.redact(text)}\n</{tag}>"

    result["asked"] = "\n".join(filter(None, map(revised, _BLOCK.finditer(exchange["asked"]))))
    return result


def _question(text: str, author: str, files: Iterable[str] = ()) -> str:
    return block("question", storable(text), by=author, attached=", ".join(files))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif is_dataclass(value):
        yield from _strings(vars(value))
    elif isinstance(value, dict):
        yield from _strings([item for name, item in value.items() if name not in _LABELS])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings(item)
