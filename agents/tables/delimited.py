"""Text with separators: CSV, TSV and their relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterator

from .grid import Grid, check_size, stack
from .wording import rows_named

SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma"}  # On a tie, the one rarer in prose wins.
ONE_COLUMN = "\x1f"  # A separator that no text holds.
SAMPLE_LINES = 200  # Enough to outvote the lines above a header.
MAX_CELL_CHARACTERS = 10_000_000  # The csv module's own limit is less than a pasted document.

_LINE = re.compile(r".+\n?|\n")
_COMMA_NUMBER = re.compile(r"[^\w,]*\d[\d. ]*(,\d{3})*,\d+(\.\d+)?([^\w,]*| \w+)")
_MARKDOWN_RULE = re.compile(r"^\|?( *:?-{3,}:? *\|)+( *:?-{3,}:? *)?$", re.MULTILINE)


def read_delimited(text: str) -> Grid:
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    check_size(text.count("\n"), 1)
    lines = _LINE.findall(text)
    if declared := re.match(r'"?sep=(\\t|.)"?[,;\t ]*$', lines[0], re.IGNORECASE):
        separator, lines[0] = declared[1].replace("\\t", "\t"), "\n"
    else:
        separator = _find_separator(lines[:SAMPLE_LINES])
    if separator == "|":
        lines[:SAMPLE_LINES] = [_MARKDOWN_RULE.sub("", line) for line in lines[:SAMPLE_LINES]]
    unclosed: list[int] = []
    cells = stack(_records(lines, separator, unclosed))
    warning = f"A quotation mark in {rows_named(unclosed)} is never closed. It was read as an ordinary character."
    return Grid(cells, separator=separator, warnings=[warning] if unclosed else [])


def looks_delimited(text: str) -> bool:
    """Whether text whose name promises no table is one all the same, like Excel's "Unicode text"."""
    lines = [line for line in _LINE.findall(text[:100_000]) if line.strip()][:SAMPLE_LINES]
    separator = _find_separator(lines)
    rows = list(_records(lines, separator, []))
    width, agreeing = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
    prose = sum(f"{separator} " in line or line.startswith(separator) for line in lines) > len(lines) / 2
    return width > 1 and agreeing >= max(2, 0.8 * len(rows)) and not prose


def _find_separator(lines: list[str]) -> str:
    scores = {separator: _agreement(lines, separator) for separator in SEPARATORS}
    best = max(scores, key=lambda separator: scores[separator])
    return best if scores[best] else ONE_COLUMN


def _agreement(lines: list[str], separator: str) -> float:
    """How many lines the separator splits into the same number of cells; 0 if it seems to be part of the values."""
    if not any(separator in line for line in lines):
        return 0
    rows = [row for row in _records(lines, separator, []) if "".join(row).strip()]
    split = [row for row in rows if len(row) > 1]
    if not split:
        return 0 if rows else 1  # A line of bare separators is no value of a one-column table.
    width, agreeing = Counter(map(len, split)).most_common(1)[0]
    if len(rows[0]) == 1:  # Either a title or the name of the only column.
        numbers = separator == "," and all(_COMMA_NUMBER.fullmatch(",".join(row)) for row in split)
        below = rows[rows.index(split[0]) :]
        phrases = width == 2 and not any(re.match(r"\W*\d", text) for row in split for text in row)
        spaced = any(f"{separator} " in line for line in lines)
        if numbers or len(split) < max(2, 0.6 * len(below)) or (phrases and spaced):
            return 0
    # Of two separators that split as many lines, the true one leaves no line out: `a;b` above `x;1,5`.
    widths = "".join("=" if len(row) == width else " " for row in rows)
    return agreeing + (" " not in widths.strip()) / 2


def _records(lines: list[str], separator: str, unclosed: list[int]) -> Iterator[list[str]]:
    """Each record's cells. A stray quotation mark spoils no line but its own, whose number goes to `unclosed`."""
    done = count = 0
    while done < len(lines):
        start = done
        rest = map(lines.__getitem__, range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for record in reader:
                done, count = start + reader.line_num, count + 1
                yield record
        except csv.Error:
            line, done, count = lines[done], done + 1, count + 1
            if line.count('"') % 2:
                unclosed.append(count)
                yield line.split(separator)
            else:
                yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))
