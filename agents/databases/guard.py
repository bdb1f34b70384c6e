"""The parser's layer: a query is one SELECT, of tables in the catalog, that calls no refused function.

The engine's transaction and the login stop writes without it. Narrowing rests on it alone, so it refuses what it
cannot account for.
"""

import re
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from agents.databases.catalog import Catalog, Table
from agents.databases.engines.base import Connection
from agents.databases.errors import QueryError, Refused, UnknownTable, near_names

MAX_QUERY_CHARS = 100_000  # Parsing this much takes about a second.
FIRST_WORDS = ("select", "with", "(", "values", "from", "pivot", "unpivot")
BEFORE_TABLE = ("from", "join")  # If sqlglot took one for a name, it would take the table for an alias.
NOT_READING = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)
# Functions in FROM that make rows from their arguments alone. Others there read files, catalogs or tables by name.
ROW_MAKERS = (exp.Subquery, exp.Unnest, exp.Explode, exp.GenerateSeries, exp.Generator, exp.JSONTable)
ROW_MAKER_NAMES = ("unnest", "json_each", "json_tree", "split_to_table", "strtok_split_to_table")
BIGQUERY_PREFIXES = ("safe", "net", "hll_count")  # Of built-in functions. Any other is a dataset.


@dataclass(frozen=True)
class Query:
    sql: str  # What to send: as written, less comments and the last semicolon.
    tables: list[Table]
    columns: set[str]  # Those that it names, in lower case.
    quoted: frozenset[str] = frozenset()  # Those in quotes and with no table, which may be meant as text.
    tree: exp.Expr = field(default_factory=exp.Null)


def approve(sql: str, engine: type[Connection], catalog: Catalog) -> Query:
    if len(sql) > MAX_QUERY_CHARS:
        raise Refused(f"The query has more than {MAX_QUERY_CHARS:,} characters. Shorten it.")
    if re.search(r"[\x00\ud800-\udfff]", sql):
        raise Refused("The query holds a NUL or a broken character. Remove it.")
    try:
        sql = _without_comments(sql, engine.dialect)
        tokens = sqlglot.tokenize(sql, engine.dialect)
        _check_words(tokens, engine, catalog)
        tree = sqlglot.parse_one(sql, engine.dialect)
    except TokenError:
        raise Refused(f"The query is not valid {catalog.title} SQL: a quote or a comment is not closed.") from None
    except ParseError as error:
        first = error.errors[0] if error.errors else {}
        near = f"{first.get('start_context', '')[-40:]}{first.get('highlight', '')}{first.get('end_context', '')[:20]}"
        raise Refused(f"The query could not be parsed as {catalog.title} SQL, near: {near}") from None
    except RecursionError:
        raise Refused("The query is nested too deeply. Flatten it with WITH.") from None

    # sqlglot reads BigQuery's `FROM a, a.b` as an UNNEST, but a.b could be a table.
    unnests = sum(token.token_type == TokenType.UNNEST for token in tokens)
    if engine.dialect == "bigquery" and len(list(tree.find_all(exp.Unnest))) > unnests:
        raise Refused("To join an array, write UNNEST(alias.column).")
    tables = []
    for node in tree.walk():
        _check_node(node, engine, catalog)
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier) and node.arg_key != "indexed":
            tables += _resolve(node, engine, catalog)
    columns = list(tree.find_all(exp.Column))
    quoted = frozenset(column.name.lower() for column in columns if column.this.args.get("quoted") and not column.table)
    return Query(sql, tables, {column.name.lower() for column in columns}, quoted, tree)


def explain(message: str, query: Query, engine: type[Connection]) -> QueryError:
    """The engine's complaint, with near names for a column that it mentions and the query's tables lack."""
    known = {
        f"{engine.label(table)}.{engine.spell(name)}": name.lower() for table in query.tables for name in table.columns
    }
    mentioned = (name for name in sorted(query.columns) if re.search(rf"\b{re.escape(name)}\b", message.lower()))
    unknown = [name for name in mentioned if name not in known.values()]
    hints = [] if "Perhaps you meant" in message else [near_names(name, known) for name in unknown]
    if query.quoted.intersection(unknown):
        hints.append(" If that is text and not a column's name, put it in single quotes.")
    return QueryError(message + "".join(hints))


