"""Finds the tables that people paste into a message: tab-separated, CSV or Markdown, in a code fence or not.

A table that is missed stays in the message, where a model can still read it. Prose that is taken for a table is gone
from the question. So doubt goes against a table, and more so for commas than for tabs. A line at a table's
edge that could be a row or prose goes in both.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from unicodedata import category

from bot.markdown.blocks import PIPE, cells

SEPARATORS = "\t;,"  # On a tie, the one that is rarer in cells wins.
TABLE_FENCES = {"csv": ",;\t", "tsv": "\t"}  # With these labels, the person has said that it is a table.
PLAIN_FENCES = ("", "text", "txt", "plain", "plaintext", "md", "markdown")
AGREEMENT = 0.75  # The share of a table's lines that have its number of cells. Titles and short rows have not.
LABEL_WORDS = 4  # A longer heading may be half of a sentence.
CHAT_CELLS = 12  # Fewer cells than this may be a few lines of chat, unless each heading is one word.

# Chat needs no line break after the opening marker, nor before the closing one.
_FENCE = re.compile(r"(?<!`)(`{3,}+)(?:(?P<label>[\w+#.-]*+) *+\r?\n)?(?P<body>.*?)(?:\1|\Z)", re.DOTALL)
_LINE = re.compile(r"^[^\r\n]*", re.MULTILINE)
_RULE = re.compile(r"(?=.*[|+])(?=.*-)[-|+: \t]+")
_BOLD = re.compile(r"\*\*([^*]+)\*\*")
_LEAD_IN = re.compile(r'(?=\S+ \S+ )[^\t,;|"\r\n:?]++[:?] (?![^\r\n]*[:?])')
_NUMBER = re.compile(r"[^\w\s]{0,2} ?\d[\d.,:/T ’'-]*+ ?[^\w\s]{0,2}")
_QUESTION = re.compile(r"\w ?[?？]\s*$")
_LIST_ITEM = re.compile(r"\s*(?:(?:[-*+>]|\d{1,3}[.)]|[a-z][.)])\s|[•◦▪·–\uf0b7])")
_CODE = re.compile(r"=|\(\)|[;{}]\s*$|(?:^|\s)(?://|#) ")
_COMMA_IN_NUMBER = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_AMOUNT_AFTER_WORD = re.compile(r"(?<=[^\s,] )[^\w\s,]?\d{1,3}(?:,\d{3})+(?!\d)")
_POINT_OR_THOUSANDS = re.compile(r"\D*[1-9]\d{0,2}\.\d{3}\D*")


@dataclass(frozen=True)
class PastedTable:
    start: int  # It is `text[start:end]`, with any fence.
    end: int
    rows: list[list[str]]
    separator: str
    repeated: int = 0  # So many of its lines lie outside that span, since they may be prose.


def pasted_tables(text: str) -> list[PastedTable]:
    """In order, and none overlapping."""
    found: list[PastedTable] = []
    done = lead.end() if (lead := _LEAD_IN.match(text)) else 0  # "Add these up: region,sales"
    for fence in _FENCE.finditer(text):
        found += (_after_lead_in(text, table) for table in _tables(text, min(done, fence.start()), fence.start()))
        found += _fenced(fence)
        done = fence.end()
    return found + [_after_lead_in(text, table) for table in _tables(text, done, len(text))]


def with_tables_as(text: str, replacements: Iterable[tuple[PastedTable, str]]) -> str:
    pieces, done = [], 0
    for table, replacement in replacements:
        pieces += [text[done : table.start], replacement]
        done = table.end
    return "".join([*pieces, text[done:]])


def without_tables(text: str) -> str:
    return with_tables_as(text, ((table, "") for table in pasted_tables(text)))


def trimmed(text: str) -> str:
    """Like `strip`, but the tabs at either end of several lines stay, since they may be a table's empty cells."""
    return text.strip(" \xa0\r\n") if "\n" in text.strip() else text.strip()


