"""The cases of an exam, and grading an answer against one."""

import math
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from agents.errors import CrewError
from bot.markdown import drop_links, links

# A minus counts only where it cannot be a hyphen, as in "2018-2022".
NUMBER = re.compile(r"(?:(?<![\w.])([-−])[$€£]?)?(?<![\w.])(\d{1,3}(?:[,\u202f]\d{3})+(?!\d)|\d+)(\.\d+)?")
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Values = Annotated[
    tuple[Text | float, ...],
    BeforeValidator(lambda given: () if given is None else tuple(given) if isinstance(given, list) else (given,)),
]


class Case(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    question: Text
    expect: Values = ()
    absent: Values = ()
    tolerance: float = Field(0, ge=0)
    files: tuple[Path, ...] = ()
    chart: bool = False

    @model_validator(mode="before")
    @classmethod
    def _unnest(cls, line: Any) -> Any:
        """`"expect": {"value": 2.5, "tolerance": 0.1}` says the same as the two fields side by side."""
        if isinstance(line, dict) and isinstance(nested := line.get("expect"), dict):
            names = {"value": "expect", "number": "expect", "text": "expect"}
            return line | {"expect": None} | {names.get(name, name): value for name, value in nested.items()}
        return line

    @model_validator(mode="after")
    def _expects_something(self) -> "Case":
        if not (self.expect or self.absent or self.chart):
            raise ValueError('it needs "expect" (text or a number), or "chart": true')
        return self

    def fault(self, answer: str, charts: int) -> str | None:
        """Why the answer is wrong, or None if it is right."""
        for value in self.expect:
            if not self._holds(answer, value):
                return f"the answer lacks {self._name(value)}"
        for value in self.absent:
            if self._holds(answer, value):
                return f"the answer has {self._name(value)}"
        return "there is no chart" if self.chart and not charts else None

    def _holds(self, answer: str, value: str | float) -> bool:
        if isinstance(value, str):
            return _has_words(_plain(answer), _plain(value))
        found = numbers(drop_links(answer, links(answer)))
        return any(math.isclose(number, value, abs_tol=self.tolerance) for number in found)

    def _name(self, value: str | float) -> str:
        if isinstance(value, str):
            return f"“{value}”"
        return f"{value:.12g}" + (f" ± {self.tolerance:g}" if self.tolerance else "")


def numbers(text: str) -> list[float]:
    found = NUMBER.findall(re.sub(r"[*_\\]", " ", text))
    return [float(("-" if sign else "") + re.sub(r"\D", "", whole) + fraction) for sign, whole, fraction in found]


def read_cases(path: Path) -> list[Case]:
    """Files are named relative to the cases file. Any bad line is refused before a token is spent."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except OSError as error:
        raise CrewError(f"{path}: {error.strerror}.") from error
    except UnicodeDecodeError:
        raise CrewError(f"{path} is not UTF-8. Save it again as UTF-8.") from None
    cases = [_read_line(path, number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if not cases:
        raise CrewError(f'{path} holds no cases. Each line is {{"question": …, "expect": …}}.')
    return cases


def _read_line(path: Path, number: int, line: str) -> Case:
    try:
        case = Case.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        field = f"{first['loc'][0]}: " if first["loc"] else ""
        raise CrewError(f"{path}, line {number}: {field}{first['msg'].removeprefix('Value error, ')}.") from None
    files = tuple(path.parent / file for file in case.files)
    for file in files:
        if not file.is_file():
            raise CrewError(f"{path}, line {number}: there is no file at {file}.")
    return case.model_copy(update={"files": files})


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[*_`\\]", "", text).casefold().split())


def _has_words(text: str, words: str) -> bool:
    """Whether they stand in the text, and not as part of a longer word. Scripts without case may have no spaces."""

    def joins(pair: str) -> bool:
        return len(pair) == 2 and all(letter.isdigit() or letter.islower() for letter in pair)

    starts = (found.start() for found in re.finditer(f"(?={re.escape(words)})", text))
    return any(not joins(text[at - 1 : at] + words[:1]) and not joins(text[at + len(words) - 1 :][:2]) for at in starts)
