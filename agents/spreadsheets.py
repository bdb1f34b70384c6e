"""Keeping text as text in the CSV files that we send: a spreadsheet would run a cell that looks like a formula."""

import csv
import io
import re
from dataclasses import replace

from agents.files import NewFile

NUMBER = re.compile(r"[-+−]?[$€£¥]?(?:\d[\d,.]*+|\.\d++)(?:[eE][-+]?\d++)?%?")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")
BOM = "\ufeff"
ESCAPED = "Text that starts with `=`, `+`, `-` or `@` got a `'` in front, so that a spreadsheet does not run it."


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