def as_csv(rows: Sequence[Sequence[str]], separator: str = "\t") -> str:
    """`separator` is what the cells were pasted with.

    Commas take its place unless that would settle how a number is read: `1.234` is a decimal in a comma-separated
    file, thousands beside semicolons, and in doubt elsewhere.
    """
    if separator not in ",;":
        separator = "\t" if any(_POINT_OR_THOUSANDS.fullmatch(cell) for row in rows for cell in row) else ","
    out = io.StringIO()
    csv.writer(out, delimiter=separator).writerows(rows)
    return out.getvalue()


@dataclass(frozen=True)
class _Record:
    start: int
    end: int
    source: str
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)

    @property
    def has_number(self) -> bool:
        return any(map(_is_number, self.cells))

    @property
    def words(self) -> int:
        return len(self.source.split())

    @property
    def changes_case(self) -> bool:
        """Whether it starts with a capital and goes on without, as "Hi, sum this" does and headings seldom do."""
        return self.source[:1].isupper() and self.cells[-1].lstrip()[:1].islower()


def _after_lead_in(text: str, table: PastedTable) -> PastedTable:
    """Cells that are pasted right after a question have it in their first cell. Its words stay in the message.

    Nothing shows where the question ends. A sentence leaves its last word as the heading. A few words may all be the
    heading, so they are in both, unless they look like the other headings.
    """
    (first, *names), *body = table.rows
    if not text.startswith(first, table.start):
        return table
    words = first.split()
    end, heading = table.start + len(first), max((len(name.split()) for name in names), default=0)
    asks = any(mark in first and not any(mark in name for name in names) for mark in "?:")
    # Before the first bar, or in a cell of its own. Other short rows may have lost the tab before an empty last cell.
    if (table.separator == "|" or asks) and all(len(row) == len(names) for row in body):
        return replace(table, start=end, rows=[names, *body])
    if len(words) > max(LABEL_WORDS, 2 * heading, *(2 * len(row[0].split()) for row in body if row)):
        return replace(table, start=text.rindex(words[-1], 0, end), rows=[[words[-1], *names], *body])
    return replace(table, start=end) if asks or len(words) > max(1, heading) else table


def _fenced(fence: re.Match[str]) -> list[PastedTable]:
    """A fence holds one table and nothing else, or it is code. But a shell prints more around its ruled tables."""
    body, label = fence["body"], (fence["label"] or "").lower()
    if label in TABLE_FENCES:
        body = body.strip("\r\n")
        separator = max(TABLE_FENCES[label], key=lambda separator: len(next(_records(body, separator)).cells))
        rows = [record.cells for record in _records(body, separator)]
        return [PastedTable(*fence.span(), rows, separator)] if len(rows) > 1 else []
    text = fence.string
    tables = _tables(text, *fence.span("body")) if label in PLAIN_FENCES else []
    if len(tables) == 1:
        rest = f"{text[fence.start('body') : tables[0].start]}\n{text[tables[0].end : fence.end('body')]}"
        if sum(bool(line.strip("+- \t\r")) for line in rest.split("\n")) <= tables[0].repeated:
            return [replace(tables[0], start=fence.start(), end=fence.end())]
    return [t for t in tables if t.separator == "|" and _RULE.fullmatch(_LINE.findall(text[t.start : t.end])[1])]


def _tables(text: str, start: int, end: int) -> list[PastedTable]:
    """Where readings overlap, the longest wins: a few rows of a table may have commas in the same places."""
    if "\n" not in (part := text[start:end]):
        return []
    readings = [*(_barred(part) if "|" in part else ())]
    readings += [table for separator in SEPARATORS if separator in part for table in _delimited(part, separator)]
    found, taken = [], bytearray(len(part))
    for table in sorted(readings, key=lambda table: table.start - table.end):
        if not any(taken[table.start : table.end]):
            taken[table.start : table.end] = b"x" * (table.end - table.start)
            found.append(replace(table, start=start + table.start, end=start + table.end))
    return sorted(found, key=lambda table: table.start)


