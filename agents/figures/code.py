"""The figures and words that a model typed into Python code, as opposed to those that the code computed."""

import ast
import builtins
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

from agents.figures.numbers import CELL_COMMA, MAX_CHARS, THOUSANDS, Number, numbers
from agents.figures.prose import Figure, blank, plain_figures
from agents.figures.queries import query_numbers
from agents.figures.tracing import Evidence, Index

DATA_DIGITS = 3  # Shorter numbers in code are nearly all sizes, limits and factors such as 100 or 3600.
# Numbers that are true by definition, so that no source is owed: of mathematics, the calendar and units of measure.
DEFINED = (
    *(math.pi, math.e, math.sqrt(2), math.log(2), 255, *(2**power for power in range(7, 41))),
    *(NormalDist().inv_cdf(level) for level in (0.8, 0.9, 0.95, 0.975, 0.99, 0.995)),
    *(days * part for days in (1, 7, 365, 365.25) for part in (1, 24, 1440, 86400)),
    *(366, 252, 365.25 / 12, 365.25 / 7, 365.25 / 12 / 7),
    *(2.54, 0.3048, 0.9144, 1.609344, 1.852, 0.45359237, 28.349523, 31.103477, 3.785411784, 273.15, 9.80665),
)
# The confidence level that each of these quantiles stands for.
LEVELS = {1.645: 0.9, 0.95: 0.95, 0.975: 0.95, 1.96: 0.95, 0.99: 0.99, 0.995: 0.99, 2.576: 0.99}
CHARS_PER_WORD = {"[\u3040-\u30ff\u3400-\u9fff]": 2, "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]": 5}  # No spaces.

