"""What the text of kept code shows: whether it is an alert, the dates that are fixed in it, and the files it names."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import date

from bot.storage.programs import Program

YEARS_BACK, YEARS_AHEAD = 20, 5  # A bare number further from today is more likely an amount or a limit than a year.
PLAIN_NAME = re.compile(r"[\w .,()+-]+")  # It cannot end a string literal, or be read as a pattern or a field.
CALENDAR_PARTS = ("month", "quarter", "week")

_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_DATE = re.compile(
    r"(?<![\d.])(?:\d\d?[./-]){0,2}(?P<year>(?:19|20)\d\d)(?P<rest>(?:[-/.][QW]?|[QW])\d\d?(?:[-/.]\d\d?)?|\d{4})?(?!\d)"
)


def calls(code: str, function: str) -> bool:
    """Whether the code has a call of the sandbox's function, reached or not."""
    every = list(nodes(code))
    called = any(isinstance(node, ast.Call) and getattr(node.func, "id", "") == function for node in every)
    return called and not any(isinstance(node, ast.FunctionDef) and node.name == function for node in every)


def is_alert(program: Program | None) -> bool:
    return bool(program and any(calls(script.code, "alert") for script in program.scripts))


def names(code: str, file: str) -> bool:
    return bool(_quoted([file]).search(code))


def renamed(code: str, new_names: Mapping[str, str]) -> str:
    """The code, reading other files. Each new name must match `PLAIN_NAME`."""
    return _quoted(new_names).sub(lambda old: new_names[old[0]], code) if new_names else code


def fixed_dates(program: Program, today: date) -> list[str]:
    """As they are written, in strings, queries, calls such as `date(2026, 3, 1)` and tests such as `month == 3`."""
    years, files = range(today.year - YEARS_BACK, today.year + YEARS_AHEAD + 1), {each.name for each in program.inputs}
    found: list[str] = []
    for script in program.scripts:
        parts: set[ast.AST] = set()
        for node in nodes(script.code):
            match node:
                case ast.Call(args=[ast.Constant(int(year)), ast.Constant(int(month)), ast.Constant(int(day)), *_]) if (
                    1900 <= year < 2100 and month <= 12 and day <= 31
                ):
                    found.append(f"{year}-{month:02}-{day:02}")
                    parts.add(node.args[0])
                case ast.Compare(ast.Attribute(attr=part), _, [ast.Constant(int(number))]) if part in CALENDAR_PARTS:
                    found.append(f"{part} {number}")
                case ast.Constant(int(year)) if year in years and node not in parts:
                    found.append(str(year))
                case ast.Constant(str(text)) if text not in files:
                    found += [each[0] for each in _DATE.finditer(text) if _is_date(each, years)]
    iso = {_numbers(each) for each in found if _ISO.fullmatch(each)}
    return [each for each in dict.fromkeys(found) if _ISO.fullmatch(each) or _numbers(each) not in iso]


def _numbers(written: str) -> tuple[int, ...]:
    """The same for a query's date and for its local spelling in the answer."""
    return tuple(sorted(map(int, re.findall(r"\d+", written))))


def _is_date(match: re.Match[str], years: range) -> bool:
    return int(match["year"]) in years or len(re.findall(r"\d+", match[0])) == 3


def _quoted(files: Collection[str]) -> re.Pattern[str]:
    return re.compile(rf"""(?<=["'/])(?:{"|".join(map(re.escape, files))})(?=["'])""")


def nodes(code: str) -> Iterator[ast.AST]:
    try:
        return ast.walk(ast.parse(code))
    except (SyntaxError, ValueError, RecursionError):
        return iter(())
