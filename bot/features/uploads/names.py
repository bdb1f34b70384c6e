"""Names for files that came from outside."""

import re
import unicodedata
from pathlib import PurePath

NAME_BYTES = 150  # File systems allow 255, and a suffix such as " (2)" may be added.


def safe_name(name: str) -> str:
    """One visible path component that keeps its extension, in any script."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    name = "".join(" " if letter.isspace() else letter for letter in name if letter.isspace() or letter.isprintable())
    path = PurePath(name.strip(" .") or "file")
    suffix = path.suffix[:12]
    return path.stem.encode()[:NAME_BYTES].decode(errors="ignore") + suffix