def _without_comments(sql: str, dialect: str) -> str:
    """Servers and sqlglot disagree on what lies between tokens: MySQL runs /*! this */. So none of it is sent."""
    tokens = [token for token in sqlglot.tokenize(sql, dialect) if token.token_type != TokenType.HINT]
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        tokens.pop()
    if not tokens or sql[tokens[0].start : tokens[0].end + 1].lower() not in FIRST_WORDS:
        raise Refused("The database is read-only. A query must begin with SELECT or WITH.")
    pieces, end = [], tokens[0].start
    for token in tokens:
        if token.token_type == TokenType.SEMICOLON:
            raise Refused("Only one statement can run at a time. Send each query on its own.")
        text = sql[max(token.start, end) : token.end + 1]
        if dialect == "sqlite" and text.startswith('"'):  # SQLite would take a misspelled "name" for a string.
            text = "`" + token.text.replace("`", "``") + "`"
        pieces += [" " if token.start > end else "", text]
        end = max(end, token.end + 1)
    return "".join(pieces)


def _check_words(tokens: list[Token], engine: type[Connection], catalog: Catalog) -> None:
    """What the tree cannot show: text that a server would divide differently, and functions' names as written."""
    texts = ["", "", *("''" if "STRING" in token.token_type.name else token.text.lower() for token in tokens), ""]
    for index, token in enumerate(tokens):
        qualifier, before, word, after = texts[index : index + 4]
        quoted = token.token_type == TokenType.IDENTIFIER
        if token.comments or (quoted and (qualifier, before) == ("u", "&")):
            raise Refused("The query must spell its names plainly, with no Unicode escapes or comments in them.")
        # sqlglot can read `1.from t` as a name and its alias.
        if word[:1].isdigit() and not quoted and (token.token_type != TokenType.NUMBER or after == "."):
            raise Refused(f"{token.text} is neither a number nor a name. Put a space after a number, and quote a name.")
        keyword = not quoted and before not in (".", "as")
        if keyword and (word in engine.refused_words or (before, word) == ("(", "desc")):
            raise Refused(f"{word.upper()} is not allowed in a read-only query. If it is a name, quote it.")
        if keyword and word in engine.value_words and _is_name(word, catalog):
            raise Refused(f"Without quotes, {word} is a built-in value. Write {engine.quote(word)} for the name.")
        if _calls_refused_function(qualifier, before, word, after, engine, catalog):
            raise Refused(f"The function {word} is not allowed: it can change something, or read beyond the tables.")


def _calls_refused_function(
    qualifier: str, before: str, word: str, after: str, engine: type[Connection], catalog: Catalog
) -> bool:
    listed = word in catalog.refused_functions or bool(re.fullmatch(engine.refused_functions, word))
    if after != "(":  # Postgres reads (1).f as f(1), and Snowflake has sequence.nextval.
        return listed and before == "." and engine.dialect in ("postgres", "snowflake") and not _is_name(word, catalog)
    # A warehouse's catalog does not list the functions of other datasets.
    qualified = "." in word or (before == "." and qualifier not in BIGQUERY_PREFIXES)
    return listed or (qualified and catalog.narrowed and engine.dialect in ("bigquery", "snowflake"))


def _is_name(word: str, catalog: Catalog) -> bool:
    return any(word == table.name or word in table.columns for table in catalog.tables.values())


