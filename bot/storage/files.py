"""A thread's files. They live in the database, so that every replica and every backup has them."""

import itertools
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

import sqlalchemy as sa

from agents.errors import FileError
from agents.files import NewFile, Report
from bot.storage.database import StorageError, digest
from bot.storage.disk import require_room
from bot.storage.records import FormerPin, Pin
from bot.storage.schema import blobs, files, former_pins, pieces, pins

Origin = Literal["upload", "team", "reply", "result"]
UNREAD = "unread"  # The origin of a row that holds no file, but an `Unread`.
RESULT: Origin = "result"  # The origin of a row that holds a query's result.


@dataclass(frozen=True)
class Stored:
    id: int
    name: str
    origin: Origin
    digest: str
    handle: str | None
    report: Report | None
    home: str | None = None
    former: FormerPin | None = None
    pin: Pin | None = None  # Set if it is the channel's, and no row of this thread. Then `id` is 0.

    @property
    def withheld(self) -> bool:
        """A deleted upload, or a former pin in a scheduled run. Its row lets a run say that it lacks it."""
        return bool(self.former and (self.home or not self.digest))

    @property
    def is_image(self) -> bool:
        return bool(self.report and self.report.kind == "image")

    @property
    def columns(self) -> set[str]:
        """Sheet names count only where there are several, since a lone sheet is read whatever it is called."""
        sheets = self.report.columns if self.report else {}
        return {f"{sheet}: {name}" if len(sheets) > 1 else name for sheet, names in sheets.items() for name in names}

    @property
    def layout(self) -> str:
        """A hash of its columns, if it has any."""
        return digest(json.dumps(sorted(self.columns))) if self.columns else ""

    @property
    def likeness(self) -> set[str]:
        """Hashes of its name and of its columns. A file that can take its place has one of them."""
        name = self.former.pin.name if self.former else self.name
        return {name and digest(json.dumps(name.casefold())), self.layout} - {""}


@dataclass(frozen=True)
class Unread:
    """A member of an archive that was left out. It is remembered, so that a retry still says so."""

    name: str
    problem: str


_FIELDS = [name for name in Stored.__annotations__ if name in files.c]
_ROWS = (
    sa.select(*(files.c[name] for name in _FIELDS), former_pins.c.former)
    .select_from(files.outerjoin(former_pins))
    .where(files.c.thread == sa.bindparam("thread"))
    .order_by(files.c.id)
)
_LISTING = _ROWS.where(files.c.origin != "reply", files.c.origin != UNREAD, files.c.origin != RESULT)
_BY_HANDLE = _ROWS.where(files.c.handle == sa.bindparam("handle"))
_INSERT = files.insert().returning(files.c.id)
_ATTACH = blobs.update().where(blobs.c.attempt.is_not(None)).values(turn=None)
_DATA = (
    sa.select(sa.func.coalesce(pieces.c.data, files.c.data))
    .select_from(files.outerjoin(blobs).outerjoin(pieces))
    .where(files.c.id == sa.bindparam("file"))
    .order_by(pieces.c.start)
)


def listing(db: sa.Connection, thread: str) -> list[Stored]:
    """The latest file of each name, oldest first."""
    latest = {row.name: Stored(**row._mapping) for row in db.execute(_LISTING, {"thread": thread})}
    return sorted(latest.values(), key=lambda file: file.id)


def everything(db: sa.Connection, thread: str) -> list[Stored]:
    return [Stored(**row._mapping) for row in db.execute(_ROWS, {"thread": thread})]


def with_content(db: sa.Connection, thread: str, digest: str) -> Stored | None:
    """The thread's file with this content, even if a later one has its name."""
    row = db.execute(_ROWS.where(files.c.digest == digest).limit(1), {"thread": thread}).first()
    return Stored(**row._mapping) if row else None


def by_handle(db: sa.Connection, thread: str, handle: str) -> tuple[list[Stored], list[Unread]]:
    """All that `add_uploads` stored under this handle."""
    rows = db.execute(_BY_HANDLE, {"thread": thread, "handle": handle}).all()
    unread = [Unread(row.name, row.report.receipt) for row in rows if row.origin == UNREAD]
    return [Stored(**row._mapping) for row in rows if row.origin != UNREAD], unread