_SETTING = re.compile(
    r"(?:^|_)(?:seed|random_?state|bins|dpi|[xy]?ticks|[xy]lim|figsize|axes|(?:[fb]g)?colors?|ids?"
    # The lengths, colours and formats of Office files.
    r"|num_?format|number_format|formats|set_column|set_row|from_string)$"
    r"|^(?-i:Inches|Pt|Cm|Emu|RGBColor|PatternFill)$",
    re.IGNORECASE,
)
_TAKES_DATA = {"append", "insert", "assign", "Decimal", "Fraction", *dir(builtins)} - {"range", "print"}
_TAKES_DATA |= {"write", "write_number", "cell"}  # A workbook's cells.
_TAKES_LIMITS = {"gt", "ge", "lt", "le", "between", "clip", "cut", "qcut", "quantile", "percentile"}  # In pandas.
_JOINS_TEXT = {"join", "format", "strip", "rstrip", "lstrip", "dedent", "str"}
_FIELD = re.compile(r"\{[^{}]*\}|%[-+#\d.]*[sdfg]\b")
_QUERY = re.compile(r"\s*(?:select\s.*\bfrom|with\s+\w+\s+as)\s", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Typed:
    figure: Figure  # For `Index.find`. Its position is within its literal.
    line: int
    in_answer: bool


def typed_figures(code: str) -> list[Typed]:
    """The data that was typed into the code, and every figure typed into the text of `answer()`."""
    program = _program(code)
    answered = program.said("answer")
    skipped = {*answered, *program.said("print", follow=False)}
    found = [Typed(figure, node.lineno, True) for node in answered for figure in program.claims(node)]
    for node, holder in _data_with_queries(program):
        for figure in _figures(node) if node not in skipped else ():
            if figure.number.significant >= DATA_DIGITS and (holder or not _is_defined(node.value)):
                found.append(Typed(figure, node.lineno, False))
    return sorted(found, key=lambda typed: typed.line)


def computed(code: str, output: str) -> str:
    """A run's output, with an ellipsis for each figure that only repeats what was typed, and then its thresholds."""
    program = _program(code)
    typed = [each.figure for each in typed_figures(code)]
    typed += [figure for node in program.said("print") for figure in program.claims(node)]
    typed += [figure for node, holder in _data(program) if holder is ast.Dict for figure in _figures(node)]
    literals = Index([Evidence("code", "", " ; ".join(figure.text for figure in typed))])
    cells = "".join(map(_without_cell_commas, output.splitlines(keepends=True)))
    shown = [Figure("", number, frozenset({0}), number.end) for number in numbers(cells) if not number.year]
    limits = f"\nThe code's thresholds: {' ; '.join(map(str, sorted(program.limits)))}" if program.limits else ""
    return blank(output, [figure for figure in shown if literals.find(figure)]) + limits


def own_words(code: str, answer: str) -> int:
    """How many words of the answer that the code gave were written before it ran. A repeated phrase counts once."""
    texts = [node.value for node in _program(code).said("answer") if isinstance(node.value, str)]
    phrases = {line.strip() for text in texts for line in _FIELD.sub("\n", text).splitlines()}
    words = 0.0
    for phrase in sorted(phrases, key=lambda each: (-len(each), each)):
        if phrase in answer:
            answer = answer.replace(phrase, "\0", 1)
            for script, length in CHARS_PER_WORD.items():
                phrase, characters = re.subn(script, " ", phrase)
                words += characters / length
            words += sum(any(map(str.isalpha, word)) for word in phrase.split())
    return math.ceil(words)


def has_unforeseen_minus(code: str, answer: str) -> bool:
    """Whether a sentence of the answer holds a negative figure, although the code neither tests a sign nor shows it."""
    prose = "\n".join(line for line in answer.splitlines() if not line.lstrip().startswith("|"))
    if not re.search(r"(?<![\w.%)])[-−][$€£¥]?\d", prose):
        return False
    for node in _program(code).nodes:
        match node:
            case ast.IfExp() | ast.If():
                return False
            case ast.FormattedValue(format_spec=ast.JoinedStr([ast.Constant(str(spec)), *_])) if "+" in spec:
                return False
    return True


@lru_cache(maxsize=8)  # Each check of a run asks about the same code.
def _program(code: str) -> "_Program":
    return _Program(code)


class _Program:
    """Code, with what each name may hold. Code that does not parse has run nothing, and counts as empty."""

    def __init__(self, code: str) -> None:
        try:
            self.tree = ast.parse(code)
        except (SyntaxError, ValueError, RecursionError):
            self.tree = ast.parse("")
        self.functions: set[str] = set()
        self._held: defaultdict[str, list[ast.expr]] = defaultdict(list)
        self.nodes = list(ast.walk(self.tree))
        limits: list[ast.expr] = []
        for node in self.nodes:
            match node:
                case ast.Assign([ast.Name(name), *_], value) | ast.AugAssign(ast.Name(name), _, value):
                    self._held[name].append(value)
                case ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                    self._held[name].append(value)
                case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "insert"), [*_, value]):
                    self._held[name].append(value)
                case ast.FunctionDef(name):
                    self.functions.add(name)
                    self._held[name] += [r.value for r in ast.walk(node) if isinstance(r, ast.Return) and r.value]
                case ast.Compare(_, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_], others):
                    limits += others
                case ast.Call(ast.Attribute(_, name)) if name in _TAKES_LIMITS:
                    limits += _arguments(node)
                case ast.BinOp(left, ast.Mult() | ast.Div(), right):  # Such as the 1.5 of an outlier rule.
                    limits += [each for each in (left, right) if isinstance(each, ast.Constant) and not _is_long(each)]
                case ast.Constant(float(quantile)) if quantile in LEVELS:
                    limits.append(ast.Constant(LEVELS[quantile]))
        values = (node.value for node in self._literals(limits, follow=True))
        self.limits = {value for value in values if isinstance(value, int | float) and _is_number(value)}
        self.queries = {node: query_numbers(node.value) for node in self.said("sql") if isinstance(node.value, str)}
        self.limits.update(limit for _, thresholds in self.queries.values() for limit in thresholds)

    def said(self, function: str, follow: bool = True) -> list[ast.Constant]:
        """The literals that calls of the function put out as they are; with `follow`, also by way of variables."""
        names = ("answer", "alert") if function == "answer" else (function,)  # An alert is part of the answer.
        calls = [node for node in self.nodes if isinstance(node, ast.Call) and _name(node.func) in names]
        return self._literals([part for call in calls for part in _arguments(call)], follow)

    def claims(self, node: ast.Constant) -> list[Figure]:
        """A literal's figures, less those that describe the method: its thresholds, and the 100% of a total."""
        return [figure for figure in _figures(node) if not self._is_method(figure.number)]

    def _is_method(self, number: Number) -> bool:
        value = number.values[0]
        readings = {float(value.scaleb(power)) for power in {0, *number.powers}}
        return not value or bool(number.percent and value == 100) or not self.limits.isdisjoint(readings)

    def _literals(self, roots: list[ast.expr], follow: bool) -> list[ast.Constant]:
        nodes, seen = list(roots), set(roots)
        for node in nodes:
            parts = _parts(node, self._held if follow else {})
            nodes += [part for part in parts if part not in seen]
            seen.update(parts)
        return [node for node in nodes if isinstance(node, ast.Constant)]


