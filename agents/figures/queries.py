"""The numbers that a model typed into SQL. As in Python, one that is only compared or counts rows is no data."""

import re

_NUMBER = r"(?<![\w.$])\d+(?:\.\d+)?(?![\w.])"
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/""", re.DOTALL)
_CONDITION = re.compile(
    rf"(?:[<>=]|\b(?:limit|offset|top|when)\b)\s*-?{_NUMBER}|{_NUMBER}\s*[<>=]"
    rf"|\bbetween\s+-?{_NUMBER}\s+and\s+-?{_NUMBER}|\bin\s*\([-\d\s.,]*\)",
    re.IGNORECASE,
)


def query_numbers(sql: str) -> tuple[list[float], list[float]]:
    """Its data, such as a rate or rows of values, and its thresholds. `sql` may be one piece of an f-string."""
    bare = _QUOTED.sub(" ", sql)
    return _numbers(_CONDITION.sub(" ", bare)), _numbers(" ".join(_CONDITION.findall(bare)))


def _numbers(text: str) -> list[float]:
    return [float(digits) if "." in digits or len(digits) > 18 else int(digits) for digits in re.findall(_NUMBER, text)]