def _barred(text: str) -> Iterator[PastedTable]:
    """Markdown tables, and those that database shells print. Without a rule, each line needs a bar at both ends."""
    for barred, group in groupby(_LINE.finditer(text), lambda line: "|" in line[0] or "-+-" in line[0]):
        lines = list(group) if barred else []
        while lines and _RULE.fullmatch(lines[-1][0]) and "|" not in lines[-1][0]:  # A bottom border.
            lines.pop()
        if rule := next((n for n, line in enumerate(lines) if n and _RULE.fullmatch(line[0])), 0):
            lines = lines[rule - 1 :]
        elif not all(line[0].strip()[0] == line[0].strip()[-1] == "|" for line in lines):
            continue
        texts = [line[0].strip() for line in lines]
        rows = _under_rule(*texts) if rule else [cells(line) for line in texts]
        if len(rows) > 1 and len(rows[0]) > (0 if rule else 1):
            yield PastedTable(lines[0].start(), lines[-1].end(), [list(map(_plain, row)) for row in rows], "|")


def _under_rule(header: str, rule: str, *body: str) -> list[list[str]]:
    """A bar that opens a line follows an empty cell, unless the table has a border or the line has a bar to spare."""
    width = len(cells(rule.replace("+", "|")))
    border = rule[0] in "|+" and _mostly(line[0] == "|" for line in (header, rule, *body))
    rows = []
    for line in (header, *body):
        row = [cell.strip() for cell in PIPE.split(line.removeprefix("|") if border else line)]
        if len(row) > width and not row[-1]:
            row.pop()
        rows.append(row[1:] if len(row) > width and not (border or row[0]) else row)
    return rows


def _plain(cell: str) -> str:
    return (bold[1] if (bold := _BOLD.fullmatch(cell)) else cell).replace("\\|", "|")


def _records(text: str, separator: str) -> Iterator[_Record]:
    """Every line, or several where a quoted cell spans them. `csv` neither gives positions nor keeps stray quotes."""
    # A spreadsheet quotes a copied cell only if it holds a line break or a tab. Other quotation marks are its own.
    quoted = r'(?=(?:[^"\t\n]|"")*+[\t\n])' if separator == "\t" else ""
    space = "" if separator == "\t" else " ?"
    field = re.compile(
        rf'(?:{space}"{quoted}((?:[^"]|"")*+)"|((?:[^{separator}\r\n]|\r(?!\n))*+))({separator}|\r?\n|\Z)'
    )
    start, row = 0, []
    for match in field.finditer(text):
        row.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        if match[3] != separator:
            yield _Record(start, match.start(3), text[start : match.start(3)], row)
            start, row = match.end(), []
            if not match[3]:
                return


def _delimited(text: str, separator: str) -> Iterator[PastedTable]:
    for paragraph in _paragraphs(_records(text, separator)):
        spaced = separator != "\t" and _mostly(_is_spaced(r, separator) for r in paragraph if len(r.cells) > 1)
        paragraph = _without_amounts_in_prose(paragraph) if separator == "," else paragraph
        top, bottom = _sure_rows(paragraph, separator, spaced)
        if len(sure := paragraph[top:bottom]) < 2 or not _is_table(sure, separator, spaced):
            continue
        above = _rows_above(paragraph[:top], sure, separator, spaced)
        if spaced and above and not _is_table([above[0], *sure[1:]], separator, spaced):
            continue  # Either line may be the header.
        below = _rows_beside(paragraph[bottom:], sure, separator) if spaced or separator == "\t" else []
        records = [*above, *sure, *below]
        rows = [
            [c.removeprefix(" ") for c in r.cells] if spaced or _is_spaced(r, separator) else r.cells for r in records
        ]
        shown = sure[:-1] if _may_be_prose(sure[-1], sure[:-1], separator) else sure
        yield PastedTable(shown[0].start, shown[-1].end, rows, separator, len(records) - len(shown))


