"""The operator's file of MCP servers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator

from agents.declarations import Seconds, Text, parse, read_text, worth_hiding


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
    servers, used = parse(read_text(path), path, "servers", Declaration)
    for name, server in servers.items():
        used.update(server.env.values(), server.headers.values())
        servers[name] = server.model_copy(update={"cwd": str(path.parent.absolute() / Path(server.cwd).expanduser())})
    return Config(servers, worth_hiding(used))
