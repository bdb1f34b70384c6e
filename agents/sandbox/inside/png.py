"""Writing a chart as PNG, in a third of the time. Pillow tries five filters on each row, to little gain."""

import struct
import zlib
from collections.abc import Mapping

import numpy

SIGNATURE = b"\x89PNG\r\n\x1a\n"
RGBA = 6
INCHES_IN_METRE = 39.3701


def encode(pixels: memoryview, dpi: float, texts: Mapping[str, str]) -> bytes:
    """`pixels` are rows of RGBA bytes."""
    rows = numpy.asarray(pixels)
    high, wide, _ = rows.shape
    packer = zlib.compressobj(1)
    data = b"".join([packer.compress(b"\0" + row.data) for row in rows]) + packer.flush()
    chunks = [
        b"IHDR" + struct.pack("!IIBB3x", wide, high, 8, RGBA),
        b"pHYs" + struct.pack("!II?", *[round(dpi * INCHES_IN_METRE)] * 2, True),
        *(f"iTXt{key}\0\0\0\0\0{text}".encode(errors="replace") for key, text in texts.items()),
        b"IDAT" + data,
        b"IEND",
    ]
    return SIGNATURE + b"".join((len(each) - 4).to_bytes(4) + each + zlib.crc32(each).to_bytes(4) for each in chunks)
