"""Whether a message is for us, and storing it if so. One transaction, so it is idempotent across replicas."""

import time
from dataclasses import dataclass, replace

import sqlalchemy as sa

from bot.core.messages import Incoming
from bot.core.options import Options
from bot.features import choices
from bot.features.uploads import MAX_QUESTION_CHARS
from bot.markdown.pasted import without_tables
from bot.settings import Settings
from bot.storage import deletions, options, threads, turns
from bot.storage.database import lock
from bot.storage.records import Kind, Reply, Turn

MAX_OPEN_IN_THREAD = 20
MAX_OPEN_PER_PERSON = 100  # Half of what may run at once, so one person's flood leaves room for the rest.
REFUSAL_SECONDS = 600  # Sending one can take minutes in a flooded channel.


@dataclass(frozen=True)
class Admitted:
    turn: Turn
    behind: int = 0
    refusal: str | None = None
    stopped: int | None = None  # The turn that a `stop` ends.


def admit(
    db: sa.Connection,
    settings: Settings,
    message: Incoming,
    word: Kind | None,
    too_old: str | None = None,
    limited: bool = True,
) -> Admitted | None:
    """None for a duplicate, for a message that is stored only as context, and for one that is ignored.

    A message that is `too_old` gets those words for its reply. One that is not `limited` passes a full queue.
    """
    key = message.thread.key
    lock(db, key)
    known = threads.find(db, key)
    addressed = message.mentions_bot or message.direct
    if not addressed and (not known or message.sent_at < known.opened_at):
        return None
    if known and turns.seen(db, message) and not _receive_again(db, message):
        return None
    if deletions.is_erased(db, message):
        return None
    if not known:
        threads.add(db, message)
    elif message.sent_at < known.opened_at:
        threads.backdate(db, message)
    elif not (addressed or word or _follows_up(db, settings, message, known) or _replies(db, message)):
        turns.add(db, "note", message, "noted")
        return None
    if too_old:
        turn = turns.add(db, word or "question", message)
        turns.update(db, turn, stop_reason=too_old)
        return Admitted(replace(turn, stop_reason=too_old))
    running = turns.current(db, key, message.sent_at) if word == "stop" else None
    if running and turns.request_stop(db, key, running.id):
        return Admitted(turns.add(db, "stop", message, "done"), stopped=running.id)
    in_thread, by_person, ahead = turns.load(db, message) if limited else (0, 0, 0)
    if refusal := _refusal(message, in_thread, by_person):
        # The inbox sends it at once, ahead of the queue. If a crash comes first, it is redelivered like any reply.
        turn, reply = turns.add(db, word or "question", message, "done"), Reply.plain(refusal, "refused")
        turns.update(db, turn, reply=reply, attempt=1, redeliver_at=time.time() + REFUSAL_SECONDS)
        return Admitted(turn, ahead, refusal)
    return Admitted(turns.add(db, word or "question", message), ahead)


def _receive_again(db: sa.Connection, message: Incoming) -> bool:
    """True if it is to be taken as new: a mention that we had only read as its thread's history."""
    turn = turns.by_message(db, message) if message.attachments or message.mentions_bot else None
    if not turn or turn.kind == "deleted":
        return False
    if turn.kind == "note" and turn.message.mentions_bot:
        turns.remove(db, turn)
        return True
    # A message can come first without its files. If its turn has begun by now, they are there for `retry`.
    if len(turn.message.attachments) < len(message.attachments) and turn.message.edited_at <= message.edited_at:
        turns.update(db, turn, message=message)
    return False


def _follows_up(db: sa.Connection, settings: Settings, message: Incoming, known: threads.Known) -> bool:
    thread = message.thread
    policy = Options(settings, *options.in_force(db, thread.workspace, thread.channel))["followups"]
    if policy == "mention" or message.mentions_others or not (message.text.strip() or message.attachments):
        return False
    if message.author != known.starter:
        ours = known.briefed and not known.adopted
        if policy == "starter" or not (ours or turns.has_asked(db, thread.key, message.author)):
            return False
    # Once another person has addressed a colleague, messages need a mention again.
    return turns.talkers(db, thread.key) <= {message.author}


def _replies(db: sa.Connection, message: Incoming) -> bool:
    """Whoever was asked back needs no mention for the reply, whatever the policy."""
    if message.mentions_others or not message.text.strip():
        return False
    return choices.open_question(db, message.thread.key, message.author) is not None


def _refusal(message: Incoming, in_thread: int, by_person: int) -> str | None:
    if len(message.text) > MAX_QUESTION_CHARS and len(without_tables(message.text)) > MAX_QUESTION_CHARS:
        return f"That message is over my limit of {MAX_QUESTION_CHARS:,} characters. Attach the text as a file."
    if in_thread >= MAX_OPEN_IN_THREAD:
        return f"This thread's queue is full: the limit is {MAX_OPEN_IN_THREAD}. Send that again once I have caught up."
    if by_person >= MAX_OPEN_PER_PERSON and message.thread.platform != "terminal":  # Killed runs stay open there.
        return f"Your queue is full: the limit is {MAX_OPEN_PER_PERSON}. Send that again once I have caught up."
    return None
