"""A PDF's text, its filled form fields, and its tables."""

import io
import re

from ..errors import FileError
from .grid import Doubt, Grid, stack, tidy
from .pdf_tables import Rows, page_tables
from .wording import listed
from .workbooks import ENCRYPTED

MAX_PAGES = 1_000  # The text of a dense page takes some 30 ms, and reading has two minutes.
MAX_TABLE_CHARACTERS = 400_000  # About 150 pages. Looking for tables takes ten times as long as the text.


def read_pdf(data: bytes) -> tuple[str, int, list[Grid], list[str]]:
    """The text, the number of pages, the tables, and warnings."""
    import pdfplumber
    import pypdf

    try:
        reader = pypdf.PdfReader(io.BytesIO(data))
        # Many PDFs are encrypted only against editing, and open with an empty password.
        if reader.is_encrypted and not reader.decrypt(""):
            raise FileError(ENCRYPTED)
        if len(reader.pages) > MAX_PAGES:
            raise FileError(f"The PDF has more than {MAX_PAGES:,} pages. Send the part that matters.")
        pages = [page.extract_text().strip() for page in reader.pages]
    except pypdf.errors.DependencyError:
        raise FileError(ENCRYPTED) from None
    filled = [field for field in (reader.get_fields() or {}).items() if field[1].get("/V") not in (None, "", "/Off")]
    form = [f"{f.get('/TU') or name}: {str(f['/V']).removeprefix('/')}" for name, f in filled if f.get("/FT") != "/Sig"]
    if not (any(pages) or form):
        raise FileError(
            "The PDF holds no text, so it is probably scanned. Run it through text recognition (OCR), "
            "or send its pages as images."
        )
    blank = [number for number, page in enumerate(pages, 1) if not page]
    warnings = [f"No text was found on page {listed(blank)}. Whatever is scanned or drawn there was not read."]
    warnings, room, last_page = warnings * bool(blank), MAX_TABLE_CHARACTERS, -1
    tables: list[Rows] = []
    with pdfplumber.open(io.BytesIO(data)) as document:
        for number, page in enumerate(document.pages[: len(pages)]):
            if (room := room - len(pages[number])) < 0:
                warnings.append(f"From page {number + 1} on, tables were read as text only. Send those pages alone.")
                break
            found, rest = page_tables(page) if pages[number] else ([], "")
            for place, rows in enumerate(found):
                if not place and last_page == number - 1 and tables and _continues(tables[-1], rows):
                    tables[-1] += rows[_shared(tables[-1], rows) :]
                else:
                    tables.append(list(rows))
                rest += "\n".join([f"\n\n[Table {len(tables)}]", *(" | ".join(row) for row in rows)])
            if found:
                pages[number], last_page = rest.strip(), number
            page.close()
    parts = ["\n".join(["[Form fields]", *form])] * bool(form)
    parts += [f"[Page {number}]\n{page}" for number, page in enumerate(pages, 1) if page]
    grids = [_grid(rows, number) for number, rows in enumerate(tables, 1)]
    return _clean("\n\n".join(parts)), len(pages), grids, warnings


def _grid(rows: Rows, number: int) -> Grid:
    """A PDF stores no columns, only where each word stands. Many blank cells show that they were hard to make out."""
    cells = stack([_clean(text) for text in row] for row in rows)
    sparse = 5 * sum(column.null_count for column in cells.columns) > 2 * cells.num_rows * cells.num_columns
    fact = "The table's rows and columns were hard to make out on the page, so cells may be misplaced."
    return Grid(cells, f"Table {number}", doubts=[Doubt("layout", fact, "raw=True shows them.")] * sparse)


def _clean(text: str) -> str:
    return tidy(text.encode(errors="replace").decode())


def _shared(earlier: Rows, rows: Rows) -> int:
    """How many rows of the header are printed again."""
    return next((n for n, pair in enumerate(zip(earlier, rows, strict=False)) if pair[0] != pair[1]), 1)


def _continues(earlier: Rows, rows: Rows) -> bool:
    """Whether a page's first table goes on from the page before: under the same header, or under none."""
    figures = [[bool(re.search(r"\d", text)) for text in row] for row in (earlier[0], earlier[-1], rows[0])]
    headless = figures[0] != figures[2] == figures[1] or sum(figures[2]) > sum(figures[0]) + 1
    return len(rows[0]) == len(earlier[0]) and (rows[0] == earlier[0] or headless)
