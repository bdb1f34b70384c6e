"""The CSV files that we send: which tables become one, and keeping text that looks like a formula as text."""

import csv
import io
import re
from dataclasses import dataclass, replace

from agents.files import NewFile

NUMBER = re.compile(r"[-+−]?[$€£¥]?(?:\d[\d,.]*+|\.\d++)(?:[eE][-+]?\d++)?%?")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")
BOM = "\ufeff"
ESCAPED = "Text that starts with `=`, `+`, `-` or `@` got a `'` in front, so that a spreadsheet does not run it."
# More than this fills the screen, and is better opened in a spreadsheet.
MAX_ROWS = 20
MAX_COLUMNS = 10
PREVIEW_ROWS = 10
PREVIEW_COLUMNS = 6


@dataclass(frozen=True)
class Preview:
    """How much chat shows of a large table."""

    rows: int
    columns: int
    note: str

    @classmethod
    def of(cls, rows: int, columns: int) -> "Preview | None":
        shown = PREVIEW_ROWS if rows > MAX_ROWS else rows, PREVIEW_COLUMNS if columns > MAX_COLUMNS else columns
        counts = zip(shown, (rows, columns), ("rows", "columns"), strict=True)
        extent = " and ".join(f"{some} of {total:,} {what}" for some, total, what in counts if some < total)
        return cls(*shown, f"_The first {extent}. The whole table is attached as CSV._") if extent else None


def cell(text: str) -> str:
    if NUMBER.fullmatch(text):
        return text.replace("−", "-")
    return f"'{text}" if looks_like_formula(text) else text


def looks_like_formula(text: str) -> bool:
    return text.startswith(FORMULA_STARTS) and text != "-" and not NUMBER.fullmatch(text)


def escape_formulas(file: NewFile) -> NewFile:
    """A copy of a CSV or TSV file with formulas escaped. The thread keeps the original, for later code to read."""
    if not file.name.lower().endswith((".csv", ".tsv")):
        return file
    text = file.data.decode(errors="surrogateescape")
    body = text.removeprefix(BOM)
    separator = separator_of(body)
    csv.field_size_limit(max(len(body), csv.field_size_limit()))
    out, changed = io.StringIO(), False
    writer = csv.writer(out, delimiter=separator)
    for row in csv.reader(io.StringIO(body, newline=""), delimiter=separator):
        safe = [cell(value) for value in row]
        changed = changed or safe != row
        writer.writerow(safe)
    rewritten = BOM * (body != text) + out.getvalue()
    return replace(file, data=rewritten.encode(errors="surrogateescape")) if changed else file


def separator_of(text: str) -> str:
    return max(",;\t", key=text.partition("\n")[0].count)


def needs_escaping(file: NewFile) -> bool:
    return escape_formulas(file).data.count(b"'") > file.data.count(b"'")
