"""What a program's text shows: which columns of its tables it uses, and which words of its answer are its own."""

import ast
import re
from functools import cached_property

import pandas

# These give a table with the same columns, and take no notice of the values in columns that they do not name.
PASS_ON = {
    *("loc", "iloc", "head", "tail", "query", "sample", "sort_values", "sort_index", "nlargest", "nsmallest", "copy"),
    *("assign", "rename", "drop", "astype", "set_index", "reset_index", "groupby", "resample", "merge", "concat"),
}
NO_VALUES = {"shape", "size", "index", "columns", "dtypes", "empty", "ngroups"}
NAMING_ARGUMENTS = {"values", "value_vars", "y"}  # As in `pivot_table(values=…)` and `plot(y=…)`.


class Source:
    """Where it cannot tell what becomes of a table, every column counts as used."""

    def __init__(self, code: str) -> None:
        self.code = code

    def uses(self, column: str) -> bool:
        word = re.compile(rf"(?<!\w){re.escape(column)}(?!\w)", re.IGNORECASE)
        return self._uses_whole_tables or any(map(word.search, self._mentions))

    def without_own_words(self, answer: str) -> str:
        """A lone word stays, since the "nan" of `float("nan")` is no prose."""
        pieces = {piece for text in self._literals for piece in re.split(r"\{[^{}]*\}|%[.\d]*[sdf]|\n", text)}
        for piece in sorted(pieces, key=len, reverse=True):
            if " " in piece and re.search(r"\w", piece):
                answer = answer.replace(piece.strip() if " " in piece.strip() else piece, " ")
        return answer

    @cached_property
    def _parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(ast.parse(self.code)) for child in ast.iter_child_nodes(node)}

    @cached_property
    def _literals(self) -> list[str]:
        return [node.value for node in self._parents if isinstance(node, ast.Constant) and isinstance(node.value, str)]

    @cached_property
    def _mentions(self) -> list[str]:
        """Attributes, and texts other than the wording of an answer or a print."""
        texts = [node for node in self._parents if isinstance(node, ast.Constant) and not self._is_wording(node)]
        attributes = [node.attr for node in self._parents if isinstance(node, ast.Attribute)]
        return attributes + [str(node.value) for node in texts]

    def _is_wording(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        return self._is_wording(parent) if isinstance(parent, ast.JoinedStr) else _called(parent) in ("answer", "print")

    @cached_property
    def _uses_whole_tables(self) -> bool:
        names = [node for node in self._parents if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
        tables, followed = {"load_table"}, set[str]()
        while pending := tables - followed:
            followed |= pending
            if not all(self._is_narrowed(node, tables) for node in names if node.id in pending):
                return True
        return False

    def _is_narrowed(self, node: ast.AST, tables: set[str]) -> bool:
        """Whether only named columns are taken from this table. Variables that it is put in are added to `tables`."""
        match parent := self._parents[node]:
            case ast.Assign(targets=[ast.Name(id=name)]):
                tables.add(name)
                return True
            case ast.Subscript(value=value, slice=key) if value is node:
                key = key.elts[-1] if isinstance(key, ast.Tuple) else key
                return _is_named(key) or isinstance(parent.ctx, ast.Store) or self._is_narrowed(parent, tables)
            case ast.Attribute(attr="columns", ctx=ast.Store()):  # The columns go by other names from here on.
                return False
            case ast.Attribute(attr=name) if name in PASS_ON:
                return self._is_narrowed(parent, tables)
            case ast.Attribute(attr=name) if name in NO_VALUES or not hasattr(pandas.DataFrame, name):
                return name in NO_VALUES or not isinstance(self._parents[parent], ast.Call) or self._is_argument(parent)
            case ast.Attribute() if _names_columns(call := self._outer_call(parent)):
                return _called(call) not in ("dropna", "drop_duplicates") or self._is_narrowed(call, tables)
            case ast.Call(func=function) if function is node or _called(parent) in PASS_ON:
                return self._is_narrowed(parent, tables)
            case ast.List() | ast.keyword():
                return self._is_narrowed(parent, tables)
        return _called(parent) == "len" or _names_columns(parent) or self._is_only_printed(node)

    def _is_argument(self, node: ast.AST) -> bool:
        return getattr(self._parents[node], "func", None) is not node

    def _outer_call(self, node: ast.AST) -> ast.AST:
        while isinstance(node, ast.Attribute):
            node = self._parents[node]
        return node

    def _is_only_printed(self, node: ast.AST) -> bool:
        """What a program prints beside its answer is not part of it."""
        while node in self._parents and _called(node) != "print":
            node = self._parents[node]
        return node in self._parents and any(_called(other) == "answer" for other in self._parents)


def _called(node: ast.AST) -> str:
    return getattr(node.func, "id", getattr(node.func, "attr", "")) if isinstance(node, ast.Call) else ""


def _is_named(key: ast.AST | None) -> bool:
    keys = key.elts if isinstance(key, ast.List) else [key]
    return all(isinstance(part, ast.Constant) and isinstance(part.value, str) for part in keys)


def _names_columns(call: ast.AST) -> bool:
    """Whether the call's arguments spell out the columns that it works on."""
    if not isinstance(call, ast.Call):
        return False
    if _called(call) in ("agg", "aggregate"):
        pairs = [k.value.elts[0] if isinstance(k.value, ast.Tuple) else None for k in call.keywords]
        keys = [key for argument in call.args for key in (argument.keys if isinstance(argument, ast.Dict) else [None])]
        return all(map(_is_named, [*pairs, *keys]))
    return any(k.arg in (*NAMING_ARGUMENTS, "subset") and _is_named(k.value) for k in call.keywords)
