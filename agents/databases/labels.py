"""The texts that a query looks for in its columns. A wrong guess at one gives a count of 0, and no error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from sqlglot import exp

from agents.databases.catalog import Column, Key, Table
from agents.databases.engines.base import Connection
from agents.databases.guard import Query
from agents.databases.samples import TEXT_TYPE, Sample

COMPARISONS = (exp.EQ, exp.NEQ, exp.In, exp.Like, exp.ILike)
RESPELLINGS = (exp.Lower, exp.Upper, exp.Trim, exp.Paren)
MAX_GUESSES = 20  # A query with more was given them, as from a file.
MISSING = "No row of the whole table has {}. Look at that column's values before you answer."
UNCONFIRMED = "The result has a 0 or a NULL. Check that the data spells it this way: {}."


@dataclass(frozen=True)
class Guess:
    condition: str
    probe: str  # SQL that gives a row if any meets the condition. Empty if the column's table is not known.


def guesses(query: Query, engine: type[Connection], samples: Mapping[Key, Sample]) -> list[Guess]:
    """Without those that the schema lists."""
    found = dict[Guess, None]()
    for column, condition, text in islice(_conditions(query.tree), MAX_GUESSES):
        sources = _sources(column, query)
        texts = [(table, each) for table, each in sources if TEXT_TYPE.fullmatch(each.type) or "enum" in each.type]
        listed = any(
            f"'{text}'" in each.type or (table.key in samples and text in samples[table.key].values.get(each.name, ()))
            for table, each in texts
        )
        if not listed and (texts or (not sources and any(map(str.isalpha, text)))):
            written = condition.sql(engine.dialect)
            selects = {f"SELECT 1 FROM {engine.quote(*table.key)} WHERE {written}": None for table, _ in texts}
            found[Guess(written, f"{' UNION ALL '.join(selects)} LIMIT 1" if selects else "")] = None
    return list(found)


def _sources(column: exp.Column, query: Query) -> list[tuple[Table, Column]]:
    """The tables' columns that it may be. None if the query gives that name to something of its own."""
    name = column.name.lower()
    named = {node.name.lower() for node in query.tree.find_all(exp.Table) if node.alias_or_name == column.table}
    tables = [table for table in query.tables if table.name.lower() in named]
    if not tables and any(alias.alias.lower() == name for alias in query.tree.find_all(exp.Alias)):
        return []
    return [
        (table, each)
        for table in tables or query.tables
        for each in table.columns.values()
        if each.name.lower() == name
    ]


def _conditions(tree: exp.Expr) -> Iterator[tuple[exp.Column, exp.Expr, str]]:
    """Each column that is compared with a text, the same as a condition on its table alone, and the text."""
    for node in tree.find_all(*COMPARISONS, exp.Case):
        pattern = isinstance(node, exp.Like | exp.ILike)
        if pattern and (node.args.get("negate") or isinstance(node.parent, exp.Not | exp.Escape)):
            continue  # A precaution, which need not match.
        subject, values = node.this, [node.expression, *node.expressions, *(w.this for w in node.args.get("ifs", ()))]
        if isinstance(subject, exp.Literal):
            subject, values = node.expression, [subject]
        column = subject
        while isinstance(column, RESPELLINGS) and not column.expression:
            column = column.this
        if isinstance(column, exp.Column):
            bare = subject.transform(lambda part: exp.Column(this=part.this) if isinstance(part, exp.Column) else part)
            kind = type(node) if pattern else exp.EQ
            for value in values:
                if isinstance(value, exp.Literal) and value.is_string and value.name:
                    yield column, kind(this=bare.copy(), expression=value.copy()), value.name
