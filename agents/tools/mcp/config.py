"""The operator's file of MCP servers."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from agents.errors import CrewError

NAME = re.compile(r"[A-Za-z0-9_-]{1,32}")  # No dots, since team files write "server.tool".
REFERENCE = re.compile(r"\$(\$?)\{(\w+)\}")
MIN_SECRET_CHARS = 8  # Hiding shorter values, such as "1" or "true", would only garble a message.


def _expand(value: str, info: ValidationInfo) -> str:
    def look_up(reference: re.Match[str]) -> str:
        escaped, name = reference.groups()
        if escaped:
            return reference[0][1:]
        assert info.context
        if not (found := (info.context["variables"].get(name) or "").strip()):
            raise ValueError(f"the variable {name} is not set. Set it in the bot's environment or in .env")
        info.context["used"].add(found)
        return str(found)

    return REFERENCE.sub(look_up, value)


def _spell(value: Any) -> Any:
    """`PORT = 5432` and `READ_ONLY = true` mean their spelling."""
    return str(value).lower() if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_spell), AfterValidator(_expand)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Declaration(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    command: Text = ""
    args: list[Text] = Field([], repr=False)
    env: dict[str, Text] = Field({}, repr=False)
    cwd: Text = ""
    url: Text = Field("", repr=False)
    headers: dict[str, Text] = Field({}, repr=False)
    safe: list[Annotated[str, AfterValidator(str.strip)]] = []
    timeout: Seconds = 60
    connect_timeout: Seconds = 10

    @field_validator("command", "cwd", "url")
    @classmethod
    def _trim(cls, value: str) -> str:
        return value.strip()

    @field_validator("url")
    @classmethod
    def _is_address(cls, url: str) -> str:
        if not url.lower().startswith(("http://", "https://")):
            raise ValueError("must be a full address, such as https://host/mcp")
        return url

    @field_validator("headers")
    @classmethod
    def _can_be_sent(cls, headers: dict[str, str]) -> dict[str, str]:
        if not all(text.isascii() and text.isprintable() for header in headers.items() for text in header):
            raise ValueError("must be plain ASCII, each on one line")
        return {name.strip(): value.strip() for name, value in headers.items()}

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("needs either `command`, for a program, or `url`, for an HTTP server, and not both")
        foreign = ("headers",) if self.command else ("args", "env", "cwd")
        if stray := [name for name in foreign if getattr(self, name)]:
            raise ValueError(f"`{stray[0]}` has no effect beside `{'command' if self.command else 'url'}`. Remove it")
        return self


@dataclass(frozen=True)
class Config:
    servers: dict[str, Declaration]
    hidden: list[str] = field(repr=False)  # Values that may be secrets, longest first.


def read_config(path: Path) -> Config:
    """The servers that the file declares, if it exists. Errors name the file and field, and quote no value."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return Config({}, [])
    except OSError as error:
        raise CrewError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise CrewError(f"{path} is not UTF-8. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise CrewError(f"{path} is not valid TOML: {error}.") from None

    tables = document.pop("servers", {})
    if document or not isinstance(tables, dict):
        stray = next(iter(document), "servers")
        raise CrewError(f"{path}: {stray}: not expected here. Begin each server with a line like [servers.warehouse].")
    used: set[str] = set()
    context = {"variables": os.environ, "used": used}
    servers = {}
    for name, table in tables.items():
        if not NAME.fullmatch(name):
            raise CrewError(f"{path}: servers.{name}: a name is up to 32 letters, digits, _ and -. Rename it.")
        try:
            server = Declaration.model_validate(table, context=context)
        except ValidationError as error:
            raise CrewError("\n".join(f"{path}: {_describe(name, problem)}." for problem in error.errors())) from None
        used.update(server.env.values(), server.headers.values())
        servers[name] = server.model_copy(update={"cwd": str(path.parent.absolute() / Path(server.cwd).expanduser())})
    return Config(servers, sorted((value for value in used if len(value) >= MIN_SECRET_CHARS), key=len, reverse=True))


def _describe(server: str, problem: Mapping[str, Any]) -> str:
    where = ".".join(map(str, ("servers", server, *problem["loc"])))
    match problem["type"]:
        case "extra_forbidden":
            close = get_close_matches(problem["loc"][-1].lower(), Declaration.model_fields, n=1)
            return (
                f"{where}: no such field. Use {close[0] if close else 'one of ' + ', '.join(Declaration.model_fields)}"
            )
        case "list_type":
            return f'{where}: must be a list, such as ["one", "two"]'
        case "dict_type":
            return f'{where}: must be a table, such as {{ NAME = "value" }}'
        case "model_type":
            return f"{where}: must be a table. Begin each server with a line like [servers.warehouse]"
        case _:
            return f"{where}: {problem['msg'].removeprefix('Value error, ')}"
