"""A PDF's text, its filled form fields, and its tables, whether ruled or merely aligned."""

import io
import re
from collections.abc import Iterator
from statistics import median
from typing import Any

from ..errors import FileError
from .grid import Grid, stack, tidy
from .wording import listed
from .workbooks import ENCRYPTED

MAX_PAGES = 1_000  # The text of a dense page takes some 30 ms, and reading has two minutes.
MAX_TABLE_CHARACTERS = 400_000  # About 150 pages. Looking for tables takes ten times as long as the text.
COLUMN_GAP = 0.75  # Of the letters' height. A space is narrower, even in a typewriter's font.
ROW_GAP = 3  # Lines further apart than this many heights are not rows of one table.
PROSE_WORDS = 4  # Columns that all have more words than this in a line are text set in columns.

Rows = list[list[str]]
Box = dict[str, Any]  # As pdfplumber gives a word: "text", "x0", "x1", "top" and "bottom".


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
            found, rest = _tables(page) if pages[number] else ([], "")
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
    grids = [
        Grid(stack([_clean(text) for text in row] for row in rows), f"Table {n}") for n, rows in enumerate(tables, 1)
    ]
    return _clean("\n\n".join(parts)), len(pages), grids, warnings


def _clean(text: str) -> str:
    return tidy(text.encode(errors="replace").decode())


def _shared(earlier: Rows, rows: Rows) -> int:
    """How many rows of the header are printed again."""
    return next((n for n, pair in enumerate(zip(earlier, rows, strict=False)) if pair[0] != pair[1]), 1)


def _continues(earlier: Rows, rows: Rows) -> bool:
    """Whether a page's first table goes on from the page before: under the same header, or under none."""
    figures = [[bool(re.search(r"\d", text)) for text in row] for row in (earlier[0], earlier[-1], rows[0])]
    return len(rows[0]) == len(earlier[0]) and (
        rows[0] == earlier[0] or figures[0] != figures[2] == figures[1] or (sum(figures[2]) > sum(figures[0]) + 1)
    )


def _tables(page: Any) -> tuple[list[Rows], str]:
    """The page's tables from top to bottom, and the text outside them."""
    found: list[tuple[tuple[float, ...], Rows]] = []

    def outside(box: Box) -> bool:
        x, y = (box["x0"] + box["x1"]) / 2, (box["top"] + box["bottom"]) / 2
        return not any(left <= x <= right and top <= y <= bottom for (left, top, right, bottom), _ in found)

    for table in page.find_tables():
        cells = [[text or "" for text in row] for row in table.extract()]
        # Where rules are drawn only around groups of rows or of columns, a cell holds several figures.
        crowded = sum(bool(re.fullmatch(r"[\W\d]*\d\W*(\n|[.,]\d+ +)\W*\d[\W\d]*", t)) for row in cells for t in row)
        if sum(sum(map(bool, row)) > 1 for row in cells) > 1 and 10 * crowded <= len(cells):
            found.append((table.bbox, [[" ".join(text.split()) for text in row] for row in cells if any(row)]))
    for lines in list(_runs(_lines([word for word in page.extract_words() if word["upright"] and outside(word)]))):
        if rows := _aligned(lines):
            found.append(((0, lines[0][0]["top"], page.bbox[2], lines[-1][0]["bottom"]), rows))
    rest = page.filter(outside).extract_text(use_text_flow=True) if found else ""
    return [rows for _, rows in sorted(found)], rest


def _lines(words: list[Box]) -> Iterator[list[Box]]:
    """Each line's phrases: words with only a space between them. A currency's sign stays with its amount."""
    from pdfplumber.utils.clustering import cluster_objects

    words = [word | {"text": text} for word in words if (text := re.sub(r"\.{4,}", "", word["text"]))]
    for line in cluster_objects(words, "bottom", 3):
        phrases: list[Box] = []
        for word in sorted(line, key=lambda word: word["x0"]):
            last = phrases[-1] if phrases else None
            if last and (word["x0"] - last["x1"] < COLUMN_GAP * word["height"] or last["text"] in "$€£¥"):
                last |= {"text": f"{last['text']} {word['text']}", "x1": word["x1"]}
            else:
                phrases.append(dict(word))
        yield phrases


def _runs(lines: Iterator[list[Box]]) -> Iterator[list[list[Box]]]:
    """Lines of several phrases that follow each other, with any short headings or wrapped cells between them."""
    run: list[list[Box]] = []
    waiting: list[list[Box]] = []
    for line in lines:
        above = (waiting or run or [line])[-1][0]
        across = len(line) == 1 and run and line[0]["x0"] < run[-1][0]["x1"] and line[0]["x1"] > run[-1][-1]["x0"]
        if across or len(waiting) > 2 or line[0]["top"] - above["top"] > ROW_GAP * above["height"]:
            yield run
            run, waiting = [], []
        if len(line) > 1:
            run, waiting = [*run, *waiting, line], []
        elif run:
            waiting.append(line)
    yield run


def _aligned(lines: list[list[Box]]) -> Rows:
    """Each phrase in the column that it stands in, so that a blank cell stays blank. Nothing if this is no table."""
    columns: list[list[float]] = []
    for phrase in (phrase for line in sorted(lines, key=len)[::-1] for phrase in line):
        if not (under := [column for column in columns if _overlap(column, phrase) > 0]):
            columns.append([phrase["x0"], phrase["x1"]])
        elif len(under) == 1:  # A heading over several columns does not join them.
            under[0][:] = min(under[0][0], phrase["x0"]), max(under[0][1], phrase["x1"])
    columns.sort()
    cells = [[""] * len(lines) for _ in columns]
    for row, line in enumerate(lines):
        for phrase in line:
            place = next(place for place, column in enumerate(columns) if _overlap(column, phrase) >= 0)
            cells[place][row] = f"{cells[place][row]} {phrase['text']}".strip()
    # A name that is aligned left can miss its figures, which are aligned right.
    for place in range(len(cells) - 1, 0, -1):
        left, right = cells[place - 1 : place + 1]
        if bool(left[0]) != bool(right[0]) and not any((left if left[0] else right)[1:]) and (place > 1 or left[0]):
            cells[place - 1 : place + 1] = [[a or b for a, b in zip(left, right, strict=True)]]
    brief = [texts for texts in cells if any(texts) and median(len(t.split()) for t in texts if t) <= PROSE_WORDS]
    figures = any(re.fullmatch(r"\W*\d[\W\d]*", text) for texts in cells[1:] for text in texts[1:])
    enough = sum(len(line) > 1 for line in lines) >= (2 if figures and len(cells) > 2 else 3)
    table = enough and len(cells) > 1 and (len(brief) > 1 or (brief and figures))
    return [list(row) for row in zip(*cells, strict=True)] if table else []


def _overlap(column: list[float], phrase: Box) -> float:
    return float(min(column[1], phrase["x1"]) - max(column[0], phrase["x0"]))