def _check_node(node: exp.Expr, engine: type[Connection], catalog: Catalog) -> None:
    if isinstance(node, NOT_READING):
        raise Refused(f"The database is read-only, so a query cannot hold {node.key.upper()}.")
    if isinstance(node, exp.Identifier | exp.Var) and not node.args.get("quoted") and node.name.lower() in BEFORE_TABLE:
        raise Refused(f"{node.name.upper()} stands where a name should. If it is a name, quote it.")
    if isinstance(node, exp.SessionParameter | exp.ObjectIdentifier):
        raise Refused(f"{node.sql(engine.dialect)} is not allowed: it reads the server's settings or catalog.")
    if isinstance(node, exp.In) and engine.dialect == "sqlite" and node.args.get("field"):  # SQLite has `IN table`.
        raise Refused("IN must be followed by a list or a SELECT, in parentheses.")
    if isinstance(node, exp.DataType) and (kind := node.args.get("kind")):  # In Postgres, every table is a type too.
        name = str(kind).rpartition(".")[2]
        if engine.fold(name.strip('"'), name.startswith('"')) in catalog.hidden:
            raise Refused(f"There is no type {name}.")
    # Postgres allows any function in FROM, and those have been checked by name.
    if isinstance(node, exp.Table | exp.Lateral | exp.TableFromRows) and engine.dialect != "postgres":
        source = node.this
        named = isinstance(node, exp.Table) and isinstance(source, exp.Identifier)
        listed = isinstance(source, exp.Anonymous) and source.name.lower() in ROW_MAKER_NAMES
        if not (named or listed or isinstance(source, ROW_MAKERS)):
            raise Refused(f"FROM can read tables and subqueries, but not {str(source)[:60]}.")
    elif isinstance(node, exp.Table) and not isinstance(node.this, exp.Identifier | exp.Func | None):
        raise Refused("A table's name has at most three parts.")


def _resolve(node: exp.Table, engine: type[Connection], catalog: Catalog) -> list[Table]:
    """The tables that a name means: none for a CTE, and perhaps several for a BigQuery wildcard."""
    *qualifiers, name = (engine.fold(part.name, bool(part.args.get("quoted"))) for part in node.parts)
    if not qualifiers and name in _ctes_in_scope(node, engine, catalog.narrowed):
        return []
    if engine.dialect == "mysql" and not qualifiers and name.lower() == "dual" and not node.this.quoted:
        return []
    if len(qualifiers) == 2 and qualifiers[0] == engine.fold(catalog.database):
        del qualifiers[0]
    elif engine.dialect == "duckdb" and qualifiers == [engine.fold(catalog.database)]:
        qualifiers = ["main"]  # If a schema has the database's name too, DuckDB refuses the query as ambiguous.
    if not catalog.narrowed and (".".join(qualifiers).lower() or "main", name.lower()) in engine.open_catalogs:
        return []
    wildcard = engine.dialect == "bigquery" and name.endswith("*") and not catalog.narrowed
    found = [
        table
        for table in (*catalog.tables.values(), *catalog.partitions)
        if (table.name.startswith(name[:-1]) if wildcard else engine.fold(table.name) == name)
        and (qualifiers == [engine.fold(table.schema)] if qualifiers else table.bare)
    ]
    if not found:
        written = ".".join(part.name for part in node.parts)
        near = near_names(node.name, map(engine.label, catalog.tables.values()))
        raise UnknownTable(f"There is no table {written} that can be read here.{near}")
    return found


def _ctes_in_scope(table: exp.Table, engine: type[Connection], narrowed: bool) -> set[str]:
    """A CTE hides a table from the query's body and from later CTEs. From itself, only after a recursive UNION."""
    path: list[exp.Expr] = [table]
    while path[-1].parent:
        path.append(path[-1].parent)
    on_path, names = set(map(id, path)), set()
    # After RECURSIVE, these let a CTE name later ones. DuckDB and MySQL (unlike MariaDB) would read a table.
    forward = engine.dialect == "postgres" or (engine.dialect == "mysql" and not narrowed)
    for clause in filter(None, (node.args.get("with_") for node in path)):
        for cte in clause.expressions:
            inside = id(cte) in on_path and engine.dialect != "sqlite"  # SQLite's are in scope throughout.
            body = cte.this.unnest()
            if not inside or (clause.recursive and isinstance(body, exp.Union) and id(body.expression) in on_path):
                alias = cte.args["alias"].this
                names.add(engine.fold(alias.name, alias.quoted))
            if inside and not (forward and clause.recursive):
                break
        if narrowed and engine.dialect == "mysql":  # Inside a nested WITH, MariaDB can miss the outer one's names.
            break
    return names
