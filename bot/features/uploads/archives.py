"""Unpacking a zip, in memory. No path in it is ever used as a path."""

import io
import re
import stat
import struct
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from os.path import commonprefix
from pathlib import PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import chardet

from agents.errors import FileError
from agents.files import NewFile
from bot.features.uploads.names import safe_name
from bot.storage.files import Unread

MAX_MEMBERS = 500  # Every run of code in the thread is given every file.
UNPACKED_FILES = 4  # All members together may be this many times the limit for a file. They are held in memory.
MAX_ENTRIES = 50_000  # Counted before the directory is parsed, so those of nested workbooks count too.
# What Windows writes names in, by its region, and what other systems write without saying so.
NAME_ENCODINGS = ("utf-8", "cp437", "cp850", "cp852", "cp866", "cp874", "cp932", "cp949", "gb18030", "big5", "cp1252")

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # Bits of a member's flags.
_SYSTEM_FILE = re.compile(r"(?:^|/)(?:__MACOSX/|\.(?!\.?/)|~\$|Thumbs\.db$|desktop\.ini$)", re.IGNORECASE)
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype"}  # Office and OpenDocument files are zips with one of these.
_DAMAGE = (BadZipFile, zlib.error, struct.error, EOFError, ValueError, OverflowError, NotImplementedError)
_TOO_MANY = f"it holds more than {MAX_MEMBERS} files. Send those that matter, or join them into fewer."


def unpack(file: NewFile, max_bytes: int) -> list[NewFile | Unread] | None:
    """The members in order of their paths, or None if the file is no archive. `max_bytes` is the limit for one file.

    Raises `FileError` before anything is unpacked if the archive is past a limit.
    """
    if not (archive := _open(file)):
        return None
    paths = dict(zip(archive.infolist(), _paths(archive.infolist()), strict=True))
    members = sorted((member for member, path in paths.items() if _is_content(path)), key=paths.__getitem__)
    if not members:
        raise FileError("it holds no files.")
    if len(members) > MAX_MEMBERS:
        raise FileError(_TOO_MANY)
    if (size := sum(member.file_size for member in members)) > UNPACKED_FILES * max_bytes:
        limit = UNPACKED_FILES * max_bytes / 2**20
        raise FileError(f"it unpacks to {size / 2**20:,.1f} MB; the limit is {limit:g} MB. Send a part of it.")
    names = _names([PurePosixPath(paths[member]) for member in members])
    return [_extract(archive, member, name, max_bytes) for member, name in zip(members, names, strict=True)]


def _open(file: NewFile) -> ZipFile | None:
    if not file.data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return None
    if file.data.count(b"PK\x01\x02") > MAX_ENTRIES:
        raise FileError(_TOO_MANY)
    with suppress(*_DAMAGE):
        archive = ZipFile(io.BytesIO(file.data))
        return archive if _DOCUMENT_PARTS.isdisjoint(archive.namelist()) else None
    if file.name.lower().endswith(".zip"):
        raise FileError("the archive is damaged or incomplete. Zip the files again.")
    return None


def _paths(members: Sequence[ZipInfo]) -> list[str]:
    """`zipfile` reads a name as CP437 unless it is flagged as UTF-8. The names of one archive share an encoding."""
    raw = {
        m: m.orig_filename.encode("cp437") for m in members if not (m.flag_bits & _UTF8_NAME or m.filename.isascii())
    }
    encoding = chardet.detect(b"\n".join(raw.values()), include_encodings=NAME_ENCODINGS)["encoding"] or "cp437"
    return [(raw[m].decode(encoding, "replace") if m in raw else m.filename).replace("\\", "/") for m in members]


def _is_content(path: str) -> bool:
    return not (path.endswith("/") or _SYSTEM_FILE.search(path))


def _names(paths: Sequence[PurePosixPath]) -> list[str]:
    """Folders stay in a name where they tell files of one type apart: `2025/jan.csv` becomes `2025_jan.csv`."""
    folders = defaultdict(list)
    for path in paths:
        folders[path.suffix].append(path.parent.parts)
    shared = {suffix: len(commonprefix(parts)) for suffix, parts in folders.items()}  # noqa: RUF071 (by parts)
    return [safe_name("_".join(part for part in p.parts[shared[p.suffix] :] if part.strip("./"))) for p in paths]


def _extract(archive: ZipFile, member: ZipInfo, name: str, max_bytes: int) -> NewFile | Unread:
    if member.flag_bits & _ENCRYPTED:
        return Unread(name, "it is protected by a password. Zip it again without one.")
    if stat.S_ISLNK(member.external_attr >> 16):
        return Unread(name, "it is a link to a file, not the file.")
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # `zipfile` puts no bound on what the others yield.
        return Unread(name, "it is compressed by an unusual method. Zip it again with the standard one, Deflate.")
    if member.file_size > max_bytes:
        return Unread(name, f"it is larger than the limit of {max_bytes / 2**20:g} MB. Send a part of it.")
    if name.lower().endswith(".zip"):
        return Unread(name, "it is an archive inside an archive. Send it on its own.")
    try:
        with archive.open(member) as stream:
            return NewFile(name, stream.read(member.file_size + 1))  # With a size, no more than that is unpacked.
    except _DAMAGE:
        return Unread(name, "it is damaged. Zip it again.")
