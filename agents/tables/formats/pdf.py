"""A PDF's text, its filled form fields, and its tables."""

import io
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import FileError
from ..grid import Doubt, Grid, common_prefix_length, stack, tidy
from ..layout.header import SAMPLE_ROWS, Top
from ..wording import listed
from .pdf_tables import Box, PageTable, Rows, page_tables, text_outside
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
    form = _form(reader.get_fields() or {})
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


def _form(fields: dict[str, Any]) -> list[str]:
    """Each filled field under its tooltip, and under its name too where several fields share the tooltip."""
    tips, lines = Counter(entry.get("/TU") for entry in fields.values()), []
    for name, entry in fields.items():
        if (value := entry.get("/V")) not in (None, "", "/Off", []) and entry.get("/FT") != "/Sig":
            label = name if not (tip := entry.get("/TU")) else tip if tips[tip] == 1 else f"{tip} ({name})"
            shown = (_shown(one, entry) for one in (value if isinstance(value, list) else [value]))
            lines.append(f"{label}: {', '.join(shown)}")
    return lines


def _shown(value: Any, entry: Any) -> str:
    """A button may store the place of its option, and a list a code for it."""
    options = [option.get_object() for option in offered] if isinstance(offered := entry.get("/Opt"), list) else []
    if entry.get("/FT") == "/Btn":
        state = str(value).removeprefix("/")
        return str(next((option for place, option in enumerate(options) if str(place) == state), state))
    return str(next((pair[-1] for pair in options if isinstance(pair, list) and pair[:1] == [value]), value))


@dataclass
class _Table:
    rows: Rows
    headless: list[int] = field(default_factory=list)  # The pages on which it went on without its header.
    top: Top | None = None  # Once further rows cannot change it.

    def start(self) -> Top:
        top = self.top or _top(self.rows)
        self.top = top if len(self.rows) >= SAMPLE_ROWS else None
        return top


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
        texts = {_level(line): " ".join(box["text"] for box in line) for line in lines}
        # A running head stands where it stood on the page before, with another number at one end.
        heads = {(y, re.sub(r"^\d+ | \d+$", "", text)) for y, text in texts.items()}
        running = {y for y, _ in heads & self._heads}
        # A gap may set the repeated header apart from its rows.
        header = self.found[-1].rows[: self.found[-1].start().header.body] if self._last else []
        names = {" ".join(filter(None, row)) for row in header}
        again = {y for y, text in texts.items() if text in names}
        candidates = [table for table in candidates if table.rows or not {*map(_level, table.lines)} <= running | again]
        texts = {y: self._unnumbered(text, page) for y, text in texts.items()}
        titles = [y for y, text in texts.items() if text and text not in self._seen and not _CONTINUED.search(text)]
        titles = [y for y in titles if y not in again]
        tables, printed = list[PageTable](), ""
        for table in candidates:
            follows = not tables and all(y > table.area[1] for y in titles)
            bare = None if any(y < table.area[1] for y in again) else page.page_number
            if follows and self._last and self._extend(rows := table.rows_below(self._last), bare):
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

    def _extend(self, rows: Rows, page: int | None) -> bool:
        """Adds the rows to the last table if they have its header, or none and its kinds of values.

        `page` is None if the header stands apart above them.
        """
        table = self.found[-1]
        if not rows:
            return False
        last = table.start()
        heading = table.rows[: max(last.header.body, 1)]  # A row of data may be repeated by chance.
        if not (repeated := common_prefix_length(heading, rows)):
            top = _top(rows)
            if top.header.rows or not top.has_kinds_of(last) or 2 * top.widths.max() <= last.used.sum():
                return False
            table.headless += [page] if page else []
        table.rows += rows[repeated:]
        return True


def _level(line: list[Box]) -> int:
    return round(float(line[0]["bottom"]))


def _cells(rows: Rows) -> pa.Table:
    return stack([_clean(text) for text in row] for row in rows)


def _top(rows: Rows) -> Top:
    return Top(cells := _cells(rows[:SAMPLE_ROWS]), np.arange(len(cells)))


def _grid(table: _Table, number: int) -> Grid:
    """A PDF stores no columns, only where each word stands. Many blank cells show that they were hard to make out."""
    cells = _cells(table.rows)
    blanks = [column.null_count for column in cells.columns if column.null_count < len(cells)]
    # A wholly empty column is padding. But its lines are no true rules, so fewer blanks elsewhere are enough.
    sparse = sum(blanks) > (0.4 if len(blanks) == cells.num_columns else 0.2) * len(cells) * len(blanks)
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
