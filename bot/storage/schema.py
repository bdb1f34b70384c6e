"""The tables as they are today. `migrations/` holds the way here, and a test keeps the two equal."""

from functools import cached_property
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

from agents.files import Report
from agents.turn import Approval, Summary
from bot.core.messages import Deletion, Incoming, Thread
from bot.storage.programs import Program, State
from bot.storage.records import Brief, FormerPin, Note, Pin, Reply

VERSION = "0008"


class Packed(TypeDecorator[Any]):
    """A typed value as JSON text."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.shape)

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else self._adapter.dump_json(value, exclude_defaults=True).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_json(value)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _serial() -> Column[Any]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _of_thread(**options: Any) -> Column[Any]:
    return Column("thread", Text, ForeignKey("threads.key", ondelete="CASCADE"), nullable=False, **options)


def _of_turn(**options: Any) -> Column[Any]:
    return Column("turn", BigInteger, ForeignKey("turns.id", ondelete="CASCADE"), nullable=False, **options)


metadata = MetaData()

threads = Table(
    "threads",
    metadata,
    Column("key", Text, primary_key=True),
    _required("platform", Text),
    _required("place", Packed(Thread)),
    _required("starter", Text),
    _required("adopted", Boolean),  # People were talking here before we were called.
    _required("briefed", Boolean, default=False),  # The team has been asked at least once.
    _required("opened_at", Double),
    _required("active_at", Double, index=True),
    Column("summary", Packed(Summary)),
    Column("checked_at", Double),  # When its messages were last compared with the platform's.
)

turns = Table(
    "turns",
    metadata,
    _serial(),
    _of_thread(),
    _required("message_id", Text, index=True),
    _required("kind", Text),
    _required("state", Text),  # noted | queued, running, waiting | done
    _required("person", Text),
    _required("message", Packed(Incoming)),
    _required("sent_at", Double),
    _required("created_at", Double),
    _required("attempt", Integer, default=0),
    _required("crashes", Integer, default=0),
    Column("stop_reason", Text),
    Column("expires_at", Double),
    Column("brief", Packed(Brief)),
    Column("approvals", Packed(tuple[Approval, ...])),
    Column("reply", Packed(Reply)),
    Column("deletion", Packed(Deletion)),  # What a purge is for.
    Column("redeliver_at", Double, index=True),  # When to try again what could not be sent of its reply.
    UniqueConstraint("thread", "message_id"),
    Index("ix_turns_state", "state", "thread", "sent_at", "id"),
    sqlite_autoincrement=True,  # Buttons carry turn ids, so an id is never used twice.
)

decisions = Table(
    "decisions",
    metadata,
    _of_turn(primary_key=True),
    Column("key", Text, primary_key=True),  # An approval's.
    _required("approved", Boolean),
)

markers = Table(
    "markers",
    metadata,
    _of_turn(primary_key=True),
    Column("key", Text, primary_key=True),  # Of a tool call that must not be made again.
    _required("text", JSON),  # Why not.
)

posts = Table(
    "posts",
    metadata,
    _of_turn(primary_key=True),
    Column("part", Text, primary_key=True),
    _required("message_id", Text, index=True),
    _required("provisional", Boolean, index=True),  # To be removed if it is still so when its turn is over.
)

files = Table(
    "files",
    metadata,
    _serial(),
    _of_thread(index=True),
    _required("name", Text),
    _required("origin", Text),  # upload | team | reply (made for one reply, and dropped once that is sent)
    _required("digest", Text),
    Column("handle", Text),  # An upload's digest of its handle, so that it is fetched once.
    Column("home", Text, index=True),  # For a scheduled run's uploads: the thread that holds their data.
    Column("alt", Text),
    Column("report", Packed(Report)),
    _required("data", LargeBinary),  # Empty if a blob has it. Last, so that SQLite need not pass over it.
    sqlite_autoincrement=True,
)

blobs = Table(
    "blobs",
    metadata,
    _serial(),
    Column("file", BigInteger, ForeignKey("files.id", ondelete="CASCADE"), index=True),  # Once it is whole.
    Column("turn", BigInteger, ForeignKey("turns.id", ondelete="CASCADE"), index=True),  # Until then, its writer.
    Column("attempt", Integer),  # The writer's. None once the blob is being deleted.
    _required("size", BigInteger),
    sqlite_autoincrement=True,
)

pieces = Table(
    "pieces",
    metadata,
    Column("blob", BigInteger, ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True),
    Column("start", BigInteger, primary_key=True),
    _required("data", LargeBinary),
)

links = Table(
    "links",
    metadata,
    _of_thread(primary_key=True),
    Column("digest", Text, primary_key=True, index=True),  # Of the canonical address, which can be too long to index.
    _required("url", Text),
)

calls = Table(
    "calls",
    metadata,
    _serial(),
    _required("turn", BigInteger),
    _required("at", Double),
    _required("model", Text),
    _required("input_tokens", Integer),
    _required("output_tokens", Integer),
    _required("cached_tokens", Integer),
    Column("cost", Double),
    Column("key", Text),  # Its graph task, which runs again if a crash comes before its checkpoint.
    Index("ix_calls_turn_key", "turn", "key", unique=True),
)

spending = Table(
    "spending",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("scope", Text, primary_key=True),  # workspace | channel | person | team
    Column("day", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    _required("calls", Integer),
    _required("tokens", BigInteger),
    _required("cost", Double),
    _required("unpriced", Integer),
)

options = Table(
    "options",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("channel", Text, primary_key=True),  # Empty for the whole workspace.
    Column("name", Text, primary_key=True),
    _required("value", Text),
)

changes = Table(
    "changes",
    metadata,
    _serial(),
    _required("workspace", Text, index=True),
    _required("channel", Text),
    _required("name", Text),
    Column("old", Text),
    Column("new", Text),
    _required("author", Text),
    _required("at", Double),
    _required("undoable", Boolean),
    Column("command", Text),  # The id of the `undo` that made this change.
)

schedules = Table(
    "schedules",
    metadata,
    _serial(),
    _of_thread(index=True),
    _required("workspace", Text),
    _required("channel", Packed(Thread)),
    _required("owner", Text),
    _required("cron", Text),
    _required("zone", Text),
    _required("question", Packed(str)),
    Column("next_run", Double, index=True),  # None while paused.
    _required("through", BigInteger, server_default="0"),
    Column("program", Packed(Program)),
    _required("state", Packed(State), server_default="{}"),
    sqlite_autoincrement=True,
)

runs = Table(
    "runs",
    metadata,
    _of_thread(primary_key=True),  # One that a schedule opened.
    _required("home", Text, index=True),  # The thread in which that schedule was made.
)

notes = Table(
    "notes",
    metadata,
    _serial(),
    _required("workspace", Text),
    _required("channel", Text),  # Empty for the whole workspace.
    _required("note", Packed(Note)),
    Column("removed_by", Text),
    Column("removed_at", Double),
    Index("ix_notes_scope", "workspace", "channel"),
    sqlite_autoincrement=True,  # People and buttons name a note by its id.
)

pins = Table(
    "pins",
    metadata,
    _serial(),
    _required("workspace", Text),
    _required("channel", Text),
    _required("thread", Text, index=True),  # This and the next two repeat fields of `pin`, to be searched by.
    _required("message", Text, index=True),
    _required("digest", Text),
    _required("pin", Packed(Pin)),
    Column("data", LargeBinary),  # None while the thread holds it.
    Index("ix_pins_scope", "workspace", "channel"),
    sqlite_autoincrement=True,
)

former_pins = Table(
    "former_pins",
    metadata,
    Column("file", BigInteger, ForeignKey("files.id", ondelete="CASCADE"), primary_key=True),
    _required("former", Packed(FormerPin)),
)

marks = Table(
    "marks",
    metadata,
    Column("key", Text, primary_key=True),
    _required("value", JSON),
)
