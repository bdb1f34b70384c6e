"""The texts that a query looks for in its columns. A wrong guess at one gives a count of 0, and no error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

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
        sources = _sources(column, query) if column else []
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
    """The tables' columns that it may be."""
    named = {node.name.lower() for node in query.tree.find_all(exp.Table) if node.alias_or_name == column.table}
    tables = [table for table in query.tables if table.name.lower() in named] or query.tables
    return [(table, each) for table in tables for each in table.columns.values() if _same(each.name, column.name)]


def _resolved(subject: exp.Expr, scopes: Mapping[int, Scope]) -> tuple[exp.Expr, exp.Column] | None:
    """The subject without the query's own names, and the table's column in it. None if the query computes it."""
    if not (column := _bare(subject)):
        return None
    if not (definitions := _definitions(column, scopes)):
        return subject, column
    if len(definitions) > 1 or not (found := _resolved(definitions[0], scopes)):
        return None
    return subject.transform(lambda part: found[0].copy() if _is_column(part) else part), found[1]


def _definitions(column: exp.Column, scopes: Mapping[int, Scope]) -> list[exp.Expr]:
    """What the query itself gives this name to, where the column stands."""
    clause = column.find_ancestor(exp.Having, exp.Order, exp.Qualify, exp.Select, exp.SetOperation)
    if not (scope := scopes.get(id(column.find_ancestor(exp.Select, exp.SetOperation)))):
        return []
    if not (column.table or isinstance(clause, exp.Select)) and (own := _outputs(scope, column.name)):
        return [each for each in own if each is not column]
    while column.table and column.table not in scope.sources and scope.parent:
        scope = scope.parent
    return _inputs(scope, column.name, column.table)


def _inputs(scope: Scope, name: str, table: str = "") -> list[exp.Expr]:
    sources = (source for alias, (_, source) in scope.selected_sources.items() if table in ("", alias))
    return [each for source in sources if isinstance(source, Scope) for each in _outputs(source, name)]


def _outputs(scope: Scope, name: str) -> list[exp.Expr]:
    query = scope.expression
    if not isinstance(query, exp.Select):  # Such as a union, whose rows have several origins.
        return [query] * (isinstance(query, exp.Query) and any(_same(each, name) for each in query.named_selects))
    named = [each.unalias() for each in query.selects if _same(each.alias_or_name, name)]
    return named or (_inputs(scope, name) if query.is_star else [])


def _same(name: str, other: str) -> bool:
    return name.lower() == other.lower()


def _bare(subject: exp.Expr) -> exp.Column | None:
    """The column that it is, or is a respelling of."""
    while isinstance(subject, RESPELLINGS) and not subject.expression:
        subject = subject.this
    return subject if isinstance(subject, exp.Column) else None


def _conditions(tree: exp.Expr) -> Iterator[tuple[exp.Column | None, exp.Expr, str, bool]]:
    """For each comparison with a text: the table's column, the condition on that table alone, the text, `hides`."""
    scopes = {id(scope.expression): scope for scope in traverse_scope(tree)}
    for node in tree.find_all(*COMPARISONS, exp.Case):
        pattern = isinstance(node, exp.Like | exp.ILike)
        if pattern and (node.args.get("negate") or isinstance(node.parent, exp.Not | exp.Escape)):
            continue  # A precaution, which need not match.
        subject, values = node.this, [node.expression, *node.expressions, *(w.this for w in node.args.get("ifs", ()))]
        if isinstance(subject, exp.Literal):
            subject, values = node.expression, [subject]
        if subject and _bare(subject):
            bare, column = _resolved(subject, scopes) or (subject, None)
            bare = bare.transform(lambda part: exp.Column(this=part.this) if _is_column(part) else part)
            kind = type(node) if pattern else exp.EQ
            hides = isinstance(node, exp.NEQ) or len(node.expressions) > 1 or isinstance(node.parent, exp.Not)
            for value in values:
                if isinstance(value, exp.Literal) and value.is_string and value.name:
                    yield column, kind(this=bare.copy(), expression=value.copy()), value.name, hides


def _is_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column)
