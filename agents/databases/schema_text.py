"""Schemas as compact text for a model, and the choice of tables when they do not all fit."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agents.databases.catalog import Catalog, Column, Key, Table
from agents.databases.engines.base import Connection
from agents.databases.errors import near_names
from agents.databases.samples import Sample
from agents.text import shorten

MAX_COMMENT_CHARS = 300
MAX_TYPE_CHARS = 400  # An enum lists its values, and a struct its fields.
NAME_WEIGHT, COLUMN_WEIGHT, OTHER_WEIGHT = 4, 1.5, 1  # Of a word, by where the table has it.
NEIGHBOUR_SHARE = 0.4  # Of a table's score, for those that it joins.
NAMES_SHARE = 0.2  # Of the room, for naming the tables that are not shown.
SHORT_TYPES = {
    "character varying": "varchar",
    "timestamp with time zone": "timestamptz",
    " without time zone": "",
    "double precision": "float8",
}


@dataclass(frozen=True, eq=False)
class Entry:
    database: str
    label: str
    text: str
    words: dict[str, float]
    references: set[str]  # Labels.


def entries(database: str, engine: type[Connection], catalog: Catalog, samples: Mapping[Key, Sample]) -> list[Entry]:
    return [
        _entry(database, table, engine, catalog, samples.get(key, Sample({}, None)))
        for key, table in catalog.tables.items()
    ]


def _entry(database: str, table: Table, engine: type[Connection], catalog: Catalog, sample: Sample) -> Entry:
    label, references = engine.label(table), set()

    def describe(column: Column) -> str:
        kind = column.type
        for long, short in SHORT_TYPES.items():
            kind = kind.replace(long, short)
        parts = [engine.spell(column.name), _one_line(kind, MAX_TYPE_CHARS), "PK" if column.primary else ""]
        if column.references and (target := catalog.tables.get(column.references[0])):
            references.add(engine.label(target))
            key = column.references[1]
            parts.append(f"-> {engine.label(target)}{f'.{engine.spell(key)}' if key in target.columns else ''}")
        if values := sample.values.get(column.name):
            parts.append(f"[{', '.join(map(repr, values))}{'' if sample.complete else ', …'}]")
        if column.comment:
            parts.append(f"-- {_one_line(column.comment, MAX_COMMENT_CHARS)}")
        return "  " + " ".join(filter(None, parts))

    rows = table.rows if sample.rows is None else sample.rows
    # Two digits, so that the text stays the same while the table grows a little.
    facts = ["view"] * table.view + ([] if rows is None else [f"~{float(f'{float(rows):.2g}'):,.0f} rows"])
    heading = label + (f" ({', '.join(facts)})" if facts else "")
    if table.comment:
        heading += f" -- {_one_line(table.comment, MAX_COMMENT_CHARS)}"
    text = "\n".join([heading, *map(describe, table.columns.values())])
    words = dict.fromkeys(_words(text), float(OTHER_WEIGHT))
    words |= dict.fromkeys(_words(" ".join(table.columns)), COLUMN_WEIGHT)
    named = _words(table.name)
    words |= dict.fromkeys(named, NAME_WEIGHT * (1 + 1 / max(len(named), 1)))  # `orders` before `orders_backup_2019`.
    return Entry(database, label, text, words, references)


def _one_line(text: str, limit: int) -> str:
    return shorten(" ".join(text.split()), limit)


def _words(text: str) -> set[str]:
    """`orderItems`, `order_item` and "Ordered items" have the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    return {re.sub(r"(?<=...)(ies|ing|ed|es|e|(?<!s)s|y)$", "", word) for word in re.findall(r"[^\W_]+", spaced)}


def scores(tables: Sequence[Entry], question: str) -> dict[Entry, float]:
    """Rare words count for more."""
    asked = _words(question)
    shared = {entry: sorted(asked & entry.words.keys()) for entry in tables}
    counts = Counter(word for words in shared.values() for word in words)
    return {
        entry: sum(entry.words[word] * math.log(1 + len(tables) / counts[word]) for word in words)
        for entry, words in shared.items()
    }


def likeliest_first(tables: Sequence[Entry], question: str) -> list[Entry]:
    """By the question's words, then by joins: a table that many others refer to is likely in any question."""
    own = scores(tables, question)
    by_label = {(entry.database, entry.label): entry for entry in tables}
    joined, referred = dict.fromkeys(tables, 0.0), Counter[Entry]()
    for entry in tables:
        for target in (by_label[entry.database, label] for label in entry.references - {entry.label}):
            joined[target] = max(joined[target], own[entry] * NEIGHBOUR_SHARE)
            joined[entry] = max(joined[entry], own[target] * NEIGHBOUR_SHARE**2)
            referred[target] += 1
    return sorted(tables, key=lambda entry: (-own[entry] - joined[entry], -referred[entry]))


def render(headings: Mapping[str, str], tables: Sequence[Entry], question: str, max_chars: int) -> tuple[str, bool]:
    """At most `max_chars`, and whether every table fits. If so, the text does not depend on the question."""
    whole = _layout(headings, tables, {entry: entry.text for entry in tables}, [])
    if len(whole) <= max_chars:
        return whole, True
    ranked = likeliest_first(tables, question)
    room = max_chars - len(_layout(headings, tables, {}, [])) - len("\nAlso: ") * len(headings)
    shown, named = {}, []
    for_columns = left = int(room * (1 - NAMES_SHARE))
    for entry in ranked:
        text = _cut(entry.text, for_columns // 2)  # One very wide table must leave room for others.
        if len(text) >= left:
            break
        shown[entry] = text
        left -= len(text) + 1
    left += room - for_columns
    for entry in ranked[len(shown) :]:
        if (left := left - len(entry.label) - 2) < 0:
            break
        named.append(entry)
    return _layout(headings, tables, shown, named)[:max_chars], False


def search(headings: Mapping[str, str], tables: Sequence[Entry], words: str, max_chars: int) -> str:
    """The best matches first."""
    score = scores(tables, words)
    found = sorted(filter(score.get, tables), key=lambda entry: -score[entry])
    if not found:
        return f"No table has those words.{near_names(words, [entry.label for entry in tables])}"
    return render(headings, found, words, max_chars)[0]


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    kept = text[: max(limit - 30, 0)].rpartition("\n")[0] or text.partition("\n")[0]
    left_out = text.count("\n") - kept.count("\n")
    return f"{kept}\n  … {left_out:,} more columns"


def _layout(
    headings: Mapping[str, str], tables: Sequence[Entry], shown: Mapping[Entry, str], named: list[Entry]
) -> str:
    parts = []
    for database, heading in headings.items():
        lines = [heading, *(text for entry, text in shown.items() if entry.database == database)]
        if left_out := sum(entry.database == database for entry in tables) - (len(lines) - 1):
            lines.append(f"Tables not shown: {left_out:,}. Search for their columns with find_tables.")
        if labels := [entry.label for entry in named if entry.database == database]:
            lines.append(f"Also: {', '.join(labels)}")
        parts.append("\n".join(lines))
    return "\n\n".join(parts)