def add(
    db: sa.Connection,
    thread: str,
    file: NewFile,
    origin: Origin,
    blob: int | None = None,
    pinned: Sequence[Stored] = (),
) -> Stored:
    """An upload hides no file and no file hides an upload or a pin: the newcomer becomes `name (2).csv`."""
    others = [*pinned, *listing(db, thread)] if origin != "reply" else []
    taken = {other.name.casefold() for other in others if "upload" in (origin, other.origin)}
    return insert(db, thread, file, origin, blob, taken)


def add_uploads(
    db: sa.Connection,
    thread: str,
    handle: str,
    read: Sequence[tuple[NewFile, Report, int | None]],
    unread: Sequence[Unread] = (),
    *,
    over_lent: bool = False,
) -> list[Stored]:
    """As `add`, for an archive's members. With `over_lent`, fresh data hides the copy that a schedule lent."""
    taken = {other.name.casefold() for other in listing(db, thread) if other.digest and not (over_lent and other.home)}
    added = []
    for file, report, blob in read:
        added.append(insert(db, thread, file, "upload", blob, taken, handle, report))
        taken.add(added[-1].name.casefold())
    for member in unread:
        row = {"name": member.name, "origin": UNREAD, "report": Report("document", member.problem, "")}
        db.execute(files.insert(), row | {"thread": thread, "handle": handle, "digest": "", "data": b""})
    return added


def insert(
    db: sa.Connection,
    thread: str,
    file: NewFile,
    origin: Origin,
    blob: int | None,
    taken: Collection[str] = (),
    handle: str | None = None,
    report: Report | None = None,
) -> Stored:
    """`blob` is where `blobs.Writer` has put the data. Without one, the row holds it."""
    name, data = free_name(file.name, taken), b"" if blob else file.data
    require_room(db, len(data))
    row = {"name": name, "origin": origin, "digest": file.digest, "handle": handle, "report": report}
    row |= {"thread": thread, "alt": file.alt}
    added = db.execute(_INSERT, row | {"data": data}).scalar_one()
    if blob and not db.execute(_ATTACH.where(blobs.c.id == blob).values(file=added)).rowcount:
        raise StorageError("I was interrupted while I stored a file. Try again.")
    return Stored(added, name, origin, file.digest, handle, report)


def free_name(wanted: str, taken: Collection[str]) -> str:
    """`taken` holds case-folded names."""
    path = PurePath(wanted)
    names = itertools.chain([wanted], (f"{path.stem} ({n}){path.suffix}" for n in itertools.count(2)))
    return next(name for name in names if name.casefold() not in taken)


def read(db: sa.Connection, thread: str, ids: Sequence[int]) -> list[NewFile]:
    query = sa.select(files.c.id, files.c.name, files.c.alt).where(files.c.thread == thread, files.c.id.in_(ids))
    rows = db.execute(query).all()
    found = {file: NewFile(name, data, alt) for file, name, alt in rows if (data := _data(db, file)) is not None}
    return [found[file] for file in ids if file in found]


def by_digest(db: sa.Connection, thread: str, digest: str) -> bytes | None:
    file = db.scalar(sa.select(files.c.id).filter_by(thread=thread, digest=digest, home=None).limit(1))
    return _data(db, file) if file else None


def _data(db: sa.Connection, file: int) -> bytes | None:
    """In one statement, so that a file which another replica is deleting comes whole or not at all."""
    parts = db.scalars(_DATA, {"file": file}).all()
    return b"".join(parts) if parts else None


def content(db: sa.Connection, thread: str, stored: Stored) -> bytes:
    data = by_digest(db, stored.home or thread, stored.digest)
    if data is None and stored.pin:
        data = db.scalar(sa.select(pins.c.data).filter_by(id=stored.pin.id, digest=stored.digest))
    if data is None:
        raise FileError(f"{stored.name} has been forgotten. Upload it again.")
    return data


def lend_uploads(db: sa.Connection, source: str, target: str) -> None:
    """The data stays with its own thread, and goes when that is forgotten."""
    for file in [] if listing(db, target) else listing(db, source):
        if file.origin == "upload":
            row = {name: getattr(file, name) for name in _FIELDS if name != "id"}
            row |= {"thread": target, "home": file.home or source, "data": b""}
            lent = db.scalar(files.insert().returning(files.c.id), row)
            if file.former:
                db.execute(former_pins.insert(), {"file": lent, "former": file.former})
