"""Reading what a fork sent back. The code could have written any of it, so all of it is checked."""

import re
import unicodedata
from pathlib import PurePosixPath
from typing import IO, Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, Field, NonNegativeInt, ValidationError

from agents.files import NewFile, Report
from agents.sandbox import limits
from agents.sandbox.channel import ForkStopped

# Room for the longest answer, or for the column names of a very wide workbook.
HEADER_BYTES = 4 * limits.MB
# Leaves room for a suffix and a counter within the 255 bytes that file systems allow.
STEM_BYTES = 150

_without_nul = AfterValidator(lambda text: text.replace("\0", ""))  # Postgres cannot store it.
Note = Annotated[str, Field(max_length=limits.NOTE_CHARS), _without_nul]
Notes = Annotated[tuple[Note, ...], Field(max_length=limits.NOTES)]


class FileHeader(BaseModel):
    name: Annotated[str, Field(max_length=limits.NOTE_CHARS)]
    alt: Annotated[str, Field(max_length=limits.ALT_CHARS), _without_nul] | None = None
    heading: Annotated[str, Field(max_length=limits.ALT_CHARS), _without_nul] = ""
    caveat: Note = ""
    preview: Note = ""


class JobResult(BaseModel):
    error: Annotated[str, Field(max_length=limits.ERROR_CHARS), _without_nul] | None = None
    sizes: Annotated[tuple[NonNegativeInt, ...], Field(max_length=limits.RETURNED_FILES)] = ()


class RunResult(JobResult):
    answer: Annotated[str, Field(max_length=limits.ANSWER_CHARS), _without_nul] | None = None
    alert: Annotated[str, Field(max_length=limits.ANSWER_CHARS), _without_nul] | None = None
    warnings: Notes = ()
    doubts: Notes = ()
    hints: Notes = ()
    opened: tuple[Note, ...] = ()
    links: Annotated[tuple[Note, ...], Field(max_length=limits.LINKS)] = ()
    files: tuple[FileHeader, ...] = ()
    outdated: bool = False


class InspectResult(JobResult):
    report: Report | None = None


class ProbeResult(JobResult):
    breaches: Notes = ()


R = TypeVar("R", bound=JobResult)


def read(file: IO[bytes], result_type: type[R]) -> tuple[R, list[bytes]]:
    """The result and its attachments. Raises ForkStopped if either is malformed or too large."""
    file.seek(0)
    try:
        result = result_type.model_validate_json(file.readline(HEADER_BYTES))
    except ValidationError:
        raise ForkStopped("sent back a result that could not be read") from None
    if sum(result.sizes) > limits.RETURNED_BYTES:
        raise ForkStopped(f"sent back more than {limits.RETURNED_BYTES // limits.MB} MB")
    attachments = [file.read(size) for size in result.sizes]
    if tuple(map(len, attachments)) != result.sizes:
        raise ForkStopped("sent back a result that was cut short")
    return result, attachments


def new_files(result: RunResult, attachments: list[bytes]) -> tuple[NewFile, ...]:
    """The attachments under safe names that differ from each other, even on a case-insensitive file system."""
    files: dict[str, NewFile] = {}
    for attachment, data in zip(result.files, attachments, strict=False):
        stem, suffix = _safe_name(attachment.name)
        name, count = stem + suffix, 1
        while name.casefold() in files:
            count += 1
            name = f"{stem}-{count}{suffix}"
        files[name.casefold()] = NewFile(name, data, **attachment.model_dump(exclude={"name"}))
    return tuple(files.values())


def _safe_name(name: str) -> tuple[str, str]:
    visible = "".join(character for character in name if unicodedata.category(character)[0] != "C")
    path = PurePosixPath(re.sub(r'[/\\:*?"<>|`]', "_", visible).strip(". ") or "file")
    return path.stem.encode()[:STEM_BYTES].decode(errors="ignore"), path.suffix[:16]
