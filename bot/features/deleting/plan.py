"""What a thread loses with a message that has been deleted or edited. Nothing here writes."""

import ast
import builtins
import contextlib
import keyword
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from agents.conversation import Conversation, Exchange
from agents.erasure import ERASED, REDACTED, Erasure, codes, fingerprints, is_outdated, restored, taken_out, text_of
from agents.errors import CrewError
from agents.turn import Answer, Remark, Work, successful_runs
from bot.core.messages import Deletion, Incoming
from bot.features.evidence.rerun import RUN_AGAIN
from bot.features.schedules.requests import read_request
from bot.features.schedules.source import nodes
from bot.features.uploads import sources
from bot.markdown import addresses
from bot.storage.erasing import Held
from bot.storage.files import Stored
from bot.storage.records import Pin, Reply, Turn
from bot.turn import TurnContext

TITLE_JOINT = " … "  # Between the questions that a schedule of kept code is named after.
PYTHON_WORDS = frozenset({*keyword.kwlist, *vars(builtins)})


class Plan:
    def __init__(self, context: TurnContext, deletion: Deletion, held: Held) -> None:
        self._context, self._held = context, held
        self.old = old = replace(context.turn.message, id=deletion.message)
        self._own = own = next((turn for turn in held.turns if turn.message.id == old.id), None)
        self.new = new = own.message if own and own.kind != "deleted" else None
        self.asked = own.reply.asked if own and own.reply and own.reply.asked else question_in(old.text)
        others = [turn.message for turn in held.turns if turn is not own and turn.message.is_written]
        remaining = [*others, *filter(None, [new])]
        self.is_gone = bool(self.asked) and not new and all(said.text != self.asked for said in others)

        staying = self._handles(remaining) if held.files else set()
        handles = self._handles([old]) - staying if held.files else set()
        self.uploads = [file for file in held.files if file.handle in handles]
        self._written = {url for said in remaining for url in addresses(said.text)}

        answer = next((turn for turn in held.turns if turn.id == held.answer), None)  # It was ours that was deleted.
        self._since = since = (answer.message if answer else old).sent_at
        self.of_answer = answer is not None
        unique = fingerprints(answer.reply.answer.own_text if answer and answer.reply else _words(old))
        known = set[str]().union(*map(fingerprints, [*map(_words, others), *self._known_anyway(staying)]))
        unique -= known
        known = known.union(*map(fingerprints, self._found_anyway(unique, staying)))
        prints = taken_out(unique - known, _words(new))
        self._known, self._source, self._edited_to = known, deletion.reference, deletion.edited_to
        repeated = taken_out(self._repeated() - known, deletion.edited_to or "")
        said = repeated if addresses(self._source) else set()  # A pin's words count as a description: kept code stays.
        described = fingerprints(text_of([file.report for file in self.uploads])) - known - fingerprints(_words(new))
        self.erasure = Erasure(
            prints=(codes(prints) if answer else prints) | said,
            names={*(file.name for file in self.uploads), *(_names([old]) - _names(remaining))} - {""},
            described=described | (repeated - said),
            reference=deletion.reference if deletion.edited_to is None else "",
            old=old.text,
            new=new.text if new else "",
            turn=own.id if own else None,
            own_prints=set() if answer else unique,
            unanswered={answer.id} if answer else set(),
        )
        self._derived: set[str] = set()  # The names of the files that erased answers made.
        self._suspect: dict[int, str] = {}  # By id, those that redacted work made. A chart cannot be redacted.
        self.redacts_code = False
        self.turns = [self._revised(turn) if turn.message.sent_at >= since else turn for turn in held.turns]

    def _repeated(self) -> set[str]:
        """What answers have from a message or a pin that was deleted elsewhere. Words go with their last source."""
        own, others = set[str](), set[str]()
        for reply in (turn.reply for turn in self._held.turns if turn.reply):
            keys = self._keys(reply)
            for key, prints in reply.answer.repeats.items():
                (own if key in keys else others).update(prints)
        return own - others

    def _keys(self, reply: Reply) -> set[str]:
        """What the answer's records call a message or a pin that was deleted elsewhere."""
        pinned = (pin.name for pin in reply.all_pins if pin.digest == self._source)
        return reply.answer.repeats.keys() & {self._source, *pinned}

    @property
    def links(self) -> set[str]:
        """The addresses that only the message, or an answer that goes with it, had."""
        before, after = (
            {url for turn in turns if turn.reply for url in addresses(text_of(turn.reply.answer))}
            for turns in (self._held.turns, self.turns)
        )
        return {*addresses(self.old.text), self.erasure.reference, *before - after} - self._written

    @property
    def interrupted(self) -> list[Turn]:
        """Turns that wait half-way, with the message in their checkpoints. They begin again, if that is safe."""
        is_deleted = not self.new and self._edited_to is None
        lost = is_deleted or self.erasure.prints or self.erasure.names or self.erasure.reference
        later = (turn for turn in self._held.turns if turn.brief and turn.message.sent_at >= self._since)
        return [turn for turn in later if lost or turn is self._own]

    @property
    def made(self) -> list[int]:
        """What code made, unless an answer that stays accounts for it. A stopped turn leaves no record of its files."""
        if not (self.erasure.dropped or self.erasure.unanswered or self.turns != list(self._held.turns)):
            return []
        interrupted = {turn.id for turn in self.interrupted}
        work = [work for turn in self.turns if turn.reply for work in turn.reply.answer.work]
        ids = {file for each in work for file in each.files}
        ids |= {file for turn in self.turns if turn.reply for file in turn.reply.answer.files}
        results = {query.result for each in work for query in each.queries}
        waiting = any(turn.brief and turn.id not in interrupted for turn in self.turns)  # Its files have no record yet.
        unused = (
            f for f in self._held.files if not f.handle and not f.home and f.id not in ids and f.digest not in results
        )
        surely = {*self._derived, *self._suspect.values()}
        return [file.id for file in unused if file.origin != "upload" and (not waiting or file.name in surely)]

    @property
    def unheard(self) -> list[int]:
        """The remarks that came with a question which is deleted, or must begin again. The next question gets them."""
        undone = [*self.interrupted, *([self._own] if self._own and self._own.attempt and not self.new else [])]
        asked = [turn.message.sent_at for turn in self.turns if turn.kind == "question"]
        notes, found = [turn for turn in self.turns if turn.kind == "note"], []
        for at in (turn.message.sent_at for turn in undone):
            last = max((each for each in asked if each < at), default=0)
            found += [note.id for note in notes if last < note.message.sent_at <= at]
        return found

    def redact_question(self, question: str) -> str:
        """For one that we ask in a person's name."""
        if self.is_gone:
            padded = f"{TITLE_JOINT}{question}{TITLE_JOINT}"
            padded = padded.replace(f"{TITLE_JOINT}{self.asked}{TITLE_JOINT}", f"{TITLE_JOINT}{REDACTED}{TITLE_JOINT}")
            question = padded[len(TITLE_JOINT) : -len(TITLE_JOINT)]
        return self.erasure.typed.redact(question)

    def unsummarised(self, conversation: Conversation) -> list[Exchange] | None:
        """The exchanges that the summary stands for, if it may hold any of what goes."""
        if "summary" not in conversation:
            return None
        live = {exchange["turn"] for exchange in conversation.get("exchanges", [])}
        through = next((t.message.sent_at for t in self.turns if t.id == conversation["through"]), float("inf"))
        folded = [turn for turn in self.turns if turn.message.sent_at <= through and turn.id not in live]
        touched = self.erasure.dropped | self.erasure.unanswered | {self.erasure.turn}
        if not (any(turn.id in touched for turn in folded) or self.erasure.is_in(conversation | {"exchanges": []})):
            return None
        exchanges, remarks = [], []
        for turn in folded:
            name = turn.message.author_name or "someone"
            if turn.kind == "note":
                remarks.append(Remark(name, turn.message.text))
            elif turn.kind in ("question", "retry") and turn.reply and turn.reply.asked:
                exchanges.append(restored(turn.id, remarks, Remark(name, turn.reply.asked), turn.reply.answer))
                remarks = []
        return exchanges

    def _known_anyway(self, staying: set[str]) -> Iterator[str]:
        """What a later answer could have drawn on without the message: notes, the date, earlier work, other uploads."""
        yield from (note.text for note in self._context.snapshot.channel.notes)
        for turn in self._held.turns:
            yield time.strftime("%Y", time.gmtime(turn.message.sent_at))
            if turn.reply and turn.message.sent_at < self._since:
                yield text_of(turn.reply.answer)
            elif turn.reply:  # The links to a channel's messages have most of their words in common.
                used = {*turn.reply.answer.repeats, *(source.url for source in turn.reply.answer.sources)}
                to_message = partial(self._context.platform.linked_threads, self.old.thread.workspace)
                yield from (url for url in used if to_message(url) and url not in self.old.text)
        pinned = (pin for pin in self._context.snapshot.channel.pins if pin.message != self.old.id)
        files: list[Stored | Pin] = [*pinned, *(file for file in self._held.files if file.handle in staying)]
        yield from (text_of([file.name, file.report]) for file in files if file.report)

    def _found_anyway(self, prints: set[str], staying: set[str]) -> Iterator[str]:
        """What later code has from elsewhere: its libraries' names, and its output if it only read data that stays."""
        data = {file.name for file in self._held.files if file.handle in staying}
        data |= {file.name for file in self._context.pinned if file.pin and file.pin.message != self.old.id}
        replies = (turn.reply for turn in self._held.turns if turn.reply and turn.message.sent_at >= self._since)
        for work in successful_runs(work for reply in replies for work in reply.answer.work):
            library = "\n".join(_library_names(work.request))
            yield library
            repeats = prints & fingerprints(work.request) - fingerprints(library)
            if (work.opened or work.queries) and data.issuperset(work.opened) and not (repeats or self.of_answer):
                yield work.output

    def _revised(self, turn: Turn) -> Turn:
        """Called oldest first: what one answer loses, those that build on it lose too."""
        erasure, reply = self.erasure, turn.reply
        first_asked = reply.asked.partition(RUN_AGAIN)[0] if reply else ""
        again = turn.kind in ("retry", "rerun") and self.asked and f"{first_asked}\n".startswith(f"{self.asked}\n")
        repeats = turn is self._own or again
        if repeats and not self.new:
            erasure.dropped.add(turn.id)
        ours = "" if turn.message.is_written or turn.kind not in ("question", "note", "report") else turn.message.text
        if ours and ((ours in (erasure.old, self.asked) and not self._own) or self._is_about_it(turn)):
            erasure.dropped.add(turn.id)
            turn = replace(turn, kind="deleted", message=replace(turn.message, text=""))
        elif ours:
            turn = replace(turn, message=replace(turn.message, text=self.redact_question(ours)))
        if not reply:
            return turn
        asked, answer = reply.asked, reply.answer
        if self.asked and (repeats or f"\n{self.asked}\n" in f"\n{asked}"):  # A reply to a question back has it too.
            asked = asked.replace(self.asked, erasure.new, 1).strip()
        asked = self.redact_question(asked) if ours else erasure.typed.redact(asked)
        if not self._is_made_from_it(turn, reply):
            return replace(turn, reply=replace(self._redacted(reply), asked=asked))
        erasure.unanswered.add(turn.id)
        if self._looked_at_it(reply):  # We hold no words of a picture, or of a pin, but these.
            erasure.described |= fingerprints(answer.own_text) - self._known
        elif any(pin.digest == self._source for pin in reply.pins):
            erasure.described |= codes(fingerprints(answer.own_text)) - self._known
        erasure.code |= {work.request for work in answer.work if work.kind == "code"}
        made = {file for work in answer.work for file in work.files}
        self._derived |= {file.name for file in self._held.files if file.id in made}
        asked = "" if turn.id in erasure.dropped else asked
        return replace(turn, reply=Reply(Answer(ERASED), reply.outcome, asked=asked))

    def _is_about_it(self, turn: Turn) -> bool:
        """For our own note of a result, which names the file that it came from."""
        text = turn.message.text
        return not turn.message.author and (self.erasure.is_named_in(text) or self.erasure.is_cited_in(text))

    def _is_made_from_it(self, turn: Turn, reply: Reply) -> bool:
        """By the turn's records. The words that it shares with the message prove nothing."""
        erasure, answer = self.erasure, reply.answer
        lost = erasure.dropped | erasure.unanswered
        read = [answer.described, [each.ref for each in answer.traces], [(w.request, w.opened) for w in answer.work]]
        return bool(
            lost & {turn.id, *answer.recalled}
            or (lost and turn.kind == "show work")
            or self._derived & {name for work in answer.work for name in work.opened}
            or erasure.is_named_in(answer if turn is self._own else read)
            or erasure.is_cited_in([answer, [pin.digest for pin in reply.pins]])
            or self._looked_at_it(reply)
            or (self._edited_to is not None and is_outdated(answer, self._source, self._edited_to))
        )

    def _looked_at_it(self, reply: Reply) -> bool:
        """As an image, or as a pin that gave no figure."""
        pinned = {pin.name for pin in reply.seen_pins if pin.digest == self._source}
        return bool(self.erasure.names & set(reply.answer.pictures) or pinned & reply.answer.files_seen)

    def _redacted(self, reply: Reply) -> Reply:
        """A button stores exactly what was shown, so it stores nothing once that has changed."""
        erasure, answer = self.erasure, reply.answer
        left = erasure.redact(replace(reply, answer=replace(answer, text="", work=()), offer=None))
        own, work = erasure.redact(answer.own_text), tuple(map(self._redacted_work, answer.work))
        redacted = replace(
            left.answer,
            text=own + erasure.redact(answer.text[len(answer.own_text) :]),
            own_chars=answer.own_chars and len(own),
            work=work,
            repeats=dict(self._still_repeated(reply)),
            files=tuple(file for file in answer.files if file not in self._suspect),
        )
        offer = None if erasure.typed.is_in(reply.offer) else reply.offer
        left = replace(left, seen_pins=tuple(pin for pin in reply.seen_pins if pin.digest != self._source))
        return replace(left, answer=redacted, offer=offer, proposed=reply.proposed * (left.proposed == reply.proposed))

    def _still_repeated(self, reply: Reply) -> Iterator[tuple[str, tuple[str, ...]]]:
        keys, gone = self._keys(reply), self.erasure.prints | self.erasure.described
        for key, prints in reply.answer.repeats.items():
            lost = taken_out(set(prints), self._edited_to or "") if key in keys else set()
            if kept := tuple(each for each in prints if each not in lost and gone.isdisjoint({each, *each.split()})):
                yield key, kept

    def _redacted_work(self, work: Work) -> Work:
        left = replace(self.erasure, described=set()).redact(work)
        if left.request == work.request and not set(self._suspect.values()) & set(work.opened):
            return left
        self.redacts_code |= work.kind == "code"
        self._suspect |= {file.id: file.name for file in self._held.files if file.id in work.files}
        request = self.erasure.redact_code(work.request) if work.kind == "code" else left.request
        return replace(left, request=request, files=(), queries=tuple(replace(q, result="") for q in left.queries))

    def _handles(self, messages: Iterable[Incoming]) -> set[str]:
        return {source.handle for said in messages for source in sources.of_message(self._context, said, asking=True)}


def question_in(text: str) -> str:
    """What a message asks, or has a schedule ask."""
    with contextlib.suppress(CrewError):
        if request := read_request(text):
            return request.question or text
    return text


def _words(message: Incoming | None) -> str:
    rows = (" ".join(row) for file in message.attachments for row in file.cells) if message else ()
    return "\n".join([message.text if message else "", *rows])


def _library_names(code: str) -> Iterator[str]:
    yield from (word for word in re.findall(r"\w+", code) if word in PYTHON_WORDS)
    for node in nodes(code):
        match node:
            case ast.Attribute(attr=name) | ast.alias(name) | ast.ImportFrom(str(name)) | ast.keyword(str(name)):
                yield name


def _names(messages: Sequence[Incoming]) -> set[str]:
    return {file.name for said in messages for file in said.attachments if not file.cells}
