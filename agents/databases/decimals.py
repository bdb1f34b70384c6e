"""Which of a result's decimals were computed. Their last digits are not worth a type that floats cannot mix with."""

import re

from sqlglot import exp

from agents.databases.columns import FLOAT_DIGITS
from agents.databases.guard import Query

# These give more decimal places than they are given.
LENGTHENING = (
    *(exp.Mul, exp.Div, exp.SafeDivide, exp.Sqrt, exp.Pow, exp.Exp, exp.Ln, exp.Log),
    *(exp.Avg, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop),
)
RENAMINGS = 5  # A value is followed through this many aliases. One that is missed keeps all its digits.


def computed_columns(query: Query) -> set[str | int]:
    """By name in lower case, and by position."""
    tree = query.tree
    found: set[str | int] = {
        column.name.lower()
        for table in query.tables
        for column in table.columns.values()
        if _holds_computed(column.type, table.view)
    }

    def computed(value: exp.Expr) -> bool:
        return any(
            isinstance(node, LENGTHENING) or (isinstance(node, exp.Column) and node.name.lower() in found)
            for node in value.walk()
        )

    for alias in list(tree.find_all(exp.Alias)) * RENAMINGS:
        if alias.alias.lower() not in found and computed(alias):
            found.add(alias.alias.lower())
    if isinstance(tree, exp.Query) and not tree.is_star:
        found.update(index for index, value in enumerate(tree.selects) if computed(value))
    return found


def _holds_computed(declared: str, view: bool) -> bool:
    """PostgreSQL gives a computed column no scale, even in a table. Others give it a modest one."""
    scale = re.fullmatch(r"decimal\(\d+, ?(\d+)\)", declared.lower())
    return declared == "numeric" or bool(view and scale and int(scale[1]) <= FLOAT_DIGITS)