def _parts(node: ast.expr, held: dict[str, list[ast.expr]]) -> list[ast.expr]:
    """The expressions whose text becomes part of this one's."""
    match node:
        case ast.Name(name):
            return held.get(name, [])
        case ast.JoinedStr(parts) | ast.List(parts) | ast.Tuple(parts) | ast.BoolOp(_, parts) | ast.Dict(_, parts):
            return parts
        case ast.FormattedValue(part) | ast.Starred(part) | ast.ListComp(part) | ast.GeneratorExp(part):
            return [part]
        case ast.IfExp(_, body, otherwise):
            return [body, otherwise]
        case ast.BinOp(left, ast.Add() | ast.Mod(), right):
            return [part for part in (left, right) if not _is_number(getattr(part, "value", None))]
        case ast.Call(function) if _name(function) in _JOINS_TEXT:
            return [*([function.value] if isinstance(function, ast.Attribute) else []), *_arguments(node)]
        case ast.Call(ast.Name() as function):
            return [function]
    return []


def _data_with_queries(program: _Program) -> Iterator[tuple[ast.Constant, type | None]]:
    """`_data`, with the data in each query in place of its text."""
    yield from ((node, holder) for node, holder in _data(program) if node not in program.queries)
    for query, (numbers_typed, _) in program.queries.items():
        yield from ((ast.copy_location(ast.Constant(number), query), None) for number in numbers_typed)


def _data(program: _Program) -> Iterator[tuple[ast.Constant, type | None]]:
    """The literals that are not settings, indexes or thresholds, each with the kind of its outermost collection."""
    nodes: list[tuple[ast.AST, type | None]] = [(program.tree, None)]
    for node, holder in nodes:
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Constant():
                yield node, holder
            case ast.Compare() | ast.Expr(ast.Constant()):
                children = []
            case ast.Subscript(value) | ast.FormattedValue(value):
                children = [value]
            case ast.Assign([ast.Attribute(_, "width" | "height" | "slide_width" | "slide_height")]):
                children = []
            case ast.Assign([target]) | ast.Call(target) if _SETTING.search(_name(target)):
                children = []
            case ast.Call(ast.Attribute(value, name)) if name in _TAKES_LIMITS:
                children = [value]
            case ast.Call(function, arguments, keywords):
                named = [each.value for each in keywords if not _SETTING.search(each.arg or "")]
                children = [function, *arguments, *named]
                if _name(function) not in _TAKES_DATA | program.functions:  # A library's options are single numbers.
                    children = [each for each in children if not _is_option(each, by_name=each in named)]
            case ast.Dict(keys, items):
                pairs = zip(keys, items, strict=True)
                children = [item for key, item in pairs if not _SETTING.search(str(getattr(key, "value", "")))]
        if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict):
            holder = holder or type(node)
        elif not isinstance(node, ast.UnaryOp):
            holder = None
        nodes += [(child, holder) for child in children]


def _is_option(node: ast.AST, by_name: bool) -> bool:
    """Counts, fractions and whatever is passed by name. An amount with decimals, as in `bar("a", 65.28)`, is data."""
    value = getattr(node.operand if isinstance(node, ast.UnaryOp) else node, "value", None)
    if by_name:
        return _is_number(value) or isinstance(node, ast.Tuple)
    return isinstance(value, int) or (isinstance(value, float) and value < 10)


def _figures(node: ast.Constant) -> list[Figure]:
    value = node.value
    if isinstance(value, int | float) and abs(value) < 10**MAX_CHARS:
        return plain_figures(f"{value:,}" if value > 9999 else str(value), THOUSANDS)
    if not isinstance(value, str) or _QUERY.match(value):
        return []
    text = _FIELD.sub(lambda field: field[0] if '"' in field[0] else "…", value)
    return plain_figures(_without_cell_commas(text), THOUSANDS)


def _without_cell_commas(text: str) -> str:
    """The text with bars between its cells, if its first line is that of a CSV."""
    first = text.lstrip().partition("\n")[0]
    if ";" in first or not CELL_COMMA.search(first):
        return text
    return re.sub(r'("[^"]*")|,', lambda cell: cell[1] or "|", text)


def _is_long(node: ast.Constant) -> bool:
    return not _is_number(node.value) or any(each.number.significant >= DATA_DIGITS for each in _figures(node))


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_defined(value: object) -> bool:
    """Whether it is one of `DEFINED` or its inverse, to as many digits as it has, or one plus a short rate: 1.08."""
    if not isinstance(value, int | float):
        return False
    places = len(str(value).partition(".")[2])
    if 1 < value < 2 and len(str(value)[2:].lstrip("0")) < DATA_DIGITS:
        return True
    return any(value in (round(each, places) if places else each, round(1 / each, places)) for each in DEFINED)


def _name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]
