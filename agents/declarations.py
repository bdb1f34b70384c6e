"""An operator's TOML file of `[SECTION.NAME]` tables, in which `${NAME}` stands for a variable of the environment."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, ValidationInfo

from agents.errors import CrewError

NAME = re.compile(r"[A-Za-z0-9_-]{1,32}")  # No dots, since team files write "server.tool".
REFERENCE = re.compile(r"\$(\$?)\{(\w+)\}")
MIN_SECRET_CHARS = 8  # Hiding shorter values, such as "1" or "true", would only garble a message.

Model = TypeVar("Model", bound=BaseModel)


def expand(value: str, info: ValidationInfo) -> str:
    def look_up(reference: re.Match[str]) -> str:
        escaped, name = reference.groups()
        if escaped:
            return reference[0][1:]
        assert info.context
        if not (found := (os.environ.get(name) or "").strip()):
            raise ValueError(f"the variable {name} is not set. Set it in the bot's environment or in .env")
        info.context["used"].add(found)
        return found

    return REFERENCE.sub(look_up, value)


def _spell(value: Any) -> Any:
    """`PORT = 5432` and `READ_ONLY = true` mean their spelling."""
    return str(value).lower() if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_spell), AfterValidator(expand)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def read_text(path: Path) -> str:
    """A missing file is an empty one."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise CrewError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CrewError(f"{path} is not UTF-8. Save it again as UTF-8.") from None


def parse(text: str, path: Path, section: str, model: type[Model]) -> tuple[dict[str, Model], set[str]]:
    """The declarations by name, and the variables' values. Errors name the file and field, and quote no value."""
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise CrewError(f"{path} is not valid TOML: {error}.") from None

    tables = document.pop(section, {})
    if document or not isinstance(tables, dict):
        raise CrewError(f"{path}: {next(iter(document), section)}: not expected here. {_how_to_begin(section)}.")
    used: set[str] = set()
    declared = {}
    for name, table in tables.items():
        if not NAME.fullmatch(name):
            raise CrewError(f"{path}: {section}.{name}: a name is up to 32 letters, digits, _ and -. Rename it.")
        try:
            declared[name] = model.model_validate(table, context={"used": used, "folder": path.parent.absolute()})
        except ValidationError as error:
            problems = (_describe(section, name, model, problem) for problem in error.errors())
            raise CrewError("\n".join(f"{path}: {problem}." for problem in problems)) from None
    return declared, used


def worth_hiding(values: Iterable[str]) -> list[str]:
    """Longest first, so that a secret which holds another is replaced whole."""
    return sorted({value for value in values if len(value) >= MIN_SECRET_CHARS}, key=len, reverse=True)


def _how_to_begin(section: str) -> str:
    return f"Begin each {section.removesuffix('s')} with a line like [{section}.warehouse]"


def _describe(section: str, name: str, model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    where = ".".join(map(str, (section, name, *problem["loc"])))
    match problem["type"]:
        case "extra_forbidden":
            close = get_close_matches(problem["loc"][-1].lower(), model.model_fields, n=1)
            return f"{where}: no such field. Use {close[0] if close else 'one of ' + ', '.join(model.model_fields)}"
        case "missing":
            return f"{where}: is missing. Add it"
        case "list_type":
            return f'{where}: must be a list, such as ["one", "two"]'
        case "dict_type":
            return f'{where}: must be a table, such as {{ NAME = "value" }}'
        case "model_type":
            return f"{where}: must be a table. {_how_to_begin(section)}"
        case _:
            return f"{where}: {problem['msg'].removeprefix('Value error, ')}"
