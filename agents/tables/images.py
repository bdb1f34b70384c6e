"""Images, checked and made small enough for a model."""

import io
import re
import warnings

from ..errors import FileError

LONGEST_SIDE = 1_568  # Pixels. Models scale anything larger down themselves.
MAX_PIXELS = 80_000_000  # More than a phone's camera takes; unpacked, 320 MB.
MAX_PNG_BYTES = 1_000_000  # A screenshot stays sharp as PNG. Above this it is a photograph, and JPEG suits it.

SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*", re.DOTALL)


def read_image(data: bytes) -> tuple[str, bytes]:
    """A description, and the picture as an upright PNG or JPEG without its metadata."""
    from PIL import Image, ImageOps

    too_large = FileError(f"The image has more than {MAX_PIXELS // 10**6} million pixels. Send a smaller one.")
    try:
        with warnings.catch_warnings(action="ignore"):
            source = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF"])
    except Image.DecompressionBombError:
        raise too_large from None
    if source.width * source.height > MAX_PIXELS:
        raise too_large
    description = f"{source.format} image, {source.width} × {source.height} pixels"
    if getattr(source, "is_animated", False) and source.format != "MPO":  # A camera's further frames are previews.
        description += "; only its first page or frame is seen"
    source.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
    picture = ImageOps.exif_transpose(source).convert("RGBA")
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    page = Image.new("RGB", picture.size, "white")  # Dark text on a transparent ground would turn black on black.
    page.paste(picture, mask=picture)
    if source.format not in ("JPEG", "MPO"):
        page.save(png := io.BytesIO(), "PNG")
        if png.tell() <= MAX_PNG_BYTES:
            return description, png.getvalue()
    page.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return description, jpeg.getvalue()
