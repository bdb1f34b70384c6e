"""Reading and changing `.env`."""

import os
import re
from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from agents.files import write_atomically
from agents.settings import SettingsError

PATH = Path(".env")
REFERENCE = re.compile(r"\$\{(\w+)\}")
PLAIN = re.compile(r"[\w@%+=:,./-]*", re.ASCII)  # Needs no quotes, which `docker --env-file` would keep.


def read() -> dict[str, str]:
    """`${NAME}` is expanded only where NAME is set, and never in single quotes, so that a password stays whole."""
    values: dict[str, str] = {}
    for entry in _entries():
        if entry.key and entry.value is not None:
            known = {} if entry.original.string.partition("=")[2].lstrip().startswith("'") else os.environ | values
            values[entry.key.upper()] = _expand(entry.value, known)
    return values


def load() -> dict[str, str]:
    """Adds the file to the environment, where libraries such as LangSmith look too.

    What was already set there wins, and is returned.
    """
    outside = {name: value for name, value in os.environ.items() if value.strip()}
    for name, value in read().items():
        if value and name not in outside:
            os.environb[name.encode()] = value.encode(errors="surrogateescape")  # UTF-8, whatever the locale.
    return outside


def write(changes: Mapping[str, str]) -> None:
    """Sets the variables, and unsets those given as empty. An earlier value stays, as a comment.

    The file is replaced whole, with one that only its owner can read.
    """
    current = read()
    pending = {name: value for name, value in changes.items() if value != current.get(name, "")}
    lines, placed = [], set()
    for entry in _entries():
        text, name = entry.original.string, (entry.key or "").upper()
        if name in pending:
            statement = text.lstrip()
            gap, earlier = text.removesuffix(statement), statement.splitlines() if entry.value else []
            text = gap + "".join(f"# {line}\n" for line in earlier)
            if name not in placed:
                text += _assignment(name, pending[name])
                placed.add(name)
        lines.append(text if text.endswith("\n") or not text else text + "\n")
    lines += [_assignment(name, value) for name, value in pending.items() if name not in placed]
    _replace("".join(lines))


def _expand(value: str, known: Mapping[str, str]) -> str:
    return REFERENCE.sub(lambda reference: known.get(reference[1], reference[0]), value)


def _entries() -> list[Binding]:
    try:
        entries = list(parse_stream(StringIO(PATH.read_text(encoding="utf-8-sig"))))
    except (FileNotFoundError, IsADirectoryError):  # A virtual environment is sometimes given this name.
        return []
    except UnicodeDecodeError:
        raise SettingsError(f"{PATH} is not UTF-8. Save it again as UTF-8.") from None
    for entry in entries:
        text = entry.original.string
        if entry.error or "\0" in text or (entry.key and entry.value is None):
            line = entry.original.line + text.removesuffix(text.lstrip()).count("\n")
            raise SettingsError(
                f"{PATH}, line {line}: write it as NAME=value, with any quotes closed, or begin it with #."
            )
    return entries


def _assignment(name: str, value: str) -> str:
    if not PLAIN.fullmatch(value):
        value = "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"
    return f"{name}={value}\n"


def _replace(text: str) -> None:
    target = PATH.resolve()  # A link stays a link.
    try:
        write_atomically(target, text.encode())
    except OSError as error:
        raise SettingsError(f"{target} cannot be written: {error.strerror}. Work in a folder of your own.") from None
