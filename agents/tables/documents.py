"""PDF and Word files as text."""

import io
from collections.abc import Iterator
from typing import Any

from ..errors import FileError
from .grid import Grid, stack, tidy
from .wording import listed
from .workbooks import ENCRYPTED

MAX_PAGES = 1_000  # A dense page takes some 30 ms, and a run has a minute.


def read_pdf(data: bytes) -> tuple[str, int, list[str]]:
    """The text, the number of pages, and warnings."""
    import pypdf

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        # Many PDFs are encrypted only against editing, and open with an empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise FileError(ENCRYPTED)
        if len(reader.pages) > MAX_PAGES:
            raise FileError(f"The PDF has more than {MAX_PAGES:,} pages. Send the part that matters.")
        pages = [tidy(page.extract_text()).strip().encode(errors="replace").decode() for page in reader.pages]
    except pypdf.errors.DependencyError:
        raise FileError(ENCRYPTED) from None
    if not any(pages):
        raise FileError(
            "The PDF holds no text, so it is probably scanned. Run it through text recognition (OCR), "
            "or send its pages as images."
        )
    blank = [number for number, page in enumerate(pages, 1) if not page]
    warning = f"No text was found on page {listed(blank)}. Whatever is scanned or drawn there was not read."
    text = "\n\n".join(f"[Page {number}]\n{page}" for number, page in enumerate(pages, 1) if page)
    return text, len(pages), [warning] if blank else []


def read_word(data: bytes) -> tuple[str, list[Grid]]:
    """The text, with each table in its place, and the tables again for `load_table`."""
    import docx

    parts: list[str] = []
    grids: list[Grid] = []
    for block in _children(docx.Document(io.BytesIO(data)).element.body, "p", "tbl"):
        if _tag(block) == "p":
            parts.append(_text(block))
        else:
            rows = [_row(row) for row in _children(block, "tr")]
            grids.append(Grid(stack(rows), f"Table {len(grids) + 1}"))
            parts.append("\n".join([f"[{grids[-1].name}]", *(" | ".join(row) for row in rows)]))
    return "\n\n".join(filter(None, parts)), grids


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _children(element: Any, *tags: str) -> Iterator[Any]:
    """Also those inside content controls and tracked insertions, which python-docx's own lists leave out."""
    for child in element:
        if _tag(child) in tags:
            yield child
        elif _tag(child) not in ("del", "moveFrom", "Fallback", "pPr"):
            yield from _children(child, *tags)


def _text(paragraph: Any) -> str:
    marks = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
    return tidy("".join(marks.get(_tag(run), run.text) or "" for run in _children(paragraph, "t", *marks))).strip()


def _row(row: Any) -> list[str]:
    cells = []
    for entry in _children(row, "tc"):
        cells += [" ".join(filter(None, map(_text, _children(entry, "p")))), *[""] * (entry.grid_span - 1)]
    return cells
