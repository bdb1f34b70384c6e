"""The seam between a team and whoever runs it: what goes in, what the team may ask for, what comes out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, Protocol

from agents.channel import ChannelHistory
from agents.files import LocalFile, NewFile, Report

SEARCH_SERVICE = "(search)"


@dataclass(frozen=True)
class Remark:
    """Something said in the thread that was not addressed to the team."""

    author: str
    text: str
    notice: bool = False  # The bot itself says it, so it is no evidence.


@dataclass(frozen=True)
class Summary:
    """Stands in for the thread's exchanges up to and including turn `through`."""

    text: str
    through: int


@dataclass(frozen=True)
class Note:
    """A standing rule or definition that a person wrote or confirmed."""

    number: int
    text: str
    author: str
    everywhere: bool = False  # It is the workspace's, and the channel's own win over it.

    @property
    def label(self) -> str:
        """The `ref` of a figure that is traced to it."""
        return f"{self.author}, in note {self.number}"


@dataclass(frozen=True)
class Proposal:
    """A note, or with `cron` a schedule, that the team suggests. Only a person can store it."""

    text: str
    replaces: int = 0  # A note's or a schedule's number.
    cron: str = ""
    times_only: bool = False  # The schedule that it replaces keeps its analysis.


@dataclass(frozen=True)
class FileCard:
    name: str
    report: Report | None  # None for a file that the team made.
    new: bool = False  # It came with this question.
    pinned: date | None = None  # For a file of the channel's: when it was uploaded.


@dataclass(frozen=True)
class Question:
    turn: int  # Unique. Larger for later turns, as a rule, but not always: messages can arrive late.
    thread: str  # The conversation is checkpointed under this id.
    workspace: str  # Searches are shared within it and never across.
    person: str  # Opaque; waiting for the sandbox is fair between persons.
    author: str  # A display name.
    text: str
    today: date
    remarks: tuple[Remark, ...] = ()  # Since the last question.
    files: tuple[FileCard, ...] = ()
    summary: Summary | None = None
    retries: int | None = None  # The turn whose question this asks again.
    model: str | None = None  # Replaces the default model; an agent's own choice still wins.
    aside: bool = False  # A follow-up that does not address the team, and may want no reply.
    may_ask_back: bool = True  # False for the reply to a question back, and where nobody waits to be asked.
    in_channel: bool = False  # It was asked in a chat service, whose channel can be read.
    notes: tuple[Note, ...] | None = None  # None where none can be stored, so that none is proposed.
    zone: str = ""  # The time zone of `today`, and of the code's clock.
    may_schedule: bool = False
    has_schedule: bool = False  # One was made in this thread, or posted it.


@dataclass(frozen=True)
class Source:
    url: str
    title: str = ""


@dataclass(frozen=True)
class Grant:
    """The databases that a turn may query."""

    names: tuple[str, ...] = ()
    refusal: str = ""  # Why there are none, if some are declared. It names none.


@dataclass(frozen=True)
class Query:
    """One call of `sql()`, as evidence."""

    database: str
    sql: str
    output: str  # The first rows, or the error.
    rows: int | None = None  # None if it failed.
    result: str = ""  # The key under which the host keeps all the rows, if it does.


@dataclass(frozen=True)
class Work:
    """One tool call, as evidence."""

    agent: str
    kind: Literal["search", "page", "file", "code", "tool"]
    request: str  # The queries (one a line), the address, the file's name, the code, or the tool and its arguments.
    output: str = ""  # What code or a tool gave back, shortened. Empty for searches and pages.
    sources: tuple[Source, ...] = ()
    files: tuple[int, ...] = ()  # Ids of the files that it made.
    ok: bool = True
    queries: tuple[Query, ...] = ()  # Those that the code made.
    opened: tuple[str, ...] = ()  # The names of the files that it read.


def successful_runs(work: Iterable[Work]) -> list[Work]:
    return [each for each in work if each.kind == "code" and each.ok]


@dataclass(frozen=True)
class Trace:
    """A figure of the answer, and where it stands in the evidence."""

    figure: str
    kind: str  # page, file, code, tool, person or picture
    ref: str  # The page's address, the file's or the tool's name, the code's digest, or who wrote it.
    title: str = ""
    passage: str = ""
    loose: bool = False  # The match may be chance, so it does not count as traced.


