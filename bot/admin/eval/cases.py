"""The cases of an exam, and grading an answer against one."""

import math
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, model_validator

from agents.errors import CrewError
from bot.markdown import drop_links, links

# A minus counts only where it cannot be a hyphen, as in "2018-2022".
NUMBER = re.compile(r"(?:(?<![\w.])([-−])[$€£]?)?(?<![\w.])(\d{1,3}(?:[,\u202f]\d{3})+(?!\d)|\d+)(\.\d+)?")
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Case(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    question: Text
    expect: Text | float | None = None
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
        if self.expect is None and not self.chart:
            raise ValueError('it needs "expect" (text or a number), or "chart": true')
        return self

    def fault(self, answer: str, charts: int) -> str | None:
        """Why the answer is wrong, or None if it is right."""
        prose = drop_links(answer, links(answer))
        if isinstance(self.expect, str):
            if _plain(self.expect) not in _plain(answer):
                return f"the answer lacks “{self.expect}”"
        elif self.expect is not None and not any(
            math.isclose(number, self.expect, abs_tol=self.tolerance) for number in numbers(prose)
        ):
            return f"the answer lacks {self.expect:.12g}" + (f" ± {self.tolerance:g}" if self.tolerance else "")
        return "there is no chart" if self.chart and not charts else None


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
