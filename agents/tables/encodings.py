"""Bytes in any encoding as tidy UTF-8, which is what Arrow reads."""

import codecs
import re
from collections.abc import Sequence

import chardet
import numpy as np

from .grid import tidy

SAMPLE_BYTES = 200_000  # Enough to tell an encoding by.
FIRST_CELLS = 5  # They show the language. More ASCII than that drowns out a few other letters.
# Added to the detector's confidence in Windows-1252, the commonest by far. Signs such as £ and µ belong to no language,
# so they score below this in any encoding, and a word or two of another language scores above it.
WESTERN_PRIOR = 0.015
# The candidates if every byte beyond ASCII stands alone, as in no other script. "µg" is also a Korean syllable.
LATIN = ("cp1252", "cp1250", "cp1254", "cp1257", "iso8859-2")


def as_utf8(data: bytes, encodings: Sequence[str]) -> tuple[bytes, str, bool] | None:
    """The text with plain line ends, its encoding's name, and whether all of it was valid. None if it is no text."""
    wide = b"\0" in data[:100] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    data = data if wide else data.rstrip(b"\0\x1a")  # Padding, and the DOS end-of-file mark.
    codes = np.frombuffer(data, np.uint8)
    foreign = np.flatnonzero(codes > 127)
    lone = not wide and len(foreign) > 0 and not (np.diff(foreign[:SAMPLE_BYTES]) == 1).any()
    guesses = chardet.detect_all(
        data[:SAMPLE_BYTES] if wide or not len(foreign) else _sample(data, int(foreign[0])),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.ALL if encodings else chardet.EncodingEra.MODERN_WEB,
        include_encodings=encodings or (LATIN if lone else None),
        exclude_encodings=None if encodings else ["shift_jis_2004"],  # It ties with CP932, which Windows writes.
        compat_names=False,
        no_match_encoding=None,
        prefer_superset=True,
    )
    encoding = max(guesses, key=lambda g: g["confidence"] + WESTERN_PRIOR * (g["encoding"] == "cp1252"))["encoding"]
    if encoding is None:
        return None
    name = re.sub(r"^CP(?=125|874)", "Windows-", encoding.upper().removesuffix("-SIG"))
    name = name if len(foreign) or wide or "2022" in name else "UTF-8"
    data = data.removeprefix("\ufeff".encode())
    # Most files are tidy UTF-8 already, as their few letters beyond ASCII show.
    text = "a" + codes[foreign].tobytes().decode(errors="replace") if name == "UTF-8" else "\ufffd"
    if "\ufffd" in text or tidy(text) != text or b"\0" in data:
        text = tidy(data.decode(encoding, "replace")).lstrip("\ufeff")
        data = text.encode()
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data, name, "\ufffd" not in text


def _sample(data: bytes, first_foreign: int) -> bytes:
    """The first cells, and then each different one that is not ASCII, however late they begin."""
    start = max(0, first_foreign - 1_000)
    end = data.find(b"\n", start + SAMPLE_BYTES)  # Not inside a character.
    cells = re.split(rb"[\r\n,;\t]", data[start : end if end > 0 else None], maxsplit=SAMPLE_BYTES)
    telling = [*cells[:FIRST_CELLS], *(cell for cell in cells if not cell.isascii())]
    return b" ".join(dict.fromkeys(telling)) + b" "
