"""Bytes in any encoding as tidy UTF-8, which is what Arrow reads."""

import re
from collections.abc import Sequence

import chardet
import numpy as np

from .grid import tidy

SAMPLE_BYTES = 200_000  # Enough to tell an encoding by.


def as_utf8(data: bytes, encodings: Sequence[str]) -> tuple[bytes, str, bool] | None:
    """The text with plain line ends, its encoding's name, and whether all of it was valid. None if it is no text."""
    wide = b"\0" in data[:100]
    data = data if wide else data.rstrip(b"\0\x1a")  # Padding, and the DOS end-of-file mark.
    codes = np.frombuffer(data, np.uint8)
    foreign = np.flatnonzero(codes > 127)
    start = 0 if wide or not len(foreign) or foreign[0] < 1_000 else foreign[0]  # The first such letter may come late.
    encoding = chardet.detect(
        data[start : start + SAMPLE_BYTES + 4],
        encoding_era=chardet.EncodingEra.ALL if encodings else chardet.EncodingEra.MODERN_WEB,
        include_encodings=encodings or None,
        max_bytes=SAMPLE_BYTES,
        compat_names=False,
        no_match_encoding=None,
        prefer_superset=True,
    )["encoding"]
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
