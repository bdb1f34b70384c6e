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
UNCONFIRMED = "A wrong label would go unnoticed. Check that the data spells it this way: {}."


@dataclass(frozen=True)
class Guess:
    condition: str
    probe: str  # SQL that gives a row if any meets the condition. Empty if the column's table is not known.
    hides: bool  # A wrong one would leave a result that looks right, as in `IN` with another text, or in `<>`.


def guesses(query: Query, engine: type[Connection], samples: Mapping[Key, Sample]) -> list[Guess]:
    """Without those that the schema lists."""
    found = dict[Guess, None]()
    for column, condition, text, hides in islice(_conditions(query.tree), MAX_GUESSES):
        sources = _sources(column, query)
        texts = [(table, each) for table, each in sources if TEXT_TYPE.fullmatch(each.type) or "enum" in each.type]
        listed = any(
            f"'{text}'" in each.type or (table.key in samples and text in samples[table.key].values.get(each.name, ()))
            for table, each in texts
        )
        if not listed and (texts or (not sources and any(map(str.isalpha, text)))):
            written = condition.sql(engine.dialect)
            selects = {f"SELECT 1 FROM {engine.quote(*table.key)} WHERE {written}": None for table, _ in texts}
            probe = f"{' UNION ALL '.join(selects)} LIMIT 1" if selects else ""
            found[Guess(written, probe, hides and bool(probe))] = None
    return list(found)


def _sources(column: exp.Column, query: Query) -> list[tuple[Table, Column]]:
    """The tables' columns that it may be. None if it is something that the query computes."""
    name = column.name.lower()
    named = {node.name.lower() for node in query.tree.find_all(exp.Table) if node.alias_or_name == column.table}
    tables = [table for table in query.tables if table.name.lower() in named]
    if not tables and any(_bare(each) is None for each in _definitions(column, query.tree)):
        return []
    return [
        (table, each)
        for table in tables or query.tables
        for each in table.columns.values()
        if each.name.lower() == name
    ]


def _definitions(column: exp.Column, tree: exp.Expr) -> list[exp.Expr]:
    """What the query names like the column, in the selects that the column's own may read from."""
    aliases = (each for each in tree.find_all(exp.Alias) if each.alias.lower() == column.name.lower())
    around = {id(each) for each in _selects_around(column)}
    return [each.this for each in aliases if id(each.parent) not in around]


def _selects_around(node: exp.Expr) -> Iterator[exp.Expr]:
    while select := node.find_ancestor(exp.Select):
        yield (node := select)


def _bare(subject: exp.Expr) -> exp.Column | None:
    """The column that it is, or is a respelling of."""
    while isinstance(subject, RESPELLINGS) and not subject.expression:
        subject = subject.this
    return subject if isinstance(subject, exp.Column) else None


def _conditions(tree: exp.Expr) -> Iterator[tuple[exp.Column, exp.Expr, str, bool]]:
    """Each column that is compared with a text, the same as a condition on its table alone, the text, and `hides`."""
    for node in tree.find_all(*COMPARISONS, exp.Case):
        pattern = isinstance(node, exp.Like | exp.ILike)
        if pattern and (node.args.get("negate") or isinstance(node.parent, exp.Not | exp.Escape)):
            continue  # A precaution, which need not match.
        subject, values = node.this, [node.expression, *node.expressions, *(w.this for w in node.args.get("ifs", ()))]
        if isinstance(subject, exp.Literal):
            subject, values = node.expression, [subject]
        if subject and (column := _bare(subject)):
            bare, own = subject, _definitions(column, tree)
            if len(own) == 1 and (source := _bare(own[0])):  # It is only another name.
                bare, column = subject.transform(lambda p, new=own[0]: new.copy() if _is_column(p) else p), source
            bare = bare.transform(lambda part: exp.Column(this=part.this) if _is_column(part) else part)
            kind = type(node) if pattern else exp.EQ
            hides = isinstance(node, exp.NEQ) or len(node.expressions) > 1 or isinstance(node.parent, exp.Not)
            for value in values:
                if isinstance(value, exp.Literal) and value.is_string and value.name:
                    yield column, kind(this=bare.copy(), expression=value.copy()), value.name, hides


def _is_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column)
