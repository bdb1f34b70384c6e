"""A PDF's text, its filled form fields, and its tables."""

import io
import re
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import FileError
from .grid import Doubt, Grid, stack, tidy
from .header import SAMPLE_ROWS, Top
from .pdf_tables import PageTable, Rows, page_tables, text_outside
from .wording import listed
from .workbooks import ENCRYPTED

MAX_PAGES = 1_000  # The text of a dense page takes some 30 ms, and reading has two minutes.
MAX_TABLE_CHARACTERS = 400_000  # About 150 pages. Looking for tables takes ten times as long as the text.
_CONTINUED = re.compile(r"(?i)\bcont(inued|['’]?d)\W*$")  # Such a line heads no new table.


def read_pdf(data: bytes) -> tuple[str, int, list[Grid], list[str]]:
    """The text, the number of pages, the tables, and warnings."""
    import pypdf

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        # Many PDFs are encrypted only against editing, and open with an empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise FileError(ENCRYPTED)
        if len(reader.pages) > MAX_PAGES:
            raise FileError(f"The PDF has more than {MAX_PAGES:,} pages. Send the part that matters.")
        pages, tables, warnings = _read_pages(data, reader)
    except pypdf.errors.DependencyError:
        raise FileError(ENCRYPTED) from None
    filled = [field for field in (reader.get_fields() or {}).items() if field[1].get("/V") not in (None, "", "/Off")]
    form = [f"{f.get('/TU') or name}: {str(f['/V']).removeprefix('/')}" for name, f in filled if f.get("/FT") != "/Sig"]
    if not (any(pages) or form):
        raise FileError(
            "The PDF holds no text, so it is probably scanned. Run it through text recognition (OCR), "
            "or send its pages as images."
        )
    if blank := [number for number, page in enumerate(pages, 1) if not page]:
        warnings.insert(
            0, f"No text was found on page {listed(blank)}. Whatever is scanned or drawn there was not read."
        )
    parts = ["\n".join(["[Form fields]", *form])] * bool(form)
    parts += [f"[Page {number}]\n{page}" for number, page in enumerate(pages, 1) if page]
    grids = [_grid(table, number) for number, table in enumerate(tables, 1)]
    return _clean("\n\n".join(parts)), len(pages), grids, warnings


@dataclass
class _Table:
    rows: Rows
    headless: list[int] = field(default_factory=list)  # The pages on which it went on without its header.
    top: Top | None = None  # Once further rows cannot change it.


def _read_pages(data: bytes, reader: Any) -> tuple[list[str], list[_Table], list[str]]:
    """Pdfplumber reads the pages with tables, and pypdf the others."""
    import pdfplumber

    pages, room, tables = list[str](), MAX_TABLE_CHARACTERS, _Tables(len(reader.pages))
    with pdfplumber.open(io.BytesIO(data)) as document:
        for page, plain in zip(document.pages, reader.pages, strict=False):
            if room < 0:
                break
            pages.append(tables.add(page) or plain.extract_text().strip())
            room -= len(pages[-1])
            page.close()
    rest = [page.extract_text().strip() for page in reader.pages[len(pages) :]]
    warning = f"From page {len(pages) + 1} on, tables were read as text only. Send those pages alone."
    return pages + rest, tables.found, [warning] * bool(rest)


class _Tables:
    """A page's first table goes on from the page before, unless it has a new title or a new header."""

    def __init__(self, pages: int) -> None:
        self.found: list[_Table] = []
        self._pages = pages
        self._last: PageTable | None = None  # Of the page before, as are its lines below.
        self._seen: set[str] = set()
        self._heads: set[tuple[int, str]] = set()

    def add(self, page: Any) -> str:
        """The page's text with its tables after it. Nothing if it has none."""
        candidates, lines = page_tables(page)
        texts = {round(line[0]["bottom"]): " ".join(box["text"] for box in line) for line in lines}
        # A running head stands where it stood on the page before, with another number at one end.
        heads = {(y, re.sub(r"^\d+ | \d+$", "", text)) for y, text in texts.items()}
        running = {y for y, _ in heads & self._heads}
        candidates = [table for table in candidates if table.rows or round(table.lines[0][0]["bottom"]) not in running]
        texts = {y: self._unnumbered(text, page) for y, text in texts.items()}
        titles = [y for y, text in texts.items() if text and text not in self._seen and not _CONTINUED.search(text)]
        tables, printed = list[PageTable](), ""
        for table in candidates:
            follows = not tables and all(y > table.area[1] for y in titles)
            if follows and self._last and self._extend(rows := table.rows_below(self._last), page.page_number):
                table = replace(table, rows=rows, lines=table.lines if table.rows == rows else self._last.lines)
            elif table.rows:
                self.found.append(_Table(list(table.rows)))
            else:
                continue
            tables.append(table)
            printed += "\n".join([f"\n\n[Table {len(self.found)}]", *(" | ".join(row) for row in table.rows)])
        self._last, self._seen, self._heads = tables[-1] if tables else None, set(texts.values()), heads
        return printed and (text_outside(page, tables) + printed).strip()

    def _unnumbered(self, line: str, page: Any) -> str:
        """Without "Page 2", "2 of 9" or a lone "2", so that a running head is the same on every page."""
        number = page.page_number
        return re.sub(
            rf"(?i)(page )?\b{number}( ?/ ?| \w+ ){self._pages}\b|page \d+|^\W*\d{{1,3}}\W*$", "", line
        ).strip()

    def _extend(self, rows: Rows, page: int) -> bool:
        """Adds the rows to the last table if they have its header, or none and its kinds of values."""
        table = self.found[-1]
        if not rows:
            return False
        last = table.top or _top(table.rows)
        table.top = last if len(table.rows) >= SAMPLE_ROWS else None
        heading = table.rows[: max(last.header().body, 1)]  # A row of data may be repeated by chance.
        if not (repeated := len(list(takewhile(bool, map(eq, heading, rows))))):
            top = _top(rows)
            if top.header().rows or not top.has_kinds_of(last) or 2 * top.widths.max() <= last.used.sum():
                return False
            table.headless.append(page)
        table.rows += rows[repeated:]
        return True


def _cells(rows: Rows) -> pa.Table:
    return stack([_clean(text) for text in row] for row in rows)


def _top(rows: Rows) -> Top:
    return Top(cells := _cells(rows[:SAMPLE_ROWS]), np.arange(len(cells)))


def _grid(table: _Table, number: int) -> Grid:
    """A PDF stores no columns, only where each word stands. Many blank cells show that they were hard to make out."""
    cells = _cells(table.rows)
    sparse = 5 * sum(column.null_count for column in cells.columns) > 2 * cells.num_rows * cells.num_columns
    fact = "The table's rows and columns were hard to make out on the page, so cells may be misplaced."
    doubts = [Doubt("layout", fact, "raw=True shows them.")] * sparse
    fact = f"The rows on page {listed(table.headless)} have no header, and were read as more of the table before them."
    doubts += [
        Doubt(
            "pages",
            fact,
            "If they are not, load a part, as with cells='1:40'; header_row=1 confirms this.",
            "header_row",
        )
    ] * bool(table.headless)
    return Grid(cells, f"Table {number}", doubts=doubts)


def _clean(text: str) -> str:
    return tidy(text.encode(errors="replace").decode())
