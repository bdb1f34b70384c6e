"""What the person and the model are told about a file. None of it names the file, which may be renamed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from ..files import READER_VERSION, Report, once_each
from .formats import Content
from .grid import Doubt, common_prefix_length, each, is_numeric
from .labels import CATEGORIES, PERSONAL, label_lines
from .parsed import Sheet, default_sheet
from .reading import CHOOSE_HEADER, Table
from .values.conventions import Choices
from .wording import counted, fitting, listed, literal, quoted, short, shown

PROFILE_CHARACTERS = 6_000  # About 1,500 tokens, which every later question about the file pays for.
DOCUMENT_CHARACTERS = 2_000  # Enough to tell what a document is; a worker can read the rest.
DETAILED_SHEETS = 6  # Sheets with different columns that share the profile; the others are only named.
COUNTED_ROWS = 50_000  # If most of so many texts differ, the rest are not counted, which would take long.
SAMPLE_ROWS = 3
SAMPLE_COLUMNS = 25
MAX_WARNINGS = 8


def report(content: Content, sheets: Sequence[Sheet]) -> Report:
    if content.pictures:
        return Report("image", content.description, content.description, reader=READER_VERSION)
    columns = {sheet.name: tuple(sheet.table().data.column_names) for sheet in sheets}
    if content.text is not None:
        tables = f", {counted(len(sheets), 'table')}" if sheets else ""
        receipt = f"{content.description}, {counted(len(content.text.split()), 'word')}{tables}"
        extent = "It begins" if len(content.text) > DOCUMENT_CHARACTERS else "Its whole text"
        profile = f"{receipt}. {extent}:\n{content.text[:DOCUMENT_CHARACTERS]}"
        if sheets:
            profile += f"\n\nload_table reads its tables. {_profile(sheets, PROFILE_CHARACTERS - len(profile) - 50)}"
        return Report(
            "document", receipt, profile, tuple(doubt.fact for doubt in content.doubts), columns, READER_VERSION
        )
    doubts = list(content.doubts)
    doubts += [doubt for sheet in sheets for doubt in sheet_doubts(sheet, sheet.table(), Choices(), sheets)]
    warnings, topics = list(map(str, doubts)), [doubt.topic for doubt in doubts]
    if len(warnings) > MAX_WARNINGS:  # Sheets of one layout raise the same doubts.
        alike = dict(once_each(zip(topics, topics, warnings, strict=True)))
        topics, warnings = list(alike), list(alike.values())
    if len(warnings) > MAX_WARNINGS:
        more = len(warnings) - MAX_WARNINGS + 1
        warnings[MAX_WARNINGS - 1 :] = [f"{more} more warnings will be given when their sheets are loaded."]
    guessed = content.encoding and not content.encoding.startswith("UTF")
    encoding = f"\nIt was read as {content.encoding}. If letters look wrong, load with encoding=NAME." * bool(guessed)
    profile = _profile(sheets, PROFILE_CHARACTERS - len(encoding)) + encoding
    receipt = f"{_extent(sheets)} ({content.description})"
    return Report("table", receipt, profile, tuple(warnings), columns, READER_VERSION, tuple(topics[: len(warnings)]))


def sheet_doubts(sheet: Sheet, table: Table, choices: Choices, sheets: Sequence[Sheet]) -> list[Doubt]:
    prefix = f"In {quoted(_brief(sheet.name), 80)}: " if len(sheets) > 1 else ""
    return [replace(doubt, fact=prefix + doubt.fact) for doubt in table.open_doubts(choices)]


def _size(sheet: Sheet) -> str:
    return f"{counted(sheet.shape[0], 'row')}, {counted(sheet.shape[1], 'column')}{', hidden' * sheet.hidden}"


def _noun(sheets: Sequence[Sheet]) -> str:
    return "sheets" if len({sheet.number for sheet in sheets}) == len(sheets) else "tables"


def _extent(sheets: Sequence[Sheet]) -> str:
    def size(sheet: Sheet) -> str:
        titles, notes = sheet.table().titles, len(sheet.table().footnotes)
        below = f", below {counted(titles, 'title row')}" * bool(titles)
        return _size(sheet) + below + f", above {counted(notes, 'note')}" * bool(notes)

    def name(sheet: Sheet) -> str:
        titled = _noun(sheets) == "tables" and sheet.block.title not in sheet.name
        return short(sheet.name + f": {sheet.block.title}" * titled, 60)

    if len(sheets) > 1:
        return f"{len(sheets)} {_noun(sheets)}: {listed([f'{name(sheet)} ({size(sheet)})' for sheet in sheets])}"
    return f"Sheet {short(sheets[0].name)}: " * bool(sheets[0].name) + size(sheets[0])


def _profile(sheets: Sequence[Sheet], room: int) -> str:
    odd = any(sheet.table().top or sheet.table().footnotes for sheet in sheets) or _noun(sheets) == "tables"
    means = f"\nIf load_table misreads this: {CHOOSE_HEADER}; raw=True gives all cells as written." * odd
    room -= len(means)
    if len(sheets) == 1:
        return f"{_size(sheets[0])}\n{_describe([sheets[0].table()], room - 100)}{means}"
    alike: dict[tuple[str, ...], list[Sheet]] = {}
    for sheet in [default_sheet(sheets), *(sheet for sheet in sheets if sheet is not default_sheet(sheets))]:
        alike.setdefault(tuple(map(str, sheet.table().data.schema)), []).append(sheet)
    names = fitting([f"{sheet.name[:120]!r} ({_size(sheet)})" for sheet in sheets], room // 3)
    more = f" and more; sheet=range({len(sheets)}) stacks them all" * (len(names) < len(sheets))
    parts = [
        f"{len(sheets)} {_noun(sheets)}: {listed(names, len(names))}{more}. "
        "Load one with sheet=NAME, or stack several with sheet=[NAME, ...]."
    ]
    groups, room = list(alike.values())[:DETAILED_SHEETS], room - len(parts[0])
    for place, group in enumerate(groups):
        heading = f"Sheet{'s' * (len(group) > 1)} {listed([repr(_brief(sheet.name)) for sheet in group], 3)}:"
        share = room // (len(groups) - place) - len(heading) - 3
        titles = "".join(f"\n{line}" for line in _lines("Their titles", _own_titles(group), share // 3))
        parts.append(f"{heading}{titles}\n{_describe([sheet.table() for sheet in group], share - len(titles))}")
        room -= len(parts[-1]) + 2
    return "\n\n".join(parts) + means


def _own_titles(sheets: Sequence[Sheet]) -> list[str]:
    """What tells apart sheets that are described together."""
    titles = [[line.partition(" ")[2] for line in s.table().top[: s.table().titles]] for s in sheets]
    own = ([line for line in lines if not all(line in other for other in titles)] for lines in titles)
    return [f"{s.name[:40]!r}: {short(' '.join(lines), 150)}" for s, lines in zip(sheets, own, strict=True) if lines]


def _lines(heading: str, lines: list[str], room: int, *, last: bool = False) -> list[str]:
    """As many whole lines as fit, or the start of as many of the `last`, and the number of the others."""
    if last and len(fitting(lines, room)) < len(lines):
        lines = [short(line, max(room // len(lines) - 2, 70)) for line in lines]
    kept = fitting(lines[::-1], room)[::-1] if last else fitting(lines, room)
    more = f" ({len(lines) - len(kept)} more are not shown)" * (len(kept) < len(lines))
    return [f"{heading}{more}:", *kept] * bool(lines)


def _describe(tables: Sequence[Table], room: int) -> str:
    """Tables with the same columns, in at most `room` characters: names matter most, then values, then sample rows."""
    first, data = tables[0], pa.concat_tables(table.data for table in tables)
    names = data.column_names
    lines = _lines("The top of the sheet, by row number", first.top, room // 3, last=True)
    notes = {line.partition(" ")[2]: line for table in tables for line in table.footnotes}
    lines += _lines("Notes below the table", list(notes.values()), room // 3)
    lines += ["As loaded:"] * bool(lines)
    laid_out = bool(first.top or first.footnotes or any(d.fact and not d.columns for d in first.doubts))
    room -= sum(len(line) + 1 for line in lines) + 60
    labels = label_lines(data, room // 3, laid_out=laid_out)
    room -= sum(len(line) + 1 for line in labels)
    unsaid = sum(len(name[:80]) + 4 for name in names)
    described = 0

    def describe(name: str) -> str:
        units = list(dict.fromkeys(table.units[name] for table in tables if name in table.units))
        note = f"in {listed(units)} " * bool(units) + first.notes.get(name, "")
        return f"- {_brief(name)!r}: {_values(data[name], note)}"

    for name, line in zip(names, each(describe, names[: room // 12], len(data)), strict=False):  # No more could fit.
        unsaid -= len(name[:80]) + 4
        if len(line) + 1 + min(unsaid, room * 0.7 if described < 10 else room) > room:
            break
        lines.append(line)
        room, described = room - len(line) - 1, described + 1
    if rest := names[described:]:
        if len(kept := fitting([repr(_brief(name)) for name in rest], room)) < len(rest):
            kept = fitting([repr(_ending(*pair)) for pair in pairwise(["", *rest])], room)
        lines.append(f"- {counted(len(rest), 'more column')}: {', '.join(kept + ['…'] * (len(kept) < len(rest)))}")
    elif data.num_rows:
        last = data.slice(max(SAMPLE_ROWS, len(data) - SAMPLE_ROWS * laid_out))  # It may end in its results.
        for heading, end, step in (("First rows:", data.slice(0, SAMPLE_ROWS), 1), ("Last rows:", last, -1)):
            rows = end.select(names[:SAMPLE_COLUMNS]).to_pylist()
            samples = fitting([" | ".join(map(shown, row.values())).rstrip(" |") for row in rows][::step], room)[::step]
            lines += [heading, *samples] if samples else []
            room -= sum(len(line) + 2 for line in (heading, *samples))
    return "\n".join([*lines, *labels])


def _brief(name: str) -> str:
    """Long names often differ only at their ends, after the names of their groups."""
    return name if len(name) <= 80 else f"{name[:39]}…{name[-40:]}"


def _ending(before: str, name: str) -> str:
    """Without the words that it shares with the name before it, such as a question before each of its choices."""
    words = name.split()
    shared = common_prefix_length(before.split(), words[:-1])
    return _brief(" ".join(["…", *words[shared:]]) if shared > 2 else name)


def _values(column: pa.ChunkedArray, note: str) -> str:
    kind, empty = column.type, f", {column.null_count:,} empty" * bool(column.null_count)
    if column.null_count == len(column):
        return "empty"
    if pa.types.is_large_string(kind):
        partly = len(column) > COUNTED_ROWS and len(first := column[:COUNTED_ROWS].unique()) >= COUNTED_ROWS // 2
        distinct = (first if partly else column.unique()).drop_null()
        if len(distinct) <= CATEGORIES and not all(map(PERSONAL.search, distinct.to_pylist())):
            return f"text, one of {', '.join(map(literal, distinct.to_pylist()))}{empty}"
        examples = ", ".join(map(literal, distinct[:3].to_pylist()))
        return f"text, {'over ' * partly}{len(distinct):,} distinct, like {examples}{empty}"
    if pa.types.is_boolean(kind):
        return f"true or false{empty}"
    if pa.types.is_timestamp(kind) or is_numeric(kind):
        name = "datetime" if pa.types.is_timestamp(kind) else "integer" if pa.types.is_integer(kind) else "float"
        low, high = (shown(value) for value in pc.min_max(column).as_py().values())
        return f"{f'{name} {note}'.strip()}, {low} to {high}{empty}"
    return f"{short(kind)}{empty}"