def _paragraphs(records: Iterable[_Record]) -> list[list[_Record]]:
    """A blank line, or a line such as "And for March:", ends a table, unless rows of its width follow the blank."""
    paragraphs: list[list[_Record]] = []
    gap: list[_Record] = []
    for record in records:
        if len(record.cells) == 1 and (gap or record.source.strip()[-1:] in ("", ":", "?")):
            gap.append(record)
            continue
        if not paragraphs or (gap and not _continues(paragraphs[-1], gap, record)):
            paragraphs.append([])
        else:
            paragraphs[-1] += gap
        paragraphs[-1].append(record)
        gap = []
    return paragraphs


def _continues(above: list[_Record], gap: list[_Record], record: _Record) -> bool:
    """A row such as `Travel, TBD` looks like a new header. The file's reader tells them apart, or says it cannot."""
    if any(line.filled for line in gap) or len(record.cells) not in (len(above[0].cells), len(above[-1].cells)):
        return False
    if record.words >= LABEL_WORDS and _AMOUNT_AFTER_WORD.search(record.source):
        return False  # "The budget is 5,000"
    repeats_header = any(line.source.endswith(record.source) for line in above[:3])
    return not repeats_header and (len(above) > 1 or record.has_number)


def _without_amounts_in_prose(paragraph: list[_Record]) -> list[_Record]:
    """Without a first or last line such as "Which are over 1,000", whose comma parts no cells."""

    def is_prose(record: _Record, others: list[_Record], *, is_first: bool) -> bool:
        rest, amounts = _AMOUNT_AFTER_WORD.subn("", record.source)
        longest = max([LABEL_WORDS - 1, *(other.words for other in others)])
        is_price = any(not amount[0].isdigit() for amount in _AMOUNT_AFTER_WORD.findall(record.source))
        wordy = record.words > longest and (is_first or is_price or record.cells[-1].startswith("0"))
        unlike = _asks(record, others) or wordy or not record.has_number
        return bool(amounts) and unlike and "," not in rest.replace(", ", "")

    split = [record for record in paragraph if len(record.cells) > 1]
    if len(split) < 3:
        return paragraph
    first, *inner, last = split
    start = paragraph.index(first) + 1 if is_prose(first, inner, is_first=True) else 0
    return paragraph[start : paragraph.index(last) if is_prose(last, inner, is_first=False) else None]


def _sure_rows(paragraph: list[_Record], separator: str, spaced: bool) -> tuple[int, int]:
    """Where the rows begin and end, without the lines above and below them that may be sentences."""
    split = {n: record for n, record in enumerate(paragraph) if len(record.cells) > 1}
    figures = [n for n, record in split.items() if record.has_number]
    if spaced:  # Only figures tell `Ann, 31` from a sentence, and a header is above the first of them.
        return (figures[0] - 1, figures[-1] + 1) if figures and figures[0] else (0, 0)
    if not (rows := [n for n, record in split.items() if not _is_spaced(record, separator)]):
        return 0, 0
    end, label = rows[-1] + 1, 1 + max(len(split[n].cells[0].split()) for n in rows)
    while end in figures and len(split[end].cells) == len(split[rows[-1]].cells):  # Such as `east, 900`, typed in.
        if len(split[end].cells[0].split()) > label:
            break
        end += 1
    return rows[0], end


def _rows_above(lines: list[_Record], rows: list[_Record], separator: str, spaced: bool) -> list[_Record]:
    """The header may be further up if the first row was taken as the header only for lack of figures."""
    initials = [row.source[:1].isupper() for row in rows]
    is_header = initials[0] not in initials[1:] or not (spaced or rows[0].has_number)  # It is unlike the rows.
    if is_header or separator == "\t":
        return []
    above = _rows_beside(lines[::-1], rows, separator)[::-1]
    is_sentence = above and above[0].changes_case and not rows[0].changes_case
    return above[1:] if is_sentence else above


