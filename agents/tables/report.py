"""What the person and the model are told about a file. None of it names the file, which may be renamed."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..files import Report
from .formats import Content
from .parsed import Sheet
from .tables import Choices, Table
from .wording import counted, listed, quoted, short

PROFILE_CHARACTERS = 6_000  # About 1,500 tokens, which every later question about the file pays for.
DOCUMENT_CHARACTERS = 2_000  # Enough to tell what a document is; a worker can read the rest.
DETAILED_SHEETS = 6  # Sheets with different columns that share the profile; the others are only named.
CATEGORIES = 20  # A column with no more distinct values than this has them all listed.
SAMPLE_ROWS = 3
SAMPLE_COLUMNS = 25
MAX_WARNINGS = 8


def report(content: Content, sheets: Sequence[Sheet]) -> Report:
    if content.image:
        return Report("image", content.description, content.description)
    if content.text is not None:
        tables = f", {counted(len(sheets), 'table')}" if sheets else ""
        receipt = f"{content.description}, {counted(len(content.text.split()), 'word')}{tables}"
        how = " load_table reads its tables, with sheet='Table 1' and so on." if sheets else ""
        extent = "It begins" if len(content.text) > DOCUMENT_CHARACTERS else "Its whole text"
        profile = f"{receipt}.{how} {extent}:\n{content.text[:DOCUMENT_CHARACTERS]}"
        return Report("document", receipt, profile, tuple(content.warnings))
    warnings = [warning for sheet in sheets for warning in sheet_warnings(sheet, sheet.table(), Choices(), sheets)]
    if len(warnings) > MAX_WARNINGS:
        more = len(warnings) - MAX_WARNINGS + 1
        warnings[MAX_WARNINGS - 1 :] = [f"{more} more warnings will be given when their sheets are loaded."]
    columns = {sheet.name: tuple(sheet.table().data.column_names) for sheet in sheets}
    return Report("table", f"{_extent(sheets)} ({content.description})", _profile(sheets), tuple(warnings), columns)


def sheet_warnings(sheet: Sheet, table: Table, choices: Choices, sheets: Sequence[Sheet]) -> list[str]:
    prefix = f"Sheet {quoted(sheet.name)}: " if len(sheets) > 1 else ""
    return [prefix + warning for warning in table.warnings(choices)]


def _size(sheet: Sheet) -> str:
    return f"{counted(sheet.shape[0], 'row')}, {counted(sheet.shape[1], 'column')}{', hidden' * sheet.hidden}"


def _extent(sheets: Sequence[Sheet]) -> str:
    def size(sheet: Sheet) -> str:
        titles = len(sheet.table().titles)
        return _size(sheet) + f", below {counted(titles, 'title row')}" * bool(titles)

    if len(sheets) > 1:
        return f"{len(sheets)} sheets: {listed([f'{short(sheet.name)} ({size(sheet)})' for sheet in sheets])}"
    return f"Sheet {short(sheets[0].name)}: " * bool(sheets[0].name) + size(sheets[0])


def _profile(sheets: Sequence[Sheet]) -> str:
    if len(sheets) == 1:
        return f"{_size(sheets[0])}\n{_describe([sheets[0].table()], PROFILE_CHARACTERS - 100)}"
    alike: dict[tuple[str, ...], list[Sheet]] = {}
    for sheet in sheets:
        alike.setdefault(tuple(map(str, sheet.table().data.schema)), []).append(sheet)
    names = _fitting([f"{sheet.name[:40]!r} ({_size(sheet)})" for sheet in sheets], PROFILE_CHARACTERS // 3)
    parts = [
        f"{len(sheets)} sheets: {listed(names, len(names))}{' and more' * (len(names) < len(sheets))}. "
        "Load one with sheet=NAME, or stack several with sheet=[NAME, ...]."
    ]
    groups = list(alike.values())[:DETAILED_SHEETS]
    room = (PROFILE_CHARACTERS - len(parts[0])) // len(groups)
    for group in groups:
        heading = f"Sheet{'s' * (len(group) > 1)} {listed([repr(sheet.name[:40]) for sheet in group], 3)}:"
        parts.append(f"{heading}\n{_describe([sheet.table() for sheet in group], room - len(heading) - 3)}")
    return "\n\n".join(parts)


def _describe(tables: Sequence[Table], room: int) -> str:
    """Tables with the same columns, in at most `room` characters: names matter most, then values, then sample rows."""
    first, data = tables[0], pa.concat_tables(table.data for table in tables)
    names = data.column_names
    lines = _fitting([f"Above the header: {short(' / '.join(first.titles), 200)}"] * bool(first.titles), room // 4)
    room -= sum(map(len, lines)) + 60
    unsaid = sum(len(name[:80]) + 4 for name in names)
    described = 0
    for name in names:
        line = f"- {name[:80]!r}: {_values(data[name], first.notes.get(name, ''))}"
        unsaid -= len(name[:80]) + 4
        if len(line) + 1 + min(unsaid, room * 0.7 if described < 10 else room) > room:
            break
        lines.append(line)
        room, described = room - len(line) - 1, described + 1
    if rest := names[described:]:
        shown = _fitting([repr(name[:80]) for name in rest], room)
        lines.append(f"- {counted(len(rest), 'more column')}: {', '.join(shown)}{', …' * (len(shown) < len(rest))}")
    elif data.num_rows:
        rows = data.slice(0, SAMPLE_ROWS).select(names[:SAMPLE_COLUMNS]).to_pylist()
        samples = _fitting([" | ".join(map(_value, row.values())) for row in rows], room)
        lines += ["First rows:", *samples] if samples else []
    return "\n".join(lines)


def _fitting(items: list[str], room: int) -> list[str]:
    for count, item in enumerate(items):
        if (room := room - len(item) - 2) < 0:
            return items[:count]
    return items


def _values(column: pa.ChunkedArray, note: str) -> str:
    kind, empty = column.type, f", {column.null_count:,} empty" * bool(column.null_count)
    if column.null_count == len(column):
        return "empty"
    if pa.types.is_large_string(kind):
        distinct = column.drop_null().unique()
        if len(distinct) <= CATEGORIES:
            return f"text, one of {', '.join(repr(short(value)) for value in distinct.to_pylist())}{empty}"
        examples = ", ".join(repr(short(value)) for value in distinct[:3].to_pylist())
        return f"text, {len(distinct):,} distinct, like {examples}{empty}"
    if pa.types.is_boolean(kind):
        return f"true or false{empty}"
    if pa.types.is_timestamp(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind):
        name = "datetime" if pa.types.is_timestamp(kind) else "integer" if pa.types.is_integer(kind) else "float"
        low, high = (_value(value) for value in pc.min_max(column).as_py().values())
        return f"{f'{name} {note}'.strip()}, {low} to {high}{empty}"
    return f"{short(kind)}{empty}"


def _value(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else short(value).removesuffix(" 00:00:00")