@dataclass(frozen=True)
class Answer:
    text: str  # Markdown, never empty, with caveats. Its links are not yet checked.
    route: tuple[str, ...] = ()  # The agents that worked, in order.
    sources: tuple[Source, ...] = ()  # To list under the answer: those that were cited, or hold one of its figures.
    files: tuple[int, ...] = ()  # Ids of the files to deliver: no charts of failed or superseded attempts.
    work: tuple[Work, ...] = ()
    partial: bool = False  # A cap or a failure ended the run; `text` gives the reason.
    needs_summary: bool = False  # The thread has grown long enough for `Crew.summarise`.
    warnings: tuple[str, ...] = ()  # What `load_table` assumed. `text` lacks those that the turn's receipt gave.
    own_chars: int | None = None  # The length of `own_text`; None if it is all of `text`.
    traces: tuple[Trace, ...] = ()
    unverified: tuple[str, ...] = ()  # The figures that are marked in `text`.
    looked_up: bool = True  # False if no tool has run in the thread, so that there was nothing to check against.
    links: tuple[str, ...] = ()  # Addresses in `text` that a file or a tool gave.
    choices: tuple[str, ...] | None = None  # Set if `text` is a question back, whether or not it offers any.
    silent: bool = False  # The message wanted no reply, so `text` is not to be sent.
    proposals: tuple[Proposal, ...] = ()
    described: tuple[str, ...] = ()  # The files whose description or picture gave a figure in this turn.
    recalled: tuple[int, ...] = ()  # The earlier turns in which code or a file gave one of its figures.
    pictures: tuple[str, ...] = ()  # The images that a model had in view.
    # By a pin's name or a channel message's address, the fingerprints that it has from there and from nowhere else.
    repeats: dict[str, tuple[str, ...]] = field(default_factory=dict)
    findings: str = ""  # What its code worked from, unless `text` holds all of it. Its links are not checked.

    @property
    def own_text(self) -> str:
        """What the last step said, without the findings, notes and sources that code put under it."""
        return self.text[: self.own_chars]

    @property
    def files_read(self) -> set[str]:
        return {*self.described, *(name for work in self.work if work.ok for name in work.opened)}

    @property
    def files_seen(self) -> set[str]:
        """All that it or its evidence may hold something of. Code can print rows and then fail."""
        return {*self.described, *self.pictures, *(name for work in self.work for name in work.opened)}


@dataclass(frozen=True)
class Approval:
    """A tool call that waits for a person."""

    key: str  # The id of the graph's interrupt.
    agent: str
    tool: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Usage:
    """One model call. A search is one too, with the model `SEARCH_SERVICE` and no tokens."""

    model: str
    input_tokens: int
    output_tokens: int
    cached_tokens: int = 0
    cost: float | None = None  # US dollars; None when the price is unknown.


class Host(Protocol):
    """What a turn may ask of whoever runs it: budgets, and storage that outlives a checkpoint."""

    @property
    def max_file_bytes(self) -> int: ...

    @property
    def spent(self) -> tuple[int, int]:
        """The model calls and tokens that the turn has been charged for so far."""

    @property
    def markers(self) -> Mapping[str, str]:
        """Why a tool call must not be made again, by its key. They last until the turn ends."""

    async def mark(self, key: str, text: str) -> None:
        """Durably add a marker."""

    async def reserve(self, tokens: int) -> None:
        """Set tokens aside before a model call. Raises `LimitReached` when a budget is spent."""

    async def settle(self, reserved: int, usage: Usage | None, key: str | None) -> None:
        """Replace a reservation with what was used (None: nothing). A `key` that was charged is not charged again."""

    async def keep_links(self, urls: Sequence[str], *, hashed: bool = False) -> None:
        """Remember addresses that were really retrieved. One that is `hashed` is known only as it was written."""

    async def known_link(self, url: str) -> str | None:
        """The address as a person wrote it or a search returned it, or None if neither did."""

    async def read_channel(self, days: float, query: str) -> ChannelHistory:
        """Read on in the asking channel, first where `query` points, and return all so far. May raise `CrewError`."""

    async def open_files(self) -> Sequence[LocalFile]:
        """The thread's files as they are now, the latest of each name."""

    async def take_in(self, files: Sequence[NewFile]) -> Sequence[FileCard]:
        """Store what a tool fetched like an upload, with a receipt. Raises `FileError` if none is readable."""

    async def keep_files(self, files: Sequence[NewFile]) -> Mapping[int, str]:
        """Store files with the thread; returns their names by id. A file that would hide an upload is renamed."""

    async def grant(self, *, fresh: bool = True) -> Grant:
        """The databases that may be queried now. Unless `fresh`, what is slow to check may be a few seconds old."""

    async def keep_result(self, data: bytes) -> str:
        """Store a query's rows with the thread, for its export. Returns their key, or nothing if none are kept."""