def _rows_beside(lines: list[_Record], rows: list[_Record], separator: str) -> list[_Record]:
    """The first lines, as far as they may be rows. `Dan, unknown` may, and so may "Thanks, Sam"."""
    width, firsts = len(rows[0].cells), [first for row in rows[1:] if (first := row.cells[0].strip())]
    longest = max(LABEL_WORDS, *(len(cell.split()) for row in rows for cell in row.cells))
    # Where cells are empty, chat may have dropped the tabs after a first cell.
    sparse = any(row.filled < width for row in rows[1:] if row.filled)
    lone = {(len(first.split()), category(first[0])) for first in firsts if sparse}

    def may_be_row(line: _Record) -> bool:
        if not line.filled or line.source.rstrip().endswith((":", "!")) or _asks(line, rows):
            return False
        if separator == "\t":
            return any(line.words <= words and category(line.source[0]) == kind for words, kind in lone)
        return len(line.cells) == width and all(len(cell.split()) <= longest for cell in line.cells)

    return list(takewhile(may_be_row, lines))


def _may_be_prose(last: _Record, rows: list[_Record], separator: str) -> bool:
    """Whether the last row may be a sentence with commas, or have a question typed right after it."""
    lacks_figures = not last.has_number and rows[-1].has_number
    wordy = last.words > max(2, *(row.words for row in rows))
    written = lacks_figures or _is_spaced(last, separator) or _AMOUNT_AFTER_WORD.search(last.source)
    return _asks(last, rows) or bool(separator != "\t" and wordy and written)


def _asks(record: _Record, rows: list[_Record]) -> bool:
    """Whether it ends in a question and the rows do not."""
    return bool(_QUESTION.search(record.source)) and not any(_QUESTION.search(row.source) for row in rows[1:])


def _is_table(records: list[_Record], separator: str, spaced: bool) -> bool:
    records = [record for record in records if record.filled]
    if len(records) < 2 or not _mostly(record.filled > 1 for record in records) or _is_list_or_code(records):
        return False
    if separator == "\t":  # Rows may be ragged, since chat drops the tabs at the end of a line.
        return any(record.cells[0].strip() for record in records)  # Otherwise the tabs are indentation.
    width, agreeing = Counter(len(record.cells) for record in records).most_common(1)[0]
    if agreeing < AGREEMENT * len(records) or (len(records) < 3 and width < 3) or _are_amounts(records, width):
        return False
    header, *body = (record.cells for record in records if len(record.cells) == width)
    words = LABEL_WORDS if len(body) * width >= CHAT_CELLS else 1
    labels = all(len(cell.split()) <= words and not cell.endswith(("?", "!", ":")) for cell in header)
    figures = any(_mostly(_is_number(cell) for cell in column if cell) for column in zip(*body, strict=True))
    if spaced:
        return labels and figures and len(body) > 1 and len(records[0].cells) == width
    # Statements such as `import os,sys` all start alike, where a header starts unlike its rows.
    return figures or (labels and not _mostly(row[0].split()[:1] == header[0].split()[:1] for row in body))


def _is_list_or_code(records: list[_Record]) -> bool:
    def is_code(record: _Record) -> bool:
        unpaired = (sum(map(cell.count, "([{")) != sum(map(cell.count, ")]}")) for cell in record.cells)
        return bool(_CODE.search(record.source)) or any(unpaired)

    if _LIST_ITEM.match(records[0].source) and _mostly(bool(_LIST_ITEM.match(record.source)) for record in records):
        return True
    return is_code(records[0]) and _mostly(map(is_code, records))


def _are_amounts(records: list[_Record], width: int) -> bool:
    """Whether the commas are all inside numbers, as in `Rent 1,200` or `2,5`."""
    return all(
        "," in record.source
        and ("," not in _COMMA_IN_NUMBER.sub("", record.source) or (width == 2 and re.search(r"\d,\d", record.source)))
        for record in records
    )


def _is_spaced(record: _Record, separator: str) -> bool:
    """Whether a space follows each separator, as in a sentence."""
    return separator != "\t" and all(cell.startswith(" ") for cell in record.cells[1:] if cell) and record.filled > 1


def _is_number(cell: str) -> bool:
    """Amounts, percentages, dates and times."""
    return _NUMBER.fullmatch(cell.strip()) is not None


def _mostly(answers: Iterable[bool]) -> bool:
    counts = Counter(answers)
    return counts[True] > counts[False]
